//! Products with a plain matrix by reduction to GEMM: Algorithm 6 of Bae, Cheon, Hanrot, Park
//! and Stehlé, *Fast Homomorphic Linear Algebra with BLAS*.
//!
//! Stack the masks of a column-wise encryption of M into A and its bodies into B. Then (A·U, B·U)
//! encrypts M·U for any integer matrix U. That is two modular products, and it needs no key.
//!
//! We depart from the paper in two ways. There is no rescaling: the result is rounded to the bits
//! that matter, which does the same job for a power-of-two modulus. And the product of the masks
//! may be truncated too, where the paper computes it exactly.
//!
//! The paper's other algorithms are in [`primes`].

mod bound;
pub mod primes;
mod product;
mod weights;

pub use bound::{error_bound, integer_encoding, real_encoding};
#[doc(hidden)]
pub use bound::{noise_deviation, survives_flood};
use cipherblas_rlwe::Params;
pub use product::{cp_mm, cp_mm_sum, pc_mm};
pub use weights::Weights;

/// The choices that trade time and size against error. Pairs give the mask's value first, and
/// then the body's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Weights are multiplied by 2 to this power, and rounded: to the nearest integer in columns of
    /// up to 104, and at random in longer ones.
    pub weight_scale_log2: i32,
    /// The most GEMMs to spend. Each one after the first makes one more digit exact.
    pub gemms: [u32; 2],
    /// Top bits of each coefficient that the result keeps.
    pub kept_bits: [u32; 2],
}

impl Settings {
    /// Two GEMMs, and a result that keeps every bit.
    pub fn new(params: Params, weight_scale_log2: i32) -> Self {
        Self {
            weight_scale_log2,
            gemms: [1, 1],
            kept_bits: [params.log_q(); 2],
        }
    }

    /// The factor for the weights, unless it is absurd.
    fn weight_scale(&self) -> Option<f64> {
        let log2 = self.weight_scale_log2;
        (-500..=500)
            .contains(&log2)
            .then(|| cipherblas_kernels::pow2(log2))
    }
}
