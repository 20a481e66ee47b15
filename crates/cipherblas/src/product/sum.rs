//! A linear formula in several encrypted operands as one product: X·U + Y·V is [X Y]·[U; V].

use super::Product;
use super::chain::Chain;
use crate::graph::{Graph, Labels, Op, View, first};
use crate::problem::Problem;

const MOST_TERMS: usize = 256;

impl Product {
    pub(super) fn of_sum(problem: &mut Problem) -> Option<Self> {
        let (graph, interface) = (&mut problem.graph, &problem.interface);
        let (lens, terms) = (&interface.shape, terms(graph, &problem.root)?);
        // Each operand's own terms, with all the plain ones.
        let mut own = |operand: usize| {
            let reads =
                |node: &usize| matches!(graph[*node].op, Op::Operand(of, _) if of == operand);
            let counts = |term: &&View| {
                !graph[*term].encrypted || graph.reached(term.node).iter().any(reads)
            };
            let terms: Vec<_> = terms.iter().filter(counts).cloned().collect();
            let sum = terms.into_iter().reduce(|one, other| graph.add(lens, [one, other]))?;
            Some(graph.folded(&sum))
        };
        let roots =
            interface.inputs.iter().map(|input| own(input.operand)).collect::<Option<Vec<_>>>()?;
        let mut chains = |columns: Labels| {
            roots
                .iter()
                .map(|root| Chain::of(graph, root, interface, columns))
                .collect::<Option<Vec<_>>>()
        };
        let columns = chains(0)?.into_iter().flat_map(|chain| chain.result().0[1].clone());
        let chains = chains(columns.fold(0, |labels, label| labels | 1 << label))?;

        let mut parts = chains
            .into_iter()
            .map(|chain| Self::of_chain(problem, chain).filter(Self::is_mixed_pair));
        let first = parts.next()??;
        let mut sum =
            parts.enumerate().try_fold(first, |sum, (at, part)| sum.beside(at + 1, part?))?;
        sum.tolerance = problem.allowed(sum.errors);
        Some(sum)
    }

    /// Appends the product of a further input. Both have the whole bias.
    fn beside(mut self, input: usize, part: Self) -> Option<Self> {
        (self.interface.folding == part.interface.folding).then_some(())?;
        self.interface.inputs[input] = part.interface.inputs[input].clone();
        self.interface.free.retain(|free| part.interface.free.contains(free));
        for (own, other) in self.factors.iter_mut().zip(part.factors) {
            own.integer &= other.integer;
            own.range = [own.range[0].min(other.range[0]), own.range[1].max(other.range[1])];
            own.norm = (own.norm * own.norm + other.norm * other.norm).sqrt().next_up();
            own.diagonals = None;
            own.links.extend(other.links);
        }
        self.lens[1] += part.lens[1];
        self.largest_result += part.largest_result - part.largest_bias;
        self.errors.rounding += part.errors.rounding;
        Some(self)
    }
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
