//! Admission: the replay rules and the event's row, in one transaction.

use varco::replay::{Kind, Step};
use varco::{Error, Labels, Outcome};
use varco_config::Route;

use super::Turn;
use super::events::{self, Event, Facts, Fate};
use crate::host::{StoreError, Stored, first, sql};
use crate::wire::{self, Admission, Call, Frame};

impl Turn<'_> {
    /// Gives one letter for each frame.
    pub(super) fn admit(&mut self, frames: &[(Frame, &[u8])]) -> Stored<String> {
        // After a deploy, the Worker can know of a route before this object does.
        let route = self.config.route(&self.state.route);
        let route =
            route.ok_or_else(|| StoreError("the route is not configured here yet".into()))?;
        let is_full = self.storage_bytes() > MAX_STORAGE_BYTES;
        let admit_all = |turn: &mut Self| {
            let letters = frames.iter().map(|(frame, body)| match &frame.call {
                Call::Admit(event) if frame.route == turn.state.route && !is_full => {
                    turn.admit_one(route, event, body).map(|verdict| wire::letter(&verdict))
                }
                _ => Ok(wire::letter(&Err(Error::StoreUnavailable))),
            });
            letters.collect()
        };
        // A commit that is being paid for anyway is the cheapest time to record attempts.
        if self.flights.landed.len() >= SHARED_COMMIT_ATTEMPTS {
            self.commit(admit_all)
        } else {
            self.transaction(admit_all)
        }
    }

    /// The lanes of the route's origins that want an event.
    pub(super) fn lanes_wanting(&self, route: &Route, labels: &Labels) -> Vec<usize> {
        let wanting = self.state.lanes.iter().enumerate().filter(|(_, lane)| {
            route.origins.contains(&lane.origin)
                && self.config.origin(&lane.origin).is_some_and(|origin| origin.wants(labels))
        });
        wanting.map(|(index, _)| index).collect()
    }

    fn admit_one(
        &mut self,
        route: &Route,
        admission: &Admission,
        body: &[u8],
    ) -> Stored<Result<Outcome, Error>> {
        self.state.touch(self.now_ms);
        if let Some(secret) = self.state.secrets.get_mut(admission.secret_name) {
            secret.last_matched_ms = Some(self.now_ms);
        }
        let seq = self.state.last_place + 1;
        for step in &admission.steps {
            let held = self.set_if_absent(step, seq, admission.verified_ms)?;
            if let Some(verdict) = step.judge(held.as_deref()) {
                self.state.duplicates += u64::from(verdict.is_ok());
                return Ok(verdict);
            }
        }
        let event = self.new_event(route, admission, seq);
        events::insert(self.host, &event, if event.has_body { body } else { &[] })?;
        self.state.count_accepted(&event)?;

        // A lane that is up to date need not read back what was just written.
        for (index, lane) in self.state.lanes.iter_mut().enumerate() {
            if lane.window.scanned + 1 == seq && lane.holds_empty && !lane.window.is_full() {
                lane.window.scanned = seq;
                if event.fates.iter().any(|fate| fate.lane == index) {
                    lane.window.push(event.entry());
                }
            }
        }
        Ok(Ok(Outcome::Accepted))
    }

    /// Gives the live value that was there, if any.
    fn set_if_absent(&mut self, step: &Step, seq: u64, now_ms: u64) -> Stored<Option<String>> {
        let lasting = step.kind == Kind::Identity;
        let expires_ms = now_ms.saturating_add(u64::from(step.ttl_s) * 1000);
        let written = sql!(
            self.host,
            "INSERT INTO marks VALUES (?1, ?2, ?3, ?4, ?5)
                ON CONFLICT DO UPDATE SET value = ?3, expires_ms = ?4, event = ?5
                WHERE expires_ms <= ?6 RETURNING 1",
            u64::from(lasting),
            step.key.as_str(),
            step.value.as_str(),
            expires_ms,
            lasting.then_some(seq),
            now_ms,
        )?;
        if !written.is_empty() {
            self.state.sweeps.expect_mark(lasting, expires_ms);
            return Ok(None);
        }
        let statement = "SELECT value FROM marks WHERE lasting = ? AND key = ?";
        let held = first(sql!(self.host, statement, u64::from(lasting), step.key.as_str()))?;
        held.map(Some).ok_or_else(|| StoreError("a mark was neither set nor found".into()))
    }

    fn new_event(&self, route: &Route, admission: &Admission, seq: u64) -> Event {
        let owned = |text: Option<&str>| text.map(String::from);
        let labels = Labels {
            event_type: owned(admission.event_type),
            order_key: owned(admission.order_key),
            venue: owned(admission.venue),
        };
        let lanes = self.lanes_wanting(route, &labels);
        let has_body = !lanes.is_empty() || self.state.keep_ms > 0;
        Event {
            seq,
            // Searching by time needs it never to go back.
            accepted_ms: self.now_ms.max(self.state.last_accepted_ms),
            size: admission.body_bytes as u64,
            order_key: labels.order_key.filter(|_| has_body),
            fates: lanes.into_iter().map(|lane| Fate { lane, ..Fate::default() }).collect(),
            facts: Facts {
                token: admission.token.into(),
                id: admission.id.into(),
                event_type: labels.event_type,
                venue: labels.venue,
                content_type: owned(admission.content_type),
                content_encoding: owned(admission.content_encoding),
                query: owned(admission.query),
            },
            has_body,
        }
    }

    /// The size as of at most a second ago, since asking is a query of its own.
    pub(super) fn storage_bytes(&mut self) -> u64 {
        let (bytes, fresh_until_ms) = &mut self.state.storage;
        if self.now_ms >= *fresh_until_ms {
            (*bytes, *fresh_until_ms) = (self.host.storage_bytes(), self.now_ms + 1000);
        }
        *bytes
    }
}

/// An object holds 10 GB. The rest is kept for recording deliveries, without which none is freed.
const MAX_STORAGE_BYTES: u64 = 9_500_000_000;
const SHARED_COMMIT_ATTEMPTS: usize = 8;
