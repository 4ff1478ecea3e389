//! Other ways to read a secret's text.

use alloc::{format, vec::Vec};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::GivenSecret;
use super::report::{Cause, CauseCode};
use crate::secret::BASE64;
use crate::{Encoding, Error, Scheme, Secret};

/// A key, and the mistakes that it would prove.
pub(super) struct Reading {
    pub secret: Secret,
    pub causes: Vec<Cause>,
}

impl GivenSecret<'_> {
    pub(super) fn parse(&self, scheme: &Scheme) -> Result<Secret, Error> {
        match self.encoding {
            Some(encoding) => Secret::encoded(self.text, encoding),
            None => Secret::parse(scheme, self.text),
        }
    }

    /// Every reading but the configured one.
    pub(super) fn other_readings(&self, scheme: &Scheme) -> Vec<Reading> {
        let whole = self.text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let mut readings = decodings(scheme, whole, self.encoding);
        if let Some((text, cause)) = unwrapped(whole) {
            let bare = GivenSecret { text, ..*self }.parse(scheme).ok();
            let bare = bare.map(|secret| Reading { secret, causes: Vec::new() });
            for mut reading in bare.into_iter().chain(decodings(scheme, text, self.encoding)) {
                reading.causes.insert(0, cause.clone());
                readings.push(reading);
            }
        }
        readings
    }
}

/// The secret inside what was copied along with it.
fn unwrapped(whole: &str) -> Option<(&str, Cause)> {
    let is_name =
        |name: &str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_ ".contains(&b));
    let assigned = whole.split_once('=').filter(|(name, value)| is_name(name) && value.len() > 1);
    let value = assigned.map(|(_, value)| value.trim()).or_else(|| whole.strip_prefix("v1,"));
    let text = value.unwrap_or(whole).trim_matches(['"', '\'', '`', '“', '”', '‘', '’']);
    let cause = match value {
        Some(_) => Cause::new(
            CauseCode::SecretPrefix,
            "The secret was copied with something in front",
            "The signature matches without the leading NAME= or \"v1,\".",
            "Store the secret's value alone.",
        ),
        None => Cause::new(
            CauseCode::SecretQuoted,
            "The secret has quotes around it",
            "The signature matches without them.",
            "Remove the quotes. Some .env loaders and secret stores keep them as part of the value.",
        ),
    };
    (text != whole).then_some((text, cause))
}

fn decodings(scheme: &Scheme, text: &str, configured: Option<Encoding>) -> Vec<Reading> {
    let bare = text.strip_prefix("whsec_").unwrap_or(text);
    let base64 = |text: &str| BASE64.decode(text.replace('-', "+").replace('_', "/")).ok();
    let keys = [
        (Some(text.into()), "is the secret's own text", "Give the secret encoding = \"text\"."),
        (
            Secret::encoded(text, Encoding::Base64Url).ok().and_then(|_| base64(text)),
            "is the bytes that the secret spells in base64url",
            "Give the secret encoding = \"base64url\".",
        ),
        (base64(bare), "is the bytes that the secret spells in base64", AS_BASE64URL),
        (hex::decode(bare).ok(), "is the bytes that the secret spells in hex", AS_BASE64URL),
        (
            Some(bare.into()),
            "is the text after whsec_",
            "Drop whsec_, and set encoding = \"text\".",
        ),
        (
            Some([text, "\n"].concat().into()),
            "ends in a newline",
            "The sender's copy was saved with a newline. Save it again without one.",
        ),
    ];
    let own = configured.and_then(|_| Secret::parse(scheme, text).ok());
    let own = own.map(|secret| (secret, "is read in the scheme's own way", "Remove the encoding."));
    let others = keys.into_iter().filter_map(|(bytes, key, fix): (Option<Vec<u8>>, _, _)| {
        let secret = Secret::encoded(&URL_SAFE_NO_PAD.encode(bytes?), Encoding::Base64Url).ok()?;
        Some((secret, key, fix))
    });
    let reading = |(secret, key, fix)| {
        let title = "The sender makes its key from the secret in another way";
        let proof = format!("The signature matches when the key {key}.");
        Reading {
            secret,
            causes: [Cause::new(CauseCode::SecretEncoding, title, &proof, fix)].into(),
        }
    };
    own.into_iter().chain(others).map(reading).collect()
}

const AS_BASE64URL: &str = "Write those bytes in base64url, and set encoding = \"base64url\".";
