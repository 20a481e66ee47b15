//! The products of the `blas` method that work modulo primes, as an op with its bias.

mod factor;
mod op;
mod pair;
mod prepared;
mod settings;
mod variant;

pub use op::Coefficients;
pub use pair::Pair;
pub use settings::{LARGEST_DEGREE, MOST_LIMBS, Settings};
pub use variant::{Limbs, Variant};
