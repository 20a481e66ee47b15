//! Jobs that are set up once, run again and again, and check their own answers.

mod accuracy;
mod map;
mod square;
mod workload;

pub(crate) use accuracy::match_accuracy;
pub use map::MapJob;
pub use square::{EntryBits, SquareProduct};
pub use workload::{Stages, Task, Workload};
