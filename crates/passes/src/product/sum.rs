//! A linear formula in several encrypted operands as one product: X·U + Y·V is [X Y]·[U; V].

use cipherblas_formula::graph::{Graph, Labels, Op, View, first, set_of, volume};

use super::chain::{Chain, Outline};
use crate::fold::folded;

const MOST_TERMS: usize = 256;

/// One chain for each of the `inputs`, which are nodes. Each has the whole plain term of `root`.
pub(super) fn chain_of_each(
    graph: &mut Graph,
    root: &View,
    outline: &Outline,
    inputs: &[usize],
) -> Option<Vec<Chain>> {
    let lens = &outline.shape;
    let terms = terms(graph, root)?;
    let mut roots = Vec::new();
    for input in inputs {
        let counts =
            |term: &&View| !graph[*term].encrypted || graph.reached(term.node).contains(input);
        let own = Vec::from_iter(terms.iter().filter(counts).cloned());
        let sum = own
            .into_iter()
            .reduce(|one, other| graph.add(lens, [one, other]))?;
        roots.push(folded(graph, &sum));
    }
    let covering = chains(graph, &roots, outline, 0)?
        .into_iter()
        .filter(|chain| chain.covers);
    let columns = covering.fold(0, |labels, chain| labels | set_of(&chain.result().0[1]));
    // A term that is constant along the columns is multiplied out to them.
    let spread = |root: &View| spread_over(graph, root, lens, columns);
    let roots = Vec::from_iter(roots.iter().map(spread));
    chains(graph, &roots, outline, columns)
}

fn chains(
    graph: &mut Graph,
    roots: &[View],
    outline: &Outline,
    columns: Labels,
) -> Option<Vec<Chain>> {
    roots
        .iter()
        .map(|root| Chain::of(graph, root, outline, columns))
        .collect()
}

/// The encrypted term of a folded `root`, and its plain term if it has one.
fn split_bias(graph: &Graph, root: &View, lens: &[usize]) -> (View, Option<View>) {
    if let Op::Add(_) = graph[root].op
        && let [secret, plain] = graph.opened(root, &mut lens.to_vec())
        && !graph[&plain].encrypted
    {
        return (secret, Some(plain));
    }
    (root.clone(), None)
}

/// A view that equals `root`, with its encrypted term multiplied by ones along those of the `columns` that it
/// is constant along.
fn spread_over(graph: &mut Graph, root: &View, lens: &[usize], columns: Labels) -> View {
    let (secret, bias) = split_bias(graph, root, lens);
    let missing = columns & !secret.labels();
    if volume(lens, missing) == 1.0 {
        return root.clone();
    }
    let ones = graph.ones(lens, missing);
    let spread = graph.product(lens, !0, [secret, ones]);
    bias.into_iter()
        .fold(spread, |sum, bias| graph.add(lens, [sum, bias]))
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
