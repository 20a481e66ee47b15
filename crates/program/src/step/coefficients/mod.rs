//! The products of the `blas` method that work modulo primes, as a step with its bias and the
//! shrinking of its result.

mod audit;
mod pair;
mod prepared;
mod settings;
mod variant;

pub use pair::Pair;
pub use settings::{CoefficientProduct, LARGEST_DEGREE, MOST_LIMBS, promise};
pub use variant::Variant;
