//! Sequences of automorphisms that share their beginnings.

use std::collections::BTreeMap;

use cipherblas_rlwe::slots::{Automorphism, Hypercube};

/// Node 0 is the root, and parents come before their children.
#[derive(Clone, Debug)]
pub(super) struct Tree {
    pub(super) nodes: Vec<Node>,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    /// The key switch between this node and its parent.
    pub(super) edge: Automorphism,
    /// All edges from the root, composed.
    pub(super) total: Automorphism,
    pub(super) children: BTreeMap<Automorphism, usize>,
    depth: usize,
}

impl Tree {
    pub(super) fn new() -> Self {
        let identity = Automorphism::IDENTITY;
        Self {
            nodes: vec![Node {
                edge: identity,
                total: identity,
                children: BTreeMap::new(),
                depth: 0,
            }],
        }
    }

    /// The node at the end of `path`, which is added if it is new.
    pub(super) fn insert(&mut self, cube: Hypercube, path: Vec<Automorphism>) -> usize {
        path.into_iter().fold(0, |parent, edge| {
            let next = self.nodes.len();
            let child = *self.nodes[parent].children.entry(edge).or_insert(next);
            if child == next {
                let Node { total, depth, .. } = self.nodes[parent];
                let total = cube.compose(total, edge);
                self.nodes.push(Node {
                    edge,
                    total,
                    children: BTreeMap::new(),
                    depth: depth + 1,
                });
            }
            child
        })
    }

    /// The edges that need a key switch.
    pub(super) fn switches(&self) -> impl Iterator<Item = Automorphism> {
        self.nodes
            .iter()
            .map(|node| node.edge)
            .filter(|&edge| edge != Automorphism::IDENTITY)
    }

    /// The number of nodes that have children.
    pub(super) fn parents(&self) -> usize {
        self.nodes
            .iter()
            .filter(|node| !node.children.is_empty())
            .count()
    }

    /// The edges on the longest path.
    pub(super) fn depth(&self) -> usize {
        self.nodes.iter().map(|node| node.depth).max().unwrap_or(0)
    }

    /// The nodes, breadth first.
    pub(super) fn by_depth(&self) -> Vec<usize> {
        let mut order = vec![0];
        for visited in 0..self.nodes.len() {
            order.extend(self.nodes[order[visited]].children.values());
        }
        order
    }

    /// The nodes at each depth, deepest first, without the root.
    pub(super) fn layers(&self) -> Vec<Vec<usize>> {
        let mut layers = vec![Vec::new(); self.depth()];
        let deepest = layers.len();
        for (index, node) in self.nodes.iter().enumerate().skip(1) {
            layers[deepest - node.depth].push(index);
        }
        layers
    }

    /// Each node's parent. The root is its own.
    pub(super) fn parent_of_each(&self) -> Vec<usize> {
        let mut parents = vec![0; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            node.children
                .values()
                .for_each(|&child| parents[child] = index);
        }
        parents
    }
}
