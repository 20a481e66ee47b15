//! The choices that fix a program's layouts, as a list of small numbers.
//!
//! Each result has the axis whose field is on top, and then the width of each of its fields. Each
//! product with a sum follows: its method, and the width for each summed label.

use std::collections::HashMap;

use cipherblas_formula::graph::{Op, View, members};
use cipherblas_formula::source::Source;

use super::offers::METHODS;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    TopAxis,
    AxisWidth,
    Method,
    /// Whether the sides of a product of two tables are computed on lower bits, and then shifted.
    Shift,
    SumWidth,
}

/// One choice, which is a number from 0 up to `largest`.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub(super) role: Role,
    pub(super) largest: u8,
}

impl Choice {
    pub(super) fn is_width(&self) -> bool {
        matches!(self.role, Role::AxisWidth | Role::SumWidth)
    }
}

pub(super) struct LayoutChoices {
    pub(super) slot_bits: u32,
    pub(super) all: Vec<Choice>,
    /// Where the choices of each result start, and those of each node.
    result_starts: Vec<usize>,
    node_starts: HashMap<usize, usize>,
}

impl LayoutChoices {
    pub(super) fn of(source: &Source, slots: usize) -> Self {
        let graph = &source.graph;
        let slot_bits = slots.ilog2();
        let width = |role, len: usize| Choice {
            role,
            largest: len.next_power_of_two().ilog2().min(slot_bits) as u8,
        };
        let mut all = Vec::new();
        let mut result_starts = Vec::new();
        for target in &source.targets {
            result_starts.push(all.len());
            all.push(Choice {
                role: Role::TopAxis,
                largest: target.shape.len().saturating_sub(1) as u8,
            });
            all.extend(target.shape.iter().map(|&len| width(Role::AxisWidth, len)));
        }

        let mut node_starts = HashMap::new();
        for at in source.computed_nodes() {
            let node = &graph[at];
            if !node.encrypted || node.summed() == 0 {
                continue;
            }
            let sides = node.op.reads();
            let has_plain_side = sides.iter().any(|side| !graph[side].encrypted);
            node_starts.insert(at, all.len());
            let is_computed = |side: &View| !graph[side].op.reads().is_empty();
            all.push(if has_plain_side {
                Choice {
                    role: Role::Method,
                    largest: METHODS.len() as u8 - 1,
                }
            } else {
                Choice {
                    role: Role::Shift,
                    largest: sides.iter().any(is_computed).into(),
                }
            });
            // The places in a window are ciphertexts of their own, so their labels get no field.
            let is_in_a_window = |label: usize| {
                let has_it = |side: &View| side.axes[side.axes.len() - 2..].contains(&Some(label));
                sides
                    .iter()
                    .any(|side| matches!(graph[side].op, Op::Windows(..)) && has_it(side))
            };
            let len = |label| {
                if is_in_a_window(label) {
                    1
                } else {
                    node.lens[label]
                }
            };
            all.extend(members(node.summed()).map(|label| width(Role::SumWidth, len(label))));
        }
        Self {
            slot_bits,
            all,
            result_starts,
            node_starts,
        }
    }

    /// Gives a field only to the longest axis of each result. A product with a plain matrix along the other axes is then a GEMM.
    pub(super) fn longest_axes_alone(&self) -> Vec<u8> {
        let mut values = vec![0; self.all.len()];
        for &start in &self.result_starts {
            let axes =
                (start + 1..self.all.len()).take_while(|&at| self.all[at].role == Role::AxisWidth);
            if let Some(longest) = axes.max_by_key(|&at| self.all[at].largest) {
                values[longest] = self.all[longest].largest;
            }
        }
        values
    }

    /// The axis of a result that is on top, and the widths of its axes.
    pub(super) fn of_result<'a>(&self, values: &'a [u8], result: usize) -> (usize, &'a [u8]) {
        let start = self.result_starts[result];
        (values[start].into(), &values[start + 1..])
    }

    /// The method of a product, and the widths of its summed labels.
    pub(super) fn of_node<'a>(&self, values: &'a [u8], node: usize) -> (usize, &'a [u8]) {
        let start = self.node_starts.get(&node);
        start.map_or((0, &[]), |&start| {
            (values[start].into(), &values[start + 1..])
        })
    }
}
