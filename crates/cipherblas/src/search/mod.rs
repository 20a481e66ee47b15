//! Each method's search for its cheapest schedules, and the estimates of cost that they share.

#[cfg(feature = "additive")]
mod additive;
#[cfg(feature = "rlwe")]
pub(crate) mod bicyclic;
#[cfg(feature = "rlwe")]
pub(crate) mod blas;
#[cfg(feature = "rlwe")]
pub(crate) mod coefficients;
#[cfg(feature = "rlwe")]
pub(crate) mod diagonal;
pub(crate) mod offer;
#[cfg(feature = "rlwe")]
mod prices;
#[cfg(feature = "rlwe")]
mod primes;
pub(crate) mod rates;
mod registry;
#[cfg(feature = "rlwe")]
pub(crate) mod tensor;

pub(crate) use registry::PROPOSERS;
