//! Where the axes of the operands end up.

use cipherblas_formula::graph::{FreeAxis, Labels, Op, View, first, members};

use super::build::Graph;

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

    /// An axis of the result is free if all that becomes it is the rows of encrypted operands,
    /// or the columns of matrices, and becomes nothing else. An operand has one at most, which is its
    /// rows if they qualify. `is_fixed` rules out an axis of an operand.
    pub(crate) fn free_axes(
        &self,
        root: &View,
        rank: usize,
        is_fixed: impl Fn(usize, usize) -> bool,
    ) -> Vec<FreeAxis> {
        let mut possible = first(rank);
        let mut found = Vec::new();
        for (at, fates) in self.fates(root) {
            let node = &self[at];
            for (axis, fate) in fates.into_iter().enumerate() {
                let mut qualifies = node.encrypted && fate.is_power_of_two();
                if let Op::Operand(operand, _) = node.op {
                    let may_vary = node.rank == 2 || node.rank > 2 && axis == 0;
                    qualifies &= may_vary && !is_fixed(operand, axis);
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
        let mut groups: Vec<Vec<FreeAxis>> = members(possible)
            .map(|result| {
                found
                    .iter()
                    .filter(|free| free.result == result)
                    .copied()
                    .collect()
            })
            .collect();
        groups.sort_by_key(|group| group.iter().map(|free| free.axis).max());
        groups.into_iter().fold(Vec::new(), |mut chosen, group| {
            if group
                .iter()
                .all(|new| chosen.iter().all(|old| old.operand != new.operand))
            {
                chosen.extend(group);
            }
            chosen
        })
    }
}
