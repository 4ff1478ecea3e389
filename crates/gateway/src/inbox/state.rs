//! The Inbox's one row of state: lanes, counters and schedules.
//!
//! Admission does not write this row. It rides along with the next recorded attempt, and the events
//! accepted since are counted again on loading.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use varco_config::{Config, DEFAULT_KEEP_DELIVERED_MS};

use super::alerts::{AlertState, Run};
use super::cache::Cache;
use super::events::{self, Event};
use super::lane::{self, Lane};
use super::sweep::Sweeps;
use super::{HOUR_MS, schema};
use crate::host::{Host, StoreError, Stored, execute, first, sql};
use crate::wire::Rejections;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    pub route: String,
    /// Events and replays draw their places from one sequence.
    pub last_place: u64,
    pub last_accepted_ms: u64,
    /// Stored events refer to a lane by its index, so none is ever removed.
    pub lanes: Vec<Lane>,
    /// These two are as last configured, for when the route no longer is.
    pub scheme: String,
    pub keep_ms: u64,
    pub accepted: u64,
    pub duplicates: u64,
    pub unwanted: u64,
    pub traffic: VecDeque<Hour>,
    pub secrets: HashMap<String, SecretUse>,
    pub rejections: Rejections,
    pub rejection_run: Run,
    pub alerts: AlertState,
    pub sweeps: Sweeps,
    #[serde(skip)]
    pub cache: Cache,
    /// When the changes that are only in memory must be saved.
    #[serde(skip)]
    pub save_by_ms: Option<u64>,
    /// The size in bytes, and until when that reading is used.
    #[serde(skip)]
    pub storage: (u64, u64),
}

/// The hour's start, then how many events were accepted, delivered, failed and rejected in it.
#[derive(Default, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Hour(pub u64, pub [u64; 4]);

#[derive(Clone, Copy)]
pub(super) enum Traffic {
    Accepted,
    Delivered,
    Failed,
    Rejected,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SecretUse {
    mark: u16,
    pub first_seen_ms: u64,
    pub last_matched_ms: Option<u64>,
}

impl State {
    /// `None` if the Inbox has never been used and `route` is not configured.
    pub fn load(
        host: &dyn Host,
        config: &Config,
        route: Option<&str>,
        now_ms: u64,
    ) -> Stored<Option<Self>> {
        let route = route.filter(|name| config.routes.contains_key(*name));
        let version = schema::version(host)?;
        if version == 0 && route.is_none() {
            return Ok(None);
        }
        schema::migrate(host, version)?;
        let saved = first::<Option<String>>(sql!(host, "SELECT state FROM inbox"))?.flatten();
        let mut state: Self = match (&saved, route) {
            (Some(json), _) => serde_json::from_str(json)?,
            (None, Some(route)) => {
                Self { route: route.into(), keep_ms: DEFAULT_KEEP_DELIVERED_MS, ..Self::default() }
            }
            (None, None) => return Ok(None),
        };
        let as_read = serde_json::to_string(&state)?;
        state.follow(config, now_ms);
        // Events are about to refer to any new lane.
        if saved.is_none() || serde_json::to_string(&state)? != as_read {
            state.save(host)?;
        }
        state.catch_up(host, now_ms)?;
        Ok(Some(state))
    }

    pub fn save(&mut self, host: &dyn Host) -> Stored<()> {
        execute!(host, "UPDATE inbox SET state = ?", serde_json::to_string(self)?.as_str())?;
        self.save_by_ms = None;
        Ok(())
    }

    /// Notes a change that can wait a little for a commit to ride along with.
    pub fn touch(&mut self, now_ms: u64) {
        self.save_by_ms.get_or_insert(now_ms + SAVE_WITHIN_MS);
    }

    pub fn lane(&mut self, index: usize) -> Stored<&mut Lane> {
        self.lanes.get_mut(index).ok_or_else(|| StoreError("an event names no known lane".into()))
    }

    pub fn count_accepted(&mut self, event: &Event) -> Stored<()> {
        (self.last_place, self.last_accepted_ms) = (event.seq, event.accepted_ms);
        self.accepted += 1;
        self.count(Traffic::Accepted, 1, event.accepted_ms);
        for fate in &event.fates {
            self.lane(fate.lane)?.pending += 1;
        }
        if event.fates.is_empty() {
            self.unwanted += 1;
            self.sweeps.expect_settled(event.accepted_ms, self.keep_ms);
        }
        Ok(())
    }

    pub fn count_rejections(&mut self, report: &Rejections, now_ms: u64) {
        for (code, count) in &report.counts {
            let total = self.rejections.counts.entry(code.clone()).or_default();
            *total = total.saturating_add(*count);
        }
        self.count(Traffic::Rejected, report.total(), now_ms);
        self.rejection_run.extend(report.total(), now_ms);
        let recent = &mut self.rejections.recent;
        recent.extend(report.recent.iter().cloned());
        recent.drain(..recent.len().saturating_sub(RECENT_REJECTIONS));
        self.touch(now_ms);
    }

    pub fn count(&mut self, kind: Traffic, count: u64, at_ms: u64) {
        let start_ms = at_ms - at_ms % HOUR_MS;
        if self.traffic.back().is_none_or(|hour| hour.0 < start_ms) {
            self.traffic.retain(|hour| hour.0 + TRAFFIC_HOURS * HOUR_MS > start_ms);
            self.traffic.push_back(Hour(start_ms, [0; 4]));
        }
        if let Some(total) = self.traffic.back_mut().and_then(|hour| hour.1.get_mut(kind as usize))
        {
            *total = total.saturating_add(count);
        }
    }

    fn follow(&mut self, config: &Config, now_ms: u64) {
        let route = config.route(&self.route);
        lane::follow(&mut self.lanes, config, route, self.last_place);
        let Some(route) = route else { return };
        self.scheme = route.verifier.scheme().name.into();
        if self.keep_ms != route.keep_delivered_ms {
            self.keep_ms = route.keep_delivered_ms;
            self.sweeps.expect_settled(0, self.keep_ms);
        }
        let secrets = config.secrets_of(&self.route);
        self.secrets.retain(|name, _| secrets.iter().any(|secret| secret.name == *name));
        for secret in secrets {
            if self.secrets.get(&secret.name).is_none_or(|known| known.mark != secret.mark) {
                let new =
                    SecretUse { mark: secret.mark, first_seen_ms: now_ms, last_matched_ms: None };
                self.secrets.insert(secret.name.clone(), new);
            }
        }
    }

    fn catch_up(&mut self, host: &dyn Host, now_ms: u64) -> Stored<()> {
        loop {
            let page = events::after(host, self.last_place, CATCH_UP_PAGE)?;
            for event in &page {
                self.count_accepted(event)?;
                // The expiry of its marks is not known here, so a sweep goes and finds it.
                self.sweeps.expect_mark(true, now_ms);
                self.touch(now_ms);
            }
            if page.len() < CATCH_UP_PAGE {
                return Ok(());
            }
        }
    }
}

/// Shorter than the 10 s after which an idle object loses its memory.
const SAVE_WITHIN_MS: u64 = 5000;
const CATCH_UP_PAGE: usize = 500;
const RECENT_REJECTIONS: usize = 10;
pub(super) const TRAFFIC_HOURS: u64 = 24;
