//! Builds, signs and starts the request to an origin.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use varco::{Body, Error, Message, SignedHeaders, fits_header};
use varco_config::Origin;

use super::events::{self, Event, Fate, FateState, Reaction};
use super::flights::Flight;
use super::window::Entry;
use super::{Turn, envelope};
use crate::host::{Host, Post, StoreError, Stored};

impl Turn<'_> {
    pub(super) fn launch(
        &mut self,
        index: usize,
        origin: &Origin,
        entry: Entry,
        is_held: bool,
    ) -> Stored<()> {
        let not_pending =
            || StoreError(format!("event {} is in line but not pending", entry.event));
        let (event, body) = match self.state.cache.take(entry.event) {
            Some(cached) => cached,
            None => events::with_body(self.host, entry.event)?.ok_or_else(not_pending)?,
        };
        let pending = |fate: &&Fate| fate.lane == index && fate.state == FateState::Pending;
        let fate = event.fates.iter().find(pending).ok_or_else(not_pending)?;

        let now_ms = self.now_ms;
        let lane = self.state.lane(index)?;
        let is_down = lane.breaker.down_since_ms().is_some();
        if is_down {
            lane.breaker.probed(now_ms);
        }
        lane.window.start(entry.event);
        let flight = Flight {
            lane: index,
            entry,
            attempt: fate.tries + 1,
            started_ms: now_ms,
            urgent: is_held || is_down,
        };
        if origin.service.is_some() {
            self.flights.count_service_call();
        }
        match self.request(origin, &event, fate, &body) {
            Ok((headers, body)) => self.host.send(&Post {
                ticket: self.flights.launch(flight),
                url: &origin.url,
                service: origin.service.as_deref(),
                headers,
                body: &body,
                timeout_ms: origin.timeout_ms,
            }),
            Err(error) => {
                let ticket = self.flights.launch(flight);
                self.flights.land(
                    ticket,
                    Reaction::Unsendable(error.to_string()),
                    None,
                    &[],
                    now_ms,
                );
            }
        }
        self.state.cache.offer(event, body);
        Ok(())
    }

    fn request<'b>(
        &mut self,
        origin: &Origin,
        event: &Event,
        fate: &Fate,
        body: &'b [u8],
    ) -> Result<(SignedHeaders, Cow<'b, [u8]>), Error> {
        let facts = &event.facts;
        let webhook_id = event.webhook_id(fate);
        // A receiver that used to hear from the sender directly goes on seeing the sender's ids.
        let keeps_id =
            origin.imitates(&self.state.scheme) && fate.reissues == 0 && fits_header(&facts.id);
        let id = if keeps_id { &facts.id } else { &webhook_id };

        let (mut content_type, mut content_encoding) =
            (facts.content_type.as_deref(), facts.content_encoding.as_deref());
        let mut body = Cow::Borrowed(body);
        if origin.envelope {
            body = envelope::wrap(event, id, &self.state.route, &body).into();
            (content_type, content_encoding) = (Some("application/json"), None);
        }
        let mut random = [0; 10];
        self.random.fill(&mut random);
        let mut headers = origin.signer.sign(&Message {
            id: Some(id),
            event_type: facts.event_type.as_deref(),
            url: Some(&origin.url),
            attempt: fate.tries + 1,
            ..Message::new(&HashedByHost { host: self.host, bytes: &body }, self.now_ms, random)
        })?;

        let optional = [
            ("content-type", content_type.map(String::from)),
            ("content-encoding", content_encoding.map(String::from)),
            ("varco-route", Some(self.state.route.clone())),
            ("varco-event-id", Some(encode(&facts.id))),
            ("varco-event-type", facts.event_type.as_deref().map(encode)),
            ("varco-attempt", Some((fate.tries + 1).to_string())),
            ("varco-replay", (fate.replays > 0).then(|| fate.replays.to_string())),
            ("varco-query", facts.query.as_deref().map(encode)),
        ];
        headers.extend(optional.into_iter().filter_map(|(name, value)| Some((name, value?))));
        Ok((headers, body))
    }
}

struct HashedByHost<'a> {
    host: &'a dyn Host,
    bytes: &'a [u8],
}

impl Body for HashedByHost<'_> {
    fn bytes(&self) -> &[u8] {
        self.bytes
    }

    fn host_sha256(&self, head: [&[u8]; 2]) -> Option<[u8; 32]> {
        self.host.sha256(head, self.bytes)
    }
}

/// Leaves visible ASCII as it is, and is undone by `decodeURIComponent`.
fn encode(text: &str) -> String {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
    utf8_percent_encode(text, ESCAPED).collect()
}
