//! From the noise in a result to the error of its decrypted entries.
//!
//! A computation states its [`Noise`]. Sanitising, shrinking and decrypting then follow the rules
//! here, whichever computation it was. Only IEEE 754 operations are used, so that every platform
//! computes the same bound.

mod bound;
mod defended;

pub use bound::{Noise, Readout};
pub use defended::Refresh;
