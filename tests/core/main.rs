//! The core's public API, by topic.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod vectors;
