//! Four or eight Ristretto255 points at a time, one to a lane.
//!
//! Every column of a matrix product runs the same additions, so columns fill the lanes. The
//! curve libraries hide their coordinates, so points come and go as their 32-byte encodings.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod field;
mod floats;
#[cfg(target_arch = "x86_64")]
mod ifma;
mod lanes;
mod point;
mod ristretto;
mod signed_limbs;

pub use lanes::PointLanes;
#[cfg(target_arch = "x86_64")]
pub use lanes::{Avx2Integers, Ifma};
pub use point::{Addends, Points};
