//! Finds a chain of matrices in a graph.

use cipherblas_formula::graph::{Graph, Labels, Op, View, first, members, set_of, volume};
use cipherblas_formula::interface::Folding;
use cipherblas_formula::product::Piece;

/// The most factors, and labels, that are looked at.
const MOST_FACTORS: usize = 24;

const MOST_LABELS: usize = 40;

/// A plain vector that multiplies or shifts each row becomes a diagonal matrix up to this size.
const LARGEST_DIAGONAL: f64 = 65536.0;

/// Plain factors that share no axis become one matrix up to this many labels and entries.
const MOST_JOINED_LABELS: u32 = 12;
const LARGEST_JOINED: f64 = (1 << 24) as f64;

/// The result that a chain is looked for in.
pub(super) struct Outline {
    pub(super) shape: Vec<usize>,
    /// The axes that may have any length.
    pub(super) free: Labels,
    /// Whether a plain stack becomes a block-diagonal matrix, which the encrypted matrices meet side by side.
    pub(super) unstacks: bool,
}

/// `factor`·(the product of `pieces` + `bias`). The first labels are the result's axes.
pub(super) struct Chain {
    pub(super) lens: Vec<usize>,
    pub(super) pieces: Vec<Piece>,
    pub(super) batch: Labels,
    pub(super) bias: Option<View>,
    /// The node of a number.
    pub(super) factor: Option<usize>,
    /// Whether the product has every axis of the result. If not, it is broadcast to those.
    pub(super) covers: bool,
}

/// A product of any number of factors, summed over every label from `rank` on.
struct Network<'a> {
    graph: &'a mut Graph,
    rank: usize,
    lens: Vec<usize>,
    factors: Vec<View>,
    /// The summed labels that an identity matrix ties to one of the result's.
    tied: Labels,
}

impl Chain {
    /// An elementwise product gets these axes among its `columns`.
    pub(super) fn of(
        graph: &mut Graph,
        root: &View,
        outline: &Outline,
        columns: Labels,
    ) -> Option<Self> {
        let mut lens = outline.shape.clone();
        let rank = outline.shape.len();
        let mut core = root.clone();
        let mut bias = None;
        if let Op::Add(_) = graph[root].op {
            let [secret, plain] = graph.opened(root, &mut lens);
            core = secret;
            bias = Some(Some(plain).filter(|term| !graph[term].encrypted)?);
        }
        let mut network = Network {
            graph,
            rank,
            lens,
            factors: Vec::new(),
            tied: 0,
        };
        network.expand(core)?;
        let number = network.take_numbers();
        network.join_plain_neighbours();

        let varying = bias.as_ref().map_or(0, View::labels);
        let factor = match network
            .factors
            .iter()
            .position(|factor| !network.graph[factor].encrypted)
        {
            None if network.factors.len() > 1 => {
                let factor = network.graph[&number].number()?;
                if let Some(bias) = bias.as_mut().filter(|_| factor != 1.0) {
                    let reciprocal = network.graph.reciprocal(&number)?;
                    let scaled =
                        network
                            .graph
                            .product(&network.lens, !0, [bias.clone(), reciprocal]);
                    // An exact formula has no use for a fraction.
                    let is_integral = network.graph[root].integer;
                    *bias =
                        Some(scaled).filter(|term| network.graph[term].integer || !is_integral)?;
                }
                Some(number.node)
            }
            plain => {
                network.absorb(number, plain);
                if network.pieces().is_none() {
                    network.join_all_plain();
                }
                let also = columns | if outline.free == 0 { 0 } else { varying };
                network.spread_diagonally(also, outline.unstacks)?;
                None
            }
        };

        let (pieces, batch) = network.pieces()?;
        let mut chain = Self {
            lens: network.lens,
            pieces,
            batch,
            bias,
            factor,
            covers: true,
        };
        let covered = set_of(&chain.result().0.concat());
        chain.covers = volume(&chain.lens, first(rank) & !covered) == 1.0;
        Some(chain)
    }

    /// The product's rows and columns.
    pub(super) fn result(&self) -> Folding {
        let [first, last] = [0, self.pieces.len() - 1].map(|at| &self.pieces[at].folding.0);
        Folding([first[0].clone(), last[1].clone()])
    }
}

impl Network<'_> {
    fn expand(&mut self, view: View) -> Option<()> {
        let node = &self.graph[&view];
        if !(node.encrypted && matches!(node.op, Op::Product(_))) {
            self.factors.push(view);
            return (self.factors.len() <= MOST_FACTORS).then_some(());
        }
        (self.lens.len() + node.lens.len() <= MOST_LABELS).then_some(())?;
        self.graph
            .opened(&view, &mut self.lens)
            .into_iter()
            .try_for_each(|side| self.expand(side))
    }

    /// Removes the factors that are numbers, and gives their product.
    fn take_numbers(&mut self) -> View {
        let numbers: Vec<_> = self
            .factors
            .extract_if(.., |factor| self.graph[&*factor].number().is_some())
            .collect();
        let product = numbers
            .into_iter()
            .reduce(|one, other| self.graph.product(&[], 0, [one, other]));
        product.unwrap_or_else(|| self.graph.number(1.0))
    }

    /// Multiplies the `plain` factor by a number, which becomes that factor if there is none.
    fn absorb(&mut self, number: View, plain: Option<usize>) {
        match plain {
            None => self.factors.push(number),
            Some(_) if self.graph[&number].op == Op::Number(1f64.to_bits(), 0) => {}
            Some(at) => {
                self.factors[at] =
                    self.graph
                        .product(&self.lens, !0, [self.factors[at].clone(), number])
            }
        }
    }

    /// The labels of the result, and of all factors but these.
    fn labels_beside(&self, these: [usize; 2]) -> Labels {
        let others = self
            .factors
            .iter()
            .enumerate()
            .filter(|(at, _)| !these.contains(at));
        others.fold(first(self.rank), |labels, (_, factor)| {
            labels | factor.labels()
        })
    }

    /// Two plain factors that share a label become one, if that has no more axes than a matrix
    /// product would leave.
    fn join_plain_neighbours(&mut self) {
        loop {
            let plain = |&at: &usize| !self.graph[&self.factors[at]].encrypted;
            let later = |one| {
                (one + 1..self.factors.len())
                    .filter(plain)
                    .map(move |other| [one, other])
            };
            let joins = |pair: &[usize; 2]| {
                let [one, other] = pair.map(|at| self.factors[at].labels());
                let kept = (one | other) & self.labels_beside(*pair);
                one & other != 0 && kept.count_ones() <= one.count_ones().max(other.count_ones())
            };
            let Some(pair) = (0..self.factors.len())
                .filter(plain)
                .flat_map(later)
                .find(joins)
            else {
                return;
            };
            let kept = self.labels_beside(pair);
            let other = self.factors.remove(pair[1]);
            self.factors[pair[0]] =
                self.graph
                    .product(&self.lens, kept, [self.factors[pair[0]].clone(), other]);
        }
    }

    /// Makes one matrix of all plain factors around a single encrypted one, as of a pooling and the layer after it.
    fn join_all_plain(&mut self) {
        let (secret, plain): (Vec<_>, Vec<_>) = self
            .factors
            .iter()
            .cloned()
            .partition(|factor| self.graph[factor].encrypted);
        let [secret] = &secret[..] else { return };
        let labels = plain
            .iter()
            .fold(0, |labels, factor| labels | factor.labels());
        let kept = first(self.rank) | secret.labels();
        if labels.count_ones() > MOST_JOINED_LABELS
            || volume(&self.lens, labels & kept) > LARGEST_JOINED
        {
            return;
        }
        let mut rest = plain;
        while let [.., one, other] = &rest[..] {
            let pair = [one.clone(), other.clone()];
            rest.truncate(rest.len() - 2);
            let needed = rest
                .iter()
                .fold(kept, |labels, factor| labels | factor.labels());
            rest.push(self.graph.product(&self.lens, needed, pair));
        }
        self.factors = [vec![secret.clone()], rest].concat();
    }

    /// Turns an elementwise product with a plain array into one with a diagonal matrix. Axes in
    /// `also` go into that matrix too.
    fn spread_diagonally(&mut self, also: Labels, unstacks: bool) -> Option<()> {
        let [one, other] = &mut self.factors[..] else {
            return Some(());
        };
        let [secret, plain] = if self.graph[&*one].encrypted {
            [one, other]
        } else {
            [other, one]
        };
        let kept = first(self.rank);
        let has_sums = self.lens.len() > self.rank;
        // Two stacks of matrices have a method of their own.
        if !unstacks && has_sums && plain.labels() & kept & !secret.labels() != 0 {
            return Some(());
        }
        let moved = secret.labels() & kept & (plain.labels() | if has_sums { 0 } else { also });
        (volume(&self.lens, moved) <= LARGEST_DIAGONAL && moved.count_ones() <= 2).then_some(())?;
        for label in members(moved) {
            let inner = self.lens.len();
            let len = self.lens[label];
            self.lens.push(len);
            self.tied |= Labels::from(unstacks) << inner;
            secret
                .axes
                .iter_mut()
                .filter(|axis| **axis == Some(label))
                .for_each(|axis| *axis = Some(inner));
            let identity = self.graph.identity(len, [inner, label]);
            *plain = self
                .graph
                .product(&self.lens, !0, [identity, plain.clone()]);
        }
        Some(())
    }

    /// The factors in the order of a chain, and the labels that count the matrices of two stacks.
    fn pieces(&self) -> Option<(Vec<Piece>, Labels)> {
        let kept = first(self.rank);
        let mut rest = self.factors.clone();
        let neighbours = |factor: &View| {
            self.factors
                .iter()
                .filter(|other| other.labels() & factor.labels() & !kept != 0)
                .count()
        };
        // A pair starts with an encrypted factor, and any chain with the result's first axes.
        let ends = (0..rest.len()).filter(|&at| neighbours(&rest[at]) <= 2);
        let start = ends.min_by_key(|&at| {
            let is_late = rest.len() == 2 && !self.graph[&rest[at]].encrypted;
            (is_late, (rest[at].labels() & kept).trailing_zeros())
        })?;
        let mut path = vec![rest.remove(start)];
        while !rest.is_empty() {
            let last = path[path.len() - 1].labels();
            let next = rest
                .iter()
                .position(|factor| factor.labels() & last & !kept != 0);
            path.push(rest.remove(next.or((self.factors.len() == 2).then_some(0))?));
        }

        let labels: Vec<_> = path.iter().map(View::labels).collect();
        let ends = [labels[0] & kept, labels[labels.len() - 1] & kept];
        let batch = ends[0] & ends[1];
        let inner = labels.windows(2).map(|pair| pair[0] & pair[1] & !kept);
        let axes: Vec<_> = [ends[0] & !batch]
            .into_iter()
            .chain(inner)
            .chain([ends[1] & !batch])
            .collect();
        // Each label belongs to one axis of the chain, and each factor has just its two axes.
        let disjoint = axes
            .iter()
            .try_fold(0, |seen, axis| (seen & axis == 0).then_some(seen | axis));
        let exact = (0..path.len())
            .all(|at| volume(&self.lens, labels[at] ^ (batch | axes[at] | axes[at + 1])) == 1.0);
        let plain = |pair: &[View]| pair.iter().all(|factor| !self.graph[factor].encrypted);
        let is_stack = path.len() == 2 && axes[1] != 0;
        if disjoint.is_none() || !exact || path.windows(2).any(plain) || batch != 0 && !is_stack {
            return None;
        }
        let ordered = |axis: Labels| members(axis & self.tied).chain(members(axis & !self.tied));
        let piece = |(at, view): (usize, View)| {
            let rows = members(batch).chain(ordered(axes[at])).collect();
            Piece::new(
                self.graph,
                view,
                Folding([rows, ordered(axes[at + 1]).collect()]),
            )
        };
        Some((path.into_iter().enumerate().map(piece).collect(), batch))
    }
}
