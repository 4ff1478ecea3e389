//! One route's store and outbox.
//!
//! Events form a log, and each origin is a lane that reads it through a cursor. An event that is
//! delivered at its first attempt costs one update; only the others get a row in `holds`.
//!
//! Storage is the truth. After any store error, what is in memory is dropped and read again.

mod admit;
mod alerts;
mod api;
mod breaker;
mod cache;
mod dispatch;
mod envelope;
mod events;
mod flights;
mod holds;
mod lane;
mod marks;
mod outgoing;
mod record;
mod schema;
mod state;
mod sweep;
mod window;

use std::rc::Rc;

use varco::Answer;
use varco_config::Config;

use self::events::Reaction;
use self::flights::Flights;
use self::state::State;
use crate::host::{Ending, Host, Stored};
use crate::log::Line;
use crate::wire::{self, Call};

pub struct Inbox<H> {
    host: H,
    config: Rc<Config>,
    state: Option<State>,
    flights: Flights,
    random: fastrand::Rng,
    alarm_ms: Option<u64>,
    /// After a store error, nothing is tried before this unless a call comes.
    rest_until_ms: u64,
}

/// All that one uninterrupted piece of work needs.
struct Turn<'a> {
    host: &'a dyn Host,
    config: &'a Config,
    state: &'a mut State,
    flights: &'a mut Flights,
    random: &'a mut fastrand::Rng,
    now_ms: u64,
    /// Held back until what they tell of is committed.
    log_lines: Vec<String>,
}

impl<H: Host> Inbox<H> {
    /// `alarm_ms` is the alarm that storage holds.
    pub fn new(host: H, config: Rc<Config>, seed: u64, alarm_ms: Option<u64>) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        let flights = Flights::default();
        Self { host, config, state: None, flights, random, alarm_ms, rest_until_ms: 0 }
    }

    /// Handles a call from the Worker, and gives a reply as [`wire`] describes. The host calls
    /// [`Inbox::step`] before it sends that.
    pub fn call(&mut self, bytes: &[u8], now_ms: u64) -> String {
        self.flights.renew_allowance();
        let frames = wire::decode_call(bytes).unwrap_or_default();
        let Some((frame, _)) = frames.first() else {
            self.log_failure("a call from another version of the Worker was refused");
            return String::new();
        };
        let reply = self.turn(Some(frame.route), now_ms, |turn| match &frame.call {
            Call::Admit(_) => turn.admit(&frames),
            Call::Report(rejections) => {
                turn.state.count_rejections(rejections, now_ms);
                let (route, count) = (Some(frame.route), Some(rejections.total()));
                let line = Line { outcome: "rejections_counted", route, count, ..Line::default() };
                turn.host.log(&line.json());
                Ok(String::new())
            }
            Call::Operate(operation) => turn.operate(operation).map(wire::encode_answer),
        });
        match (reply, &frame.call) {
            (Ok(None), Call::Operate(_)) => wire::encode_answer(Answer::error(
                404,
                "unknown_route",
                "no route has or had this name",
            )),
            (reply, _) => reply.ok().flatten().unwrap_or_default(),
        }
    }

    /// Notes that the alarm has fired. The host then calls [`Inbox::step`].
    pub fn alarm(&mut self) {
        self.flights.renew_allowance();
        self.alarm_ms = None;
    }

    /// Notes how a request ended. The host then calls [`Inbox::step`].
    pub fn ended(&mut self, ticket: u32, ending: Ending, now_ms: u64) {
        let (reaction, retry_after) = match ending {
            Ending::Answered { status, retry_after } => (Reaction::Status(status), retry_after),
            Ending::TimedOut => (Reaction::TimedOut, None),
            Ending::Unreachable => (Reaction::Unreachable, None),
        };
        let lanes = self.state.as_ref().map_or(&[][..], |state| &state.lanes);
        self.flights.land(ticket, reaction, retry_after, lanes, now_ms);
    }

    /// Does what is due, and arms the alarm for the rest. Gives the time at which the host is to
    /// call again if no request has ended by then; `None` once there is nothing to stay awake for.
    pub fn step(&mut self, now_ms: u64) -> Option<u64> {
        let stepped =
            (now_ms >= self.rest_until_ms).then(|| self.turn(None, now_ms, |turn| turn.step()));
        let (alarm_ms, timer_ms) = match stepped {
            Some(Ok(wakes)) => wakes.unwrap_or_default(),
            Some(Err(_)) | None => (Some(self.rest_until_ms), None),
        };
        let armed = alarm_ms.is_none_or(|at_ms| self.arm(at_ms.max(now_ms + 1), now_ms));
        let retry_ms = (!armed || self.flights.any_open()).then_some(now_ms + STORE_REST_MS);
        timer_ms.or(retry_ms)
    }

    /// Each alarm is a billed row, and moving one later can make it late, so it only moves earlier.
    fn arm(&mut self, at_ms: u64, now_ms: u64) -> bool {
        let trusted = self.alarm_ms.filter(|armed_ms| now_ms < armed_ms + ALARM_LOST_AFTER_MS);
        if trusted.is_none_or(|armed_ms| at_ms < armed_ms) {
            self.alarm_ms = self.host.set_alarm(at_ms).ok().map(|()| at_ms);
        }
        self.alarm_ms.is_some()
    }

    /// `None` if this Inbox has never been used and `route` is not configured.
    fn turn<T>(
        &mut self,
        route: Option<&str>,
        now_ms: u64,
        work: impl FnOnce(&mut Turn) -> Stored<T>,
    ) -> Stored<Option<T>> {
        let (host, config) = (&self.host, &*self.config);
        let loaded = match self.state.take() {
            Some(state) => Ok(Some(state)),
            None => State::load(host, config, route, now_ms),
        };
        let result = loaded.and_then(|state| {
            let Some(mut state) = state else { return Ok(None) };
            let value = work(&mut Turn {
                host,
                config,
                state: &mut state,
                flights: &mut self.flights,
                random: &mut self.random,
                now_ms,
                log_lines: Vec::new(),
            })?;
            self.state = Some(state);
            Ok(Some(value))
        });
        self.rest_until_ms = if result.is_ok() { 0 } else { now_ms + STORE_REST_MS };
        result.inspect_err(|error| self.log_failure(&error.0))
    }

    fn log_failure(&self, reason: &str) {
        self.host
            .log(&Line { outcome: "store_failed", reason: Some(reason), ..Line::default() }.json());
    }
}

impl Turn<'_> {
    /// Gives the times for the alarm and for the timer.
    fn step(&mut self) -> Stored<(Option<u64>, Option<u64>)> {
        let now_ms = self.now_ms;
        // First, since whatever else fails for want of space would keep it from running.
        self.sweep()?;
        if self.commit_by_ms().is_some_and(|at_ms| at_ms <= now_ms) {
            self.commit(|_| Ok(()))?;
        }
        let alerts_ms = self.alert()?;
        let delivery_ms = self.dispatch()?;
        // The alarm that is about to be set for more subrequests is a commit in any case.
        if delivery_ms == Some(now_ms) && self.flights.worth_recording() {
            self.commit(|_| Ok(()))?;
        }
        let sweep_ms = self.state.sweeps.next_ms();
        let alarms = [alerts_ms, delivery_ms, sweep_ms, self.flights.safety_net_ms(now_ms)];
        Ok((earliest(alarms), self.commit_by_ms()))
    }

    fn commit_by_ms(&self) -> Option<u64> {
        earliest([self.flights.record_by_ms, self.state.save_by_ms])
    }

    /// Records the attempts that have ended, does `work` and saves the state, all or nothing.
    fn commit<T>(&mut self, work: impl FnOnce(&mut Self) -> Stored<T>) -> Stored<T> {
        let value = self.transaction(|turn| {
            turn.record_landed()?;
            let value = work(turn)?;
            turn.state.save(turn.host)?;
            Ok(value)
        })?;
        self.flights.forget_landed();
        Ok(value)
    }

    fn transaction<T>(&mut self, work: impl FnOnce(&mut Self) -> Stored<T>) -> Stored<T> {
        let host = self.host;
        let value = atomically(host, || work(self))?;
        self.log_lines.drain(..).for_each(|line| host.log(&line));
        Ok(value)
    }
}

fn atomically<T>(host: &dyn Host, work: impl FnOnce() -> Stored<T>) -> Stored<T> {
    let (mut work, mut value) = (Some(work), None);
    host.transaction(&mut || {
        value = work.take().map(|work| work()).transpose()?;
        Ok(())
    })?;
    value.ok_or_else(|| crate::host::StoreError("the transaction did not run".into()))
}

fn earliest(times: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    times.into_iter().flatten().min()
}

const HOUR_MS: u64 = 3_600_000;
const STORE_REST_MS: u64 = 1000;
const ALARM_LOST_AFTER_MS: u64 = 10_000;
