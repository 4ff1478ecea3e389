use varco::{Error, Gate, Network};

use crate::support::scheme;

fn allowing(ranges: &[&str]) -> Gate {
    let networks = ranges.iter().map(|range| Network::parse(range).unwrap());
    Gate { allow_ips: Some(networks.collect()), ..Gate::default() }
}

#[test]
fn the_default_lets_any_source_in() {
    assert_eq!(Gate::default().check_source(None, None), Ok(()));
    assert_eq!(Gate::default().check_source(Some("nonsense"), Some("curl")), Ok(()));
}

#[test]
fn an_allowlist_admits_exactly_its_ranges() {
    let gate = allowing(&[" 203.0.113.64/26\n", "198.51.100.7", "2001:DB8:1::/48"]);
    for ip in ["203.0.113.64", "203.0.113.127", " 198.51.100.7 ", "2001:db8:1:ffff::1"] {
        assert_eq!(gate.check_source(Some(ip), None), Ok(()), "{ip}");
    }
    for ip in ["203.0.113.63", "203.0.113.128", "198.51.100.6", "2001:db8:2::"] {
        assert_eq!(gate.check_source(Some(ip), None), Err(Error::SourceNotAllowed), "{ip}");
    }
}

#[test]
fn an_ipv4_address_is_the_same_in_its_ipv6_form() {
    for (listed, ip) in [("192.0.2.0/24", "::ffff:192.0.2.1"), ("::ffff:192.0.2.1", "192.0.2.1")] {
        assert_eq!(allowing(&[listed]).check_source(Some(ip), None), Ok(()), "{listed}");
    }
}

#[test]
fn an_unknown_source_is_outside_every_allowlist() {
    let gate = allowing(&["0.0.0.0/0", "::/0"]);
    for ip in [None, Some(""), Some("unknown"), Some("192.0.2.1, 192.0.2.2")] {
        assert_eq!(gate.check_source(ip, None), Err(Error::SourceNotAllowed), "{ip:?}");
    }
    assert!(allowing(&[]).check_source(Some("192.0.2.1"), None).is_err());
}

#[test]
fn a_bad_range_is_refused_with_an_example() {
    for text in ["", "example.com", "192.0.2.0/33", "192.0.2.*", "192.0.2"] {
        assert!(Network::parse(text).unwrap_err().to_string().contains("203.0.113.0/24"), "{text}");
    }
}

#[test]
fn the_user_agent_and_the_address_must_both_fit() {
    let user_agent = Gate::stated_user_agent(scheme("rolchat")).ok();
    let gate = Gate { user_agent, ..allowing(&["192.0.2.1"]) };
    let (ip, agent) = (Some("192.0.2.1"), Some("RolChat-Webhook/1.0"));
    assert_eq!(gate.check_source(ip, agent), Ok(()));
    for (ip, agent) in [(ip, None), (ip, Some("RolChat-Webhook/1.01")), (None, agent)] {
        assert_eq!(gate.check_source(ip, agent), Err(Error::SourceNotAllowed));
    }
    let unstated = Gate::stated_user_agent(scheme("stripe")).unwrap_err();
    assert!(unstated.to_string().starts_with("stripe has no fixed user agent"));
}

#[test]
fn the_size_limit_is_five_mebibytes_inclusive() {
    let gate = Gate::default();
    assert_eq!((gate.check_size(0), gate.check_size(5_242_880)), (Ok(()), Ok(())));
    for bytes in [5_242_881, 1 << 32, u64::MAX] {
        assert_eq!(gate.check_size(bytes), Err(Error::BodyTooLarge { limit_bytes: 5_242_880 }));
    }
}
