//! Division by a plain array, which needs signed bounds to keep it away from zero.

use super::build::Graph;
use super::interval::Interval;
use super::node::Op;
use super::view::View;

impl Graph {
    /// One over each entry of a plain value.
    ///
    /// # Errors
    ///
    /// If the value's bounds do not exclude zero, it returns them.
    pub(crate) fn reciprocals(&mut self, divisor: &View) -> Result<View, Interval> {
        let node = &self[divisor];
        if !node.is_invertible() {
            return Err(node.interval);
        }
        let shape = node.shape().to_vec();
        let op = Op::Reciprocal(View::whole(divisor.node, shape.len()));
        Ok(self.insert(op, &shape, shape.len()).within(&divisor.axes))
    }
}
