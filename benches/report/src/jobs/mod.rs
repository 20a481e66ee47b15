//! Jobs that are set up once, run again and again, and check their own answers.

mod map;
mod square;
mod workload;

pub use map::MapJob;
pub use square::{EntryBits, SquareProduct};
pub use workload::{Stages, Task, Workload};
