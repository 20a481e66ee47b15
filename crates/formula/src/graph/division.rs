//! Division by a plain array, which needs signed bounds to keep it away from zero.

use super::build::Graph;
use super::interval::Interval;
use super::node::{Node, Op};
use super::norms::Norms;
use super::view::View;

impl Graph {
    /// One over each entry of a plain value.
    ///
    /// # Errors
    ///
    /// If the value's bounds do not exclude zero, it returns them.
    pub(crate) fn reciprocals(&mut self, divisor: &View) -> Result<View, Interval> {
        let node = &self[divisor];
        let Interval { low, high } = node.interval;
        let least = low.max(-high) - node.rounding_error();
        if !(least > 0.0 && least.recip().is_normal()) {
            return Err(node.interval);
        }
        let reciprocals = Node {
            op: Op::Reciprocal(View::whole(divisor.node, node.rank)),
            lens: node.shape().into(),
            integer: false,
            norms: Norms::uniform(node.shape(), least.recip().next_up()),
            // An error e in a divisor of at least d moves its reciprocal by at most e/d².
            roundings: node.roundings * (node.magnitude() / least) + 1.0,
            ..*node
        };
        Ok(self.insert(reciprocals).within(&divisor.axes))
    }
}
