//! Four Ristretto255 points at a time, one to a lane.
//!
//! Every column of a matrix product runs the same additions, so columns fill the lanes. The
//! curve libraries hide their coordinates, so points come and go as their 32-byte encodings.

mod field;
mod point;
mod ristretto;

pub use point::{Addends, Points};
