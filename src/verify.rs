use alloc::borrow::Cow;
use alloc::{format, string::String, vec::Vec};

use crate::claim::{Claim, Signature};
use crate::pointer::{pick, pick_one};
use crate::request::sha256;
use crate::secret::check_usable;
use crate::{Body, Error, MAX_ID_BYTES, Pointer, Request, Scheme, Secret};

/// How far a timestamp may be from our clock, on either side.
pub const WINDOW_S: u64 = 300;

/// The stateless checks for one sender: timestamp, signature and needed headers.
#[derive(Debug, Clone)]
pub struct Verifier {
    scheme: &'static Scheme,
    secrets: Vec<Secret>,
    /// Where the body holds the identity, in place of the scheme's own rule.
    pub id_pointer: Option<Pointer>,
    /// Where the body holds the order key, in place of the scheme's own rule.
    pub order_pointer: Option<Pointer>,
    /// The URL that the sender calls, to which the request's query is appended.
    pub public_url: Option<String>,
    /// Until then a bad signature is a 503, so that the sender retries during a rotation.
    pub rotating_until_ms: Option<u64>,
}

/// A request whose signature matched. Only [`Verifier::verify`] makes one.
pub struct Verified<'a> {
    verifier: &'a Verifier,
    request: Request<'a>,
    identity: Identity<'a>,
    nonce: Option<&'a str>,
    timestamp_s: Option<u64>,
    secret_index: usize,
}

/// What an event is deduplicated by.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Identity<'a> {
    /// The signature covers it.
    Signed(Cow<'a, str>),
    /// Whoever holds a copy of the request can change it.
    Unsigned {
        /// The header's value.
        id: &'a str,
        /// Stands for the signed message, whatever id it comes under.
        fingerprint: [u8; 32],
    },
}

/// What an event is routed and ordered by.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Labels {
    /// The event's type.
    pub event_type: Option<String>,
    /// Events that share it must stay in order.
    pub order_key: Option<String>,
    /// The restaurant that it concerns.
    pub venue: Option<String>,
}

impl Verifier {
    /// A verifier that accepts a signature by any of `secrets`.
    pub fn new(scheme: &'static Scheme, secrets: Vec<Secret>) -> Result<Self, Error> {
        check_usable(scheme, &secrets)?;
        Ok(Self {
            scheme,
            secrets,
            id_pointer: None,
            order_pointer: None,
            public_url: None,
            rotating_until_ms: None,
        })
    }

    /// The sender's protocol.
    pub fn scheme(&self) -> &'static Scheme {
        self.scheme
    }

    /// Fails once every secret has expired, which is our fault and not the sender's.
    pub fn check_secrets(&self, now_ms: u64) -> Result<(), Error> {
        if self.live_secrets(now_ms).next().is_none() {
            return Err(Error::misconfigured("every secret has expired; add the current one"));
        }
        Ok(())
    }

    /// Checks a request. Take `now_ms` after the body has arrived, so a slow upload gains no time.
    pub fn verify<'a>(&'a self, request: &Request<'a>, now_ms: u64) -> Result<Verified<'a>, Error> {
        self.check_secrets(now_ms)?;
        let claim = self.read(request, now_ms)?;
        let tail = claim.tail(request.body);
        let matched = self.live_secrets(now_ms).find_map(|(index, secret)| {
            claim.heads.iter().find_map(|head| {
                let signature = secret.key.find_own(&claim.signatures, head.as_bytes(), tail)?;
                Some((index, head, signature))
            })
        });
        let (secret_index, head, signature) =
            matched.ok_or_else(|| self.bad_signature(request, &claim, now_ms))?;

        let nonce = self.scheme.nonce_header.map(|name| request.unsigned_id_header(name));
        let nonce = nonce.transpose()?;
        let digest = || sha256(head.as_bytes(), tail);
        // A form's signed fields can be rearranged into what looks like JSON with another id.
        let bytes_signed = claim.tail.as_ref().is_none_or(Vec::is_empty);
        let signed_id = bytes_signed.then(|| self.id_in_body(request.body)).flatten();
        let signed_id = signed_id.map(Cow::Owned);
        let identity = match signed_id.or(claim.signed_id.map(Cow::Borrowed)) {
            Some(id) => Identity::Signed(id),
            None => match (self.scheme.unsigned_id_header, signature) {
                (Some(name), Signature::HmacSha256(tag)) => {
                    Identity::Unsigned { id: request.unsigned_id_header(name)?, fingerprint: *tag }
                }
                // A retry is signed afresh, so a timestamp must stay out of the identity.
                _ if claim.timestamp_s.is_some() => {
                    Identity::Signed(hex::encode(sha256(&[], tail)).into())
                }
                _ => Identity::Signed(hex::encode(digest()).into()),
            },
        };
        let timestamp_s = claim.timestamp_s;
        Ok(Verified {
            verifier: self,
            request: *request,
            identity,
            nonce,
            timestamp_s,
            secret_index,
        })
    }

    /// Reads a request's labels, which deserve trust only once it is verified.
    pub fn untrusted_labels(&self, request: &Request) -> Labels {
        let scheme = self.scheme;
        let own_order = self.order_pointer.as_ref().map(Pointer::as_str);
        let order = if own_order.is_some() { own_order.as_slice() } else { scheme.order_pointers };
        let wanted = [scheme.type_pointers, order, scheme.venue_pointers];
        let mut found = [const { None }; 3];
        if wanted.iter().any(|pointers| !pointers.is_empty()) {
            found = pick(request.body.bytes(), wanted).map(|value| value.map(|v| bounded(&v.text)));
        }
        let [event_type, order_key, venue] = found;
        Labels { event_type: event_type.or_else(|| self.type_in_header(request)), order_key, venue }
    }

    /// The type of [`Self::untrusted_labels`] alone, which seldom takes more than the body's start.
    pub fn untrusted_type(&self, request: &Request) -> Option<String> {
        let in_body = pick_one(request.body, self.scheme.type_pointers);
        in_body.map(|value| bounded(&value.text)).or_else(|| self.type_in_header(request))
    }

    fn type_in_header(&self, request: &Request) -> Option<String> {
        request.header(self.scheme.unsigned_type_header?).map(bounded)
    }

    pub(crate) fn read<'a>(&self, request: &Request<'a>, now_ms: u64) -> Result<Claim<'a>, Error> {
        let now_s = now_ms / 1000;
        let Some(base) = self.public_url.as_ref().filter(|_| self.scheme.signs_url) else {
            return (self.scheme.read)(request, now_s);
        };
        let url = match request.url.and_then(|url| url.split_once('?')) {
            Some((_, query)) => format!("{base}?{query}"),
            None => base.clone(),
        };
        let public = Request { url: Some(&url), ..*request };
        let claim = (self.scheme.read)(&public, now_s)?;
        Ok(Claim { signed_id: None, ..claim })
    }

    fn live_secrets(&self, now_ms: u64) -> impl Iterator<Item = (usize, &Secret)> {
        self.secrets.iter().enumerate().filter(move |(_, secret)| secret.is_live(now_ms))
    }

    fn bad_signature(&self, request: &Request, claim: &Claim, now_ms: u64) -> Error {
        let fault = claim.fault(request, self.live_secrets(now_ms).count());
        // Such a sender shows its credentials only after a 401.
        let awaits_challenge = self.scheme.challenge.is_some() && claim.signatures.is_empty();
        let rotating = self.rotating_until_ms.is_some_and(|until_ms| now_ms < until_ms);
        Error::BadSignature { fault, rotating: rotating && !awaits_challenge }
    }

    fn id_in_body(&self, body: &dyn Body) -> Option<String> {
        let chosen = self.id_pointer.as_ref().map(Pointer::as_str);
        let own = || id_at(body, self.scheme.id_pointer?, false);
        chosen.and_then(|pointer| id_at(body, pointer, true)).or_else(own)
    }
}

impl<'a> Verified<'a> {
    /// What the event is deduplicated by.
    pub fn identity(&self) -> &Identity<'a> {
        &self.identity
    }

    /// The nonce, which no scheme signs.
    pub fn unsigned_nonce(&self) -> Option<&'a str> {
        self.nonce
    }

    /// The signed time of sending, where the scheme has one.
    pub fn timestamp_s(&self) -> Option<u64> {
        self.timestamp_s
    }

    /// Which of the verifier's secrets matched.
    pub fn secret_index(&self) -> usize {
        self.secret_index
    }

    /// The exact bytes.
    pub fn body(&self) -> &'a [u8] {
        self.request.body.bytes()
    }

    /// Scans the body for the event's labels.
    pub fn labels(&self) -> Labels {
        self.verifier.untrusted_labels(&self.request)
    }
}

impl Identity<'_> {
    /// The id, signed or not.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Signed(id) => id,
            Self::Unsigned { id, .. } => id,
        }
    }
}

pub(crate) fn id_at(body: &dyn Body, pointer: &str, numbers_too: bool) -> Option<String> {
    let value = pick_one(body, &[pointer]);
    let usable = value.filter(|v| v.text.len() <= MAX_ID_BYTES && (numbers_too || !v.is_number));
    usable.map(|value| value.text)
}

/// Keys that agree this far are ordered as one, which is slower but never wrong.
fn bounded(label: &str) -> String {
    label.chars().take(MAX_LABEL_CHARS).collect()
}

const MAX_LABEL_CHARS: usize = 200;
