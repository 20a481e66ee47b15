//! The family of CKKS in the real ring, on which networks run.

mod keys;
mod matrix;
mod parameters;
mod secret;

pub use keys::Keys;
pub use matrix::Matrix;
pub use parameters::{Real, ring_of};
