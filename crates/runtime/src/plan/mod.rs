//! A plan, and all that follows from it alone.

mod blocks;
mod checked;
mod ciphertexts;
mod inputs;
mod memory;
mod payload;
mod protection;
mod summary;

pub use checked::{Plan, Sizes};
pub use memory::Memory;
