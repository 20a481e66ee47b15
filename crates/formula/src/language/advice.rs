//! Tells a user whose bounds are too wide where they grow most, and what to declare.

use super::syntax::{Kind, Node, point_at, printable};
use crate::bounds::Declared;

/// How much one part of a formula raises the bound on its values.
pub struct Growth {
    /// The largest bound among its arguments, or 1 for an operand.
    from: f64,
    to: f64,
    at: usize,
    is_operand: bool,
    names: Vec<String>,
}

impl Growth {
    /// Replaces `steepest` if this part, whose bound goes `from` one size `to` another, is steeper.
    pub fn record(steepest: &mut Option<Self>, part: &Node, from: f64, to: f64) {
        let is_operand = matches!(part.kind, Kind::Name(_));
        let from = if is_operand { 1.0 } else { from };
        let is_steeper = steepest
            .as_ref()
            .is_none_or(|known| to / from > known.to / known.from);
        if from > 0.0 && is_steeper {
            let names = Vec::from_iter(part.names().map(String::from));
            // Nothing can be declared for numbers.
            if !names.is_empty() {
                *steepest = Some(Self {
                    from,
                    to,
                    at: part.at,
                    is_operand,
                    names,
                });
            }
        }
    }

    /// The advice, followed by the `formula` with a caret under this part.
    pub fn advice(&self, formula: &str, operands: &[Declared]) -> String {
        let Self { from, to, .. } = *self;
        let involved = || {
            operands
                .iter()
                .filter(|operand| self.names.contains(&operand.name))
        };
        let quoted = |operand: &Declared| format!("`{}`", printable(&operand.name));
        let all = Vec::from_iter(involved().map(quoted)).join(", ");
        let lacks_norm = |operand: &&Declared| {
            operand.bounds.norms == [None; 2] && !operand.bounds.shape.is_empty()
        };
        let without_norms = Vec::from_iter(involved().filter(lacks_norm).map(quoted)).join(", ");

        let message = if self.is_operand {
            format!(
                "They start with {all}, which can reach {to:.1e}. Declare a tighter range for it"
            )
        } else if without_norms.is_empty() {
            format!(
                "They grow most at the mark, from {from:.1e} to {to:.1e}. Declare tighter ranges \
                 and norms for {all}"
            )
        } else {
            format!(
                "They grow most at the mark, from {from:.1e} to {to:.1e}. Declare tighter ranges \
                 for {all}, and a norm for {without_norms} if a product sums over it"
            )
        };
        point_at(formula, self.at, message)
    }
}
