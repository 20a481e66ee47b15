//! Families of schemes: their keys and ciphertexts, behind the interface that plans, clients and
//! servers use. Each family belongs to a Cargo feature.

#[cfg(feature = "additive")]
pub mod additive;
pub(crate) mod paired;
#[cfg(feature = "rlwe")]
pub mod real;
#[cfg(feature = "rlwe")]
pub mod rlwe;
mod select;
#[cfg(feature = "rlwe")]
pub mod slots;
mod traits;

pub use select::{check_feature, family_of};
pub use traits::{Blurring, Encrypts, Family, Placed, Public, Secret, Value, downcast, foreign};
