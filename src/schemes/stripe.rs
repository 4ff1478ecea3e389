//! Stripe: `t=<timestamp>,v1=<hex>`, an HMAC-SHA256 of `<timestamp>.<body>`.

use alloc::{format, vec};

use crate::claim::{Claim, Signature, Timestamp, items};
use crate::sign::Draft;
use crate::{Error, Request, Scheme, SignedHeaders};

pub(super) static SCHEME: Scheme = Scheme {
    name: "stripe",
    title: "Stripe",
    headers: &[SIGNATURE],
    event_types: &["payment_intent.succeeded"],
    read,
    sign,
    id_pointer: Some("/id"),
    template: |_| r#"{"id":"$id","object":"event","type":"$type","data":{"object":{}}}"#.into(),
    ..Scheme::BASE
};

fn read<'a>(request: &Request<'a>, now_s: u64) -> Result<Claim<'a>, Error> {
    let header = request.header(SIGNATURE).ok_or(Error::MissingHeader(SIGNATURE))?;
    let values = |label| items(Some(header), ',').filter_map(move |item| item.strip_prefix(label));
    let mut times = values("t=");
    let only_time = times.next().filter(|_| times.next().is_none());
    let timestamp = Timestamp::parse(only_time.unwrap_or_default(), SIGNATURE, now_s)?;
    let head = [timestamp.text, "."].concat();
    Ok(Claim::new(head, SIGNATURE, values("v1=").map(Signature::hex_hmac)).at(&timestamp))
}

fn sign(draft: &Draft) -> Result<SignedHeaders, Error> {
    let tags = draft.hex_tags("v1=", &[&draft.timestamp, "."].concat());
    Ok(vec![(SIGNATURE, format!("t={},{tags}", draft.timestamp))])
}

const SIGNATURE: &str = "stripe-signature";
