//! RolChat's envelope.

use alloc::string::String;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What RolChat sends, and what it expects to be sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Envelope<Data = Value> {
    /// The same on every attempt.
    pub id: String,
    /// Such as `conversation.created`. RolChat publishes no catalogue.
    #[serde(rename = "type")]
    pub event_type: String,
    /// In ISO 8601.
    pub occurred_at: String,
    /// The payload.
    pub data: Data,
}
