//! Four or eight Ristretto255 points at a time, one to a lane.
//!
//! Every column of a matrix product runs the same additions, so columns fill the lanes. The
//! curve libraries hide their coordinates, so points come and go as their 32-byte encodings.

mod field;
mod floats;
#[cfg(target_arch = "x86_64")]
mod ifma;
mod lanes;
mod point;
mod ristretto;

#[cfg(target_arch = "x86_64")]
pub use lanes::Ifma;
pub use lanes::PointLanes;
pub use point::{Addends, Points};
