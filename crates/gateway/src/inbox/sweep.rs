//! Deletes what has expired, a page at a time.
//!
//! An expiry index would double the billed rows, and rows read cost a thousandth of rows written.
//! So a pass walks a whole table, rarely, and learns on the way when the next one is needed.

use serde::{Deserialize, Serialize};
use varco_config::DAY_MS;

use super::{HOUR_MS, Turn, earliest, events};
use crate::host::{Stored, execute, sql};

/// When each table next has something to delete.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Sweeps {
    events_ms: Option<u64>,
    identities_ms: Option<u64>,
    nonces_ms: Option<u64>,
    pass: Option<Pass>,
}

/// A pass that is under way. It is saved, or restarts could keep a long one from ever ending.
#[derive(Serialize, Deserialize)]
struct Pass {
    after: Position,
    /// The earliest expiry among what has been kept, or has been added meanwhile.
    next_ms: Option<u64>,
    pages: u32,
    resume_ms: u64,
}

#[derive(Serialize, Deserialize)]
enum Position {
    Events(u64),
    Marks { lasting: bool, key: String },
}

impl Sweeps {
    pub fn expect_settled(&mut self, settled_ms: u64, keep_ms: u64) {
        self.expect(&Position::Events(0), Some(event_sweep_ms(settled_ms, keep_ms)));
    }

    pub fn expect_mark(&mut self, lasting: bool, expires_ms: u64) {
        let table = Position::Marks { lasting, key: String::new() };
        self.expect(&table, Some(mark_sweep_ms(lasting, expires_ms)));
    }

    /// Nonces are too small to be worth an alarm of their own.
    pub fn next_ms(&self) -> Option<u64> {
        let resume_ms = self.pass.as_ref().map(|pass| pass.resume_ms);
        resume_ms.or(earliest([self.events_ms, self.identities_ms]))
    }

    fn expect(&mut self, table: &Position, at_ms: Option<u64>) {
        let due_ms = self.due_ms(table);
        *due_ms = earliest([*due_ms, at_ms]);
        if let Some(pass) = self.pass.as_mut().filter(|pass| pass.after.table() == table.table()) {
            pass.next_ms = earliest([pass.next_ms, at_ms]);
        }
    }

    fn due_ms(&mut self, table: &Position) -> &mut Option<u64> {
        match table.table() {
            None => &mut self.events_ms,
            Some(true) => &mut self.identities_ms,
            Some(false) => &mut self.nonces_ms,
        }
    }

    fn begin(&mut self, now_ms: u64) -> Option<Pass> {
        let marks = |lasting| Position::Marks { lasting, key: String::new() };
        let mut tables = [Position::Events(0), marks(false), marks(true)].into_iter();
        let after = tables.find(|table| self.due_ms(table).is_some_and(|at_ms| at_ms <= now_ms))?;
        Some(Pass { after, next_ms: None, pages: 0, resume_ms: now_ms })
    }
}

impl Position {
    fn table(&self) -> Option<bool> {
        if let Self::Marks { lasting, .. } = self { Some(*lasting) } else { None }
    }
}

impl Turn<'_> {
    pub(super) fn sweep(&mut self) -> Stored<()> {
        let now_ms = self.now_ms;
        // Places must never be used twice, so the state learns of an event before it goes.
        if self.state.save_by_ms.is_some()
            && self.state.sweeps.next_ms().is_some_and(|at_ms| at_ms <= now_ms)
        {
            self.commit(|_| Ok(()))?;
        }
        while let Some(mut pass) =
            self.state.sweeps.pass.take().or_else(|| self.state.sweeps.begin(now_ms))
        {
            if pass.resume_ms <= now_ms {
                let (next_ms, after) = match &pass.after {
                    Position::Events(seq) => self.sweep_events(*seq)?,
                    Position::Marks { lasting, key } => self.sweep_marks(*lasting, key)?,
                };
                pass.next_ms = earliest([pass.next_ms, next_ms]);
                pass.pages += 1;
                pass.resume_ms = now_ms + PAUSE_MS;
                let Some(after) = after else {
                    *self.state.sweeps.due_ms(&pass.after) = pass.next_ms;
                    // Repeating a short pass after a restart costs less than saving that it is done.
                    if pass.pages > 1 {
                        self.state.touch(now_ms);
                    }
                    continue;
                };
                pass.after = after;
                self.state.touch(now_ms);
            }
            self.state.sweeps.pass = Some(pass);
            break;
        }
        Ok(())
    }

    /// Gives when this page next needs a sweep, and where the next page starts.
    fn sweep_events(&mut self, from: u64) -> Stored<(Option<u64>, Option<Position>)> {
        let keep_ms = self.state.keep_ms;
        let cutoff_ms = self.now_ms.saturating_sub(record_life_ms(keep_ms));
        let statement = "SELECT seq, accepted_ms, settled_ms, size FROM events
            WHERE seq > ? ORDER BY seq LIMIT ?";
        let rows = sql!(self.host, statement, from, PAGE_ROWS)?;
        let mut more = rows.len() == PAGE_ROWS;
        let (mut through, mut expired_bytes, mut kept_ms) = (from, None, None);
        for mut row in rows {
            let (seq, accepted_ms): (u64, u64) = (row.take()?, row.take()?);
            if accepted_ms > cutoff_ms {
                (kept_ms, more) = (earliest([kept_ms, Some(accepted_ms)]), false);
                break;
            }
            through = seq;
            match row.take::<Option<u64>>()? {
                Some(settled_ms) if settled_ms <= cutoff_ms => {
                    *expired_bytes.get_or_insert(0) += row.take::<u64>()?;
                }
                settled_ms => kept_ms = earliest([kept_ms, settled_ms]),
            }
            if expired_bytes > Some(PAGE_BYTES) {
                more = true;
                break;
            }
        }
        if expired_bytes.is_some() {
            self.transaction(|turn| events::delete_settled(turn.host, from, through, cutoff_ms))?;
        }
        let next_ms = kept_ms.map(|at_ms| event_sweep_ms(at_ms, keep_ms));
        Ok((next_ms, more.then_some(Position::Events(through))))
    }

    fn sweep_marks(
        &mut self,
        lasting: bool,
        from: &str,
    ) -> Stored<(Option<u64>, Option<Position>)> {
        let (table, cutoff_ms) = (u64::from(lasting), self.now_ms.saturating_sub(MARK_GRACE_MS));
        let mut rows = sql!(
            self.host,
            "SELECT count(*), max(key), min(expires_ms), min(iif(expires_ms > ?, expires_ms, NULL))
                FROM (SELECT key, expires_ms FROM marks WHERE lasting = ? AND key > ?
                    ORDER BY key LIMIT ?)",
            cutoff_ms,
            table,
            from,
            PAGE_ROWS,
        )?;
        let Some(row) = rows.first_mut() else { return Ok((None, None)) };
        let (count, last): (u64, Option<String>) = (row.take()?, row.take()?);
        let (first_expiry_ms, kept_ms): (Option<u64>, Option<u64>) = (row.take()?, row.take()?);
        if first_expiry_ms.is_some_and(|at_ms| at_ms <= cutoff_ms) {
            let statement =
                "DELETE FROM marks WHERE lasting = ? AND key > ? AND key <= ? AND expires_ms <= ?";
            execute!(self.host, statement, table, from, last.as_deref(), cutoff_ms)?;
        }
        let after = last.filter(|_| count == PAGE_ROWS as u64);
        let next_ms = kept_ms.map(|at_ms| mark_sweep_ms(lasting, at_ms));
        Ok((next_ms, after.map(|key| Position::Marks { lasting, key })))
    }
}

/// Where bodies are erased at once, the record of the event stays for a day.
fn record_life_ms(keep_ms: u64) -> u64 {
    if keep_ms == 0 { DAY_MS } else { keep_ms }
}

/// Sweeps fall on a grid, so that many expiries share one.
fn event_sweep_ms(settled_ms: u64, keep_ms: u64) -> u64 {
    let life_ms = record_life_ms(keep_ms);
    (settled_ms + life_ms).next_multiple_of((life_ms / 8).clamp(1000, HOUR_MS))
}

fn mark_sweep_ms(lasting: bool, expires_ms: u64) -> u64 {
    let grid_ms = if lasting { DAY_MS } else { HOUR_MS };
    (expires_ms.saturating_add(MARK_GRACE_MS) / grid_ms + 1).saturating_mul(grid_ms)
}

const PAGE_ROWS: usize = 1000;
const PAGE_BYTES: u64 = 32 << 20;
const PAUSE_MS: u64 = 20;
/// Expiry is judged by the Worker's clock at verification, which a delayed call leaves behind ours.
const MARK_GRACE_MS: u64 = 600_000;
