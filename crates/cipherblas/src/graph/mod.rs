//! A formula as a graph in index notation, with bounds on every value.
//!
//! An operation names its axes by *labels*: first those of its result, and then those that it sums
//! over. So `*`, `@`, `sum` and `conv2d` are all one [`Op::Product`], and transposes and
//! broadcasting are only [`View`]s. Equal operations are one node.

pub(crate) mod arrays;
mod axes;
mod division;
mod evaluate;
mod fixed;
mod fold;
mod form;
mod norms;
mod scales;
mod window;

use std::collections::HashMap;
use std::ops::Index;

pub(crate) use axes::FreeAxis;
use cipherblas_base::limits;
pub(crate) use fixed::Level;
pub(crate) use form::Form;
pub(crate) use norms::Norms;
pub(crate) use scales::Exponents;
pub(crate) use window::Window;

use crate::bounds::Bounds;
use crate::scales::power_of_two;

/// A set of labels or of axes, with a bit for each.
pub(crate) type Labels = u64;

/// The labels below `count`.
pub(crate) fn first(count: usize) -> Labels {
    (1 << count) - 1
}

pub(crate) fn members(labels: Labels) -> impl Iterator<Item = usize> + Clone {
    (0..(Labels::BITS - labels.leading_zeros()) as usize).filter(move |at| labels >> at & 1 == 1)
}

/// The number of index tuples over these labels.
pub(crate) fn volume(lens: &[usize], labels: Labels) -> f64 {
    members(labels).map(|label| lens[label] as f64).product()
}

/// A node's value under the labels of whatever reads it. It is constant along all other labels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct View {
    pub(crate) node: usize,
    /// The label of each axis. One of length 1 may have none.
    pub(crate) axes: Vec<Option<usize>>,
}

impl View {
    pub(crate) fn whole(node: usize, rank: usize) -> Self {
        Self {
            node,
            axes: (0..rank).map(Some).collect(),
        }
    }

    pub(crate) fn labels(&self) -> Labels {
        self.axes
            .iter()
            .flatten()
            .fold(0, |labels, label| labels | 1 << label)
    }

    /// The same under other labels, where label l becomes `outer[l]`.
    pub(crate) fn within(&self, outer: &[Option<usize>]) -> Self {
        Self {
            node: self.node,
            axes: self.axes.iter().map(|axis| outer[(*axis)?]).collect(),
        }
    }

    /// The node's axes that have one of these labels.
    pub(crate) fn axes_in(&self, labels: Labels) -> Labels {
        let chosen = |label: &Option<usize>| label.is_some_and(|label| labels >> label & 1 == 1);
        self.axes
            .iter()
            .rev()
            .fold(0, |axes, label| axes << 1 | Labels::from(chosen(label)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Operand(usize, Form),
    /// The bits of a number, and the roundings that went into it.
    Number(u64, u32),
    Ones,
    Identity,
    /// A vector of powers of two.
    Powers(Vec<i32>),
    Add([View; 2]),
    Product([View; 2]),
    /// Its axes are those of the view, with a window's place for the last two, and then the
    /// place in the window.
    Windows(View, Window),
    /// A plain value in whole multiples of the number with these bits.
    Rounded(View, u64),
    /// One over each entry of a plain value.
    Reciprocal(View),
}

impl Op {
    pub(crate) fn reads(&self) -> &[View] {
        match self {
            Self::Add(sides) | Self::Product(sides) => sides,
            Self::Windows(value, _) | Self::Rounded(value, _) | Self::Reciprocal(value) => {
                std::slice::from_ref(value)
            }
            _ => &[],
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) op: Op,
    /// The length of each label.
    pub(crate) lens: Vec<usize>,
    pub(crate) rank: usize,
    pub(crate) encrypted: bool,
    pub(crate) integer: bool,
    /// They hold with every term replaced by its magnitude, and so for every partial sum.
    pub(crate) norms: Norms,
    /// Computing the plain parts in `f64` moves an entry by this many roundings of its bound.
    pub(crate) roundings: f64,
}

impl Node {
    pub(crate) fn shape(&self) -> &[usize] {
        &self.lens[..self.rank]
    }

    pub(crate) fn summed(&self) -> Labels {
        first(self.lens.len()) & !first(self.rank)
    }

    pub(crate) fn magnitude(&self) -> f64 {
        self.norms.magnitude()
    }

    /// The most that computing the plain parts in `f64` moves an entry.
    pub(crate) fn rounding_error(&self) -> f64 {
        self.roundings * f64::EPSILON * self.magnitude()
    }

    pub(crate) fn number(&self) -> Option<f64> {
        if let Op::Number(bits, _) = self.op {
            Some(f64::from_bits(bits))
        } else {
            None
        }
    }

    /// Whether scales and errors that are derived from its bound stay inside the range of `f64`.
    pub(crate) fn is_moderate(&self) -> bool {
        !matches!(self.op, Op::Product(_)) || is_moderate(self.magnitude())
    }
}

fn is_moderate(magnitude: f64) -> bool {
    (1.0 / limits::PRODUCT_MAGNITUDE..limits::PRODUCT_MAGNITUDE).contains(&magnitude)
}

/// A node comes after all that it reads.
#[derive(Clone, Debug, Default)]
pub(crate) struct Graph {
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
    fn insert(&mut self, node: Node) -> View {
        let (key, rank) = ((node.op.clone(), node.lens.clone(), node.rank), node.rank);
        let at = *self.known.entry(key).or_insert(self.nodes.len());
        if at == self.nodes.len() {
            self.nodes.push(node);
        }
        View::whole(at, rank)
    }

    pub(crate) fn operand(&mut self, index: usize, bounds: &Bounds, encrypted: bool) -> View {
        let leaf = leaf(
            Op::Operand(index, Form::default()),
            &bounds.shape,
            Norms::of_operand(bounds),
        );
        self.insert(Node {
            encrypted,
            integer: bounds.integer,
            ..leaf
        })
    }

    pub(crate) fn number(&mut self, value: f64) -> View {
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
    pub(crate) fn ones(&mut self, lens: &[usize], labels: Labels) -> View {
        let shape: Vec<_> = members(labels).map(|label| lens[label]).collect();
        let ones = self.insert(leaf(Op::Ones, &shape, Norms::uniform(&shape, 1.0)));
        ones.within(&Vec::from_iter(members(labels).map(Some)))
    }

    pub(crate) fn identity(&mut self, len: usize, labels: [usize; 2]) -> View {
        let norms = Norms::from_fn(2, |axes| if axes == 3 { (len as f64).sqrt() } else { 1.0 });
        self.insert(leaf(Op::Identity, &[len; 2], norms))
            .within(&labels.map(Some))
    }

    fn powers(&mut self, exponents: Vec<i32>, label: usize) -> View {
        let largest = exponents.iter().copied().max().unwrap_or(0);
        let squares: f64 = exponents
            .iter()
            .map(|of| power_of_two(2 * (of - largest)))
            .sum();
        let share = |axes| if axes == 0 { 1.0 } else { squares.sqrt() };
        let (norms, len) = (
            Norms::from_fn(1, |axes| power_of_two(largest) * share(axes)),
            exponents.len(),
        );
        self.insert(Node {
            integer: false,
            ..leaf(Op::Powers(exponents), &[len], norms)
        })
        .within(&[Some(label)])
    }

    pub(crate) fn add(&mut self, lens: &[usize], terms: [View; 2]) -> View {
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
    pub(crate) fn product(&mut self, lens: &[usize], kept: Labels, sides: [View; 2]) -> View {
        let (sides, lens, outer) = own_labels(lens, kept, sides);
        let ([left, right], rank) = (sides.each_ref().map(|side| &self[side]), outer.len());
        let (encrypted, integer) = (
            left.encrypted || right.encrypted,
            left.integer && right.integer,
        );
        let roundings = left.roundings + right.roundings;
        if let Some((one, other)) = left.number().zip(right.number())
            && (is_moderate((one * other).abs()) || one == 0.0 || other == 0.0)
            && (!integer || (one * other).abs() <= limits::INTEGER_MAGNITUDE)
            && roundings < f64::from(u16::MAX)
        {
            return self.rounded_number(one * other, roundings as u32 + u32::from(!integer));
        }
        let terms = volume(&lens, first(lens.len()) & !first(rank));
        let norms = [&left.norms.nonzero(), &right.norms.nonzero()];
        let node = Node {
            rank,
            encrypted,
            integer,
            norms: Norms::of_product(&lens, rank, &sides, norms),
            roundings: roundings + if encrypted { 0.0 } else { terms },
            op: Op::Product(sides),
            lens,
        };
        self.insert(node).within(&outer)
    }

    /// The windows of an image whose labels have these lengths.
    pub(crate) fn windows(&mut self, lens: &[usize], mut image: View, window: Window) -> View {
        // With zeros around it, an image varies even along a side of length 1.
        let padded =
            |axis: usize| Labels::from(window.padding[axis] > 0) << (lens.len() - 2 + axis);
        let missing = (padded(0) | padded(1)) & !image.labels();
        if missing != 0 && self[&image].encrypted {
            let ones = self.ones(lens, missing);
            image = self.product(lens, !0, [image, ones]);
        }
        let (shape, of) = (window.shape(lens), &self[&image]);
        self.insert(Node {
            rank: shape.len(),
            norms: of.norms.seen(&image, lens).of_windows(&shape),
            op: Op::Windows(image, window),
            lens: shape,
            ..*of
        })
    }

    /// The sides of the node that `view` shows, under its labels. Labels for what the node sums
    /// over are added to `lens`.
    pub(crate) fn opened(&self, view: &View, lens: &mut Vec<usize>) -> [View; 2] {
        let (node, mut outer) = (&self[view], view.axes.clone());
        outer.extend((lens.len()..).map(Some).take(node.lens.len() - node.rank));
        lens.extend(&node.lens[node.rank..]);
        [0, 1].map(|side| node.op.reads()[side].within(&outer))
    }

    /// `root` and all that it depends on, in order.
    pub(crate) fn reached(&self, root: usize) -> Vec<usize> {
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
    pub(crate) fn folds_exactly(&self, root: &View) -> bool {
        let nodes = self.reached(root.node).into_iter().map(|node| &self[node]);
        nodes
            .filter(|of| !of.encrypted && of.integer)
            .all(|of| of.magnitude() <= limits::INTEGER_MAGNITUDE)
    }
}

/// A plain array of integers that reads nothing.
fn leaf(op: Op, shape: &[usize], norms: Norms) -> Node {
    let (lens, rank) = (shape.to_vec(), shape.len());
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
        .map(|old| order.iter().position(|&of| of == old))
        .collect();
    (
        sides.map(|side| side.within(&own)),
        order.iter().map(|&label| lens[label]).collect(),
        order.iter().filter(is_kept).copied().map(Some).collect(),
    )
}
