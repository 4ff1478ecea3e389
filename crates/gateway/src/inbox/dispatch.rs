//! Chooses what to send next.

use varco_config::Origin;

use super::events;
use super::holds::Holds;
use super::window::Entry;
use super::{Turn, earliest};
use crate::host::Stored;

enum Next {
    Send {
        entry: Entry,
        is_held: bool,
    },
    /// Nothing before this time; `None` if nothing until a request ends or a call comes.
    Wait(Option<u64>),
}

impl Turn<'_> {
    /// Starts all that may start, one for each lane in turn, and gives the time to come back.
    pub(super) fn dispatch(&mut self) -> Stored<Option<u64>> {
        let mut lanes: Vec<_> = (0..self.state.lanes.len()).collect();
        self.random.shuffle(&mut lanes);
        let mut wake_ms = None;
        while !lanes.is_empty() {
            for index in std::mem::take(&mut lanes) {
                match self.serve(index)? {
                    Ok(()) => lanes.push(index),
                    Err(at_ms) => wake_ms = earliest([wake_ms, at_ms]),
                }
            }
        }
        Ok(wake_ms)
    }

    /// Starts one request, or gives the time to come back.
    fn serve(&mut self, index: usize) -> Stored<Result<(), Option<u64>>> {
        let (now_ms, last_place) = (self.now_ms, self.state.last_place);
        let lane = self.state.lane(index)?;
        if lane.pending == 0 {
            (lane.window.scanned, lane.holds_empty) = (last_place, true);
        }
        if lane.pending == 0 || lane.paused {
            return Ok(Err(None));
        }
        // A deploy that mends the configuration wakes nobody, so a stranded lane keeps looking.
        let Some(origin) = self.config.usable_origin(&lane.origin, now_ms) else {
            return Ok(Err(Some(now_ms + STRANDED_CHECK_MS)));
        };
        if !self.has_connection_for(index, origin) {
            return Ok(Err(None));
        }
        match self.next(index)? {
            Next::Wait(at_ms) => Ok(Err(at_ms)),
            // An alarm is a new invocation, with an allowance of its own.
            Next::Send { .. } if self.flights.is_spent() => Ok(Err(Some(now_ms))),
            Next::Send { entry, .. } if !self.flights.has_room_for(index, entry.size) => {
                Ok(Err(None))
            }
            Next::Send { entry, is_held } => self.launch(index, origin, entry, is_held).map(Ok),
        }
    }

    /// A connection is kept for each other origin that has none, so one that hangs cannot take all.
    fn has_connection_for(&self, index: usize, origin: &Origin) -> bool {
        let open = self.flights.open_in(index);
        let route = self.config.route(&self.state.route);
        let others_without = self.state.lanes.iter().enumerate().filter(|(other, lane)| {
            let may_need =
                lane.pending > 0 || route.is_some_and(|r| r.origins.contains(&lane.origin));
            *other != index && may_need && !lane.paused && self.flights.open_in(*other) == 0
        });
        let kept = if open == 0 { 0 } else { others_without.count() };
        open < origin.concurrency && self.flights.free_connections() > kept
    }

    fn next(&mut self, index: usize) -> Stored<Next> {
        let now_ms = self.now_ms;
        let breaker = &self.state.lane(index)?.breaker;
        let is_down = breaker.down_since_ms().is_some();
        let probe_ms = Some(breaker.next_probe_ms).filter(|at_ms| is_down && now_ms < *at_ms);
        if probe_ms.is_some() && breaker.stops_fresh_events() {
            return Ok(Next::Wait(probe_ms));
        }
        // Retries have waited longest, but a probe takes the least-tried event.
        let mut wake_ms = probe_ms;
        for from_holds in [!is_down, is_down] {
            let next = match from_holds {
                true if probe_ms.is_some() => continue,
                true => self.next_held(index, is_down)?,
                false => self.next_fresh(index)?,
            };
            match next {
                Next::Wait(at_ms) => wake_ms = earliest([wake_ms, at_ms]),
                send => return Ok(send),
            }
        }
        // Reading the log may have lined up a replay.
        let lane = self.state.lane(index)?;
        if !is_down && !lane.holds_empty && lane.holds_due_ms == 0 {
            return Ok(match self.next_held(index, false)? {
                Next::Wait(at_ms) => Next::Wait(earliest([wake_ms, at_ms])),
                send => send,
            });
        }
        Ok(Next::Wait(wake_ms))
    }

    fn next_held(&mut self, index: usize, least_tried: bool) -> Stored<Next> {
        let lane = self.state.lane(index)?;
        if !lane.holds_empty && lane.holds_due_ms <= self.now_ms {
            let busy = self.flights.open_in(index) + self.flights.landed.len();
            let limit = busy + if least_tried { PROBE_CANDIDATES } else { 1 };
            let mut heads = Holds { host: self.host, lane: index }.heads(limit)?;
            lane.holds_empty = heads.is_empty();
            heads.retain(|head| !self.flights.is_busy(index, &head.entry));
            lane.holds_due_ms = heads.first().map_or(u64::MAX, |head| head.due_ms);
            let due = heads.into_iter().filter(|head| head.due_ms <= self.now_ms);
            if let Some(head) = due.min_by_key(|head| if least_tried { head.tries } else { 0 }) {
                return Ok(Next::Send { entry: head.entry, is_held: true });
            }
        }
        let known = !lane.holds_empty && lane.holds_due_ms != u64::MAX;
        Ok(Next::Wait(known.then_some(lane.holds_due_ms)))
    }

    fn next_fresh(&mut self, index: usize) -> Stored<Next> {
        let last_place = self.state.last_place;
        for pages_left in (0..=PAGES_PER_TURN).rev() {
            let lane = self.state.lane(index)?;
            let window = &lane.window;
            let unread = window.scanned < last_place;
            let is_free = |entry: &&Entry| !self.flights.is_busy(index, entry);
            let newest = lane.breaker.probes_newest();
            let found =
                if newest { window.ready().rfind(is_free) } else { window.ready().find(is_free) }
                    .cloned();
            let looks_further = newest && unread && !window.is_full() && pages_left > 0;
            match found {
                Some(entry) if !looks_further => return Ok(Next::Send { entry, is_held: false }),
                None if !unread => return Ok(Next::Wait(None)),
                _ if pages_left == 0 => break,
                // A few busy keys fill the window, and must not hide the others from view.
                None if window.is_full() => match window.first_of_longest_line() {
                    Some(first) => self.transaction(|turn| turn.hold_line(index, first))?,
                    None => return Ok(Next::Wait(None)),
                },
                _ => self.read_page(index)?,
            }
        }
        Ok(Next::Wait(Some(self.now_ms)))
    }

    /// Moves the cursor on, taking events into the window or lining them up behind held ones.
    fn read_page(&mut self, index: usize) -> Stored<()> {
        let (host, last_place) = (self.host, self.state.last_place);
        let lane = self.state.lane(index)?;
        let (from, through) =
            (lane.window.scanned, last_place.min(lane.window.scanned + PAGE_PLACES));
        let holds = Holds { host, lane: index };
        let mut page = holds.queued(from, through)?;
        let may_write = !lane.holds_empty || !page.is_empty();
        self.state.cache.make_room();
        for (event, body) in events::untried(host, index, from, through)? {
            page.insert(
                page.partition_point(|(_, place)| *place < event.seq),
                (event.entry(), event.seq),
            );
            self.state.cache.offer(event, body);
        }

        let take_in = |turn: &mut Self| {
            for (entry, place) in page {
                let key = entry.order_key.as_deref();
                let lane = turn.state.lane(index)?;
                let is_replay = place != entry.event;
                if !is_replay && (lane.holds_empty || holds.first_of(key)?.is_none()) {
                    lane.window.push(entry);
                    continue;
                }
                lane.holds_changed();
                if let Some(first) = key.and_then(|key| lane.window.first_of(key)) {
                    turn.hold_line(index, first)?;
                }
                holds.line_up(&entry, place)?;
            }
            turn.state.lane(index).map(|lane| lane.window.scanned = through)
        };
        if may_write { self.transaction(take_in) } else { take_in(self) }
    }

    /// Moves an event and the rest of its key from the window to `holds`.
    fn hold_line(&mut self, index: usize, first: u64) -> Stored<()> {
        let holds = Holds { host: self.host, lane: index };
        let lane = self.state.lane(index)?;
        lane.holds_changed();
        lane.window.take_line(first).iter().try_for_each(|entry| holds.line_up(entry, entry.event))
    }
}

const STRANDED_CHECK_MS: u64 = 30_000;
const PAGE_PLACES: u64 = 256;
const PAGES_PER_TURN: usize = 8;
/// Probes go round the heads in order of their last attempt, so the least tried are near the front.
const PROBE_CANDIDATES: usize = 32;
