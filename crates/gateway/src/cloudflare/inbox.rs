use std::rc::Rc;

use wasm_bindgen::prelude::*;
use worker::worker_sys::DurableObjectState;

use super::host::{Courier, ObjectHost};
use super::{Settings, now_ms};
use crate::host::Ending;
use crate::inbox::Inbox;

/// [`Inbox`] for JavaScript.
#[wasm_bindgen]
pub struct InboxCore(Inbox<ObjectHost>);

#[wasm_bindgen]
impl InboxCore {
    #[wasm_bindgen(constructor)]
    pub fn new(
        settings: &Settings,
        state: DurableObjectState,
        courier: Courier,
        seed: u64,
        alarm_ms: Option<f64>,
    ) -> Self {
        let host = ObjectHost::new(&state.into(), courier);
        Self(Inbox::new(host, Rc::clone(&settings.0), seed, alarm_ms.map(|at_ms| at_ms as u64)))
    }

    pub fn call(&mut self, bytes: &[u8]) -> String {
        self.0.call(bytes, now_ms())
    }

    pub fn alarm(&mut self) {
        self.0.alarm();
    }

    pub fn answered(&mut self, ticket: u32, status: u16, retry_after: Option<String>) {
        self.0.ended(ticket, Ending::Answered { status, retry_after }, now_ms());
    }

    pub fn failed(&mut self, ticket: u32, timed_out: bool) {
        self.0.ended(
            ticket,
            if timed_out { Ending::TimedOut } else { Ending::Unreachable },
            now_ms(),
        );
    }

    pub fn step(&mut self) -> Option<f64> {
        self.0.step(now_ms()).map(|at_ms| at_ms as f64)
    }
}
