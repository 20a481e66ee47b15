//! Tall tables as runs of ciphertexts, each of which holds a block of rows and knows its place.

mod cut;
mod head;
mod inputs;
mod parts;
mod reader;

pub use cut::Cut;
pub(crate) use head::Head;
pub use inputs::{InputBlock, InputBlocks};
pub use parts::Parts;
pub(crate) use parts::check_cover;
pub use reader::BlockReader;
