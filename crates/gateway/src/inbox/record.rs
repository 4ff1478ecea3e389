//! What follows from how an attempt ended: delivered, tried again, or a dead letter.

use time::OffsetDateTime;
use time::format_description::well_known::Rfc2822;

use super::breaker::Breaker;
use super::events::{self, Attempt, Fate, FateState, Reaction};
use super::flights::Landed;
use super::holds::Holds;
use super::state::Traffic;
use super::{HOUR_MS, Turn};
use crate::host::Stored;
use crate::log::Line;

impl Turn<'_> {
    /// They stay in `flights` until the commit is known to have held.
    pub(super) fn record_landed(&mut self) -> Stored<()> {
        let landed = std::mem::take(&mut self.flights.landed);
        let recorded = landed.iter().try_for_each(|landed| self.record(landed));
        self.flights.landed = landed;
        recorded
    }

    /// Saves an event's fates, and starts its retention if that settles it.
    pub(super) fn save_fates(&mut self, seq: u64, fates: &[Fate], erase: bool) -> Stored<()> {
        let (settled, keep_ms) = (events::is_settled(fates), self.state.keep_ms);
        self.state.cache.take(seq);
        if settled {
            self.state.sweeps.expect_settled(self.now_ms, keep_ms);
        }
        events::update(self.host, seq, fates, self.now_ms, erase || (settled && keep_ms == 0))
    }

    fn record(&mut self, landed: &Landed) -> Stored<()> {
        let Landed { flight, reaction, ended_ms, .. } = landed;
        // A head that was passed over as busy may be free now.
        self.state.lane(flight.lane)?.holds_due_ms = 0;
        let mut fates = match self.state.cache.take(flight.entry.event) {
            Some((event, _)) => event.fates,
            None => {
                events::get(self.host, flight.entry.event)?.map_or(Vec::new(), |event| event.fates)
            }
        };
        // It may have been erased meanwhile, or recorded by a commit that was reported as failed.
        let awaited = |fate: &&mut Fate| {
            (fate.lane, fate.state, fate.tries + 1)
                == (flight.lane, FateState::Pending, flight.attempt)
        };
        let Some(fate) = fates.iter_mut().find(awaited) else { return Ok(()) };
        let took_ms = ended_ms.saturating_sub(flight.started_ms);
        fate.note(Attempt(flight.started_ms, took_ms, reaction.clone()));

        let outcome = if reaction.is_success() {
            self.succeeded(landed, fate)?
        } else {
            self.failed(landed, fate)?
        };
        self.save_fates(flight.entry.event, &fates, false)?;
        let (status, reason) = reaction.status_and_reason();
        let line = Line {
            outcome,
            route: Some(&self.state.route),
            origin: self.state.lanes.get(flight.lane).map(|lane| lane.origin.as_str()),
            event: Some(flight.entry.event),
            attempt: Some(flight.attempt),
            status,
            reason,
            ..Line::default()
        };
        self.log_lines.push(line.json());
        Ok(())
    }

    fn succeeded(&mut self, landed: &Landed, fate: &mut Fate) -> Stored<&'static str> {
        let entry = &landed.flight.entry;
        self.state.count(Traffic::Delivered, 1, self.now_ms);
        let lane = self.state.lane(fate.lane)?;
        fate.state = FateState::Delivered;
        lane.pending = lane.pending.saturating_sub(1);
        lane.delivered += 1;
        lane.last_success_ms = Some(landed.ended_ms);
        lane.breaker = Breaker::default();
        if !lane.window.finish(entry.event) {
            Holds { host: self.host, lane: fate.lane }.remove(entry)?;
        }
        Ok("delivered")
    }

    fn failed(&mut self, landed: &Landed, fate: &mut Fate) -> Stored<&'static str> {
        let Landed { flight, reaction, .. } = landed;
        let (now_ms, holds) = (self.now_ms, Holds { host: self.host, lane: fate.lane });
        self.state.count(Traffic::Failed, 1, now_ms);
        let lane = self.state.lane(fate.lane)?;
        let asked_wait_ms = landed.retry_after.as_deref().and_then(|text| wait_ms(text, now_ms));

        let is_refusal = matches!(reaction, Reaction::Status(413 | 422) | Reaction::Unsendable(_));
        let is_overload = matches!(reaction, Reaction::Status(429 | 503));
        let earlier_failure = fate.delivered_at_failure.replace(lane.delivered);
        // If others get through while this one fails, the fault is the event's.
        let is_singled_out = earlier_failure.is_some_and(|delivered| delivered < lane.delivered);
        fate.counted += u32::from(is_singled_out && !is_overload);
        if is_refusal {
            lane.breaker.probe_soon(now_ms);
        } else if !is_singled_out {
            lane.breaker.failed(earlier_failure.is_some(), asked_wait_ms, now_ms);
        }

        let retry_ms = self.config.origin(&lane.origin).map_or(u64::MAX, |origin| origin.retry_ms);
        let age_ms = now_ms.saturating_sub(*fate.failing_since_ms.get_or_insert(now_ms));
        if is_refusal || fate.counted >= MAX_COUNTED_FAILURES || age_ms >= retry_ms {
            fate.state = FateState::Dead;
            lane.pending = lane.pending.saturating_sub(1);
            lane.dead += 1;
            // With nothing left to probe with, an answer is all the sign of life that there will be.
            if is_refusal && lane.pending == 0 {
                lane.breaker = Breaker::default();
            }
            lane.dead_run.extend(1, now_ms);
            lane.window.finish(flight.entry.event);
            return holds.bury(&flight.entry).map(|()| "dead");
        }

        // In an outage the breaker does the pacing, so that everything is due once it ends.
        let is_outage = lane.breaker.down_since_ms().is_some() && !is_singled_out;
        let doublings = if is_overload { fate.tries - 1 } else { fate.counted };
        let ceiling_ms = (FIRST_BACKOFF_MS << doublings.min(16)).min(MAX_BACKOFF_MS);
        let backoff_ms = if is_outage { 0 } else { self.random.u64(ceiling_ms / 2..=ceiling_ms) };
        holds.retry(
            &flight.entry,
            now_ms + backoff_ms.max(asked_wait_ms.unwrap_or(0)),
            fate.tries,
        )?;
        lane.holds_changed();
        for follower in lane.window.take_line(flight.entry.event).iter().skip(1) {
            holds.line_up(follower, follower.event)?;
        }
        Ok("failed")
    }
}

impl Reaction {
    pub(super) fn status_and_reason(&self) -> (Option<u16>, Option<&str>) {
        match self {
            Self::Status(status) => (Some(*status), None),
            Self::TimedOut => (None, Some("timed out")),
            Self::Unreachable => (None, Some("unreachable")),
            Self::Unsendable(reason) => (None, Some(reason)),
        }
    }
}

/// Reads `Retry-After`, as seconds or as a date.
fn wait_ms(text: &str, now_ms: u64) -> Option<u64> {
    let seconds = text.trim().parse::<u64>().ok().map(|seconds| seconds.saturating_mul(1000));
    let until = || {
        let at_s =
            u64::try_from(OffsetDateTime::parse(text, &Rfc2822).ok()?.unix_timestamp()).ok()?;
        (at_s * 1000).checked_sub(now_ms)
    };
    seconds.or_else(until).map(|wait_ms| wait_ms.min(HOUR_MS))
}

const MAX_COUNTED_FAILURES: u32 = 8;
const FIRST_BACKOFF_MS: u64 = 1000;
const MAX_BACKOFF_MS: u64 = 300_000;
