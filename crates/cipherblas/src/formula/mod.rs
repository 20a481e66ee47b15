//! Formulas: their syntax, and their reading as a [graph](crate::graph).

mod calls;
mod chain;
mod expr;
mod parse;
mod reader;

pub use expr::Expr;

use crate::{Limits, Result};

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
    /// A function's name and its arguments, which may have keywords.
    Call(String, Vec<(Option<String>, Node)>),
    Tuple(Vec<Node>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    MatMul,
    Power,
}

impl Formula {
    pub(crate) fn parse(text: &str, limits: Limits) -> Result<Self> {
        let root = parse::parse(text, limits)?;
        Ok(Self { text: text.into(), root })
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }
}

impl Node {
    /// The whole number that is written here, with or without a sign.
    fn integer(&self) -> Option<i64> {
        match &self.kind {
            Kind::Number(number) if number.fract() == 0.0 => Some(*number as i64),
            Kind::Negate(inner) => inner.integer().map(|value| -value),
            _ => None,
        }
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
