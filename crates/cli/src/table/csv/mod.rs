//! Tables of text as people save them. What is skipped is reported, and what is ambiguous is refused.
//! Messages give places and never values, which may be secret.
//!
//! The start of a file settles its separator and its header. A survey of all its rows then tallies
//! what each column holds. A fault in a column counts only if that column is read.

mod body;
mod cells;
mod header;
mod lines;
mod marks;
mod number;
mod reader;
mod records;
mod separator;
mod survey;
mod tally;
#[cfg(test)]
mod tests;
mod units;
mod write;

pub use number::is_integer;
pub use reader::Csv;
pub use write::write;
