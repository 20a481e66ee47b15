//! Polynomials modulo a product of primes, held as one *limb* of reduced residues for each prime.
//!
//! A ring numbers its primes, and each polynomial has limbs for the subset in its [`Basis`].
//! Operations panic if a limb that they need is missing. Those on residues are constant-time.

mod across;
mod basis;
mod convert;
mod decomposed;
mod factors;
mod integers;
mod poly;
mod pool;
mod stored;
mod subring;
mod tables;
mod tensor;
mod words;

pub use across::{outer_products, tweak, untweak};
pub use basis::Basis;
pub use convert::MixedRadix;
pub use decomposed::{Decomposed, KeyPairs};
pub use factors::{Factors, Pair, add_inner_sums};
pub use integers::{IntegerMatrix, residue};
pub use poly::{Coefficients, Permutation, Poly, Values};
pub use stored::{Kept, check_limb, limb_bytes};
pub use subring::SubringMatrix;
pub use tables::{Rns, primes};
pub use tensor::add_tensor_sums;
pub use words::WordMatrix;
