//! The noise in one slot, in units of the ring's integers. It uses only IEEE 754 operations.
//!
//! In a ring with n slots, independent coefficients of variance v give a slot the mean square 2n·v. That holds for a real
//! slot, which is a_0 + Σ 2·a_j·cos(jθ), and for the magnitude of a complex one, whose tails are lighter.

use cipherblas_kernels::pow2;
use cipherblas_ring::sample::ERROR_VARIANCE;

use super::digits::Digits;
use crate::model::in_squares;

/// Most noise is one Gaussian number times another, such as a rounding times the secret. Such a product passes this many
/// deviations with probability below 2^-75.
pub const PRODUCT_TAIL: f64 = 56.0;
/// The variance of a coefficient of the secret.
const SECRET_VARIANCE: f64 = 2.0 / 3.0;
/// The largest variance of rounding a number up or down at random.
const RANDOM_VARIANCE: f64 = 0.25;

/// The deviations in a ring with this many slots.
#[derive(Clone, Copy, Debug)]
pub struct Noise(pub usize);

impl Noise {
    /// That of a slot, if each coefficient has this `variance`.
    pub fn of_variance(self, variance: f64) -> f64 {
        (2.0 * self.0 as f64 * variance).sqrt()
    }

    /// A fresh ciphertext, with its encoding.
    pub fn encryption(self, has_public_key: bool) -> f64 {
        let own = self.of_variance(ERROR_VARIANCE + RANDOM_VARIANCE);
        if has_public_key {
            in_squares([own, self.blinding()])
        } else {
            own
        }
    }

    /// The part e·u + e1·s of an encryption under the public key.
    pub fn blinding(self) -> f64 {
        self.of_variance(2.0 * ERROR_VARIANCE) * self.of_variance(SECRET_VARIANCE)
    }

    /// The deviation in each coefficient of the error that hides such a part, by the rule of
    /// [`hint_width`](crate::defence::hint_width).
    pub fn hint_width(self) -> f64 {
        8.0 * self.blinding() / self.of_variance(1.0)
    }

    /// The secret times the roundings of a mask to whole numbers.
    pub fn mask_rounding(self) -> f64 {
        self.of_variance(1.0 / 12.0) * self.of_variance(SECRET_VARIANCE)
    }

    /// Rounding both polynomials, as every division by primes does.
    pub fn rounding(self) -> f64 {
        in_squares([self.mask_rounding(), self.of_variance(1.0 / 12.0)])
    }

    /// What the key's errors add to a key switch under the primes `chain`, with these `special` ones.
    pub fn key_errors(self, chain: &[f64], special: &[f64]) -> f64 {
        self.of_variance(Digits::new(chain, special).squares / 12.0)
            * self.of_variance(ERROR_VARIANCE)
    }

    /// What `f64` adds to a slot in encoding or decoding, as a share of the largest one.
    pub fn float_share(self) -> f64 {
        self.float_norm_share() * (2.0 * self.0 as f64).sqrt()
    }

    /// The 2-norm of what it adds to all slots, as a share of theirs.
    pub fn float_norm_share(self) -> f64 {
        (7.0 * f64::from(self.0.ilog2() + 1) + 16.0) * pow2(-53)
    }
}
