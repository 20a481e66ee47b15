//! Carries the scales of an operand's lines out of a formula.
//!
//! A table with scales is X·D, where D is a public diagonal of powers of two and the columns of X
//! have one size. Only X is encrypted. D ends in a plain factor, as in X·(D·w), or around the
//! result, as in D·(XᵀX)·D.

use std::collections::HashMap;

use cipherblas_formula::graph::{Exponents, Form, Op, View, first, members};
use cipherblas_formula::scales::Scales;

use super::build::Graph;
use super::node::Node;
use super::norms::Norms;

/// Keeps every power of two, and every product of those of a result's axes, inside `f64`.
const LARGEST_EXPONENT: i32 = 120;

impl Graph {
    /// A value and the exponents that make `root` of it, or `None` if that would take products
    /// with encrypted values.
    pub fn levelled(
        &mut self,
        root: &View,
        rank: usize,
        scales: &[Option<Scales>],
    ) -> Option<(View, Exponents)> {
        let mut done: HashMap<usize, (View, Exponents)> = HashMap::new();
        for at in self.reached(root.node) {
            let node = self[at].clone();
            let read = |read: &View| seen(&done[&read.node], read, node.lens.len());
            let (view, exponents) = match &node.op {
                Op::Operand(operand, _) if scales[*operand].is_some() => {
                    self.levelled_operand(*operand, scales[*operand].clone()?, &node)
                }
                Op::Add(terms) => self.levelled_sum(&node, terms.each_ref().map(read))?,
                Op::Product(sides) => self.levelled_product(&node, sides.each_ref().map(read))?,
                Op::Windows(image, window) => {
                    let (image, exponents) = read(image);
                    exponents.iter().all(Vec::is_empty).then_some(())?;
                    (
                        self.windows(&window.image_shape(&node.lens), image, *window),
                        exponents,
                    )
                }
                _ => (View::whole(at, node.rank), vec![Vec::new(); node.rank]),
            };
            exponents
                .iter()
                .flatten()
                .all(|exponent| exponent.abs() <= LARGEST_EXPONENT)
                .then_some(())?;
            done.insert(at, (view, exponents));
        }
        Some(seen(&done[&root.node], root, rank))
    }

    fn levelled_operand(&mut self, index: usize, scales: Scales, node: &Node) -> (View, Exponents) {
        let mut exponents = vec![Vec::new(); node.rank];
        exponents[scales.axis] = scales.exponents.iter().copied().map(i32::from).collect();
        let norms = Norms::uniform(node.shape(), 1.0);
        let op = Op::Operand(
            index,
            Form {
                scales: Some(scales),
                ..Form::default()
            },
        );
        (
            self.insert(Node {
                op,
                norms,
                integer: false,
                ..node.clone()
            }),
            exponents,
        )
    }

    /// Multiplies a plain value by these powers along one label.
    fn shifted(&mut self, node: &Node, view: View, label: usize, by: Vec<i32>) -> Option<View> {
        if by.iter().all(|&exponent| exponent == 0) {
            return Some(view);
        }
        let powers = Some(self.powers(by, label)).filter(|_| !self[&view].encrypted)?;
        Some(self.product(&node.lens, !0, [view, powers]))
    }

    /// The plain terms take the scales of the encrypted ones.
    fn levelled_sum(
        &mut self,
        node: &Node,
        terms: [(View, Exponents); 2],
    ) -> Option<(View, Exponents)> {
        let [(mut left, of_left), (mut right, of_right)] = terms;
        let secret = [&left, &right].map(|term| self[term].encrypted);
        let mut exponents = Exponents::new();
        for (label, (one, other)) in of_left.iter().zip(&of_right).enumerate() {
            let common = match secret {
                [true, _] => one.clone(),
                [_, true] => other.clone(),
                _ => zipped(one, other, i32::max),
            };
            left = self.shifted(node, left, label, zipped(one, &common, |own, to| own - to))?;
            right = self.shifted(
                node,
                right,
                label,
                zipped(other, &common, |own, to| own - to),
            )?;
            exponents.push(common);
        }
        Some((self.add(&node.lens, [left, right]), exponents))
    }

    /// A plain side takes the scales along the summed labels.
    fn levelled_product(
        &mut self,
        node: &Node,
        sides: [(View, Exponents); 2],
    ) -> Option<(View, Exponents)> {
        let [(left, of_left), (right, of_right)] = sides;
        let joined = of_left
            .iter()
            .zip(&of_right)
            .map(|(a, b)| zipped(a, b, |a, b| a + b));
        let plain = usize::from(self[&left].encrypted);
        let mut sides = [left, right];
        let mut exponents: Exponents = joined.collect();
        for (label, by) in members(node.summed()).zip(exponents.split_off(node.rank)) {
            sides[plain] = self.shifted(node, sides[plain].clone(), label, by)?;
        }
        Some((self.product(&node.lens, first(node.rank), sides), exponents))
    }
}

/// A node's new value and exponents, under the `count` labels of what reads it. An axis without a
/// label has length 1, and scales have two lines or more.
fn seen((view, exponents): &(View, Exponents), read: &View, count: usize) -> (View, Exponents) {
    let along = |label| read.axes.iter().position(|&axis| axis == Some(label));
    let of_label = |label| along(label).map_or(Vec::new(), |axis| exponents[axis].clone());
    (view.within(&read.axes), (0..count).map(of_label).collect())
}

/// An empty list counts as zeros.
fn zipped(one: &[i32], other: &[i32], join: impl Fn(i32, i32) -> i32) -> Vec<i32> {
    let at = |list: &[i32], at: usize| list.get(at).copied().unwrap_or(0);
    (0..one.len().max(other.len()))
        .map(|index| join(at(one, index), at(other, index)))
        .collect()
}
