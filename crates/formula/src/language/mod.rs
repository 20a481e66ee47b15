//! Formulas: their syntax, and their reading as a [graph](crate::graph).
//!
//! `parse` and `statements` give a syntax tree. `run` and `words` bring that down to a few `operations`, which a
//! `walk` records as a [skeleton]. A `reader` turns such steps into the nodes of a graph.

mod activations;
mod advice;
mod arguments;
mod chain;
mod convolution;
mod einsum;
pub mod function;
mod indexing;
mod interpreter;
mod maps;
mod operations;
mod parse;
mod reader;
mod replay;
mod run;
pub mod skeleton;
mod statements;
mod sums;
mod syntax;
mod walk;
mod words;

pub use parse::is_name_char;
pub use reader::Written;
pub(crate) use reader::{Array, Reader};
pub(crate) use run::MOST_RESULTS;
pub(crate) use syntax::point_at;
pub use syntax::{Formula, printable};
pub(crate) use walk::{Value, Walk};
