//! Division by a plain array, which needs signed bounds to keep it away from zero.

use std::collections::HashMap;

use super::build::Graph;
use super::node::{Node, Op};
use super::norms::Norms;
use super::view::{View, volume};

impl Graph {
    /// One over each entry of a plain value. `range` gives the declared range of an operand.
    ///
    /// # Errors
    ///
    /// If the value's bounds do not exclude zero, it returns them.
    pub(crate) fn reciprocals(
        &mut self,
        divisor: &View,
        range: impl Fn(usize) -> [f64; 2],
    ) -> Result<View, [f64; 2]> {
        let [low, high] = self.interval(divisor, range);
        let node = &self[divisor];
        // Both the divisor and its interval are computed in `f64`, with this many roundings each.
        let largest = node.magnitude().max(low.abs()).max(high.abs());
        let least = low.max(-high) - 2.0 * node.roundings * f64::EPSILON * largest;
        if !(least > 0.0 && least.recip().is_normal()) {
            return Err([low, high]);
        }
        let reciprocals = Node {
            op: Op::Reciprocal(View::whole(divisor.node, node.rank)),
            lens: node.shape().into(),
            rank: node.rank,
            encrypted: false,
            integer: false,
            norms: Norms::uniform(node.shape(), least.recip().next_up()),
            // An error e in a divisor of at least d moves its reciprocal by at most e/d².
            roundings: node.roundings * (largest / least) + 1.0,
        };
        Ok(self.insert(reciprocals).within(&divisor.axes))
    }

    /// The least and the largest entry that a plain value can have, by interval arithmetic.
    fn interval(&self, value: &View, range: impl Fn(usize) -> [f64; 2]) -> [f64; 2] {
        let mut known: HashMap<usize, [f64; 2]> = HashMap::new();
        for at in self.reached(value.node) {
            let node = &self[at];
            let read = |side: usize| known[&node.op.reads()[side].node];
            let interval = match &node.op {
                Op::Operand(operand, _) => range(*operand),
                Op::Number(bits, _) => [f64::from_bits(*bits); 2],
                Op::Ones => [1.0; 2],
                Op::Add(_) => [0, 1].map(|end| read(0)[end] + read(1)[end]),
                Op::Product([left, right]) => {
                    let [low, high] = times(read(0), read(1));
                    let low = if left == right { low.max(0.0) } else { low };
                    [low, high].map(|end| end * volume(&node.lens, node.summed()))
                }
                Op::Reciprocal(_) => [read(0)[1].recip(), read(0)[0].recip()],
                Op::Windows(_, window) if window.padding == [0; 2] => read(0),
                Op::Windows(..) => [read(0)[0].min(0.0), read(0)[1].max(0.0)],
                _ => [-node.magnitude(), node.magnitude()],
            };
            known.insert(at, interval);
        }
        known[&value.node]
    }
}

fn times(left: [f64; 2], right: [f64; 2]) -> [f64; 2] {
    let corners = [
        left[0] * right[0],
        left[0] * right[1],
        left[1] * right[0],
        left[1] * right[1],
    ];
    let low = corners.into_iter().fold(f64::INFINITY, f64::min);
    [low, corners.into_iter().fold(f64::NEG_INFINITY, f64::max)]
}
