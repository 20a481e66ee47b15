//! Formulas: their syntax, and their reading as a [graph](crate::graph).

mod advice;
mod calls;
mod chain;
mod constant;
mod parse;
mod reader;
pub mod skeleton;
mod syntax;

pub use parse::is_name_char;
pub(crate) use reader::MOST_RESULTS;
pub use reader::Written;
pub use syntax::{Formula, printable};
