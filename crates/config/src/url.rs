use std::net::IpAddr;

use http::Uri;

use crate::reader::Field;

/// Checks a URL that we will call: HTTPS, or plain HTTP to this machine.
pub(crate) fn destination(field: &Field, url: &str) -> Option<String> {
    let uri = absolute(field, url)?;
    if uri.scheme_str() == Some("http") && !is_loopback(url) {
        return field.refuse("must start with https://; plain http:// is for loopback alone");
    }
    Some(url.into())
}

pub(crate) fn absolute(field: &Field, url: &str) -> Option<Uri> {
    let uri = url.parse::<Uri>().ok().filter(|uri| {
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri.host().is_some_and(|host| !host.is_empty())
    });
    let uri =
        uri.or_else(|| field.refuse("must be a URL, such as \"https://example.com/hooks\""))?;
    let (authority, host) = (uri.authority()?.as_str(), uri.host()?);
    if authority.contains('@') {
        return field.refuse("must not hold a user name or password");
    }
    if authority != host && uri.port_u16().is_none() {
        return field.refuse("has a port that is not a number up to 65535");
    }
    Some(uri)
}

/// Whether a URL's host is this machine.
pub fn is_loopback(url: &str) -> bool {
    let uri = url.parse::<Uri>().unwrap_or_default();
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
