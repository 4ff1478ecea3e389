//! One origin's share of a route.

use serde::{Deserialize, Serialize};
use varco_config::{Config, Origin, Route};

use super::alerts::Run;
use super::breaker::Breaker;
use super::window::Window;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Lane {
    pub origin: String,
    former_names: Vec<String>,
    /// Where the origin was last seen to be, which tells a renaming from a removal.
    address: String,
    /// Saved as the place up to which every event is finished or held.
    #[serde(rename = "cursor")]
    pub window: Window,
    pub paused: bool,
    pub pending: u64,
    pub dead: u64,
    pub delivered: u64,
    pub last_success_ms: Option<u64>,
    pub breaker: Breaker,
    pub dead_run: Run,
    /// No hold is due before this.
    #[serde(skip)]
    pub holds_due_ms: u64,
    /// It is known that no event is in line in `holds`.
    #[serde(skip)]
    pub holds_empty: bool,
}

impl Lane {
    pub fn is_called(&self, name: &str) -> bool {
        self.origin == name || self.former_names.iter().any(|former| former == name)
    }

    pub fn holds_changed(&mut self) {
        (self.holds_due_ms, self.holds_empty) = (0, false);
    }
}

/// Brings the lanes into line with the configuration. A lane outlives its origin's place in a route.
pub(super) fn follow(
    lanes: &mut Vec<Lane>,
    config: &Config,
    route: Option<&Route>,
    last_place: u64,
) {
    let mut taken: Vec<_> = lanes.iter().map(|lane| lane.origin.clone()).collect();
    for lane in lanes.iter_mut().filter(|lane| !config.origins.contains_key(&lane.origin)) {
        let mut candidates = route.map_or_else(
            || config.origins.keys().collect::<Vec<_>>(),
            |route| route.origins.iter().collect(),
        );
        candidates.retain(|name| {
            !taken.contains(name) && config.origin(name).is_some_and(|o| address(o) == lane.address)
        });
        if let [name] = candidates[..] {
            taken.push(name.clone());
            lane.former_names.push(std::mem::replace(&mut lane.origin, name.clone()));
        }
    }
    for name in route.iter().flat_map(|route| &route.origins).filter(|name| !taken.contains(name)) {
        lanes.push(Lane {
            origin: name.clone(),
            window: Window::after(last_place),
            ..Lane::default()
        });
    }
    for lane in lanes {
        if let Some(origin) = config.origin(&lane.origin) {
            lane.address = address(origin);
        }
    }
}

fn address(origin: &Origin) -> String {
    format!("{} {}", origin.url, origin.service.as_deref().unwrap_or_default())
}
