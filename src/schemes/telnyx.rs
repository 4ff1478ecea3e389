//! Telnyx: Ed25519 of `<timestamp>|<body>`.

use alloc::vec;

use base64::Engine;

use crate::claim::{Claim, Signature, Timestamp, from_base64};
use crate::secret::{BASE64, SecretForm};
use crate::sign::Draft;
use crate::{Error, Request, Scheme, Sender, SignedHeaders};

pub(super) static SCHEME: Scheme = Scheme {
    name: "telnyx",
    title: "Telnyx",
    headers: &[TIMESTAMP, SIGNATURE],
    sender: Sender { timeout_s: Some(2), ..Sender::UNSTATED },
    event_types: &["message.received"],
    secret_form: SecretForm::PublicKey,
    read,
    sign,
    // The body counts its own attempts, so its hash changes on a retry.
    id_pointer: Some("/data/id"),
    type_pointers: &["/data/event_type"],
    template: |_| {
        r#"{"data":{"id":"$id","event_type":"$type","occurred_at":"$time","payload":{}},"meta":{"attempt":1}}"#.into()
    },
    ..Scheme::BASE
};

fn read<'a>(request: &Request<'a>, now_s: u64) -> Result<Claim<'a>, Error> {
    let timestamp = Timestamp::header(request, TIMESTAMP, now_s)?;
    let signature = request.header(SIGNATURE).and_then(from_base64).map(Signature::Ed25519);
    Ok(Claim::new([timestamp.text, "|"].concat(), SIGNATURE, [signature]).at(&timestamp))
}

fn sign(draft: &Draft) -> Result<SignedHeaders, Error> {
    let head = [&draft.timestamp, "|"].concat();
    let signature = (draft.keys.iter())
        .find_map(|key| key.ed25519(head.as_bytes(), draft.message.body))
        .ok_or_else(|| Error::misconfigured("this scheme signs with a whsk_ private key"))?;
    Ok(vec![(TIMESTAMP, draft.timestamp.clone()), (SIGNATURE, BASE64.encode(signature))])
}

const TIMESTAMP: &str = "telnyx-timestamp";
const SIGNATURE: &str = "telnyx-signature-ed25519";
