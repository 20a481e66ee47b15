//! A chain of bicyclic products as a step, with its bias and the shrinking of its result.

mod audit;
mod prepared;
mod settings;
mod tiling;

pub use settings::{BicyclicProduct, LARGEST_DEGREE, MOST_KEYS, MOST_LIMBS, MOST_LINKS};
pub use tiling::Tiling;
