//! The choices that fix a program's layouts, as a list of small numbers.
//!
//! First comes the result's axis whose field is on top, and then the width of each of its fields.
//! Each product with a sum follows: whether it goes by diagonals, and the width for each summed label.

use std::collections::HashMap;

use cipherblas_formula::graph::{Op, members};

use crate::graph::Node;
use crate::problem::Problem;

pub struct LayoutChoices {
    pub(crate) slot_bits: u32,
    /// The largest value of each choice, and whether it is a width.
    pub ranges: Vec<(u8, bool)>,
    /// Where the choices of a node start.
    starts: HashMap<usize, usize>,
}

impl LayoutChoices {
    pub fn of(problem: &Problem, slots: usize) -> Self {
        let graph = &problem.graph;
        let shape = &problem.shape;
        let slot_bits = slots.ilog2();
        let width = |len: usize| (len.next_power_of_two().ilog2().min(slot_bits) as u8, true);
        let mut ranges = vec![(shape.len().saturating_sub(1) as u8, false)];
        ranges.extend(shape.iter().copied().map(width));

        let mut starts = HashMap::new();
        for at in graph.reached(problem.root.node) {
            let node: &Node = &graph[at];
            if node.encrypted && node.summed() != 0 {
                // The places in a window are ciphertexts of their own.
                let windows = node
                    .op
                    .reads()
                    .iter()
                    .filter(|read| matches!(graph[*read].op, Op::Windows(..)));
                let inside: Vec<_> = windows
                    .flat_map(|read| &read.axes[read.axes.len() - 2..])
                    .collect();
                let len = |label| {
                    if inside.contains(&&Some(label)) {
                        1
                    } else {
                        node.lens[label]
                    }
                };
                starts.insert(at, ranges.len());
                ranges.push((
                    node.op
                        .reads()
                        .iter()
                        .any(|side| !graph[side].encrypted)
                        .into(),
                    false,
                ));
                ranges.extend(members(node.summed()).map(len).map(width));
            }
        }
        Self {
            slot_bits,
            ranges,
            starts,
        }
    }

    pub fn admit(&self, values: &[u8]) -> bool {
        values.len() == self.ranges.len()
            && values
                .iter()
                .zip(&self.ranges)
                .all(|(value, (largest, _))| value <= largest)
    }

    /// Whether a product goes by diagonals, and its widths.
    pub(crate) fn of_node<'a>(&self, values: &'a [u8], node: usize) -> (bool, &'a [u8]) {
        self.starts
            .get(&node)
            .map_or((false, &[]), |&at| (values[at] == 1, &values[at + 1..]))
    }
}
