//! A linear formula in several encrypted operands as one product: X·U + Y·V is [X Y]·[U; V].

use super::chain::Chain;
use super::factors::Product;
use super::recognise::Subject;
use crate::graph::{Graph, Labels, Op, View, first, volume};
use crate::interface::{Folding, Interface};

const MOST_TERMS: usize = 256;

impl Product {
    pub(crate) fn of_sum(subject: &mut Subject) -> Option<Self> {
        let graph = &mut *subject.graph;
        let interface = subject.interface;
        let lens = &interface.shape;
        let terms = terms(graph, subject.root)?;
        // Each operand's own terms, with all the plain ones.
        let mut own = |operand: usize| {
            let reads =
                |node: &usize| matches!(graph[*node].op, Op::Operand(read, _) if read == operand);
            let counts = |term: &&View| {
                !graph[*term].encrypted || graph.reached(term.node).iter().any(reads)
            };
            let terms: Vec<_> = terms.iter().filter(counts).cloned().collect();
            let sum = terms
                .into_iter()
                .reduce(|one, other| graph.add(lens, [one, other]))?;
            Some(graph.folded(&sum))
        };
        let roots = interface
            .inputs
            .iter()
            .map(|input| own(input.operand))
            .collect::<Option<Vec<_>>>()?;
        let columns = chains(graph, &roots, interface, 0)?.into_iter();
        let columns = columns
            .filter(|chain| chain.covers)
            .flat_map(|chain| chain.result().0[1].clone());
        let columns: Labels = columns.fold(0, |labels, label| labels | 1 << label);
        // A term that is constant along the columns is multiplied out to them.
        let roots = Vec::from_iter(
            roots
                .iter()
                .map(|root| spread_over(graph, root, lens, columns)),
        );
        let chains = chains(graph, &roots, interface, columns)?;
        let whole = chains.iter().find(|chain| chain.covers)?.result();

        let mut parts = chains.into_iter().enumerate().map(|(input, chain)| {
            let covers = chain.covers;
            let part = Self::of_chain(subject, chain).filter(Self::is_mixed_pair)?;
            if covers {
                Some(part)
            } else {
                part.for_each_row(input, &whole)
            }
        });
        let first = parts.next()??;
        let mut sum = parts
            .enumerate()
            .try_fold(first, |sum, (at, part)| sum.beside(at + 1, part?))?;
        sum.tolerance = subject
            .tolerance
            .map(|tolerance| sum.errors.allowed(tolerance));
        Some(sum)
    }

    /// A product of one row, as one with all the rows of the `whole` result. The client repeats the
    /// row before it encrypts it, so the number of rows is fixed.
    fn for_each_row(mut self, input: usize, whole: &Folding) -> Option<Self> {
        (self.lens[0] == 1 && self.interface.folding.0[1] == whole.0[1]).then_some(())?;
        let [rows, _] = whole.matrix(&self.interface.shape);
        self.lens[0] = rows;
        self.interface.inputs[input].repeats = rows;
        self.interface.folding = whole.clone();
        self.interface.free.clear();
        Some(self)
    }

    /// Appends the product of a further input. Both have the whole bias.
    fn beside(mut self, input: usize, part: Self) -> Option<Self> {
        (self.interface.folding == part.interface.folding).then_some(())?;
        self.interface.inputs[input] = part.interface.inputs[input].clone();
        self.interface
            .free
            .retain(|free| part.interface.free.contains(free));
        for (own, other) in self.factors.iter_mut().zip(part.factors) {
            own.integer &= other.integer;
            own.range = [
                own.range[0].min(other.range[0]),
                own.range[1].max(other.range[1]),
            ];
            own.norm = (own.norm * own.norm + other.norm * other.norm)
                .sqrt()
                .next_up();
            own.diagonals = None;
            own.operand = None;
            own.pieces.extend(other.pieces);
        }
        self.lens[1] += part.lens[1];
        self.largest_result += part.largest_result - part.largest_bias;
        self.errors.rounding += part.errors.rounding;
        Some(self)
    }
}

fn chains(
    graph: &mut Graph,
    roots: &[View],
    interface: &Interface,
    columns: Labels,
) -> Option<Vec<Chain>> {
    roots
        .iter()
        .map(|root| Chain::of(graph, root, interface, columns))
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
