//! The kinds of op. Each has a module with its settings, its check and its evaluation, and one line in
//! the registry.
//!
//! | Ops | From | To |
//! |---|---|---|
//! | `cp_mm`, `coefficients`, `diagonal`, `bicyclic` | inputs | a matrix |
//! | `additive`, `additive_kept` | inputs | a reply, or a kept result |
//! | those of `tables` | an input, or tables | a table, a matrix or a kept result |
//! | `network` | inputs | a reply with its witnesses |
//! | `sanitise` | a matrix | a matrix |
//! | `shrink` | a matrix | a reply |

#[cfg(feature = "additive")]
pub mod additive;
#[cfg(feature = "additive")]
pub mod additive_kept;
#[cfg(feature = "rlwe")]
mod bias;
#[cfg(feature = "rlwe")]
pub mod bicyclic;
#[cfg(feature = "rlwe")]
pub mod coefficients;
#[cfg(feature = "rlwe")]
pub mod cp_mm;
#[cfg(feature = "rlwe")]
pub mod diagonal;
#[cfg(feature = "rlwe")]
pub mod factors;
#[cfg(feature = "rlwe")]
pub mod network;
pub(crate) mod product;
mod registry;
#[cfg(feature = "rlwe")]
pub mod sanitise;
#[cfg(feature = "rlwe")]
pub mod shrink;
#[cfg(feature = "rlwe")]
pub mod tables;

pub(crate) use registry::check;
pub use registry::names;
