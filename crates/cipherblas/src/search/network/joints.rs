//! Chooses the linear values that get layers of their own.

use cipherblas_formula::graph::Op;
use cipherblas_formula::source::Source;

/// From this many products and activations in a row on, a network is deep.
pub(super) const DEEP: usize = 8;

/// The products of encrypted values and the activations in a row.
pub(super) fn nonlinear_depth(source: &Source) -> usize {
    let graph = &source.graph;
    let mut depths = vec![0; graph.nodes().len()];
    for at in source
        .computed_nodes()
        .into_iter()
        .filter(|&at| graph[at].encrypted)
    {
        let reads = graph[at].op.reads();
        let before = reads
            .iter()
            .map(|read| depths[read.node])
            .max()
            .unwrap_or(0);
        depths[at] = before + usize::from(!is_linear(source, at));
    }
    depths.into_iter().max().unwrap_or(0)
}

fn is_linear(source: &Source, node: usize) -> bool {
    match &source.graph[node].op {
        Op::Product(sides) => !sides.iter().all(|side| source.graph[side].encrypted),
        Op::Curve(_, curve) => curve.watched_range().is_some(),
        _ => true,
    }
}

/// The sums that several steps read, if the network is deep. Those are the stream of a residual network, or the state of a
/// loop. With no layers of their own, each step would read all earlier ones, and all of those would need bootstraps.
pub(super) fn joints(source: &Source) -> Vec<usize> {
    if nonlinear_depth(source) < DEEP {
        return Vec::new();
    }
    let graph = &source.graph;
    let nodes = source.computed_nodes();
    let mut readers = vec![0; graph.nodes().len()];
    for &at in &nodes {
        let mut reads = Vec::from_iter(graph[at].op.reads().iter().map(|read| read.node));
        reads.dedup();
        reads.into_iter().for_each(|read| readers[read] += 1);
    }
    let is_joint =
        |&at: &usize| graph[at].encrypted && matches!(graph[at].op, Op::Add(_)) && readers[at] > 1;
    nodes.into_iter().filter(is_joint).collect()
}
