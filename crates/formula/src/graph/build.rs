//! The graph, and the operations that add a node to it.

use std::collections::HashMap;
use std::ops::Index;
use std::sync::Arc;

use cipherblas_base::limits;

use super::facts;
use super::form::Form;
use super::node::{Node, Op, is_moderate};
use super::view::{Exponents, Labels, View, first, members, volume};
use super::window::Window;
use crate::bounds::Declared;
use crate::curve::Curve;

/// A node comes after all that it reads.
#[derive(Clone, Debug)]
pub struct Graph {
    operands: Arc<Vec<Declared>>,
    nodes: Vec<Node>,
    known: HashMap<(Op, Vec<usize>, usize), usize>,
    /// What has been rewritten as what, in order. A [`Prover`](crate::proof::Prover) follows them.
    pub equations: Vec<Equation>,
}

/// The claim that `node` equals `value` times powers of two along its axes.
#[derive(Clone, Debug)]
pub struct Equation {
    pub node: usize,
    pub value: View,
    pub exponents: Exponents,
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
    pub(crate) fn new(operands: &[Declared]) -> Self {
        Self {
            operands: Arc::new(operands.into()),
            nodes: Vec::new(),
            known: HashMap::new(),
            equations: Vec::new(),
        }
    }

    pub fn operands(&self) -> &[Declared] {
        &self.operands
    }

    /// Adds an operand, and gives its place.
    pub(crate) fn declare(&mut self, operand: Declared) -> usize {
        Arc::make_mut(&mut self.operands).push(operand);
        self.operands.len() - 1
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The node with this operation and shape, which sums over nothing.
    pub(crate) fn find(&self, op: Op, shape: &[usize]) -> Option<usize> {
        self.known.get(&(op, shape.into(), shape.len())).copied()
    }

    /// Adds a node and derives its bounds, unless the graph has an equal one.
    pub fn insert(&mut self, op: Op, lens: &[usize], rank: usize) -> View {
        let key = (op.clone(), lens.to_vec(), rank);
        let at = *self.known.entry(key).or_insert(self.nodes.len());
        if at == self.nodes.len() {
            let node = facts::derive(op, lens, rank, &self.nodes, &self.operands);
            self.nodes.push(node);
        }
        View::whole(at, rank)
    }

    /// Records that `node` has been rewritten as `value` times these powers of two.
    pub fn equate(&mut self, node: usize, value: &View, exponents: &Exponents) {
        if value.node != node {
            self.equations.push(Equation {
                node,
                value: value.clone(),
                exponents: exponents.clone(),
            });
        }
    }

    /// The value of an operand. One that has a centre is the sum of that number and of what the
    /// client encrypts.
    pub(crate) fn operand(&mut self, index: usize) -> View {
        let Declared { centre, bounds, .. } = &self.operands[index];
        let centre = *centre;
        let shape = bounds.shape.clone();
        let form = Form {
            centre: centre.map(f64::to_bits),
            ..Form::default()
        };
        let operand = self.insert(Op::Operand(index, form), &shape, shape.len());
        let Some(centre) = centre else {
            return operand;
        };
        let centre = self.number(centre);
        self.add(&shape, [operand, centre])
    }

    pub fn number(&mut self, value: f64) -> View {
        self.rounded_number(value, 0)
    }

    /// The reciprocal of a number that is not zero.
    pub fn reciprocal(&mut self, number: &View) -> Option<View> {
        let value = self[number]
            .number()
            .map(f64::recip)
            .filter(|value| value.is_normal())?;
        let roundings = self[number].roundings as u32 + u32::from(value.abs() != 1.0);
        Some(self.rounded_number(value, roundings))
    }

    /// A number that this many roundings of `f64` went into. It is an integer only with none.
    pub(crate) fn rounded_number(&mut self, value: f64, roundings: u32) -> View {
        self.insert(Op::Number(value.to_bits(), roundings), &[], 0)
    }

    /// Ones along these labels.
    pub fn ones(&mut self, lens: &[usize], labels: Labels) -> View {
        let shape: Vec<_> = members(labels).map(|label| lens[label]).collect();
        let ones = self.insert(Op::Ones, &shape, shape.len());
        ones.within(&Vec::from_iter(members(labels).map(Some)))
    }

    pub fn identity(&mut self, len: usize, labels: [usize; 2]) -> View {
        self.insert(Op::Identity, &[len; 2], 2)
            .within(&labels.map(Some))
    }

    pub fn powers(&mut self, exponents: Vec<i32>, label: usize) -> View {
        let len = exponents.len();
        self.insert(Op::Powers(exponents), &[len], 1)
            .within(&[Some(label)])
    }

    pub fn add(&mut self, lens: &[usize], terms: [View; 2]) -> View {
        let (terms, lens, outer) = own_labels(lens, Labels::MAX, terms);
        if let Some(sum) = exact_sum(&self[&terms[0]], &self[&terms[1]]) {
            return self.number(sum);
        }
        self.insert(Op::Add(terms), &lens, lens.len())
            .within(&outer)
    }

    /// The product, summed over every label of either side that is not `kept`.
    pub fn product(&mut self, lens: &[usize], kept: Labels, sides: [View; 2]) -> View {
        let (sides, lens, outer) = own_labels(lens, kept, sides);
        let [left, right] = sides.each_ref().map(|side| &self[side]);
        let rank = outer.len();
        let integer = left.integer && right.integer;
        let roundings = left.roundings + right.roundings;
        let terms = volume(&lens, first(lens.len()) & !first(rank));
        // Ones that are summed over are the number of them.
        let number = |side: &Node| match side.op {
            Op::Ones if rank == 0 && (left.op == Op::Ones) != (right.op == Op::Ones) => Some(terms),
            _ => side.number(),
        };
        if let Some((one, other)) = number(left).zip(number(right))
            && (is_moderate((one * other).abs()) || one == 0.0 || other == 0.0)
            && (!integer || (one * other).abs() <= limits::INTEGER_MAGNITUDE)
            && roundings < f64::from(u16::MAX)
        {
            return self.rounded_number(one * other, roundings as u32 + u32::from(!integer));
        }
        self.insert(Op::Product(sides), &lens, rank).within(&outer)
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
        self.insert(Op::Windows(image, window), &shape, shape.len())
    }

    /// A function of each entry of an encrypted `value`, whose labels have these lengths.
    pub fn curve(&mut self, lens: &[usize], value: View, curve: Curve) -> View {
        let ([value, _], lens, outer) = own_labels(lens, Labels::MAX, [value.clone(), value]);
        self.insert(Op::Curve(value, curve), &lens, lens.len())
            .within(&outer)
    }

    /// Whether the server takes any function of an encrypted value.
    pub fn has_curves(&self) -> bool {
        self.nodes
            .iter()
            .any(|node| matches!(node.op, Op::Curve(..)))
    }

    /// The sides of the node that `view` shows, under its labels. Labels for what the node sums
    /// over are added to `lens`.
    pub fn opened(&self, view: &View, lens: &mut Vec<usize>) -> [View; 2] {
        let node = &self[view];
        let mut outer = view.axes.clone();
        outer.extend((lens.len()..).map(Some).take(node.lens.len() - node.rank));
        lens.extend(&node.lens[node.rank..]);
        [0, 1].map(|side| node.op.reads()[side].within(&outer))
    }

    /// `root` and all that it depends on, in order.
    pub fn reached(&self, root: usize) -> Vec<usize> {
        self.reached_from([root])
    }

    /// The `roots` and all that they depend on, in order.
    pub fn reached_from(&self, roots: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut reached = vec![false; self.nodes.len()];
        for root in roots {
            reached[root] = true;
        }
        for node in (0..reached.len()).rev() {
            if reached[node] {
                for read in self[node].op.reads() {
                    reached[read.node] = true;
                }
            }
        }
        (0..reached.len()).filter(|&node| reached[node]).collect()
    }
}

/// The sum of two exact numbers, if `f64` holds it with no rounding.
fn exact_sum(left: &Node, right: &Node) -> Option<f64> {
    let (one, other) = left.number().zip(right.number())?;
    let sum = one + other;
    // Taking the larger term from a sum is exact, so one of these fails if the sum was rounded.
    let is_exact = sum - one == other && sum - other == one;
    let is_moderate = sum.abs() <= limits::INTEGER_MAGNITUDE;
    // A sum of fractions may be whole, but must not make a formula one of integers.
    let keeps_kind = (left.integer && right.integer) == (sum.fract() == 0.0);
    (is_exact && is_moderate && keeps_kind && left.roundings + right.roundings == 0.0)
        .then_some(sum)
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
