//! What one run is like: its sender, its settings, its traffic and what goes wrong.

use std::rc::Rc;

use fastrand::Rng;
use serde_json::json;
use varco::Scheme;
use varco_config::{Config, DAY_MS, Environment};

pub const START_MS: u64 = 1_800_000_000_000;
pub const MINUTE_MS: u64 = 60_000;
pub const ORIGIN_SECRET: &str = "whsec_c2ltdWxhdGlvbg==";
pub const TOKEN: &str = "the operator's token";
pub const ORIGINS: [&str; 2] = ["all", "cancellations"];

#[derive(Debug)]
pub struct Plan {
    pub seed: u64,
    pub scheme: &'static Scheme,
    pub events: usize,
    /// The traffic is spread over this long, in bursts of this many.
    pub span_ms: u64,
    pub burst: usize,
    /// How many order keys there are; 0 for none.
    pub keys: u32,
    /// Which of [`ORIGINS`] the route has.
    pub origins: Vec<usize>,
    pub concurrency: usize,
    pub keep_days: u64,
    /// Chances, from 0 to 1.
    pub store_faults: f32,
    pub crashes: f32,
    pub lost_replies: f32,
    pub lost_alarms: f32,
    pub bad_events: f32,
    pub flakiness: f32,
    pub outages: usize,
    pub operator_acts: usize,
    pub rotations: u64,
}

/// The sender's secrets, by generation, that the gateway has been given.
#[derive(Clone, Default)]
pub struct Keyring {
    pub generations: Vec<u64>,
    pub rotating: bool,
}

impl Plan {
    pub fn from_seed(seed: u64, scale: usize) -> Self {
        let mut random = Rng::with_seed(seed);
        let names = ["gestionesala", "rolchat", "rolchat-automation"];
        // One run in four has a sound platform and sound origins, to show what a bad event delays.
        let trouble = if seed % 4 == 3 { 0.0 } else { 1.0 };
        let mut chance =
            |most: f32| if random.bool() { trouble * most * random.f32() } else { 0.0 };
        let [store_faults, crashes, lost_replies, lost_alarms, flakiness] =
            [0.1, 0.02, 0.1, 0.05, 0.3].map(&mut chance);
        let mut pick = |choices: &[usize]| choices[random.usize(..choices.len())];
        let events = pick(&[100, 400, 1500, 6000]) * scale;
        Self {
            seed,
            scheme: Scheme::named(names[seed as usize % 3]).unwrap(),
            events,
            span_ms: pick(&[1, 1, 10, 60]) as u64 * DAY_MS,
            burst: pick(&[1, 20, 20, events]),
            keys: pick(&[0, 2, 30, 1000]) as u32,
            origins: [vec![0], vec![0, 1], vec![0, 1], vec![1]][pick(&[0, 1, 2, 3])].clone(),
            concurrency: pick(&[1, 3, 6, 6]),
            keep_days: pick(&[0, 3, 3]) as u64,
            store_faults,
            crashes,
            lost_replies,
            lost_alarms,
            bad_events: pick(&[0, 1, 5]) as f32 / 100.0,
            flakiness,
            outages: pick(&[0, 1, 3]) * trouble as usize,
            operator_acts: pick(&[0, 30, 100]) * trouble as usize,
            rotations: pick(&[0, 1, 2]) as u64,
        }
    }

    pub fn is_calm(&self) -> bool {
        self.seed % 4 == 3
    }

    pub fn config(&self, keyring: &Keyring) -> Rc<Config> {
        let origin = |name, types| {
            let url = format!("https://{name}.test/");
            json!({ "url": url, "secret": "APP", "types": types, "concurrency": self.concurrency })
        };
        let secrets: Vec<_> = keyring.generations.iter().map(|n| format!("SECRET_{n}")).collect();
        let varco = json!({
            "routes": { "route": {
                "scheme": self.scheme.name,
                "secrets": secrets,
                "origins": self.origins.iter().map(|index| ORIGINS[*index]).collect::<Vec<_>>(),
                "order_by": "/key",
                "keep_delivered_days": self.keep_days,
                "rotating_until": if keyring.rotating { "2100-01-01T00:00:00Z" } else { "2000-01-01T00:00:00Z" },
            }},
            "origins": { ORIGINS[0]: origin(ORIGINS[0], "*"), ORIGINS[1]: origin(ORIGINS[1], "cancel*") },
            "alerts": { "url": "https://alerts.test/" },
        });
        let config = Config::parse(Some(&varco.to_string()), &Secrets);
        assert_eq!(config.problems, []);
        Rc::new(config)
    }
}

/// A sender's secret is its own name.
struct Secrets;

impl Environment for Secrets {
    fn secret(&self, name: &str) -> Option<String> {
        Some(String::from(match name {
            "APP" => ORIGIN_SECRET,
            "VARCO_ADMIN_TOKEN" => TOKEN,
            name => name,
        }))
    }

    fn has_service(&self, _: &str) -> bool {
        false
    }

    fn now_ms(&self) -> u64 {
        START_MS
    }
}
