//! Keeps only the nodes that a program refers to. Rewriting has left many others in the graph.

use std::collections::{BTreeMap, BTreeSet};

use cipherblas_formula::graph::{Op, View};
use cipherblas_ir as ir;

use crate::graph::Graph;

/// The new number of each node that is kept.
pub(crate) struct Renumbering(BTreeMap<usize, usize>);

impl Renumbering {
    /// Keeps the `roots`, and all that they depend on.
    pub(crate) fn new(graph: &Graph, roots: impl IntoIterator<Item = usize>) -> Self {
        let kept = BTreeSet::from_iter(roots.into_iter().flat_map(|root| graph.reached(root)));
        Self(kept.into_iter().zip(0..).collect())
    }

    pub(crate) fn node(&self, node: usize) -> usize {
        self.0[&node]
    }

    pub(crate) fn view(&self, view: &View) -> ir::View {
        ir::View {
            node: self.node(view.node),
            axes: view.axes.clone(),
        }
    }

    pub(crate) fn nodes(&self, graph: &Graph) -> Vec<ir::Node> {
        let node = |&old: &usize| {
            let node = &graph[old];
            let mut op = node.op.clone();
            let reads = match &mut op {
                Op::Add(sides) | Op::Product(sides) => &mut sides[..],
                Op::Windows(value, _) | Op::Rounded(value, _) => std::slice::from_mut(value),
                _ => &mut [],
            };
            reads
                .iter_mut()
                .for_each(|read| read.node = self.node(read.node));
            ir::Node {
                op: (&op).into(),
                lens: node.lens.clone(),
                rank: node.rank,
            }
        };
        self.0.keys().map(node).collect()
    }
}
