//! Tells a user whose bounds are too wide where they grow most, and what to declare.

use super::syntax::{point_at, printable};
use crate::bounds::Declared;
use crate::graph::{Graph, Op};

/// How much one part of a formula raises the bound on its values.
pub struct Growth {
    /// The largest bound among its arguments, or 1 for an operand.
    from: f64,
    to: f64,
    at: usize,
    is_operand: bool,
    /// The places of the operands that it is computed from.
    operands: Vec<usize>,
}

impl Growth {
    /// Replaces `steepest` if the part `at` this place is steeper. It gives this `node`, and the largest bound among its
    /// arguments is `from`, unless it has none.
    pub fn record(
        steepest: &mut Option<Self>,
        graph: &Graph,
        at: usize,
        node: usize,
        from: Option<f64>,
    ) {
        let is_operand = from.is_none();
        let from = from.unwrap_or(1.0);
        let to = graph[node].magnitude();
        let is_steeper = steepest
            .as_ref()
            .is_none_or(|known| to / from > known.to / known.from);
        if from > 0.0 && is_steeper {
            let operand = |node: usize| {
                if let Op::Operand(index, _) = graph[node].op {
                    Some(index)
                } else {
                    None
                }
            };
            let operands = Vec::from_iter(graph.reached(node).into_iter().filter_map(operand));
            // Nothing can be declared for numbers.
            if !operands.is_empty() {
                *steepest = Some(Self {
                    from,
                    to,
                    at,
                    is_operand,
                    operands,
                });
            }
        }
    }

    /// The advice, followed by the `formula` with a caret under this part.
    pub fn advice(&self, formula: &str, graph: &Graph) -> String {
        let Self { from, to, .. } = *self;
        let involved = || {
            graph
                .operands()
                .iter()
                .enumerate()
                .filter(|(index, _)| self.operands.contains(index))
                .map(|(_, operand)| operand)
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
