//! Estimates of the noise that each operation adds.
//!
//! A noise is a polynomial e with integer coefficients. Its *deviation* is a bound on the root
//! mean square of |e(ζ)| at each complex root ζ of X^N + 1. Deviations of independent noises add
//! in squares, and those of any noises add as they are.
//!
//! Noise is taken as sub-Gaussian once the keys are fixed. A key's own values |s(ζ)|² stay within
//! [`PEAK`] times their mean, except with probability 2^-67 each. Only IEEE 754 operations are
//! used, so that every platform computes the same bound.

use super::Params;
pub use crate::model::{Model, PEAK, in_squares};

impl Model {
    /// A level past the top counts as the top.
    pub fn new(params: &Params, level: usize) -> Self {
        let sizes = |primes: Vec<u64>| Vec::from_iter(primes.into_iter().map(|prime| prime as f64));
        let chain = sizes(params.chain());
        let limbs = level.min(params.top_level()) + 1;
        Self::of_sizes(params.degree(), &chain[..limbs], &sizes(params.special()))
    }
}
