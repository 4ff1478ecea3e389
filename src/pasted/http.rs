//! Raw HTTP, as captures, proxies and request bins show it.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

use super::{PasteError, Pasted, is_header_name, split_once};

pub(super) fn parse(text: &[u8]) -> Result<Pasted, PasteError> {
    if text.trim_ascii_start().starts_with(b"{") {
        return headers_as_json(text);
    }
    let mut pasted = Pasted::default();
    let mut target = None;
    let mut rest = text;
    for number in 1_usize.. {
        let (line, after) = split_once(rest, b'\n').unwrap_or((rest, &[]));
        let line = String::from_utf8_lossy(line);
        let line = line.trim();
        let started = target.is_some() || !pasted.headers.is_empty();
        rest = after;
        if line.is_empty() {
            if started || rest.is_empty() {
                break;
            }
        } else if line.contains('\r') {
            return Err("the lines end in CR alone; save the text with LF or CRLF".into());
        } else if let Some(found) = request_target(line).filter(|_| !started) {
            target = Some(String::from(found));
        } else if let Some((name, value)) = header(line) {
            pasted.add_header(name, value)?;
        } else if line.starts_with("HTTP/") {
            return Err("this is a response; give the request".into());
        } else {
            return Err(PasteError(format!(
                "line {number} is not a header; write each as \"Name: value\", \
                 and leave an empty line before the body"
            )));
        }
    }
    pasted.url = url(&pasted, target.as_deref());
    pasted.headers.retain(|(name, _)| !name.starts_with(':'));
    pasted.body = body(&pasted, rest);
    Ok(pasted)
}

/// Headers as a program logs them.
fn headers_as_json(text: &[u8]) -> Result<Pasted, PasteError> {
    let headers: BTreeMap<String, String> = serde_json::from_slice(text).map_err(|_| {
        PasteError::from("this looks like a body alone; the headers must come before it")
    })?;
    let mut pasted = Pasted::default();
    headers.iter().try_for_each(|(name, value)| pasted.add_header(name, value))?;
    Ok(pasted)
}

fn request_target(line: &str) -> Option<&str> {
    let mut words = line.split_ascii_whitespace();
    let (method, target) = (words.next()?, words.next()?);
    let is_target = target.starts_with('/') || is_absolute(target);
    (is_target && method.bytes().all(|byte| byte.is_ascii_alphabetic())).then_some(target)
}

/// A table copied from a request bin has a tab for the colon. HTTP/2's own fields start with one.
fn header(line: &str) -> Option<(&str, &str)> {
    let (at, _) = line.char_indices().skip(1).find(|(_, c)| matches!(c, ':' | '\t'))?;
    let (name, value) = line.split_at_checked(at)?;
    let name = name.trim_end();
    is_header_name(name.strip_prefix(':').unwrap_or(name)).then_some((name, value.get(1..)?))
}

fn url(pasted: &Pasted, target: Option<&str>) -> Option<String> {
    let target = target.or_else(|| pasted.header(":path"))?;
    if is_absolute(target) {
        return Some(target.into());
    }
    let first = |names: &[&str]| {
        let listed = names.iter().find_map(|name| pasted.header(name))?;
        listed.split(',').next().map(str::trim)
    };
    let host = first(&["x-forwarded-host", "host", ":authority"])?;
    let protocol = first(&["x-forwarded-proto", ":scheme"]).unwrap_or("https");
    Some(format!("{protocol}://{host}{target}"))
}

fn is_absolute(target: &str) -> bool {
    target.starts_with("http://") || target.starts_with("https://")
}

fn body(pasted: &Pasted, rest: &[u8]) -> Vec<u8> {
    // Tools often keep the header and show the body already joined.
    let chunked = pasted.header("transfer-encoding").and_then(|_| join_chunks(rest));
    // White space past the declared length is an editor's, not the sender's.
    let declared = pasted.declared_length().and_then(|length| rest.split_at_checked(length));
    let framed = declared.filter(|(_, excess)| excess.trim_ascii().is_empty());
    chunked.unwrap_or_else(|| framed.map_or(rest, |(body, _)| body).into())
}

fn join_chunks(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let (line, after) = split_once(rest, b'\n').unwrap_or((rest, &[]));
        let size = str::from_utf8(line).ok()?.split(';').next()?.trim();
        let (chunk, after) = after.split_at_checked(usize::from_str_radix(size, 16).ok()?)?;
        if chunk.is_empty() {
            return Some(body);
        }
        body.extend_from_slice(chunk);
        rest = after.strip_prefix(b"\r").unwrap_or(after).strip_prefix(b"\n")?;
    }
}
