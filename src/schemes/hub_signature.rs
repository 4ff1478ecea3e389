//! The signature that GitHub and Meta share: HMAC-SHA256 of the body alone.

use alloc::{string::String, vec};

use crate::claim::{Claim, Signature};
use crate::sign::Draft;
use crate::{Error, Request, SignedHeaders};

pub(super) const SIGNATURE: &str = "x-hub-signature-256";

pub(super) fn read<'a>(request: &Request<'a>, _now_s: u64) -> Result<Claim<'a>, Error> {
    let tag = request.header(SIGNATURE).and_then(|value| value.strip_prefix("sha256="));
    Ok(Claim::new(String::new(), SIGNATURE, tag.map(Signature::hex_hmac)))
}

pub(super) fn sign(draft: &Draft) -> Result<SignedHeaders, Error> {
    Ok(vec![(SIGNATURE, draft.hex_tag("sha256=", "")?)])
}
