//! Events as the operator sees them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::search::Filter;
use super::{Handled, iso_time, unknown_event};
use crate::inbox::Turn;
use crate::inbox::events::{self, Attempt, Event, Fate, FateState};

impl Turn<'_> {
    pub(super) fn list(&self, filter: &Filter) -> Handled {
        let page = self.search(filter)?;
        let events = page.events.iter().map(|event| self.view(event, false)).collect();
        Ok(paged("events", Value::Array(events), page.next))
    }

    pub(super) fn detail(&self, id: &str, with_body: bool) -> Handled {
        let event = self.find(id)?;
        if with_body { self.view_with_body(event.seq) } else { Ok(self.view(&event, true)) }
    }

    pub(super) fn export(&self, filter: &Filter) -> Handled {
        let page = self.search(filter)?;
        let (mut views, mut next, mut bytes) = (Vec::new(), page.next, 0);
        for event in &page.events {
            if bytes > 0 && bytes + event.size > MAX_EXPORT_BYTES {
                next = Some(event.seq - 1);
                break;
            }
            bytes += event.size;
            views.push(self.view_with_body(event.seq)?);
        }
        Ok(paged("events", Value::Array(views), next))
    }

    fn view_with_body(&self, seq: u64) -> Handled {
        let (event, body) = events::with_body(self.host, seq)?.ok_or_else(unknown_event)?;
        let mut view = self.view(&event, true);
        if let Some(fields) = view.as_object_mut() {
            fields
                .insert("bodyBase64".into(), event.has_body.then(|| STANDARD.encode(body)).into());
        }
        Ok(view)
    }

    fn view(&self, event: &Event, all_attempts: bool) -> Value {
        let worst_first =
            [FateState::Dead, FateState::Pending, FateState::Erased, FateState::Delivered];
        let state =
            worst_first.into_iter().find(|state| event.fates.iter().any(|f| f.state == *state));
        let deliveries = event.fates.iter().map(|fate| self.delivery(event, fate, all_attempts));
        json!({
            "id": event.seq.to_string(),
            "senderId": event.facts.id,
            "type": event.facts.event_type,
            "venue": event.facts.venue,
            "orderKey": event.order_key,
            "acceptedAt": iso_time(event.accepted_ms),
            "state": state.map_or(json!("unwanted"), |state| json!(state)),
            "size": event.size,
            "hasBody": event.has_body,
            "contentType": event.facts.content_type,
            "contentEncoding": event.facts.content_encoding,
            "query": event.facts.query,
            "deliveries": Value::Array(deliveries.collect()),
        })
    }

    fn delivery(&self, event: &Event, fate: &Fate, all_attempts: bool) -> Value {
        let skipped = if all_attempts { 0 } else { fate.attempts.len().saturating_sub(1) };
        let attempts = fate.attempts.iter().skip(skipped).map(|Attempt(at_ms, took_ms, reaction)| {
            let (status, error) = reaction.status_and_reason();
            json!({ "at": iso_time(*at_ms), "tookMs": took_ms, "status": status, "error": error })
        });
        json!({
            "origin": self.state.lanes.get(fate.lane).map(|lane| &lane.origin),
            "state": fate.state,
            "webhookId": event.webhook_id(fate),
            "tries": fate.tries,
            "replays": fate.replays,
            "attempts": Value::Array(attempts.collect()),
        })
    }
}

pub(super) fn paged(name: &str, value: Value, next: Option<u64>) -> Value {
    Value::from_iter([(name, value), ("next", next.map(|seq| seq.to_string()).into())])
}

const MAX_EXPORT_BYTES: u64 = 2 << 20;
