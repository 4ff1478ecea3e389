//! The requests that are open, or have ended and are not recorded yet, and the limits on them.
//!
//! This outlives a store error, so that nothing is sent twice at once.

use varco_config::MAX_CONNECTIONS;

use super::earliest;
use super::events::Reaction;
use super::lane::Lane;
use super::window::Entry;

#[derive(Default)]
pub(super) struct Flights {
    open: Vec<(u32, Flight)>,
    pub landed: Vec<Landed>,
    pub record_by_ms: Option<u64>,
    /// The ticket of the alert that is being sent, and then whether it arrived.
    pub alert: Option<(u32, Option<bool>)>,
    tickets: u32,
    /// Subrequests left to the latest invocation.
    allowance: u32,
}

pub(super) struct Flight {
    pub lane: usize,
    pub entry: Entry,
    /// Counts from 1.
    pub attempt: u32,
    pub started_ms: u64,
    /// Others are waiting to learn how it ends.
    pub urgent: bool,
}

pub(super) struct Landed {
    pub flight: Flight,
    pub reaction: Reaction,
    pub retry_after: Option<String>,
    pub ended_ms: u64,
}

impl Flights {
    pub fn renew_allowance(&mut self) {
        self.allowance = SUBREQUESTS;
    }

    pub fn is_spent(&self) -> bool {
        self.allowance == 0
    }

    pub fn any_open(&self) -> bool {
        self.connections() > 0
    }

    pub fn free_connections(&self) -> usize {
        MAX_CONNECTIONS.saturating_sub(self.connections())
    }

    pub fn open_in(&self, lane: usize) -> usize {
        self.open.iter().filter(|(_, flight)| flight.lane == lane).count()
    }

    /// Whether another body fits in memory. A lane may always have one.
    pub fn has_room_for(&self, lane: usize, size: u64) -> bool {
        let held: u64 = self.open.iter().map(|(_, flight)| flight.entry.size).sum();
        self.open_in(lane) == 0 || held + size <= MAX_OPEN_BYTES
    }

    /// Whether this event, or another of its key, is open or not yet recorded.
    pub fn is_busy(&self, lane: usize, entry: &Entry) -> bool {
        self.all().filter(|flight| flight.lane == lane).any(|Flight { entry: other, .. }| {
            other.event == entry.event
                || (entry.order_key.is_some() && other.order_key == entry.order_key)
        })
    }

    /// A service binding counts twice, since a request may make only 32 such calls.
    pub fn count_service_call(&mut self) {
        self.allowance = self.allowance.saturating_sub(1);
    }

    pub fn take_ticket(&mut self) -> u32 {
        self.allowance = self.allowance.saturating_sub(1);
        self.tickets = self.tickets.wrapping_add(1);
        self.tickets
    }

    pub fn launch(&mut self, flight: Flight) -> u32 {
        let ticket = self.take_ticket();
        self.open.push((ticket, flight));
        ticket
    }

    /// Successes wait a little, to share a commit. The next event of a key never starts before its
    /// forerunner is recorded, or a restart could send the two out of order.
    pub fn land(
        &mut self,
        ticket: u32,
        reaction: Reaction,
        retry_after: Option<String>,
        lanes: &[Lane],
        now_ms: u64,
    ) {
        if self.alert == Some((ticket, None)) {
            self.alert = Some((ticket, Some(reaction.is_success())));
        }
        let Some(index) = self.open.iter().position(|(open, _)| *open == ticket) else { return };
        let (_, flight) = self.open.remove(index);
        let line = lanes.get(flight.lane).zip(flight.entry.order_key.as_deref());
        let at_once = flight.urgent
            || !reaction.is_success()
            || line.is_some_and(|(lane, key)| lane.window.has_followers(key))
            || self.landed.len() >= MAX_UNRECORDED;
        let by_ms = if at_once { now_ms } else { now_ms + RECORD_WITHIN_MS };
        self.record_by_ms = earliest([self.record_by_ms, Some(by_ms)]);
        self.landed.push(Landed { flight, reaction, retry_after, ended_ms: now_ms });
    }

    /// Whether enough attempts have ended to repay the state's row, in a commit that is made anyway.
    pub fn worth_recording(&self) -> bool {
        self.landed.len() >= 8
    }

    pub fn has_landed(&self, order_key: Option<&str>) -> bool {
        let mut keys = self.landed.iter().map(|landed| landed.flight.entry.order_key.as_deref());
        order_key.is_some() && keys.any(|key| key == order_key)
    }

    pub fn forget_landed(&mut self) {
        self.landed.clear();
        self.record_by_ms = None;
    }

    /// When an alarm should wake the Inbox, should it be restarted with requests unrecorded.
    pub fn safety_net_ms(&self, now_ms: u64) -> Option<u64> {
        let newest_ms = self.all().map(|flight| flight.started_ms).max();
        let newest_ms = newest_ms.or(self.alert.map(|_| now_ms))?;
        Some(now_ms + now_ms.saturating_sub(newest_ms).clamp(2000, 15_000))
    }

    fn connections(&self) -> usize {
        self.open.len() + usize::from(matches!(self.alert, Some((_, None))))
    }

    fn all(&self) -> impl Iterator<Item = &Flight> {
        let landed = self.landed.iter().map(|landed| &landed.flight);
        self.open.iter().map(|(_, flight)| flight).chain(landed)
    }
}

impl Reaction {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Status(200..=299))
    }
}

/// The free plan allows an invocation 50.
const SUBREQUESTS: u32 = 48;
const MAX_OPEN_BYTES: u64 = 12 << 20;
const MAX_UNRECORDED: usize = 64;
const RECORD_WITHIN_MS: u64 = 50;
