//! A linear formula in several encrypted operands as one product: X·U + Y·V is [X Y]·[U; V].

use cipherblas_formula::graph::{Op, View, first, set_of};

use super::chain::Chain;
use crate::graph::Graph;
use crate::problem::Problem;

const MOST_TERMS: usize = 256;

/// One chain for each input. Each has the whole plain term.
pub(super) fn chain_of_each(problem: &mut Problem) -> Option<Vec<Chain>> {
    let graph = &mut problem.graph;
    let terms = terms(graph, &problem.root)?;
    let mut roots = Vec::new();
    for input in &problem.inputs {
        let counts =
            |term: &&View| !graph[*term].encrypted || graph.reached(term.node).contains(input);
        let own = Vec::from_iter(terms.iter().filter(counts).cloned());
        let sum = own
            .into_iter()
            .reduce(|one, other| graph.add(&problem.shape, [one, other]))?;
        roots.push(graph.folded(&sum));
    }
    let mut chains = |columns| {
        let each = roots.iter().map(|root| Chain::of(problem, root, columns));
        each.collect::<Option<Vec<_>>>()
    };
    let columns = chains(0)?
        .iter()
        .fold(0, |labels, chain| labels | set_of(&chain.result().0[1]));
    chains(columns)
}

/// The terms of a sum, with plain factors multiplied into each.
fn terms(graph: &mut Graph, view: &View) -> Option<Vec<View>> {
    let node = graph[view].clone();
    let own = match &node.op {
        Op::Add(sides) if node.encrypted => {
            [terms(graph, &sides[0])?, terms(graph, &sides[1])?].concat()
        }
        Op::Product(sides) if node.encrypted => {
            let plain = sides.iter().position(|side| !graph[side].encrypted)?;
            let inner = terms(graph, &sides[1 - plain])?.into_iter();
            inner
                .map(|term| {
                    graph.product(&node.lens, first(node.rank), [term, sides[plain].clone()])
                })
                .collect()
        }
        _ => return Some(vec![view.clone()]),
    };
    (own.len() <= MOST_TERMS).then(|| own.iter().map(|term| term.within(&view.axes)).collect())
}
