//! A tiled Halevi–Shoup map as an op, with its bias.

mod op;
mod prepared;
mod settings;

pub use op::Diagonal;
pub use settings::{
    LARGEST_DEGREE, MOST_CACHED_BYTES, MOST_CONSTANT_BYTES, MOST_KEYS, MOST_LIMBS, MapShape,
    RotationKeys, Settings, working_bytes,
};
