//! One route's part of the operator API. Every address reads a bounded number of rows.

mod change;
mod search;
mod status;
mod view;

use std::borrow::Cow;

use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use varco::Answer;

use self::search::Filter;
use super::Turn;
use super::events::{self, Event};
use crate::host::{StoreError, Stored};
use crate::log::Line;
use crate::wire::Operation;

enum Failure {
    Refused(Answer),
    Store(StoreError),
}

type Handled<T = Value> = Result<T, Failure>;

/// A request's query. Whatever is not taken from it is an error, so a misspelt filter cannot widen
/// a bulk change.
struct Query<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl Turn<'_> {
    pub(super) fn operate(&mut self, operation: &Operation) -> Stored<Answer> {
        if !self.flights.landed.is_empty() {
            self.commit(|_| Ok(()))?;
        }
        let answer = match self.handle(operation) {
            Ok(value) => Answer::json(200, value.to_string()),
            Err(Failure::Refused(answer)) => answer,
            Err(Failure::Store(error)) => return Err(error),
        };
        if operation.method == "POST" && answer.status == 200 {
            let (route, reason) = (Some(self.state.route.as_str()), Some(operation.path));
            self.host.log(&Line { outcome: "operated", route, reason, ..Line::default() }.json());
        }
        Ok(answer)
    }

    fn handle(&mut self, operation: &Operation) -> Handled {
        let mut query = Query(form_urlencoded::parse(operation.query.as_bytes()).collect());
        let path: Vec<_> = operation.path.split('/').collect();
        let allowed = match path[..] {
            ["status" | "events" | "export"] | ["events", _] => "GET",
            _ => "POST",
        };
        if operation.method != allowed {
            return Err(refuse(405, "method_not_allowed", &format!("use {allowed}")));
        }
        // An unset shell variable must not turn a change to one event into a change to all.
        let blank = query.0.iter().find(|(name, value)| value.is_empty() && name != "cursor");
        if let Some((name, _)) = blank.filter(|_| allowed == "POST") {
            return Err(bad_request(&format!("{} is empty", json!(name))));
        }
        match path[..] {
            ["status"] => query.finish().and_then(|()| Ok(self.status()?)),
            ["events"] => self.list(&Filter::read(query, false)?),
            ["export"] => self.export(&Filter::read(query, true)?),
            ["replay"] => self.replay_all(Filter::read(query, true)?),
            ["erase"] => self.erase_all(&Filter::read(query, true)?),
            ["forget"] => {
                let id =
                    query.take("id").ok_or_else(|| bad_request("give the sender's id as ?id="))?;
                query.finish().and_then(|()| self.forget(&id))
            }
            ["events", id] => {
                let body = query.parse("body", "true or false", |text| text.parse().ok())?;
                query.finish().and_then(|()| self.detail(id, body.unwrap_or(true)))
            }
            ["events", id, "erase"] => query.finish().and_then(|()| self.erase_one(id)),
            ["events", id, "replay"] => {
                let origin = query.take("origin");
                query.finish().and_then(|()| self.replay_one(id, origin.as_deref()))
            }
            ["origins", name, action @ ("pause" | "resume")] => {
                query.finish().and_then(|()| self.set_paused(name, action == "pause"))
            }
            _ => Err(refuse(404, "not_found", "the operator API has no such address")),
        }
    }

    fn find(&self, id: &str) -> Handled<Event> {
        events::get(self.host, event_id(id).ok_or_else(unknown_event)?)?.ok_or_else(unknown_event)
    }

    /// A lane by its origin's name, or failing that a former one.
    fn lane_called(&self, name: &str) -> Handled<usize> {
        let lanes = &self.state.lanes;
        let current = lanes.iter().position(|lane| lane.origin == name);
        let index = current.or_else(|| lanes.iter().position(|lane| lane.is_called(name)));
        index.ok_or_else(|| refuse(404, "unknown_origin", "this route has no origin of that name"))
    }
}

impl Query<'_> {
    /// An empty value counts as absent.
    fn take(&mut self, name: &str) -> Option<String> {
        let index = self.0.iter().position(|(given, _)| given == name)?;
        Some(self.0.remove(index).1.into_owned()).filter(|value| !value.is_empty())
    }

    fn parse<T>(
        &mut self,
        name: &str,
        form: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Handled<Option<T>> {
        let parsed = self.take(name).map(|text| read(text.trim()));
        parsed
            .map(|value| value.ok_or_else(|| bad_request(&format!("{name} must be {form}"))))
            .transpose()
    }

    fn finish(self) -> Handled<()> {
        match self.0.first() {
            Some((name, _)) => {
                Err(bad_request(&format!("unknown or repeated parameter {}", json!(name))))
            }
            None => Ok(()),
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

fn refuse(status: u16, code: &str, message: &str) -> Failure {
    Failure::Refused(Answer::error(status, code, message))
}

fn bad_request(message: &str) -> Failure {
    refuse(400, "bad_request", message)
}

/// Reads an event's id. Any text that is not one names no event.
fn event_id(text: &str) -> Option<u64> {
    text.parse().ok().filter(|seq| *seq < search::NO_LIMIT)
}

fn unknown_event() -> Failure {
    refuse(404, "unknown_event", "no stored event has this id")
}

pub(super) fn iso_time(at_ms: u64) -> String {
    let instant = OffsetDateTime::from_unix_timestamp_nanos(i128::from(at_ms) * 1_000_000);
    instant.ok().and_then(|instant| instant.format(&Rfc3339).ok()).unwrap_or_default()
}
