//! Admission: the replay rules and the event's row, in one transaction.

use varco::{Labels, Outcome};
use varco_config::Route;

use super::Turn;
use super::events::{self, Event, Facts, Fate};
use super::marks::Marks;
use crate::host::{StoreError, Stored};
use crate::wire::{self, Admission, Call, Frame};

impl Turn<'_> {
    /// Gives one letter for each frame.
    pub(super) fn admit(&mut self, frames: &[(Frame, &[u8])]) -> Stored<String> {
        // After a deploy, the Worker can know of a route before this object does.
        let route = self.config.route(&self.state.route);
        let route =
            route.ok_or_else(|| StoreError("the route is not configured here yet".into()))?;
        if self.storage_bytes() > MAX_STORAGE_BYTES {
            return Err(StoreError("storage is full".into()));
        }
        let admissions = frames.iter().map(|(frame, body)| match &frame.call {
            Call::Admit(admission) if frame.route == self.state.route => Ok((admission, *body)),
            _ => Err(StoreError("a call mixes routes or purposes".into())),
        });
        let admissions = admissions.collect::<Stored<Vec<_>>>()?;
        let admit_all = |turn: &mut Self| turn.admit_all(route, &admissions);
        // A commit that is being paid for anyway is the cheapest time to record attempts.
        let follows_landed =
            |(event, _): &(&Admission, _)| self.flights.has_landed(event.order_key);
        if self.flights.worth_recording() || admissions.iter().any(follows_landed) {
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

    fn admit_all(&mut self, route: &Route, admissions: &[(&Admission, &[u8])]) -> Stored<String> {
        let mut marks =
            Marks::read(self.host, admissions.iter().flat_map(|(event, _)| &event.steps))?;
        let (mut letters, mut accepted) = (String::new(), Vec::new());
        for (admission, body) in admissions {
            let seq = self.state.last_place + 1;
            let stopped = admission.steps.iter().find_map(|step| {
                step.judge(marks.set_if_absent(step, seq, admission.verified_ms).as_deref())
            });
            if stopped.is_none() {
                let event = self.new_event(route, admission, seq);
                self.state.count_accepted(&event)?;
                accepted.push((event, *body));
            }
            if let Some(secret) = self.state.secrets.get_mut(admission.secret_name) {
                secret.last_matched_ms = Some(self.now_ms);
            }
            self.state.duplicates += u64::from(stopped == Some(Ok(Outcome::Duplicate)));
            letters.push(wire::letter(&stopped.unwrap_or(Ok(Outcome::Accepted))));
        }
        marks.write(self.host)?;
        events::insert(self.host, &accepted)?;

        self.state.touch(self.now_ms);
        marks
            .new_marks()
            .for_each(|mark| self.state.sweeps.expect_mark(mark.lasting, mark.expires_ms));
        accepted.into_iter().for_each(|(event, body)| self.hand_to_lanes(event, body));
        Ok(letters)
    }

    /// A lane that is up to date need not read back what was just written.
    fn hand_to_lanes(&mut self, event: Event, body: &[u8]) {
        let mut is_next = false;
        for (index, lane) in self.state.lanes.iter_mut().enumerate() {
            if lane.window.scanned + 1 == event.seq && lane.holds_empty && !lane.window.is_full() {
                lane.window.scanned = event.seq;
                if event.is_pending_at(index) {
                    lane.window.push(event.entry());
                    is_next |= !lane.paused;
                }
            }
        }
        if is_next {
            self.state.cache.offer(event, body);
        }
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
