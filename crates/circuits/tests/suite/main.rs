//! All tests of this crate, in one binary.

mod ckks;
mod exact;
