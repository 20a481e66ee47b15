//! CKKS in the conjugate-invariant ring, whose N slots are real. Plans run networks on it.
//!
//! An element is a_0 + Σ a_j·(X^j + X^-j) modulo X^2N + 1, after Kim and Song, *Approximate Homomorphic Encryption over
//! the Conjugate-invariant Ring*. It has the security of degree N, and twice the real slots of the usual ring. No noise
//! is imaginary, so a polynomial of high degree has none to amplify.
//!
//! Nothing here tracks a scale or an error. A plan's checker has done that, with the deviations in [`noise`].

mod ciphertext;
mod encryption;
mod keys;
mod linear;
pub mod noise;
mod ring;

pub use ciphertext::{Ciphertext, Combination};
pub use encryption::{Format, Secret, ZeroKey};
pub use keys::SwitchingKey;
pub use linear::{Diagonals, Scalars};
pub use ring::{Plaintext, Ring};
