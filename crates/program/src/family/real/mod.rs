//! The family of CKKS in the real ring, on which networks run.

mod geometry;
mod keys;
mod matrix;
mod parameters;
mod secret;

pub use geometry::Geometry;
pub use keys::Keys;
pub use matrix::Matrix;
pub use parameters::{Real, ring_of};
