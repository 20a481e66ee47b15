//! A plan, and all that follows from it alone.

mod blocks;
mod checked;
mod ciphertexts;
mod digest;
mod inputs;
mod memory;
mod payload;
mod summary;
mod version1;

pub use checked::{Plan, Sizes};
pub use memory::Memory;
