//! A route's health, from counters that are kept as it goes.

use serde_json::{Value, json};
use varco_config::{DAY_MS, SecretInfo};

use super::iso_time;
use crate::host::Stored;
use crate::inbox::lane::Lane;
use crate::inbox::state::{Hour, TRAFFIC_HOURS};
use crate::inbox::{HOUR_MS, Turn};

impl Turn<'_> {
    pub(super) fn status(&self) -> Stored<Value> {
        let (state, now_ms) = (&*self.state, self.now_ms);
        let route = self.config.route(&state.route);
        let error = self.config.error_of(&state.route, now_ms);
        let lanes = state.lanes.iter().enumerate().filter(|(_, lane)| {
            lane.pending + lane.dead > 0
                || route.is_none_or(|route| route.origins.contains(&lane.origin))
        });
        let healthy = error.is_none() && lanes.clone().all(|(_, lane)| !self.is_failing(lane));
        let origins: Stored<Vec<_>> = lanes.map(|(index, lane)| self.origin(index, lane)).collect();
        let recent = state.rejections.recent.iter().rev().map(|evidence| {
            json!({
                "at": iso_time(evidence.at_ms),
                "error": evidence.code,
                "message": evidence.message,
                "secretsTried": evidence.secrets_tried,
            })
        });
        Ok(json!({
            "name": state.route,
            "scheme": route.map(|route| route.verifier.scheme().name),
            "removed": !self.config.routes.contains_key(&state.route),
            "healthy": healthy,
            "error": error,
            "rotatingUntil": route.and_then(|route| route.verifier.rotating_until_ms).map(iso_time),
            "accepted": state.accepted,
            "duplicates": state.duplicates,
            "unwanted": state.unwanted,
            "storageBytes": self.host.storage_bytes(),
            "origins": origins?,
            "secrets": self.secrets(route.map(|route| &route.secrets)),
            "rejections": { "counts": state.rejections.counts, "recent": Value::from_iter(recent) },
            "traffic": self.traffic(),
        }))
    }

    fn origin(&self, index: usize, lane: &Lane) -> Stored<Value> {
        let origin = self.config.origin(&lane.origin);
        let down_since_ms = lane.breaker.down_since_ms();
        let state = match self.config.usable_origin(&lane.origin, self.now_ms) {
            None => "stranded",
            Some(_) if lane.paused => "paused",
            Some(_) if down_since_ms.is_some() => "down",
            Some(_) => "up",
        };
        let oldest_ms = if lane.pending > 0 { self.oldest_pending_ms(index)? } else { None };
        Ok(json!({
            "name": lane.origin,
            "state": state,
            "backlog": lane.pending,
            "oldestPendingAt": oldest_ms.map(iso_time),
            "dead": lane.dead,
            "delivered": lane.delivered,
            "lastSuccessAt": lane.last_success_ms.map(iso_time),
            "downSince": down_since_ms.map(iso_time),
            "secrets": self.secrets(origin.map(|origin| &origin.secrets)),
        }))
    }

    /// Whether events are waiting that nobody chose to hold back.
    fn is_failing(&self, lane: &Lane) -> bool {
        let usable = self.config.usable_origin(&lane.origin, self.now_ms).is_some();
        let grace_ms = self.config.down_after_ms();
        let is_down =
            lane.breaker.down_since_ms().is_some_and(|at_ms| at_ms + grace_ms <= self.now_ms);
        lane.pending > 0 && !lane.paused && (is_down || !usable)
    }

    fn secrets(&self, secrets: Option<&Vec<SecretInfo>>) -> Value {
        Value::from_iter(secrets.into_iter().flatten().map(|secret| {
            let used = self.state.secrets.get(&secret.name);
            let is_old =
                used.is_some_and(|used| used.first_seen_ms + ROTATE_AFTER_MS <= self.now_ms);
            json!({
                "name": secret.name,
                "firstSeenAt": used.map(|used| iso_time(used.first_seen_ms)),
                "lastMatchedAt": used.and_then(|used| used.last_matched_ms).map(iso_time),
                "expiresAt": secret.expires_ms.map(iso_time),
                "rotationDue": is_old && secret.expires_ms.is_none(),
            })
        }))
    }

    /// The last day by the hour, oldest first.
    fn traffic(&self) -> Value {
        let this_hour_ms = self.now_ms - self.now_ms % HOUR_MS;
        Value::from_iter((0..TRAFFIC_HOURS).rev().map(|hours_ago| {
            let start_ms = this_hour_ms.saturating_sub(hours_ago * HOUR_MS);
            let hour = self.state.traffic.iter().find(|hour| hour.0 == start_ms);
            let Hour(_, [accepted, delivered, failed, rejected]) =
                hour.copied().unwrap_or_default();
            json!({
                "hour": iso_time(start_ms),
                "accepted": accepted,
                "delivered": delivered,
                "failed": failed,
                "rejected": rejected,
            })
        }))
    }
}

/// RolChat's advice.
const ROTATE_AFTER_MS: u64 = 90 * DAY_MS;
