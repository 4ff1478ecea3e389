//! Shares a fixed amount of memory among the bodies that an isolate is receiving.
//!
//! A body is charged piece by piece as it arrives, so a declared length costs nothing. When memory
//! is short, stalled uploads are evicted and the rest wait, the oldest going first.

use std::collections::BTreeMap;

pub struct Uploads {
    budget_bytes: usize,
    /// By id, and so by age.
    open: BTreeMap<u64, Upload>,
    opened: u64,
}

struct Upload {
    bytes: usize,
    opened_ms: u64,
    /// When it last asked for room, which a live upload does all the time.
    asked_ms: u64,
    waiting_since_ms: Option<u64>,
    /// It is read whole, and is held until its store answers.
    complete: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Grant {
    Go,
    /// Ask again shortly.
    Wait,
    /// Drop this other upload's memory, and ask again.
    Evict(u64),
    /// Give up with a 503.
    Shed,
}

impl Uploads {
    pub fn for_edge() -> Self {
        Self { budget_bytes: 24 << 20, open: BTreeMap::new(), opened: 0 }
    }

    /// Workers everywhere can call one Inbox at once. It may share an isolate with one of them, and
    /// must not wait for memory that only its own reply would free.
    pub fn for_inboxes() -> Self {
        Self { budget_bytes: 8 << 20, ..Self::for_edge() }
    }

    pub fn open(&mut self, now_ms: u64) -> u64 {
        let upload = Upload {
            bytes: 0,
            opened_ms: now_ms,
            asked_ms: now_ms,
            waiting_since_ms: None,
            complete: false,
        };
        self.opened += 1;
        self.open.insert(self.opened, upload);
        self.opened
    }

    /// Asks to hold `bytes` in all. `last` says that this piece ends the body.
    pub fn ask(&mut self, id: u64, bytes: usize, last: bool, now_ms: u64) -> Grant {
        let others = || self.open.iter().filter(|(other, _)| **other != id);
        let total = bytes + others().map(|(_, upload)| upload.bytes).sum::<usize>();
        let stalled = others().find(|(_, upload)| upload.is_stalled(now_ms)).map(|(id, _)| *id);
        // Without an overdraft, uploads that are all half read would wait for each other.
        let is_oldest = self.open.keys().next() == Some(&id);
        let Some(upload) = self.open.get_mut(&id) else { return Grant::Shed };
        upload.asked_ms = now_ms;

        let is_one_piece = last && upload.bytes == 0;
        let spare = if is_one_piece { self.budget_bytes / 4 } else { 0 };
        if total <= self.budget_bytes + spare || (is_oldest && stalled.is_none()) {
            (upload.bytes, upload.waiting_since_ms) = (bytes, None);
            return Grant::Go;
        }
        let waited_ms = now_ms.saturating_sub(*upload.waiting_since_ms.get_or_insert(now_ms));
        match stalled {
            Some(other) => {
                self.close(other);
                Grant::Evict(other)
            }
            None if waited_ms >= MAX_WAIT_MS => Grant::Shed,
            None => Grant::Wait,
        }
    }

    pub fn complete(&mut self, id: u64, now_ms: u64) {
        if let Some(upload) = self.open.get_mut(&id) {
            (upload.complete, upload.asked_ms) = (true, now_ms);
        }
    }

    pub fn close(&mut self, id: u64) {
        self.open.remove(&id);
    }
}

impl Upload {
    /// A cancelled request never closes its upload, and ends up here too.
    fn is_stalled(&self, now_ms: u64) -> bool {
        if self.complete {
            return now_ms > self.asked_ms + MAX_AGE_MS;
        }
        now_ms > self.asked_ms + MAX_PIECE_MS || now_ms > self.opened_ms + MAX_AGE_MS
    }
}

const MAX_PIECE_MS: u64 = 1000;
/// No sender waits longer than this for its answer.
const MAX_AGE_MS: u64 = 15_000;
const MAX_WAIT_MS: u64 = 4000;
