//! What the JavaScript side provides, and the values that cross to it.

use serde::Serialize;
use varco::{Answer, Error, Scheme};
use wasm_bindgen::prelude::*;

// The two that every verification calls take addresses, which cost less than slices and strings.
#[wasm_bindgen(raw_module = "../host.ts")]
extern "C" {
    /// Hashes `head` and then, if asked, the body that JavaScript kept. False if it has no hash.
    #[wasm_bindgen(js_name = hostSha256)]
    pub fn sha256(
        head: *const u8,
        head_bytes: usize,
        then_kept_body: bool,
        digest: *mut u8,
    ) -> bool;

    #[wasm_bindgen(js_name = keptBody)]
    pub fn kept_body() -> Vec<u8>;

    #[wasm_bindgen(js_name = setVerdict)]
    pub fn set_verdict(
        id: *const u8,
        id_bytes: usize,
        id_is_signed: bool,
        timestamp_s: f64,
        secret_index: usize,
    );

    #[wasm_bindgen(js_name = newError)]
    fn new_error(code: &str, message: &str, answer: &str) -> JsValue;
}

/// A `VarcoError` that carries the HTTP answer for it.
pub fn refusal(scheme: Option<&Scheme>, error: &Error) -> JsValue {
    let answer = json(&Answer::refusing(scheme, error));
    new_error(error.code(), &error.to_string(), &answer)
}

pub fn thrown(error: Error) -> JsValue {
    refusal(None, &error)
}

pub fn scheme_named(name: &str) -> Result<&'static Scheme, JsValue> {
    Scheme::named(name).map_err(thrown)
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
