//! Circuits that refresh RLWE ciphertexts, so that a computation can go on without end.

pub mod ckks;
pub mod exact;
