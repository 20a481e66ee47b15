//! The value of a part of a formula that is made of numbers alone.

use super::syntax::{Kind, Node, Operator};

impl Node {
    /// The value as Python computes it in `f64`, if this part has no operand. It may be infinite or
    /// NaN.
    pub fn constant(&self) -> Option<f64> {
        match &self.kind {
            Kind::Number(number) => Some(*number),
            Kind::Negate(inner) => inner.constant().map(|value| -value),
            Kind::Binary(operator, left, right) => {
                let left = left.constant()?;
                let right = right.constant()?;
                match operator {
                    Operator::Add => Some(left + right),
                    Operator::Subtract => Some(left - right),
                    Operator::Multiply => Some(left * right),
                    Operator::Divide => Some(left / right),
                    // The platform's own power may differ in its last bit, and a plan must not.
                    Operator::Power => Some(libm::pow(left, right)),
                    Operator::MatMul => None,
                }
            }
            _ => None,
        }
    }

    /// The value of this part, if it is a constant and whole.
    pub fn integer(&self) -> Option<i64> {
        self.constant()
            .filter(|value| value.fract() == 0.0)
            .map(|value| value as i64)
    }
}
