//! Formulas as version 1 reads them.

mod calls;
mod chain;
mod parse;
mod reader;
mod syntax;

pub(crate) use reader::read;
