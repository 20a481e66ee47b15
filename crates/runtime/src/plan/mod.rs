//! A plan, and all that follows from it alone.

mod blocks;
mod bootstraps;
mod bounds;
mod checked;
mod ciphertexts;
mod inputs;
mod kept;
mod leaks;
mod measured;
mod memory;
mod names;
mod payload;
mod promises;
mod protection;
mod summary;

pub use bounds::OperandBounds;
pub use checked::{Plan, Sizes};
pub use memory::Memory;
pub use names::Selection;
