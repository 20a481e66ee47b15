//! The syntax tree of a formula.

use cipherblas_base::Error;

/// The planner has read every stored formula before, so only a forged one has a fault.
pub(crate) fn unreadable() -> Error {
    Error::Invalid("the plan's formula does not fit its operands".into())
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub depth: u64,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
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
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    MatMul,
    Power,
}

impl Node {
    /// The value of a whole number, which may have signs before it.
    pub fn integer(&self) -> Option<i64> {
        match &self.kind {
            Kind::Number(number) if number.fract() == 0.0 => Some(*number as i64),
            Kind::Negate(inner) => inner.integer().map(i64::saturating_neg),
            _ => None,
        }
    }
}
