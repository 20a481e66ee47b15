//! The graph, and the operations that add a node to it with its bounds.

use std::collections::HashMap;
use std::ops::Index;

use cipherblas_base::limits;
use cipherblas_formula::bounds::Declared;
use cipherblas_formula::graph::{Form, Labels, Op, View, Window, first, members, volume};
use cipherblas_formula::magnitude::power_of_two;

use super::node::{Node, is_moderate};
use super::norms::Norms;

/// A node comes after all that it reads.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    known: HashMap<(Op, Vec<usize>, usize), usize>,
}

impl Index<usize> for Graph {
    type Output = Node;

    fn index(&self, node: usize) -> &Node {
        &self.nodes[node]
    }
}

impl Index<&View> for Graph {
    type Output = Node;

    fn index(&self, view: &View) -> &Node {
        &self.nodes[view.node]
    }
}

impl Graph {
    /// Adds a node, unless the graph has an equal one.
    pub fn insert(&mut self, node: Node) -> View {
        let key = (node.op.clone(), node.lens.clone(), node.rank);
        let rank = node.rank;
        let at = *self.known.entry(key).or_insert(self.nodes.len());
        if at == self.nodes.len() {
            self.nodes.push(node);
        }
        View::whole(at, rank)
    }

    pub fn operand(&mut self, index: usize, declared: &Declared) -> View {
        let bounds = &declared.bounds;
        let op = Op::Operand(index, Form::default());
        self.insert(Node {
            encrypted: declared.encrypted,
            integer: bounds.integer,
            ..leaf(op, &bounds.shape, Norms::of_operand(bounds))
        })
    }

    pub fn number(&mut self, value: f64) -> View {
        self.rounded_number(value, 0)
    }

    /// The reciprocal of a number that is not zero.
    pub(crate) fn reciprocal(&mut self, number: &View) -> Option<View> {
        let value = self[number]
            .number()
            .map(f64::recip)
            .filter(|value| value.is_normal())?;
        let roundings = self[number].roundings as u32 + u32::from(value.abs() != 1.0);
        Some(self.rounded_number(value, roundings))
    }

    /// A number that this many roundings of `f64` went into. It is an integer only with none.
    pub(crate) fn rounded_number(&mut self, value: f64, roundings: u32) -> View {
        let op = Op::Number(value.to_bits(), roundings);
        self.insert(Node {
            integer: roundings == 0 && value.fract() == 0.0,
            roundings: roundings.into(),
            ..leaf(op, &[], Norms::uniform(&[], value.abs()))
        })
    }

    /// Ones along these labels.
    pub fn ones(&mut self, lens: &[usize], labels: Labels) -> View {
        let shape: Vec<_> = members(labels).map(|label| lens[label]).collect();
        let ones = self.insert(leaf(Op::Ones, &shape, Norms::uniform(&shape, 1.0)));
        ones.within(&Vec::from_iter(members(labels).map(Some)))
    }

    pub(crate) fn identity(&mut self, len: usize, labels: [usize; 2]) -> View {
        let norms = Norms::from_fn(2, |axes| if axes == 3 { (len as f64).sqrt() } else { 1.0 });
        self.insert(leaf(Op::Identity, &[len; 2], norms))
            .within(&labels.map(Some))
    }

    pub fn powers(&mut self, exponents: Vec<i32>, label: usize) -> View {
        let largest = exponents.iter().copied().max().unwrap_or(0);
        let squares: f64 = exponents
            .iter()
            .map(|exponent| power_of_two(2 * (exponent - largest)))
            .sum();
        let share = |axes| if axes == 0 { 1.0 } else { squares.sqrt() };
        let norms = Norms::from_fn(1, |axes| power_of_two(largest) * share(axes));
        let len = exponents.len();
        self.insert(Node {
            integer: false,
            ..leaf(Op::Powers(exponents), &[len], norms)
        })
        .within(&[Some(label)])
    }

    pub fn add(&mut self, lens: &[usize], terms: [View; 2]) -> View {
        let (terms, lens, outer) = own_labels(lens, Labels::MAX, terms);
        let [left, right] = terms.each_ref().map(|term| &self[term]);
        let encrypted = left.encrypted || right.encrypted;
        let node = Node {
            rank: lens.len(),
            encrypted,
            integer: left.integer && right.integer,
            norms: left
                .norms
                .seen(&terms[0], &lens)
                .plus(&right.norms.seen(&terms[1], &lens)),
            roundings: left.roundings.max(right.roundings) + f64::from(!encrypted),
            op: Op::Add(terms),
            lens,
        };
        self.insert(node).within(&outer)
    }

    /// The product, summed over every label of either side that is not `kept`.
    pub fn product(&mut self, lens: &[usize], kept: Labels, sides: [View; 2]) -> View {
        let (sides, lens, outer) = own_labels(lens, kept, sides);
        let [left, right] = sides.each_ref().map(|side| &self[side]);
        let rank = outer.len();
        let encrypted = left.encrypted || right.encrypted;
        let integer = left.integer && right.integer;
        let roundings = left.roundings + right.roundings;
        let terms = volume(&lens, first(lens.len()) & !first(rank));
        if let Some((one, other)) = left.number().zip(right.number())
            && (is_moderate((one * other).abs()) || one == 0.0 || other == 0.0)
            && (!integer || (one * other).abs() <= limits::INTEGER_MAGNITUDE)
            && roundings < f64::from(u16::MAX)
        {
            return self.rounded_number(one * other, roundings as u32 + u32::from(!integer));
        }
        let norms = [left, right].map(|side| side.norms.nonzero());
        let node = Node {
            rank,
            encrypted,
            integer,
            norms: Norms::by_cauchy_schwarz(&lens, rank, &sides, norms.each_ref()),
            roundings: roundings + if encrypted { 0.0 } else { terms },
            op: Op::Product(sides),
            lens,
        };
        self.insert(node).within(&outer)
    }

    /// The windows of an image whose labels have these lengths.
    pub fn windows(&mut self, lens: &[usize], mut image: View, window: Window) -> View {
        // With zeros around it, an image varies even along a side of length 1.
        let padded =
            |axis: usize| Labels::from(window.padding[axis] > 0) << (lens.len() - 2 + axis);
        let missing = (padded(0) | padded(1)) & !image.labels();
        if missing != 0 && self[&image].encrypted {
            let ones = self.ones(lens, missing);
            image = self.product(lens, !0, [image, ones]);
        }
        let shape = window.shape(lens);
        let source = &self[&image];
        self.insert(Node {
            rank: shape.len(),
            norms: source.norms.seen(&image, lens).of_windows(&shape),
            op: Op::Windows(image, window),
            lens: shape,
            ..*source
        })
    }

    /// The sides of the node that `view` shows, under its labels. Labels for what the node sums
    /// over are added to `lens`.
    pub(crate) fn opened(&self, view: &View, lens: &mut Vec<usize>) -> [View; 2] {
        let node = &self[view];
        let mut outer = view.axes.clone();
        outer.extend((lens.len()..).map(Some).take(node.lens.len() - node.rank));
        lens.extend(&node.lens[node.rank..]);
        [0, 1].map(|side| node.op.reads()[side].within(&outer))
    }

    /// `root` and all that it depends on, in order.
    pub fn reached(&self, root: usize) -> Vec<usize> {
        let mut reached = vec![false; root + 1];
        reached[root] = true;
        for node in (0..=root).rev() {
            if reached[node] {
                self[node]
                    .op
                    .reads()
                    .iter()
                    .for_each(|read| reached[read.node] = true);
            }
        }
        (0..=root).filter(|&node| reached[node]).collect()
    }

    /// Whether `f64` computes every plain part of an integer formula exactly.
    pub fn folds_exactly(&self, root: &View) -> bool {
        let nodes = self.reached(root.node).into_iter().map(|node| &self[node]);
        nodes
            .filter(|node| !node.encrypted && node.integer)
            .all(|node| node.magnitude() <= limits::INTEGER_MAGNITUDE)
    }
}

/// A plain array of integers that reads nothing.
fn leaf(op: Op, shape: &[usize], norms: Norms) -> Node {
    let lens = shape.to_vec();
    let rank = shape.len();
    Node {
        op,
        lens,
        rank,
        encrypted: false,
        integer: true,
        norms,
        roundings: 0.0,
    }
}

/// Renumbers the labels that `sides` use in order of appearance, with the kept ones first, so that
/// equal operations look alike. Returns the sides, the lengths, and the old label of each kept one.
fn own_labels(
    lens: &[usize],
    kept: Labels,
    sides: [View; 2],
) -> ([View; 2], Vec<usize>, Vec<Option<usize>>) {
    let mut order: Vec<usize> = Vec::new();
    for &label in sides.iter().flat_map(|side| side.axes.iter().flatten()) {
        if !order.contains(&label) {
            order.push(label);
        }
    }
    let is_kept = |label: &&usize| kept >> **label & 1 == 1;
    order.sort_by_key(|label| !is_kept(&label));
    let own: Vec<_> = (0..lens.len())
        .map(|old| order.iter().position(|&label| label == old))
        .collect();
    (
        sides.map(|side| side.within(&own)),
        order.iter().map(|&label| lens[label]).collect(),
        order.iter().filter(is_kept).copied().map(Some).collect(),
    )
}
