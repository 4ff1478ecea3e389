//! Speaks up unasked, once for each incident.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use varco_config::{Alerts, DAY_MS};

use super::api::iso_time;
use super::{HOUR_MS, Turn, earliest};
use crate::host::{Post, Stored};
use crate::log::Line;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct AlertState {
    /// The incidents that have been announced, each with the alert to send when it ends.
    open: HashMap<String, Option<Alert>>,
    unsent: VecDeque<Alert>,
    failures: u32,
    retry_ms: u64,
}

/// Slack shows `text` and ignores the rest.
#[derive(Clone, Serialize, Deserialize)]
struct Alert {
    text: String,
    kind: String,
    route: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<String>,
}

struct Incident {
    /// Differs from one incident to the next.
    key: String,
    /// When it is worth announcing.
    from_ms: u64,
    alert: Alert,
    ending: Option<Alert>,
}

/// Occurrences with less than an hour between them.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Run {
    since_ms: u64,
    last_ms: u64,
    count: u64,
}

impl Run {
    pub fn extend(&mut self, count: u64, now_ms: u64) {
        if !self.is_going(now_ms) {
            (self.since_ms, self.count) = (now_ms, 0);
        }
        (self.last_ms, self.count) = (now_ms, self.count.saturating_add(count));
    }

    fn is_going(&self, now_ms: u64) -> bool {
        self.count > 0 && now_ms < self.last_ms + HOUR_MS
    }
}

impl Turn<'_> {
    /// Gives the time to come back.
    pub(super) fn alert(&mut self) -> Stored<Option<u64>> {
        let Some(settings) = &self.config.alerts else { return Ok(None) };
        let now_ms = self.now_ms;
        let incidents = self.incidents(settings).into_iter();
        let open = &self.state.alerts.open;
        let (current, coming): (Vec<_>, Vec<_>) =
            incidents.partition(|i| i.from_ms <= now_ms || open.contains_key(&i.key));
        let arrived = self.flights.alert.and_then(|(_, arrived)| arrived);
        let same = open.len() == current.len() && current.iter().all(|i| open.contains_key(&i.key));
        if arrived.is_some() || !same {
            // Sending an alert twice is better than taking the next one for sent.
            self.flights.alert.take_if(|_| arrived.is_some());
            self.commit(|turn| {
                turn.note_sent(arrived);
                turn.state.alerts.follow(current);
                Ok(())
            })?;
        }
        let send_ms = self.send_alert(settings)?;
        Ok(earliest(coming.iter().map(|incident| Some(incident.from_ms)).chain([send_ms])))
    }

    fn note_sent(&mut self, arrived: Option<bool>) {
        let (Some(arrived), alerts) = (arrived, &mut self.state.alerts) else { return };
        alerts.failures = if arrived { 0 } else { alerts.failures + 1 };
        let backoff_ms = if arrived { 0 } else { (500 << alerts.failures.min(16)).min(HOUR_MS) };
        alerts.retry_ms = self.now_ms + backoff_ms;
        let line = Line {
            outcome: if arrived { "alerted" } else { "alert_failed" },
            route: Some(&self.state.route),
            reason: alerts.unsent.front().map(|alert| alert.kind.as_str()),
            ..Line::default()
        };
        self.log_lines.push(line.json());
        if arrived {
            alerts.unsent.pop_front();
        }
    }

    fn send_alert(&mut self, settings: &Alerts) -> Stored<Option<u64>> {
        let alerts = &self.state.alerts;
        let can_start = self.flights.alert.is_none() && self.flights.free_connections() > 0;
        let Some(alert) = alerts.unsent.front().filter(|_| can_start) else { return Ok(None) };
        if self.now_ms < alerts.retry_ms || self.flights.is_spent() {
            return Ok(Some(alerts.retry_ms));
        }
        let body = serde_json::to_vec(alert)?;
        let ticket = self.flights.take_ticket();
        self.flights.alert = Some((ticket, None));
        let headers = vec![("content-type", "application/json".into())];
        let url = &settings.url;
        self.host.send(&Post {
            ticket,
            url,
            service: None,
            headers,
            body: &body,
            timeout_ms: 10_000,
        });
        Ok(None)
    }

    /// Texts hold only configured names and our own figures, so nothing in them needs escaping.
    fn incidents(&mut self, settings: &Alerts) -> Vec<Incident> {
        let (storage_bytes, now_ms) = (self.storage_bytes(), self.now_ms);
        let route = &self.state.route;
        let alert = |kind: &str, origin: Option<&String>, text: &str| Alert {
            text: format!("Varco, route {route}: {text}"),
            kind: kind.into(),
            route: route.clone(),
            origin: origin.cloned(),
        };
        let mut incidents = Vec::new();
        let mut add = |instance: &str, from_ms, alert: Alert, ending| {
            incidents.push(Incident {
                key: format!("{} {instance}", alert.kind),
                from_ms,
                alert,
                ending,
            });
        };

        for (index, lane) in self.state.lanes.iter().enumerate() {
            let (name, pending) = (&lane.origin, lane.pending);
            let alert =
                |kind, text: String| alert(kind, Some(name), &format!("origin {name} {text}"));
            if let Some(since_ms) = lane.breaker.down_since_ms() {
                let since = iso_time(since_ms);
                let down = alert(
                    "origin_down",
                    format!("has been down since {since}. Events waiting: {pending}."),
                );
                let back = alert("origin_recovered", "is answering again.".into());
                add(
                    &format!("{index} {since_ms}"),
                    since_ms + settings.down_after_ms,
                    down,
                    Some(back),
                );
            }
            if lane.dead_run.is_going(now_ms) {
                let text = format!(
                    "has new dead letters. See `varco events --state dead --route {route}`."
                );
                add(
                    &format!("{index} {}", lane.dead_run.since_ms),
                    0,
                    alert("dead_letters", text),
                    None,
                );
            }
            if pending > 0 && self.config.usable_origin(name, now_ms).is_none() {
                let text = format!("is missing or misconfigured. Events kept for it: {pending}.");
                add(&index.to_string(), 0, alert("origin_stranded", text), None);
            }
        }
        if self.config.error_of(route, now_ms).is_some() {
            let text = "it is misconfigured, and answers 503. See `varco status`.";
            add("", 0, alert("misconfigured", None, text), None);
        }
        let run = &self.state.rejection_run;
        if run.is_going(now_ms) && run.count >= REJECTIONS_IN_A_RUN {
            let latest = self.state.rejections.recent.last().map_or("unknown", |last| &last.code);
            let text =
                format!("{} requests have been rejected, the latest as {latest}.", run.count);
            add(&run.since_ms.to_string(), 0, alert("rejections", None, &text), None);
        }
        for level in STORAGE_LEVELS_BYTES.into_iter().filter(|level| storage_bytes >= *level) {
            let text = format!("storage has reached {} MB.", storage_bytes / 1_000_000);
            add(&level.to_string(), 0, alert("storage_filling", None, &text), None);
        }
        for secret in self.config.secrets_of(route) {
            let Some(at_ms) = secret.expires_ms.filter(|at_ms| now_ms < *at_ms) else { continue };
            let text = format!("the secret {} expires at {}.", secret.name, iso_time(at_ms));
            let from_ms = at_ms.saturating_sub(EXPIRY_NOTICE_MS);
            add(
                &format!("{} {at_ms}", secret.name),
                from_ms,
                alert("secret_expiring", None, &text),
                None,
            );
        }
        incidents
    }
}

impl AlertState {
    fn follow(&mut self, current: Vec<Incident>) {
        let ended = self.open.extract_if(|key, _| current.iter().all(|i| i.key != *key));
        self.unsent.extend(ended.filter_map(|(_, ending)| ending));
        for incident in current {
            if self.open.insert(incident.key, incident.ending).is_none() {
                self.unsent.push_back(incident.alert);
            }
        }
        // The first may be on its way.
        while self.unsent.len() > MAX_UNSENT {
            self.unsent.remove(1);
        }
    }
}

const REJECTIONS_IN_A_RUN: u64 = 10;
/// Four fifths of what an object holds on the free plan, and on the paid one.
const STORAGE_LEVELS_BYTES: [u64; 2] = [800_000_000, 8_000_000_000];
const EXPIRY_NOTICE_MS: u64 = 3 * DAY_MS;
const MAX_UNSENT: usize = 20;
