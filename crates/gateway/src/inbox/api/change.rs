//! What an operator can change: replay, erase, forget, pause.

use serde_json::json;
use varco::Labels;
use varco::replay::identity_keys;

use super::search::{Filter, StateFilter};
use super::view::paged;
use super::{Handled, bad_request, refuse};
use crate::host::{Stored, sql};
use crate::inbox::Turn;
use crate::inbox::events::{Event, Fate, FateState};
use crate::inbox::holds::Holds;

impl Turn<'_> {
    /// Replays to the origins where the event is dead; if there are none, to all that had it.
    pub(super) fn replay_one(&mut self, id: &str, origin: Option<&str>) -> Handled {
        let event = self.find(id)?;
        let lane = origin.map(|name| self.lane_called(name)).transpose()?;
        if !event.has_body {
            return Err(refuse(410, "body_erased", "this event's body has been erased"));
        }
        let choices = [FateState::Dead, FateState::Delivered].map(StateFilter::At).into_iter();
        let mut choices =
            choices.chain([StateFilter::Unwanted]).map(|state| self.targets(&event, state, lane));
        let Some(lanes) = choices.find(|lanes| !lanes.is_empty()) else {
            return Err(refuse(
                409,
                "not_replayable",
                "this event is still pending, or no origin wants it",
            ));
        };
        self.commit(|turn| turn.replay(event, &lanes))?;
        Ok(json!({ "replayed": 1 }))
    }

    pub(super) fn replay_all(&mut self, mut filter: Filter) -> Handled {
        let state = *filter.state.get_or_insert(StateFilter::At(FateState::Dead));
        if matches!(state, StateFilter::At(FateState::Pending | FateState::Erased)) {
            return Err(bad_request("state must be dead, delivered or unwanted"));
        }
        let lane = filter.origin.as_deref().map(|name| self.lane_called(name)).transpose()?;
        let page = self.search(&filter)?;
        let chosen =
            page.events.into_iter().map(|event| (self.targets(&event, state, lane), event));
        let chosen: Vec<_> =
            chosen.filter(|(lanes, event)| event.has_body && !lanes.is_empty()).collect();
        let count = chosen.len();
        self.commit(|turn| {
            chosen.into_iter().try_for_each(|(lanes, event)| turn.replay(event, &lanes))
        })?;
        Ok(paged("replayed", count.into(), page.next))
    }

    pub(super) fn erase_one(&mut self, id: &str) -> Handled {
        let event = self.find(id)?;
        Ok(json!({ "erased": self.erase(vec![event])? }))
    }

    pub(super) fn erase_all(&mut self, filter: &Filter) -> Handled {
        if filter.order_key.is_none() && filter.id.is_none() {
            return Err(bad_request("say what to erase, by ?key= (an order key) or ?id="));
        }
        let page = self.search(filter)?;
        Ok(paged("erased", self.erase(page.events)?.into(), page.next))
    }

    pub(super) fn forget(&mut self, id: &str) -> Handled {
        let [signed, unsigned] = identity_keys(id);
        let statement = "DELETE FROM marks WHERE lasting = 1 AND key IN (?, ?) RETURNING 1";
        let deleted = sql!(self.host, statement, signed.as_str(), unsigned.as_str())?;
        Ok(json!({ "forgotten": !deleted.is_empty() }))
    }

    pub(super) fn set_paused(&mut self, origin: &str, paused: bool) -> Handled {
        let (index, now_ms) = (self.lane_called(origin)?, self.now_ms);
        self.commit(|turn| {
            let lane = turn.state.lane(index)?;
            lane.paused = paused;
            lane.breaker.probe_soon(now_ms);
            Ok(())
        })?;
        Ok(json!({ "paused": paused }))
    }

    /// The lanes where `event` is in `state`. An unwanted event is routed afresh.
    fn targets(&self, event: &Event, state: StateFilter, only: Option<usize>) -> Vec<usize> {
        let route = self.config.route(&self.state.route).filter(|_| event.fates.is_empty());
        let mut lanes = match (state, route) {
            (StateFilter::At(state), _) => event
                .fates
                .iter()
                .filter(|fate| fate.state == state)
                .map(|fate| fate.lane)
                .collect(),
            (StateFilter::Unwanted, Some(route)) => {
                let (event_type, venue) =
                    (event.facts.event_type.clone(), event.facts.venue.clone());
                self.lanes_wanting(route, &Labels { event_type, venue, order_key: None })
            }
            (StateFilter::Unwanted, None) => Vec::new(),
        };
        lanes.retain(|lane| only.is_none_or(|only| only == *lane));
        lanes
    }

    fn replay(&mut self, mut event: Event, lanes: &[usize]) -> Stored<()> {
        let (entry, now_ms) = (event.entry(), self.now_ms);
        if event.fates.is_empty() {
            event.fates =
                lanes.iter().map(|lane| Fate { lane: *lane, ..Fate::default() }).collect();
        }
        self.state.last_place += 1;
        for fate in event.fates.iter_mut().filter(|fate| lanes.contains(&fate.lane)) {
            Holds { host: self.host, lane: fate.lane }
                .queue_replay(&entry, self.state.last_place)?;
            let lane = self.state.lane(fate.lane)?;
            lane.pending += 1;
            lane.dead = lane.dead.saturating_sub((fate.state == FateState::Dead).into());
            lane.breaker.probe_soon(now_ms);
            *fate = Fate {
                lane: fate.lane,
                tries: fate.tries,
                attempts: std::mem::take(&mut fate.attempts),
                replays: fate.replays + 1,
                // The origin has seen the old id, and would take the replay for a duplicate.
                reissues: fate.reissues + u32::from(fate.state == FateState::Delivered),
                ..Fate::default()
            };
        }
        self.save_fates(event.seq, &event.fates, false)
    }

    /// What has not been delivered yet never will be. The identity stays, so a retry cannot bring
    /// the body back.
    fn erase(&mut self, mut events: Vec<Event>) -> Stored<usize> {
        events.retain(|event| event.has_body);
        let count = events.len();
        self.commit(|turn| {
            for mut event in events {
                let entry = event.entry();
                for fate in event.fates.iter_mut().filter(|fate| fate.state != FateState::Delivered)
                {
                    Holds { host: turn.host, lane: fate.lane }.remove(&entry)?;
                    let lane = turn.state.lane(fate.lane)?;
                    let total = if fate.state == FateState::Dead {
                        &mut lane.dead
                    } else {
                        &mut lane.pending
                    };
                    *total = total.saturating_sub(1);
                    lane.window.rewind();
                    lane.holds_changed();
                    fate.state = FateState::Erased;
                }
                turn.save_fates(event.seq, &event.fates, true)?;
            }
            Ok(count)
        })
    }
}
