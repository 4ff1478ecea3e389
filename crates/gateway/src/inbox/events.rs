//! The log of events: their rows, their bodies, and what became of them at each origin.

use serde::{Deserialize, Serialize};

use super::window::Entry;
use crate::host::{Host, Row, StoreError, Stored, execute, first, insert_rows, sql};

pub(super) struct Event {
    pub seq: u64,
    pub accepted_ms: u64,
    pub size: u64,
    pub order_key: Option<String>,
    /// One for each origin that wanted it.
    pub fates: Vec<Fate>,
    pub facts: Facts,
    pub has_body: bool,
}

/// What never changes about an event, and is never searched by SQL.
#[derive(Serialize, Deserialize)]
pub(super) struct Facts {
    pub token: String,
    /// The sender's id.
    pub id: String,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub event_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub venue: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_encoding: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Fate {
    pub lane: usize,
    pub state: FateState,
    /// Attempts so far, across replays.
    #[serde(skip_serializing_if = "is_default")]
    pub tries: u32,
    /// The first attempt and the latest few.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    /// Failures that count toward a dead letter.
    #[serde(skip_serializing_if = "is_default")]
    pub counted: u32,
    /// How many events the lane had delivered when this one last failed.
    #[serde(skip_serializing_if = "is_default")]
    pub delivered_at_failure: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub replays: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub failing_since_ms: Option<u64>,
    /// How often a new `webhook-id` has been minted.
    #[serde(skip_serializing_if = "is_default")]
    pub reissues: u32,
}

#[derive(Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum FateState {
    #[default]
    Pending,
    Delivered,
    Dead,
    /// An operator erased the body before it was delivered.
    Erased,
}

/// When it started, how many milliseconds it took, and how it ended.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Attempt(pub u64, pub u64, pub Reaction);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reaction {
    Status(u16),
    TimedOut,
    Unreachable,
    /// The origin's scheme cannot carry this event.
    Unsendable(String),
}

impl Event {
    pub fn webhook_id(&self, fate: &Fate) -> String {
        match fate.reissues {
            0 => self.first_webhook_id(),
            reissues => format!("{}_r{reissues}", self.first_webhook_id()),
        }
    }

    /// The place lets an operator find the event by it; the token makes it unique across routes.
    pub fn first_webhook_id(&self) -> String {
        format!("msg_{}_{}", self.seq, self.facts.token)
    }

    pub fn is_pending_at(&self, lane: usize) -> bool {
        self.fates.iter().any(|fate| fate.lane == lane && fate.state == FateState::Pending)
    }

    pub fn entry(&self) -> Entry {
        Entry { event: self.seq, order_key: self.order_key.clone(), size: self.size }
    }

    fn from_row(row: &mut Row) -> Stored<Self> {
        Ok(Self {
            seq: row.take()?,
            accepted_ms: row.take()?,
            size: row.take()?,
            order_key: row.take()?,
            fates: serde_json::from_str(&row.take::<String>()?)?,
            facts: serde_json::from_str(&row.take::<String>()?)?,
            has_body: row.take::<u64>()? == 1,
        })
    }
}

impl Fate {
    pub fn note(&mut self, attempt: Attempt) {
        self.tries += 1;
        if self.attempts.len() >= MAX_ATTEMPTS_KEPT {
            self.attempts.remove(1);
        }
        self.attempts.push(attempt);
    }
}

/// Whether nothing more will happen unless an operator asks, and no operator needs to.
pub(super) fn is_settled(fates: &[Fate]) -> bool {
    fates.iter().all(|fate| matches!(fate.state, FateState::Delivered | FateState::Erased))
}

pub(super) fn insert(host: &dyn Host, events: &[(Event, &[u8])]) -> Stored<()> {
    let records = events.iter().map(|(event, _)| {
        Ok([serde_json::to_string(&event.fates)?, serde_json::to_string(&event.facts)?])
    });
    let records = records.collect::<Stored<Vec<_>>>()?;
    let rows = events.iter().zip(&records).map(|((event, body), [fates, facts])| {
        [
            event.seq.into(),
            event.accepted_ms.into(),
            event.fates.is_empty().then_some(event.accepted_ms).into(),
            event.size.into(),
            event.order_key.as_deref().into(),
            fates.as_str().into(),
            facts.as_str().into(),
            event.has_body.then_some(if is_chunked(event.size) { &[] } else { *body }).into(),
        ]
    });
    insert_rows(host, "INSERT INTO events", &rows.collect::<Vec<_>>())?;
    for (event, body) in events.iter().filter(|(event, _)| event.has_body) {
        for (id, chunk) in chunk_ids(event.seq, event.size).zip(body.chunks(CHUNK_BYTES)) {
            execute!(host, "INSERT INTO chunks VALUES (?, ?)", id, chunk)?;
        }
    }
    Ok(())
}

macro_rules! select_events {
    ($more:literal, $rest:literal) => {
        concat!(
            "SELECT seq, accepted_ms, size, order_key, fates, facts, body IS NOT NULL",
            $more,
            " FROM events ",
            $rest
        )
    };
}

pub(super) fn get(host: &dyn Host, seq: u64) -> Stored<Option<Event>> {
    sql!(host, select_events!("", "WHERE seq = ?"), seq)?
        .first_mut()
        .map(Event::from_row)
        .transpose()
}

pub(super) fn after(host: &dyn Host, seq: u64, limit: usize) -> Stored<Vec<Event>> {
    let mut rows =
        sql!(host, select_events!("", "WHERE seq > ? ORDER BY seq LIMIT ?"), seq, limit)?;
    rows.iter_mut().map(Event::from_row).collect()
}

/// The body is empty if it was erased.
pub(super) fn with_body(host: &dyn Host, seq: u64) -> Stored<Option<(Event, Vec<u8>)>> {
    let mut rows = sql!(host, select_events!(", body", "WHERE seq = ?"), seq)?;
    let Some(row) = rows.first_mut() else { return Ok(None) };
    let event = Event::from_row(row)?;
    let Some(mut body) = row.take::<Option<Vec<u8>>>()? else {
        return Ok(Some((event, Vec::new())));
    };
    for id in chunk_ids(seq, event.size) {
        let chunk = first::<Vec<u8>>(sql!(host, "SELECT bytes FROM chunks WHERE id = ?", id))?;
        if body.is_empty() {
            body = chunk.unwrap_or_default();
            body.reserve_exact((event.size as usize).saturating_sub(body.len()));
        } else {
            body.extend(chunk.unwrap_or_default());
        }
    }
    if body.len() as u64 != event.size {
        return Err(StoreError(format!("the body of event {seq} is incomplete")));
    }
    Ok(Some((event, body)))
}

/// The events after `from` and up to `through` that a lane has yet to try, with their small bodies.
pub(super) fn untried(
    host: &dyn Host,
    lane: usize,
    from: u64,
    through: u64,
) -> Stored<Vec<(Event, Vec<u8>)>> {
    let statement = select_events!(
        ", body",
        "WHERE seq > ? AND seq <= ? AND settled_ms IS NULL
            AND NOT EXISTS (SELECT 1 FROM holds WHERE event = seq AND lane = ?)"
    );
    let mut rows = sql!(host, statement, from, through, lane)?;
    let events = rows.iter_mut().map(|row| Ok((Event::from_row(row)?, row.take()?)));
    let mut events = events.collect::<Stored<Vec<_>>>()?;
    events.retain(|(event, _)| event.is_pending_at(lane));
    Ok(events)
}

/// With `erase`, the body goes in the same write, and so does the order key, which came from it.
pub(super) fn update(
    host: &dyn Host,
    seq: u64,
    fates: &[Fate],
    now_ms: u64,
    erase: bool,
) -> Stored<()> {
    let statement = if erase {
        let chunks = chunk_ids(seq, CHUNK_SLOTS * CHUNK_BYTES as u64);
        execute!(host, "DELETE FROM chunks WHERE id >= ? AND id < ?", chunks.start, chunks.end)?;
        "UPDATE events SET fates = ?, settled_ms = ?, body = NULL, order_key = NULL WHERE seq = ?"
    } else {
        "UPDATE events SET fates = ?, settled_ms = ? WHERE seq = ?"
    };
    let json = serde_json::to_string(fates)?;
    execute!(host, statement, json.as_str(), is_settled(fates).then_some(now_ms), seq)
}

/// Deletes the events after `from`, up to `through`, that were settled by `settled_by_ms`.
pub(super) fn delete_settled(
    host: &dyn Host,
    from: u64,
    through: u64,
    settled_by_ms: u64,
) -> Stored<()> {
    execute!(
        host,
        "DELETE FROM chunks WHERE id >= ?1 AND id < ?2
            AND (SELECT settled_ms FROM events WHERE seq = chunks.id / CAST(?3 AS INTEGER)) <= ?4",
        (from + 1) * CHUNK_SLOTS,
        (through + 1) * CHUNK_SLOTS,
        CHUNK_SLOTS,
        settled_by_ms,
    )?;
    let statement = "DELETE FROM events WHERE seq > ? AND seq <= ? AND settled_ms <= ?";
    execute!(host, statement, from, through, settled_by_ms)
}

fn is_chunked(size: u64) -> bool {
    size > MAX_INLINE_BYTES
}

fn chunk_ids(seq: u64, size: u64) -> std::ops::Range<u64> {
    let count = if is_chunked(size) { size.div_ceil(CHUNK_BYTES as u64) } else { 0 };
    seq * CHUNK_SLOTS..seq * CHUNK_SLOTS + count
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Updating a row rewrites all of it, so a larger body is kept apart.
const MAX_INLINE_BYTES: u64 = 16 << 10;
/// Cloudflare's rows stop at 2 MB.
const CHUNK_BYTES: usize = 1_000_000;
/// A chunk's id is its event's times this, plus its own number.
const CHUNK_SLOTS: u64 = 64;
const MAX_ATTEMPTS_KEPT: usize = 20;
