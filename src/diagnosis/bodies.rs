//! Undoes what commonly happens to a body. The user holds the altered bytes, so each candidate is
//! what the sender may have signed.

use alloc::{format, string::String, vec::Vec};
use core::ops::ControlFlow;

use super::json::{Escapes, Json, Layout};
use super::report::{Cause, CauseCode};
use crate::pasted::BOM;

/// Is shown each candidate and how to explain it, and breaks off the search when it has its answer.
pub(super) type Visit<'a> = &'a mut dyn FnMut(&[u8], &dyn Fn() -> Cause) -> ControlFlow<()>;
type Family = fn(&[u8], Visit) -> ControlFlow<()>;

/// The cheapest first, each with the name under which it is ruled out.
pub(super) const FAMILIES: &[(&str, Family)] = &[
    ("A trailing newline added or removed", ends),
    ("Line ends changed between LF and CRLF", line_ends),
    ("A byte order mark added or dropped", bom),
    ("Text re-encoded as Latin-1, Windows-1252 or UTF-16", encodings),
    ("JSON written again with other spacing or escapes", json),
];

fn ends(body: &[u8], visit: Visit) -> ControlFlow<()> {
    let cause = |title, proof| Cause::new(CauseCode::TrailingNewline, title, proof, EXACT_BYTES);
    let without = body.strip_suffix(b"\r\n").or_else(|| body.strip_suffix(b"\n"));
    if let Some(without) = without {
        visit(without, &|| {
            cause(
                "A newline was added to the body",
                "The signature matches without the last newline.",
            )
        })?;
    }
    for trimmed in [body.trim_ascii_end(), body.trim_ascii()] {
        visit(trimmed, &|| {
            cause(
                "White space was added around the body",
                "The signature matches once it is trimmed.",
            )
        })?;
    }
    [&b"\n"[..], b"\r\n"].into_iter().try_for_each(|end| {
        visit(&[body, end].concat(), &|| {
            cause(
                "The body lost its last newline",
                "The signature matches with a newline at the end.",
            )
        })
    })
}

fn line_ends(body: &[u8], visit: Visit) -> ControlFlow<()> {
    let lines = body.split_inclusive(|byte| *byte == b'\n').map(|line| {
        line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n")).unwrap_or(line)
    });
    if !body.contains(&b'\n') {
        return ControlFlow::Continue(());
    }
    for (end, name) in [(&b"\r\n"[..], "CRLF"), (b"\n", "LF")] {
        let mut ended = Vec::with_capacity(body.len());
        lines.clone().for_each(|line| [line, end].iter().for_each(|part| ended.extend(*part)));
        let proof = format!("The signature matches when every line ends in {name}.");
        let cause =
            || Cause::new(CauseCode::LineEnds, "The line ends were changed", &proof, EXACT_BYTES);
        visit(ended.strip_suffix(end).unwrap_or_default(), &cause)?;
        visit(&ended, &cause)?;
    }
    ControlFlow::Continue(())
}

fn bom(body: &[u8], visit: Visit) -> ControlFlow<()> {
    let cause = |title, proof| Cause::new(CauseCode::ByteOrderMark, title, proof, EXACT_BYTES);
    let Some(without) = body.strip_prefix(BOM) else {
        return visit(&[BOM, body].concat(), &|| {
            cause(
                "The body lost its byte order mark",
                "The signature matches with EF BB BF in front. Decoding a body as text drops them.",
            )
        });
    };
    [without, without.trim_ascii_end()].into_iter().try_for_each(|without| {
        visit(without, &|| {
            cause(
                "A byte order mark was added",
                "The signature matches without the leading EF BB BF.",
            )
        })
    })
}

fn encodings(body: &[u8], visit: Visit) -> ControlFlow<()> {
    let (signed, proof) = match (body, str::from_utf8(body)) {
        _ if body.is_ascii() => return ControlFlow::Continue(()),
        ([0xff, 0xfe, rest @ ..], _) => {
            let units: Vec<_> =
                rest.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair)).collect();
            (
                String::from_utf16(&units).ok().map(String::into_bytes),
                "The body here is UTF-16, and the signature matches the same text in UTF-8.",
            )
        }
        (_, Ok(text)) => (
            text.chars().map(to_windows_1252).collect(),
            "The signature matches the bytes that this text was made from: something read them as \
             Latin-1 or Windows-1252 and wrote them out as UTF-8.",
        ),
        (_, Err(_)) => (
            Some(body.iter().map(|byte| from_windows_1252(*byte)).collect::<String>().into_bytes()),
            "The body here is Latin-1 or Windows-1252, and the signature matches the same text in UTF-8.",
        ),
    };
    let cause =
        || Cause::new(CauseCode::TextEncoding, "The text was re-encoded", proof, EXACT_BYTES);
    signed
        .iter()
        .flat_map(|signed| [signed, signed.trim_ascii_end()])
        .try_for_each(|s| visit(s, &cause))
}

fn json(body: &[u8], visit: Visit) -> ControlFlow<()> {
    let Some(held) = Json::new(body) else { return ControlFlow::Continue(()) };
    let cause = |proof: &str| {
        Cause::new(
            CauseCode::JsonReserialised,
            "The JSON was parsed and written again",
            proof,
            RAW_BODY,
        )
    };
    if let Some(inside) = held.unquoted() {
        visit(&inside, &|| {
            cause("The body here is one JSON string, and the signature matches what is inside it.")
        })?;
    }
    // By far the most common, so it does not wait for the escapes.
    if let Some(compact) = held.laid_out(Layout::Compact) {
        visit(&compact, &|| cause("The signature matches the same JSON written compactly."))?;
    }
    let mut spellings = Vec::from([(String::from(held.text()), "")]);
    for (escapes, name) in ESCAPES {
        let is_new = |text: &String| spellings.iter().all(|(seen, _)| seen != text);
        let text = held.escaped(*escapes).filter(is_new);
        spellings.extend(text.map(|text| (text, *name)));
    }
    for (end, then) in [("", ""), ("\n", ", then a newline")] {
        for (layout, name) in LAYOUTS {
            for (text, escapes) in &spellings {
                let laid_out = |layout| Json::trusted(text).laid_out(layout);
                let Some(mut signed) =
                    layout.map_or_else(|| Some(text.trim_ascii_end().into()), laid_out)
                else {
                    continue;
                };
                signed.extend_from_slice(end.as_bytes());
                visit(&signed, &|| {
                    cause(&format!("The signature matches the same JSON {name}{escapes}{then}."))
                })?;
            }
        }
    }
    ControlFlow::Continue(())
}

fn to_windows_1252(c: char) -> Option<u8> {
    u8::try_from(c).ok().or_else(|| (0x80..0xa0).find(|byte| from_windows_1252(*byte) == c))
}

fn from_windows_1252(byte: u8) -> char {
    let special = byte.checked_sub(0x80).and_then(|at| WINDOWS_1252.chars().nth(at.into()));
    special.unwrap_or(byte.into())
}

const LAYOUTS: &[(Option<Layout>, &str)] = &[
    (Some(Layout::Compact), "written compactly"),
    (None, "as it is laid out here"),
    (Some(Layout::Indented("  ")), "indented by two spaces"),
    (Some(Layout::Spaced), "with a space after each comma and colon"),
    (Some(Layout::Indented("    ")), "indented by four spaces"),
    (Some(Layout::Indented("\t")), "indented by tabs"),
];
const PLAIN: Escapes = Escapes { non_ascii: false, upper_case: false, also: "" };
const ASCII: Escapes = Escapes { non_ascii: true, ..PLAIN };
const ESCAPES: &[(Escapes, &str)] = &[
    (PLAIN, ", with no needless escapes"),
    (ASCII, ", with non-ASCII characters as \\u escapes"),
    (Escapes { also: "/", ..ASCII }, ", with slashes and non-ASCII characters escaped"),
    (Escapes { also: "/", ..PLAIN }, ", with slashes escaped"),
    (Escapes { also: "<>&\u{2028}\u{2029}", ..PLAIN }, ", with <, > and & escaped"),
    (Escapes { also: "/<@%", ..ASCII }, ", with /, <, @, % and non-ASCII characters escaped"),
    (Escapes { upper_case: true, ..ASCII }, ", with upper-case \\u escapes"),
    (
        Escapes { upper_case: true, also: "<>&'+`", ..ASCII },
        ", with HTML and non-ASCII characters escaped",
    ),
];
/// Bytes 0x80 to 0x9F, the only ones in which it differs from Latin-1.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";
const EXACT_BYTES: &str = "Verify the bytes exactly as they arrive. Editors, shells, text boxes and \
    text decoders all change them, so capture the body as a file.";
const RAW_BODY: &str = "Verify the raw body, before any JSON parser sees it. If you copied it from a \
    log or a request bin, copy the raw view.";
