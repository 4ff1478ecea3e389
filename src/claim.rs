//! What a request says about itself, before any of it is believed.

use alloc::{string::String, vec, vec::Vec};

use base64::Engine;

use crate::secret::BASE64;
use crate::{Body, Error, Request, SignatureFault, WINDOW_S};

pub(crate) struct Claim<'a> {
    pub timestamp_s: Option<u64>,
    /// The signed message is one of these, then the tail. Only a signed URL has several forms.
    pub heads: Vec<String>,
    /// Stands for the body in the signed message, where the body is not signed as it is.
    pub tail: Option<Vec<u8>>,
    pub signature_header: &'static str,
    pub signatures: Vec<Signature>,
    /// An identity that the head covers.
    pub signed_id: Option<&'a str>,
}

pub(crate) enum Signature {
    HmacSha256([u8; 32]),
    #[cfg(feature = "twilio")]
    HmacSha1([u8; 20]),
    Ed25519([u8; 64]),
    #[cfg(feature = "bandwidth")]
    Password(Vec<u8>),
}

/// A timestamp inside the window. It is signed as it was written, leading zeros included.
pub(crate) struct Timestamp<'a> {
    pub text: &'a str,
    pub seconds: u64,
}

impl Claim<'_> {
    /// Items of the list that are `None`, or past the bound, are skipped.
    pub fn new(
        head: String,
        signature_header: &'static str,
        signatures: impl IntoIterator<Item = Option<Signature>>,
    ) -> Self {
        Self {
            timestamp_s: None,
            heads: vec![head],
            tail: None,
            signature_header,
            signatures: signatures.into_iter().take(MAX_LIST_ITEMS).flatten().collect(),
            signed_id: None,
        }
    }

    pub fn at(self, timestamp: &Timestamp) -> Self {
        Self { timestamp_s: Some(timestamp.seconds), ..self }
    }

    pub fn tail<'b>(&'b self, body: &'b dyn Body) -> &'b dyn Body {
        self.tail.as_ref().map_or(body, |tail| tail)
    }

    pub fn fault(&self, request: &Request, secrets_tried: usize) -> SignatureFault {
        if request.header(self.signature_header).is_none() {
            SignatureFault::Absent(self.signature_header)
        } else if self.signatures.is_empty() {
            SignatureFault::Malformed(self.signature_header)
        } else {
            SignatureFault::NoMatch { secrets_tried }
        }
    }
}

impl Signature {
    pub fn hex_hmac(text: &str) -> Option<Self> {
        let mut tag = [0; 32];
        hex::decode_to_slice(text, &mut tag).ok()?;
        Some(Self::HmacSha256(tag))
    }
}

pub(crate) fn from_base64<const N: usize>(text: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    (BASE64.decode_slice(text, &mut bytes) == Ok(N)).then_some(bytes)
}

impl<'a> Timestamp<'a> {
    pub fn header(request: &Request<'a>, name: &'static str, now_s: u64) -> Result<Self, Error> {
        Self::parse(request.header(name).ok_or(Error::MissingHeader(name))?, name, now_s)
    }

    pub fn parse(text: &'a str, name: &'static str, now_s: u64) -> Result<Self, Error> {
        let digits = text.bytes().all(|byte| byte.is_ascii_digit());
        let Some(seconds) = text.parse::<i64>().ok().filter(|_| digits) else {
            let fault = "must hold one timestamp, in Unix seconds as plain digits";
            return Err(Error::MalformedHeader { name, fault });
        };
        let skew_s = seconds.saturating_sub_unsigned(now_s);
        if skew_s.unsigned_abs() > WINDOW_S {
            return Err(Error::StaleTimestamp { skew_s });
        }
        Ok(Self { text, seconds: seconds.unsigned_abs() })
    }
}

/// The trimmed items of a header that lists several.
pub(crate) fn items(value: Option<&str>, separator: char) -> impl Iterator<Item = &str> {
    value.unwrap_or_default().split(separator).map(str::trim_ascii).take(MAX_LIST_ITEMS)
}

/// Senders list two signatures during a rotation.
const MAX_LIST_ITEMS: usize = 32;
