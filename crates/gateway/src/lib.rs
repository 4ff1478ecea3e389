//! The Varco gateway: the [`edge`] verifies, and each route's [`inbox`] stores and delivers.
//!
//! Both are synchronous and take the time from their caller, so they run natively in tests. Nothing
//! here awaits: workerd never resumes a cancelled request, so its future would hold wasm memory for
//! good, and a future polled from another request does its I/O in the wrong one.

#[cfg(target_arch = "wasm32")]
mod cloudflare;
pub mod edge;
pub mod host;
pub mod inbox;
mod log;
pub mod wire;
