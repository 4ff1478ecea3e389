//! Typed views of the vendors' envelopes. Verification never needs them, and unknown values pass.

pub mod gestionesala;
pub mod rolchat;
