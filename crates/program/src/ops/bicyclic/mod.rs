//! A chain of bicyclic products as an op, with its bias.

mod op;
mod prepared;
mod settings;
mod tiling;

pub use op::Bicyclic;
pub use settings::{LARGEST_DEGREE, MOST_FACTORS, MOST_KEYS, MOST_LIMBS, Settings};
pub use tiling::Tiling;
