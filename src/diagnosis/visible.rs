//! The signed message, in a form that is safe to print and hides nothing.

use alloc::{format, string::String, vec::Vec};

use serde::Serialize;

/// A run of the signed message. Its text never holds a control character.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Piece {
    /// What the text stands for.
    pub kind: PieceKind,
    /// What to show.
    pub text: String,
}

/// What a [`Piece`] stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PieceKind {
    /// Text that the scheme puts before the body.
    Head,
    /// Text of the body.
    Body,
    /// The name of one invisible character or invalid byte, such as `\n`, `BOM` or `\xE8`.
    Invisible,
    /// A note of how much of a long message is left out.
    Gap,
}

pub(super) fn pieces(head: &[u8], body: &[u8]) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (kind, bytes) in [(PieceKind::Head, head), (PieceKind::Body, body)] {
        let Some((start, gap, end)) = shortened(bytes) else {
            add(&mut pieces, kind, bytes);
            continue;
        };
        add(&mut pieces, kind, start);
        pieces.push(Piece { kind: PieceKind::Gap, text: format!("{gap} more bytes") });
        add(&mut pieces, kind, end);
    }
    pieces
}

/// Cuts between characters, so that no valid one is shown as invalid bytes.
fn shortened(bytes: &[u8]) -> Option<(&[u8], usize, &[u8])> {
    let continues = |byte: &&u8| **byte & 0xc0 == 0x80;
    let boundary = |at: usize| at + bytes.iter().skip(at).take(3).take_while(continues).count();
    let (from, to) = (boundary(START_BYTES), boundary(bytes.len().checked_sub(END_BYTES)?));
    Some((bytes.get(..from)?, to.checked_sub(from).filter(|gap| *gap > 1)?, bytes.get(to..)?))
}

fn add(pieces: &mut Vec<Piece>, kind: PieceKind, bytes: &[u8]) {
    let invisible = |text| Piece { kind: PieceKind::Invisible, text };
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match (name(c), pieces.last_mut()) {
                (Some(name), _) => pieces.push(invisible(name)),
                (None, Some(last)) if last.kind == kind => last.text.push(c),
                (None, _) => pieces.push(Piece { kind, text: c.into() }),
            }
        }
        pieces.extend(chunk.invalid().iter().map(|byte| invisible(format!("\\x{byte:02X}"))));
    }
}

fn name(c: char) -> Option<String> {
    let formats = matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}');
    Some(match c {
        '\n' => "\\n".into(),
        '\r' => "\\r".into(),
        '\t' => "\\t".into(),
        '\u{feff}' => "BOM".into(),
        _ if c != ' ' && (c.is_control() || c.is_whitespace() || formats) => {
            format!("U+{:04X}", u32::from(c))
        }
        _ => return None,
    })
}

const START_BYTES: usize = 2000;
const END_BYTES: usize = 200;
