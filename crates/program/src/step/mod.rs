//! Steps: the ways in which a formula can be computed.
//!
//! Each has a module with its settings, the audit that derives its bound from them, and its prepared
//! form. It is registered by a variant of [`Step`].

#[cfg(feature = "additive")]
pub mod additive;
#[cfg(feature = "rlwe")]
pub mod bicyclic;
#[cfg(feature = "rlwe")]
pub mod blas;
#[cfg(feature = "rlwe")]
pub mod coefficients;
#[cfg(feature = "rlwe")]
pub mod diagonal;
#[cfg(feature = "rlwe")]
pub mod factors;
mod operation;
#[cfg(feature = "rlwe")]
pub mod overflow;
mod registry;
#[cfg(feature = "rlwe")]
mod result_writer;
#[cfg(feature = "rlwe")]
mod sanitiser;
#[cfg(feature = "rlwe")]
pub mod tensor;

pub use operation::{Context, Operation, Prepared, ProductStep};
pub use registry::Step;
#[cfg(feature = "rlwe")]
pub use sanitiser::Sanitiser;
