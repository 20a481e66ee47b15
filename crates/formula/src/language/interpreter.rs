//! What a running formula knows: its names and its constants.

use std::collections::HashMap;
use std::fmt::Display;

use cipherblas_base::{Error, Result, limits};

use super::function::Curve;
use super::syntax::{Arguments, Formula, Kind, LIBRARIES, Node, Operator};
use super::walk::{Value, Walk};

/// What a name stands for.
#[derive(Clone, Copy)]
pub(super) enum Binding {
    Number(f64),
    /// With the number of steps in a row that led to it.
    Array(Value, u64),
}

pub(super) struct Interpreter<'a> {
    pub(super) walk: Walk<'a>,
    pub(super) operands: Vec<&'a str>,
    pub(super) names: HashMap<&'a str, Binding>,
    /// How often the text reads each name.
    pub(super) reads: HashMap<&'a str, usize>,
    /// The most steps in a row that lead to an argument of the part at hand.
    pub(super) depth: u64,
}

impl<'a> Interpreter<'a> {
    /// For `operands` of these names and shapes.
    pub(super) fn new(
        formula: &'a Formula,
        operands: &[(&'a str, &[usize])],
        is_strict: bool,
    ) -> Self {
        let (operands, shapes): (Vec<_>, Vec<_>) = operands.iter().copied().unzip();
        Self {
            walk: Walk::new(&formula.text, &shapes, is_strict),
            operands,
            names: HashMap::new(),
            reads: formula.reads(),
            depth: 0,
        }
    }

    pub(super) fn invalid(&self, at: usize, message: impl Display) -> Error {
        self.walk.invalid(at, message)
    }

    pub(super) fn shape(&self, value: Value) -> Vec<usize> {
        self.walk.shape(value)
    }

    /// The library that a call after a dot is from, as in `np.sum` and `np.linalg.norm`, and the call's own arguments.
    pub(super) fn library<'n>(&self, given: &'n Arguments) -> (Option<&'n str>, &'n Arguments) {
        let mut before = &given[0].1;
        while let Kind::Attribute(inner, module) = &before.kind
            && ["linalg", "nn", "functional"].contains(&&module[..])
        {
            before = inner;
        }
        let is_library = |name: &&str| {
            LIBRARIES.contains(name)
                && !self.names.contains_key(name)
                && !self.operands.contains(name)
        };
        let library = before.name().filter(is_library);
        (library, &given[usize::from(library.is_some())..])
    }

    fn constant_call(&self, function: &str, given: &Arguments) -> Option<f64> {
        let [(None, argument)] = given else {
            return None;
        };
        Some(Curve::named(function)?.at(self.constant(argument)?))
    }

    /// The value as Python computes it in `f64`, if this part has no operand. It may be infinite or NaN.
    pub(super) fn constant(&self, node: &Node) -> Option<f64> {
        match &node.kind {
            Kind::Number(number) => Some(*number),
            Kind::Name(name) => match self.names.get(&name[..])? {
                Binding::Number(number) => Some(*number),
                Binding::Array(..) => None,
            },
            Kind::Negate(inner) => self.constant(inner).map(|value| -value),
            Kind::Binary(operator, left, right) => {
                let left = self.constant(left)?;
                let right = self.constant(right)?;
                match operator {
                    Operator::Add => Some(left + right),
                    Operator::Subtract => Some(left - right),
                    Operator::Multiply => Some(left * right),
                    Operator::Divide => Some(left / right),
                    // The platform's own power may differ in its last bit, and a plan must not.
                    Operator::Power => Some(libm::pow(left, right)),
                    Operator::MatMul | Operator::Compare(_) => None,
                }
            }
            Kind::Call(function, given) => self.constant_call(function, given),
            Kind::Method(function, given) => self.constant_call(function, self.library(given).1),
            _ => None,
        }
    }

    /// The value of this part, if it is a constant and whole. It stops far inside the range of `i64`.
    pub(super) fn integer(&self, node: &Node) -> Option<i64> {
        let whole = self.constant(node).filter(|value| value.fract() == 0.0)?;
        Some(whole.clamp(-limits::INTEGER_MAGNITUDE, limits::INTEGER_MAGNITUDE) as i64)
    }

    /// The value of a part that must be a whole number.
    pub(super) fn whole(&self, node: &Node) -> Result<i64> {
        self.integer(node).ok_or_else(|| {
            self.invalid(
                node.at,
                "expected a whole number, which cannot come from an operand",
            )
        })
    }
}
