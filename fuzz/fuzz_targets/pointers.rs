//! Identity and labels of a validly signed body, against serde_json's own pointers.
//!
//! The input is a line with the id's pointer, a line with the order key's, and the body.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use serde_json::Value;
use varco::{
    Body, HeaderList, Identity, MAX_ID_BYTES, Message, Pointer, Request, Scheme, Signer, Verifier,
};
use varco_fuzz::{NOW_MS, signer_and_verifier};

static PAIR: LazyLock<(Signer, Verifier)> =
    LazyLock::new(|| signer_and_verifier(Scheme::named("gestionesala").unwrap()));

/// A body whose host offers its first half apart.
struct Halved<'a>(&'a [u8]);

impl Body for Halved<'_> {
    fn bytes(&self) -> &[u8] {
        self.0
    }

    fn start(&self) -> Option<&[u8]> {
        self.0.get(..self.0.len() / 2)
    }
}

fuzz_target!(|input: &[u8]| {
    let lines: Vec<_> = input.splitn(3, |byte| *byte == b'\n').collect();
    let [id_pointer, order_pointer, body] = lines[..] else { return };
    let pointer = |line| Pointer::parse(str::from_utf8(line).ok()?).ok();
    let mut verifier = PAIR.1.clone();
    (verifier.id_pointer, verifier.order_pointer) = (pointer(id_pointer), pointer(order_pointer));

    let message = Message { id: Some("key"), ..Message::new(&body, NOW_MS, [0; 10]) };
    let headers: HeaderList = PAIR.0.sign(&message).unwrap().into_iter().collect();
    let event = verifier.verify(&Request::new(&headers, &body), NOW_MS).unwrap();
    let labels = event.labels();
    let halved = Halved(body);
    let from_halves = verifier.verify(&Request::new(&headers, &halved), NOW_MS).unwrap();
    assert_eq!(from_halves.identity(), event.identity());

    let Some(json) = without_duplicate_keys(body) else { return };
    let at = |pointer: &str| match json.pointer(pointer)? {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        _ => None,
    };
    let label = |pointer: &str| at(pointer).map(|text| text.chars().take(200).collect::<String>());
    let id = verifier.id_pointer.as_ref().and_then(|pointer| at(pointer.as_str()));
    let id = id.filter(|id| id.len() <= MAX_ID_BYTES).unwrap_or("key".into());
    assert_eq!(*event.identity(), Identity::Signed(id.into()));
    assert_eq!(labels.event_type, label("/type"));
    assert_eq!(verifier.untrusted_type(&Request::new(&headers, &halved)), label("/type"));
    assert_eq!(labels.venue, label("/venueId"));
    if let Some(pointer) = &verifier.order_pointer {
        assert_eq!(labels.order_key, label(pointer.as_str()));
    }
});

/// Each member has one colon outside strings, so a member that was overwritten leaves one fewer.
fn without_duplicate_keys(body: &[u8]) -> Option<Value> {
    let json: Value = serde_json::from_slice(body).ok()?;
    (members(body) == members(json.to_string().as_bytes())).then_some(json)
}

fn members(json: &[u8]) -> usize {
    let (mut bytes, mut in_string, mut count) = (json.iter(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b':' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}
