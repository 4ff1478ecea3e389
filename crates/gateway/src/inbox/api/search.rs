//! Finds events without an index of their own: each page scans a bounded stretch of the log.

use varco::replay::identity_keys;
use varco_config::parse_instant_ms;

use super::{Handled, Query, event_id};
use crate::host::{Param, Stored, column, sql};
use crate::inbox::Turn;
use crate::inbox::events::{self, Event, FateState};

#[derive(Default)]
pub(super) struct Filter {
    pub state: Option<StateFilter>,
    pub origin: Option<String>,
    event_type: Option<String>,
    /// The sender's id, or a `webhook-id`.
    pub id: Option<String>,
    pub order_key: Option<String>,
    since_ms: Option<u64>,
    until_ms: Option<u64>,
    cursor: Option<u64>,
    limit: usize,
    oldest_first: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum StateFilter {
    At(FateState),
    Unwanted,
}

pub(super) struct Page {
    pub events: Vec<Event>,
    /// Where to go on from. A page can be empty and still have one.
    pub next: Option<u64>,
}

impl Filter {
    /// Changes and exports go oldest first, so that they keep the order of acceptance.
    pub fn read(mut query: Query, oldest_first: bool) -> Handled<Self> {
        const TIME: &str = "a time with its zone, such as 2027-02-01T00:00:00Z";
        let states = "pending, delivered, dead, unwanted or erased";
        let limit = |text: &str| text.parse().ok().filter(|limit| (1..=MAX_LIMIT).contains(limit));
        let filter = Self {
            state: query.parse("state", states, StateFilter::named)?,
            origin: query.take("origin"),
            event_type: query.take("type"),
            id: query.take("id"),
            order_key: query.take("key"),
            since_ms: query.parse("since", TIME, parse_instant_ms)?,
            until_ms: query.parse("until", TIME, parse_instant_ms)?,
            cursor: query.parse("cursor", "the `next` of an earlier page", event_id)?,
            limit: query.parse("limit", "from 1 to 500", limit)?.unwrap_or(DEFAULT_LIMIT),
            oldest_first,
        };
        query.finish().map(|()| filter)
    }

    fn matches(&self, event: &Event, lane: Option<usize>) -> bool {
        let mut fates = event.fates.iter().filter(|fate| lane.is_none_or(|lane| fate.lane == lane));
        let in_state = match self.state {
            Some(StateFilter::At(state)) => fates.any(|fate| fate.state == state),
            Some(StateFilter::Unwanted) => event.fates.is_empty(),
            None => lane.is_none() || fates.next().is_some(),
        };
        let agrees =
            |wanted: &Option<String>, value: &Option<String>| wanted.is_none() || wanted == value;
        let has_id =
            |id: &String| *id == event.facts.id || id.starts_with(&event.first_webhook_id());
        in_state
            && agrees(&self.event_type, &event.facts.event_type)
            && agrees(&self.order_key, &event.order_key)
            && self.id.as_ref().is_none_or(has_id)
    }
}

impl StateFilter {
    fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "unwanted" => Some(Self::Unwanted),
            name => serde_json::from_value(name.into()).ok().map(Self::At),
        }
    }
}

impl Turn<'_> {
    pub(super) fn search(&self, filter: &Filter) -> Handled<Page> {
        let lane = filter.origin.as_deref().map(|name| self.lane_called(name)).transpose()?;
        // Both bounds are exclusive.
        let mut after = filter.since_ms.map_or(Ok(0), |at_ms| self.last_before(at_ms))?;
        let mut before = filter.until_ms.map_or(Ok(NO_LIMIT), |at_ms| self.last_before(at_ms))? + 1;
        match filter.cursor {
            Some(cursor) if filter.oldest_first => after = after.max(cursor),
            Some(cursor) => before = before.min(cursor),
            None => {}
        }
        let mut page = Page { events: Vec::new(), next: None };
        if let Some(event) = self.look_up(filter)? {
            let in_range = after < event.seq && event.seq < before;
            page.events.extend(Some(event).filter(|event| in_range && filter.matches(event, lane)));
            return Ok(page);
        }

        let stretch = filter.limit.max(MIN_STRETCH) + 1;
        for _ in 0..MAX_SCANNED.div_ceil(stretch) {
            let candidates = self.candidates(filter, lane, (after, before), stretch)?;
            for seq in &candidates {
                let event =
                    events::get(self.host, *seq)?.filter(|event| filter.matches(event, lane));
                if event.is_some() && page.events.len() == filter.limit {
                    return Ok(page);
                }
                page.events.extend(event);
                page.next = Some(*seq);
                *(if filter.oldest_first { &mut after } else { &mut before }) = *seq;
            }
            if candidates.len() < stretch {
                return Ok(Page { next: None, ..page });
            }
        }
        Ok(page)
    }

    /// The event that an id leads straight to. Where it leads to none, the log is scanned.
    fn look_up(&self, filter: &Filter) -> Stored<Option<Event>> {
        // An id that was forgotten can have older events too, which changes and exports must not miss.
        let Some(id) = filter.id.as_ref().filter(|_| !filter.oldest_first) else { return Ok(None) };
        let [signed, unsigned] = identity_keys(id);
        let statement = "SELECT event FROM marks WHERE lasting = 1 AND key IN (?, ?)";
        let marked = column::<u64>(sql!(self.host, statement, signed.as_str(), unsigned.as_str()))?;
        let minted = id.strip_prefix("msg_").and_then(|rest| event_id(rest.split_once('_')?.0));
        marked.first().copied().or(minted).map_or(Ok(None), |seq| events::get(self.host, seq))
    }

    /// The next events that may match, in the order of the scan.
    fn candidates(
        &self,
        filter: &Filter,
        lane: Option<usize>,
        (after, before): (u64, u64),
        limit: usize,
    ) -> Stored<Vec<u64>> {
        let direction = if filter.oldest_first { "ASC" } else { "DESC" };
        let select = |source: &str, column_name: &str, after: u64, params: &[Param]| {
            let statement = format!(
                "SELECT {column_name} FROM {source} {column_name} > ? AND {column_name} < ?
                    ORDER BY {column_name} {direction} LIMIT ?"
            );
            let params = [params, &[after.into(), before.into(), limit.into()]].concat();
            column::<u64>(self.host.query(&statement, &params))
        };
        let lanes = self.state.lanes.iter().enumerate();
        let lanes = lanes.filter(|(index, _)| lane.is_none_or(|lane| lane == *index));
        let (stages, log_after): (&[&str], _) = match filter.state {
            Some(StateFilter::At(FateState::Dead)) => (&["dead"], None),
            Some(StateFilter::At(FateState::Pending)) => {
                let busy = lanes.clone().filter(|(_, lane)| lane.pending > 0);
                (&["queued", "head", "behind"], busy.map(|(_, lane)| lane.window.cursor()).min())
            }
            _ => (&[], Some(0)),
        };
        let mut found = match log_after {
            Some(cursor) => select("events WHERE", "seq", after.max(cursor), &[])?,
            None => Vec::new(),
        };
        for (index, _) in lanes {
            for stage in stages {
                let source = "holds INDEXED BY holds_by_stage WHERE lane = ? AND stage = ? AND";
                found.extend(select(source, "event", after, &[index.into(), (*stage).into()])?);
            }
        }
        found.sort_unstable();
        found.dedup();
        if !filter.oldest_first {
            found.reverse();
        }
        found.truncate(limit);
        Ok(found)
    }

    /// When the oldest event that a lane has yet to deliver was accepted.
    pub(super) fn oldest_pending_ms(&self, lane: usize) -> Stored<Option<u64>> {
        let state = Some(StateFilter::At(FateState::Pending));
        let filter = Filter { state, oldest_first: true, ..Filter::default() };
        let mut oldest_ms = None;
        // If the stretch holds only other lanes' events, its end is the best answer to be had.
        for seq in self.candidates(&filter, Some(lane), (0, NO_LIMIT), MIN_STRETCH)? {
            let Some(event) = events::get(self.host, seq)? else { continue };
            oldest_ms = Some(event.accepted_ms);
            if filter.matches(&event, Some(lane)) {
                break;
            }
        }
        Ok(oldest_ms)
    }

    /// The last place before `at_ms`, by bisection.
    fn last_before(&self, at_ms: u64) -> Stored<u64> {
        let (mut low, mut high) = (0, self.state.last_place);
        while low < high {
            let middle = low + (high - low) / 2;
            match events::after(self.host, middle, 1)?.first() {
                Some(event) if event.accepted_ms < at_ms => low = event.seq,
                _ => high = middle,
            }
        }
        Ok(low)
    }
}

/// Above every place, and exact as a double.
pub(super) const NO_LIMIT: u64 = 1 << 46;
const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 500;
const MIN_STRETCH: usize = 100;
const MAX_SCANNED: usize = 1000;
