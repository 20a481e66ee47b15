//! The arithmetic of CKKS, with each key at the level where it is used. Networks and bootstraps run on it.
//!
//! A [`Ring`] of degree N is of one of two [kinds](Slots). The usual one has N/2 complex slots. The *real ring* has N real
//! ones. Its elements are a_0 + Σ a_j·(X^j + X^-j) modulo X^2N + 1, after Kim and Song, *Approximate Homomorphic Encryption
//! over the Conjugate-invariant Ring*. It has the security of degree N. No noise in it is imaginary, so a polynomial of high
//! degree has none to amplify.
//!
//! Nothing here tracks a scale or an error. The caller has done that, with the deviations in [`noise`].

mod ciphertext;
mod conversion;
mod digits;
mod encryption;
mod hoisted;
mod key_set;
mod keys;
mod linear;
pub mod noise;
mod raising;
mod ring;
mod stored;

pub use ciphertext::{Ciphertext, Combination};
pub use conversion::ConversionKey;
pub use digits::Digits;
pub use encryption::{Secret, ZeroKey};
pub use hoisted::HoistedMap;
pub use key_set::Keys;
pub use keys::{Switch, SwitchingKey};
pub use linear::{DiagonalSlots, Diagonals, Scalars};
pub use raising::RaisingKey;
pub use ring::{Plaintext, Ring, Slots};
pub use stored::Format;

pub use crate::ternary::SPARSE_WEIGHT;
