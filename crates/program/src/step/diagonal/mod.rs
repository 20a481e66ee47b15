//! A tiled Halevi–Shoup map as a step, with its bias and the shrinking of its result.

mod audit;
mod prepared;
mod settings;

pub use settings::{
    DiagonalProduct, LARGEST_DEGREE, MOST_CACHED_BYTES, MOST_CONSTANT_BYTES, MOST_KEYS, MOST_LIMBS,
    MapShape, RotationKeys, working_bytes,
};
