//! Tall tables as runs of ciphertexts, each of which holds a block of rows and knows its place.

mod cut;
mod inputs;
mod parts;
mod place;
mod reader;
mod sizing;

pub use cut::Cut;
pub use inputs::{InputBlock, InputBlocks};
pub use parts::Parts;
pub(crate) use place::{Head, Place};
pub use reader::BlockReader;
