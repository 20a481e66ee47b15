//! Formulas: their syntax, their meaning on plain arrays, and the form that methods work from.

mod affine;
mod evaluate;
mod parse;
mod reader;

pub(crate) use affine::{Affine, Factor, FreeAxis};

use crate::Result;

/// A parsed formula, with the text that its messages point into.
#[derive(Clone, Debug)]
pub(crate) struct Formula {
    text: String,
    root: Node,
}

#[derive(Clone, Debug)]
struct Node {
    /// The byte of the text where the name, number or operator stands.
    at: usize,
    depth: u64,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    Name(String),
    Number(f64),
    Negate(Box<Node>),
    Transpose(Box<Node>),
    Binary(Operator, Box<Node>, Box<Node>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Add,
    Subtract,
    Multiply,
    MatMul,
}

impl Formula {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        Ok(Self { text: text.into(), root: parse::parse(text)? })
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }
}

/// `text` on one line, with nothing in it that a terminal would act on.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// `message`, then the formula with a caret under byte `at`.
fn point_at(text: &str, at: usize, message: impl std::fmt::Display) -> String {
    let indent = " ".repeat(text[..at].chars().count());
    format!("{message}\n    {}\n    {indent}^", printable(text))
}
