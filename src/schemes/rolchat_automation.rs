//! RolChat's automation requests. Their other signature covers the body alone and is never read.

use alloc::{string::ToString, vec};

use super::rolchat::{SIGNATURE as BODY_ONLY_SIGNATURE, TIMESTAMP};
use crate::claim::{Claim, Signature, Timestamp};
use crate::sign::Draft;
use crate::{Error, Request, RetryOn, Scheme, Sender, SignedHeaders};

pub(super) static SCHEME: Scheme = Scheme {
    name: "rolchat-automation",
    title: "RolChat automation",
    headers: &[TIMESTAMP, SIGNATURE, DELIVERY_ID],
    sender: Sender {
        user_agent: None,
        timeout_s: Some(10),
        retry_delays_s: &[30, 120, 480, 1920, 7680],
        jitter_percent: 20,
        retry_on: RetryOn::ServerErrorsAnd(&[408, 425, 429]),
    },
    event_types: &["automation.triggered"],
    read,
    sign,
    unsigned_id_header: Some(DELIVERY_ID),
    ..Scheme::BASE
};

fn read<'a>(request: &Request<'a>, now_s: u64) -> Result<Claim<'a>, Error> {
    let timestamp = Timestamp::header(request, TIMESTAMP, now_s)?;
    let tag = request.header(SIGNATURE).map(|value| value.strip_prefix("sha256=").unwrap_or(value));
    let head = [timestamp.text, "."].concat();
    Ok(Claim::new(head, SIGNATURE, tag.map(Signature::hex_hmac)).at(&timestamp))
}

fn sign(draft: &Draft) -> Result<SignedHeaders, Error> {
    Ok(vec![
        (TIMESTAMP, draft.timestamp.clone()),
        (BODY_ONLY_SIGNATURE, draft.hex_tag("sha256=", "")?),
        (SIGNATURE, draft.hex_tag("sha256=", &[&draft.timestamp, "."].concat())?),
        (DELIVERY_ID, draft.id(DELIVERY_ID)?),
        ("x-rolchat-attempt", draft.message.attempt.to_string()),
    ])
}

const SIGNATURE: &str = "x-rolchat-signature-v2";
const DELIVERY_ID: &str = "x-rolchat-delivery-id";
