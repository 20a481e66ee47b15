//! Tables of numbers as people save them. What is skipped is reported, and what is ambiguous is
//! refused. Messages give places and never values, which may be secret.

mod cells;
mod header;
mod hints;
mod lines;
mod points;
mod reader;
mod rows;
mod separator;
mod survey;
#[cfg(test)]
mod tests;
mod write;

pub use cells::is_integer;
pub use hints::{Decimal, HeaderRow, Hints};
pub use reader::{Csv, read};
pub use write::write;
