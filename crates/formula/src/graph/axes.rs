//! Where the axes of the operands end up.

use std::collections::BTreeSet;

use super::build::Graph;
use super::node::Op;
use super::view::{Labels, View, first, members};

/// An axis of an encrypted operand that may have any length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FreeAxis {
    pub operand: usize,
    pub axis: usize,
    /// The axis of the result that it becomes.
    pub result: usize,
}

/// What an axis becomes, beside axes of the result: summed over, or repeated or windowed.
const SUMMED: Labels = 1 << 62;

const RESHAPED: Labels = 1 << 63;

impl Graph {
    /// For each axis of each node that `root` reads, all that it becomes.
    fn fates(&self, root: &View) -> Vec<(usize, Vec<Labels>)> {
        let mut fates: Vec<_> = (0..=root.node)
            .map(|node| vec![0; self[node].rank])
            .collect();
        let pass = |fates: &mut Vec<Vec<Labels>>, read: &View, of_labels: &[Labels]| {
            for (fate, label) in fates[read.node].iter_mut().zip(&read.axes) {
                *fate |= label.map_or(RESHAPED, |label| of_labels[label]);
            }
        };
        pass(
            &mut fates,
            root,
            &Vec::from_iter((0..32).map(|label| 1 << label)),
        );
        let nodes = self.reached(root.node);
        for &at in nodes.iter().rev() {
            let node = &self[at];
            // The node itself is marked, because its image need not have these axes.
            if let Op::Windows(..) = node.op {
                fates[at][node.rank - 4..]
                    .iter_mut()
                    .for_each(|fate| *fate |= RESHAPED);
            }
            let mut of_labels = fates[at].clone();
            of_labels.resize(node.lens.len(), SUMMED);
            node.op
                .reads()
                .iter()
                .for_each(|read| pass(&mut fates, read, &of_labels));
        }
        nodes
            .into_iter()
            .map(|node| (node, std::mem::take(&mut fates[node])))
            .collect()
    }

    fn operand_fates(&self, root: &View) -> impl Iterator<Item = (usize, Vec<Labels>)> {
        self.fates(root)
            .into_iter()
            .filter_map(|(node, fates)| match self[node].op {
                Op::Operand(operand, _) => Some((operand, fates)),
                _ => None,
            })
    }

    /// Each operand, with its axes that some product sums over.
    pub fn summed_axes(&self, root: &View) -> impl Iterator<Item = (usize, Labels)> {
        let summed = |axes: Labels, fate: &Labels| axes << 1 | Labels::from(fate & SUMMED != 0);
        self.operand_fates(root)
            .map(move |(operand, fates)| (operand, fates.iter().rev().fold(0, summed)))
    }

    /// The operands whose last axis becomes axis `last` of the result as it is.
    pub fn column_sources(&self, root: &View, last: usize) -> Vec<usize> {
        let keeps = |fate: &Labels| fate >> last & 1 == 1 && fate & RESHAPED == 0;
        let sources = self
            .operand_fates(root)
            .filter(|(_, fates)| fates.last().is_some_and(keeps));
        Vec::from_iter(BTreeSet::from_iter(sources.map(|(operand, _)| operand)))
    }

    /// The plain operands whose rows become this `label` of `value` and nothing else, if nothing else has it. Such a
    /// value is computed row by row, so it is right for fewer rows too.
    pub fn listed_operands(&self, value: &View, label: usize) -> Option<Vec<usize>> {
        let apart = value
            .axes
            .iter()
            .map(|axis| axis.map(|own| usize::from(own != label)));
        let value = View {
            node: value.node,
            axes: apart.collect(),
        };
        let mut operands = BTreeSet::new();
        for (at, fates) in self.fates(&value) {
            let Some(axis) = fates.iter().position(|fate| fate & 1 == 1) else {
                continue;
            };
            let node = &self[at];
            (fates[axis] == 1 && fates[axis + 1..].iter().all(|fate| fate & 1 == 0))
                .then_some(())?;
            if !node.op.reads().is_empty() {
                continue;
            }
            let Op::Operand(index, _) = node.op else {
                return None;
            };
            let operand = &self.operands()[index];
            let has_scales = operand
                .bounds
                .scales
                .as_ref()
                .is_some_and(|scales| scales.axis == 0);
            let has_names = node.rank == 1 && !operand.columns.is_empty();
            let is_list = axis == 0 && node.rank <= 2 && operand.bounds.diagonals.is_none();
            (is_list && !(node.encrypted || has_scales || has_names)).then_some(())?;
            operands.insert(index);
        }
        Some(Vec::from_iter(operands))
    }

    /// For each axis of the result that may have any length, the axes of operands that become it.
    ///
    /// Such an axis comes only from the rows of encrypted operands, from the columns of matrices, or
    /// from vectors if the result is one. Those become nothing else, and have no scales.
    pub fn free_axes(&self, root: &View, rank: usize) -> Vec<Vec<FreeAxis>> {
        let mut possible = first(rank);
        let mut found = Vec::new();
        for (at, fates) in self.fates(root) {
            let node = &self[at];
            for (axis, fate) in fates.into_iter().enumerate() {
                let mut qualifies = node.encrypted && fate.is_power_of_two();
                if let Op::Operand(operand, _) = node.op {
                    let may_vary = match node.rank {
                        1 => rank == 1,
                        2 => true,
                        _ => axis == 0,
                    };
                    let scales = self.operands()[operand].bounds.scales.as_ref();
                    qualifies &= may_vary && scales.is_none_or(|scales| scales.axis != axis);
                    let results = members(fate & first(rank));
                    found.extend(results.map(|result| FreeAxis {
                        operand,
                        axis,
                        result,
                    }));
                }
                possible &= if qualifies { !0 } else { !fate };
            }
        }
        found.sort_by_key(|free| (free.operand, free.axis));
        let group =
            |result| Vec::from_iter(found.iter().filter(|free| free.result == result).copied());
        let groups = members(possible).map(group);
        groups.filter(|group| !group.is_empty()).collect()
    }
}
