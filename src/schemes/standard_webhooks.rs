//! Standard Webhooks: HMAC-SHA256 (`v1`) or Ed25519 (`v1a`) of `<id>.<timestamp>.<body>`.

use alloc::{format, string::String, vec, vec::Vec};

use base64::Engine;

use crate::claim::{Claim, Signature, Timestamp, from_base64, items};
use crate::secret::{BASE64, SecretForm};
use crate::sign::Draft;
use crate::{Error, Request, Scheme, SignedHeaders};

pub(super) static SCHEME: Scheme = Scheme {
    name: "standard-webhooks",
    title: "Standard Webhooks",
    headers: [STANDARD, SVIX].as_flattened(),
    event_types: &["order.created"],
    secret_form: SecretForm::Prefixed,
    read,
    sign,
    ..Scheme::BASE
};

fn read<'a>(request: &Request<'a>, now_s: u64) -> Result<Claim<'a>, Error> {
    // The fuller set of names is read, so that an error names the header that is really missing.
    let sent = |names: [&str; 3]| names.iter().filter_map(|name| request.header(name)).count();
    let [id, timestamp, signature] = match sent(STANDARD) {
        some @ 0..3 if some < sent(SVIX) => SVIX,
        _ => STANDARD,
    };
    let timestamp = Timestamp::header(request, timestamp, now_s)?;
    let id = unambiguous(request.id_header(id)?, id)?;
    // A repeated header arrives joined by ", ".
    let listed = items(request.header(signature), ' ').map(|item| item.trim_end_matches(','));
    let signatures = listed.map(|item| match item.split_once(',')? {
        ("v1", tag) => from_base64(tag).map(Signature::HmacSha256),
        ("v1a", signature) => from_base64(signature).map(Signature::Ed25519),
        _ => None,
    });
    let claim = Claim::new(head(id, timestamp.text), signature, signatures).at(&timestamp);
    Ok(Claim { signed_id: Some(id), ..claim })
}

fn sign(draft: &Draft) -> Result<SignedHeaders, Error> {
    let [id_name, timestamp_name, signature_name] = STANDARD;
    let id = draft.id(id_name)?;
    let head = head(unambiguous(&id, id_name)?, &draft.timestamp);
    let (head, body) = (head.as_bytes(), draft.message.body);
    let signatures = draft.keys.iter().filter_map(|key| match key.shared() {
        Some(shared) => Some(format!("v1,{}", BASE64.encode(shared.hmac_sha256(head, body)))),
        None => Some(format!("v1a,{}", BASE64.encode(key.ed25519(head, body)?))),
    });
    let signatures = signatures.collect::<Vec<_>>().join(" ");
    Ok(vec![(id_name, id), (timestamp_name, draft.timestamp.clone()), (signature_name, signatures)])
}

fn head(id: &str, timestamp: &str) -> String {
    [id, ".", timestamp, "."].concat()
}

/// An id that has swallowed the real timestamp would let the end of a body pass for a whole one.
fn unambiguous<'a>(id: &'a str, name: &'static str) -> Result<&'a str, Error> {
    let is_timestamp = |part: &[u8]| part.len() == 10 && part.iter().all(u8::is_ascii_digit);
    if id.as_bytes().split(|byte| *byte == b'.').skip(1).any(is_timestamp) {
        return Err(Error::MalformedHeader { name, fault: "holds a dot and then a timestamp" });
    }
    Ok(id)
}

const STANDARD: [&str; 3] = ["webhook-id", "webhook-timestamp", "webhook-signature"];
const SVIX: [&str; 3] = ["svix-id", "svix-timestamp", "svix-signature"];
