//! What a bootstrapper is asked for.

use serde::{Deserialize, Serialize};

/// What a [`Bootstrapper`](super::Bootstrapper) must do. It chooses all parameters from this.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub(super) levels: usize,
    pub(super) limit: f64,
    pub(super) precision: u32,
    pub(super) slots: Option<usize>,
}

impl Options {
    /// Room for this many multiplications in a row between two bootstraps, for values up to 1 and at 16 bits of precision.
    pub fn new(levels: usize) -> Self {
        Self {
            levels,
            limit: 1.0,
            precision: 16,
            slots: None,
        }
    }

    /// Sets the largest [bound](cipherblas_rlwe::slots::Ciphertext::bound) of a ciphertext that is bootstrapped.
    #[must_use]
    pub fn limit(self, limit: f64) -> Self {
        Self { limit, ..self }
    }

    /// Lets a bootstrap add at most 2^-`bits` times the limit to the error of a real or an imaginary part.
    #[must_use]
    pub fn precision(self, bits: u32) -> Self {
        Self {
            precision: bits,
            ..self
        }
    }

    /// Keeps only the first `slots`, which is faster. They are a power of two from 2 up, and the result repeats them.
    #[must_use]
    pub fn slots(self, slots: usize) -> Self {
        Self {
            slots: Some(slots),
            ..self
        }
    }
}
