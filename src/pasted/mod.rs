//! Requests as people paste and save them: raw HTTP, a block of headers, or a curl command.

mod curl;
mod http;
mod shell;

use alloc::{format, string::String, vec::Vec};
use core::fmt;

pub use curl::command as curl_command;

use crate::{DEFAULT_MAX_BODY_BYTES, HeaderList};

/// The most that [`Pasted::parse`] reads: the largest body, with every byte escaped.
pub const MAX_PASTED_BYTES: usize = 5 * DEFAULT_MAX_BODY_BYTES;

/// A request that was read from text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pasted {
    /// The full URL, where the text gives enough to tell it.
    pub url: Option<String>,
    /// Names and values, in the order written.
    pub headers: Vec<(String, String)>,
    /// The body's bytes.
    pub body: Vec<u8>,
    /// What the reader should know about how the text was read.
    pub notes: Vec<String>,
}

/// Why a text could not be read as a request, or a request written as a command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PasteError(String);

impl Pasted {
    /// Reads a raw HTTP request, with or without its first line, or a curl command.
    pub fn parse(text: &[u8]) -> Result<Self, PasteError> {
        if text.len() > MAX_PASTED_BYTES {
            return Err(PasteError(format!("the text is over {MAX_PASTED_BYTES} bytes long")));
        }
        if matches!(text, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err("the text was saved as UTF-16; save it as UTF-8".into());
        }
        let text = text.strip_prefix(BOM).unwrap_or(text);
        let start = text.trim_ascii_start();
        let command = start.strip_prefix(b"$ ").unwrap_or(start).trim_ascii_start();
        let program = command.split(u8::is_ascii_whitespace).next().unwrap_or_default();
        let is = |names: &[&str]| names.iter().any(|n| program.eq_ignore_ascii_case(n.as_bytes()));

        let mut pasted = if start.is_empty() {
            return Err("there is no request; give raw HTTP or a curl command".into());
        } else if is(&["curl", "curl.exe", "printf"]) {
            curl::parse(command)?
        } else if is(&["$session", "Invoke-WebRequest"]) || program.starts_with(b"fetch(") {
            return Err("this is PowerShell or JavaScript; copy the request as cURL".into());
        } else {
            http::parse(text)?
        };
        pasted.note_length();
        Ok(pasted)
    }

    /// The headers, as verification reads them.
    pub fn header_list(&self) -> HeaderList {
        self.headers.iter().map(|(name, value)| (name, value)).collect()
    }

    fn header(&self, wanted: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        found.map(|(_, value)| value.as_str())
    }

    fn add_header(&mut self, name: &str, value: &str) -> Result<(), PasteError> {
        if self.headers.len() == MAX_HEADERS {
            return Err(PasteError(format!("the request has over {MAX_HEADERS} headers")));
        }
        self.headers.push((name.trim().into(), value.trim().into()));
        Ok(())
    }

    fn declared_length(&self) -> Option<usize> {
        self.header("content-length")?.parse().ok()
    }

    fn note_length(&mut self) {
        let held = self.body.len();
        if let Some(declared) = self.declared_length().filter(|declared| *declared != held) {
            self.notes.push(format!(
                "Content-Length says {declared} bytes, but the body here has {held}."
            ));
        }
    }
}

impl From<&str> for PasteError {
    fn from(message: &str) -> Self {
        Self(message.into())
    }
}

impl fmt::Display for PasteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl core::error::Error for PasteError {}

fn is_header_name(name: &str) -> bool {
    let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !name.is_empty() && name.bytes().all(is_token)
}

/// The parts on either side of the first `separator`.
fn split_once(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let mut parts = bytes.splitn(2, |byte| *byte == separator);
    Some((parts.next()?, parts.next()?))
}

pub(crate) const BOM: &[u8] = "\u{feff}".as_bytes();
const MAX_HEADERS: usize = 1000;
