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
mod settings;
mod strips;
mod weights;

pub use bound::{error_bound, integer_encoding, real_encoding};
#[doc(hidden)]
pub use bound::{noise_deviation, request_noise, result_noise};
pub use product::{cp_mm, cp_mm_sum, pc_mm};
pub use settings::Settings;
pub use weights::Weights;
