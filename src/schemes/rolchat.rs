//! RolChat's plugin webhooks, in both directions: HMAC-SHA256 of `<timestamp>.<body>`.

use alloc::vec;

use crate::claim::{Claim, Signature, Timestamp};
use crate::sign::Draft;
use crate::{Error, Request, RetryOn, Scheme, Sender, SignedHeaders};

pub(super) static SCHEME: Scheme = Scheme {
    name: "rolchat",
    title: "RolChat",
    headers: &[TIMESTAMP, SIGNATURE, NONCE, EVENT_ID],
    sender: Sender {
        user_agent: Some("RolChat-Webhook/1.0"),
        timeout_s: Some(15),
        retry_delays_s: &[15, 60, 300, 1800, 7200, 28_800, 86_400],
        jitter_percent: 0,
        retry_on: RetryOn::ServerErrorsAnd(&[408, 429]),
    },
    event_types: &["conversation.created"],
    read,
    sign,
    nonce_header: Some(NONCE),
    // The header repeats the id unsigned, so a replay could change it.
    id_pointer: Some("/id"),
    unsigned_id_header: Some(EVENT_ID),
    template: |_| {
        r#"{"id":"$id","type":"$type","occurred_at":"$time","data":{"channel":"web"}}"#.into()
    },
    ..Scheme::BASE
};

fn read<'a>(request: &Request<'a>, now_s: u64) -> Result<Claim<'a>, Error> {
    let timestamp = Timestamp::header(request, TIMESTAMP, now_s)?;
    let tag = request.header(SIGNATURE).and_then(|value| value.strip_prefix("sha256="));
    let head = [timestamp.text, "."].concat();
    Ok(Claim::new(head, SIGNATURE, tag.map(Signature::hex_hmac)).at(&timestamp))
}

fn sign(draft: &Draft) -> Result<SignedHeaders, Error> {
    if draft.message.body.size() > MAX_INBOUND_BYTES {
        return Err(Error::BodyTooLarge { limit_bytes: MAX_INBOUND_BYTES });
    }
    Ok(vec![
        (TIMESTAMP, draft.timestamp.clone()),
        (SIGNATURE, draft.hex_tag("sha256=", &[&draft.timestamp, "."].concat())?),
        (NONCE, draft.ulid()),
        (EVENT_ID, draft.id(EVENT_ID)?),
    ])
}

pub(super) const TIMESTAMP: &str = "x-rolchat-timestamp";
pub(super) const SIGNATURE: &str = "x-rolchat-signature";
const NONCE: &str = "x-rolchat-nonce";
const EVENT_ID: &str = "x-rolchat-event-id";
/// RolChat takes "5 MB"; this is the smaller reading of that.
const MAX_INBOUND_BYTES: usize = 5_000_000;
