//! The replay rules, as a short sequence of set-if-absent steps.
//!
//! For each [`Step`] in turn, a host atomically stores its value under its key unless a live value
//! is there, and shows [`Step::judge`] what was there. If no step stops it, the event is new.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use crate::{Error, Identity, Outcome, Verified, WINDOW_S};

/// How long identities are kept by default. RolChat's dead letters can be replayed for 30 days.
pub const DEFAULT_DEDUP_DAYS: u32 = 35;
/// RolChat asks for seven days at least.
pub const MIN_DEDUP_DAYS: u32 = 7;
/// Keeps every expiry far from overflow.
pub const MAX_DEDUP_DAYS: u32 = 3650;
/// Nonces and fingerprints outlive the window's 601 seconds, with room for clocks that differ.
pub const NONCE_TTL_S: u32 = 2 * WINDOW_S as u32 + 30;
/// How long an identity stays leased unless its owner renews it.
pub const LEASE_TTL_S: u32 = 20;
/// How long a host waits for its store before it answers 503.
pub const STORE_TIMEOUT_MS: u32 = 5000;
/// The value of an identity whose event is safely handled or stored.
pub const DONE: &str = "done";

/// One set-if-absent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// What the key stands for.
    pub kind: Kind,
    /// Unique within a route.
    pub key: String,
    /// What to store if the key is free.
    pub value: String,
    /// How long to keep it.
    pub ttl_s: u32,
}

/// What a step's key stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// One HTTP request.
    Nonce,
    /// One signed message whose identity is unsigned.
    Fingerprint,
    /// One event. It is always the last step.
    Identity,
}

/// How a new identity is taken.
#[derive(Debug, Clone, Copy)]
pub enum Hold {
    /// For good, since the event is stored in the same transaction.
    Done {
        /// How long the identity is kept.
        dedup_days: u32,
    },
    /// Until the handler ends. The host then swaps the value for [`DONE`], or deletes it.
    Lease,
}

/// The steps for a request. `token` is random and unique to this one HTTP request, so that a store
/// call that is repeated after a lost reply does not take its own nonce or lease for another's.
pub fn steps(verified: &Verified, token: &str, hold: Hold) -> Vec<Step> {
    let step = |kind, key, value: &str, ttl_s| Step { kind, key, value: value.into(), ttl_s };
    let id = verified.identity().as_str();
    let [signed_key, unsigned_key] = identity_keys(id);
    let mut steps = Vec::with_capacity(3);
    if let Some(nonce) = verified.unsigned_nonce() {
        steps.push(step(Kind::Nonce, ["n:", nonce].concat(), token, NONCE_TTL_S));
    }
    let key = match verified.identity() {
        Identity::Signed(_) => signed_key,
        Identity::Unsigned { fingerprint, .. } => {
            let key = ["f:", &hex::encode(fingerprint)].concat();
            steps.push(step(Kind::Fingerprint, key, id, NONCE_TTL_S));
            unsigned_key
        }
    };
    steps.push(match hold {
        Hold::Done { dedup_days } => step(Kind::Identity, key, DONE, dedup_ttl_s(dedup_days)),
        Hold::Lease => step(Kind::Identity, key, token, LEASE_TTL_S),
    });
    steps
}

/// The keys that `id` is kept under when it is signed and when it is not. They differ so that a
/// relabelled request can never use up the identity of a signed event.
pub fn identity_keys(id: &str) -> [String; 2] {
    ["i:", "u:"].map(|prefix| [prefix, id].concat())
}

/// How long a finished identity is kept.
pub fn dedup_ttl_s(dedup_days: u32) -> u32 {
    dedup_days.clamp(MIN_DEDUP_DAYS, MAX_DEDUP_DAYS) * 86_400
}

impl Step {
    /// Judges what the store held under the key: `None` to go on, or the request's final answer.
    pub fn judge(&self, held: Option<&str>) -> Option<Result<Outcome, Error>> {
        match (self.kind, held?) {
            (Kind::Identity, DONE) => Some(Ok(Outcome::Duplicate)),
            (_, held) if held == self.value => None,
            (Kind::Nonce, _) => Some(Err(Error::ReplayedNonce)),
            (Kind::Fingerprint, _) => Some(Err(Error::AmbiguousReplay)),
            (Kind::Identity, _) => Some(Err(Error::InProgress)),
        }
    }
}
