//! Encrypted data that stays with the server, and that later plans read.

mod answering;
mod data;
mod joining;
mod keeping;
mod operands;
mod part;
mod rows;
mod sending;
mod sharing;
mod summary;

pub use data::Kept;
pub(crate) use part::next_reader;
pub use sharing::Share;
