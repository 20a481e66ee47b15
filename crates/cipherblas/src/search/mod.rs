//! Each method's offers, and the searches that they share.
//!
//! A method drafts ops for a node: `cp_mm`, `coefficients`, `diagonal`, `bicyclic` and `additive` for a
//! whole product of inputs, and the methods in `tables` for any node. `kept` takes the place of those under RLWE if the data is kept. `rings` goes through the ring
//! degrees, `primes` finds the primes for a draft, and `ending` shrinks its results. What those two
//! accept is decided by the plan's own checker.

#[cfg(feature = "additive")]
mod additive;
#[cfg(feature = "additive")]
mod additive_kept;
#[cfg(feature = "rlwe")]
mod bicyclic;
#[cfg(feature = "rlwe")]
mod coefficients;
#[cfg(feature = "rlwe")]
mod cp_mm;
#[cfg(feature = "rlwe")]
mod diagonal;
#[cfg(feature = "rlwe")]
mod ending;
#[cfg(feature = "rlwe")]
mod kept;
#[cfg(feature = "rlwe")]
mod network;
pub(crate) mod offer;
mod ops;
#[cfg(feature = "rlwe")]
mod prices;
#[cfg(feature = "rlwe")]
mod primes;
mod rates;
mod registry;
#[cfg(feature = "rlwe")]
mod rings;
#[cfg(feature = "rlwe")]
mod tables;

pub(crate) use registry::{NETWORK, PROPOSERS};

/// Whether the method `network` computes a problem of reals, so that its tolerance can be a measured one.
#[cfg(feature = "rlwe")]
pub(crate) use network::is_network;

#[cfg(not(feature = "rlwe"))]
pub(crate) fn is_network(
    _: &cipherblas_passes::Problem,
    _: &crate::preferences::Preferences,
) -> bool {
    false
}
