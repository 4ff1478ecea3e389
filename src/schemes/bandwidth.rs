//! Bandwidth: HTTP Basic, which proves who is calling but covers neither body nor time.

use alloc::{format, string::String, vec};

use base64::Engine;

use crate::claim::{Claim, Signature};
use crate::secret::{BASE64, SecretForm};
use crate::sign::Draft;
use crate::{Error, Request, Scheme, Sender, SignedHeaders};

pub(super) static SCHEME: Scheme = Scheme {
    name: "bandwidth",
    title: "Bandwidth",
    headers: &[AUTHORIZATION],
    sender: Sender { timeout_s: Some(10), ..Sender::UNSTATED },
    event_types: &["message-received"],
    secret_form: SecretForm::Credentials,
    read,
    sign,
    type_pointers: &["/0/type", "/eventType"],
    challenge: Some(r#"Basic realm="varco""#),
    template: |_| r#"[{"type":"$type","time":"$time","message":{"id":"$id"}}]"#.into(),
    ..Scheme::BASE
};

fn read<'a>(request: &Request<'a>, _now_s: u64) -> Result<Claim<'a>, Error> {
    let credentials = (request.header(AUTHORIZATION).and_then(|value| value.split_once(' ')))
        .filter(|(kind, _)| kind.eq_ignore_ascii_case("basic"))
        .and_then(|(_, encoded)| BASE64.decode(encoded.trim_ascii()).ok());
    Ok(Claim::new(String::new(), AUTHORIZATION, [credentials.map(Signature::Password)]))
}

fn sign(draft: &Draft) -> Result<SignedHeaders, Error> {
    let credentials = BASE64.encode(&*draft.first_shared_key()?.bytes);
    Ok(vec![(AUTHORIZATION, format!("Basic {credentials}"))])
}

const AUTHORIZATION: &str = "authorization";
