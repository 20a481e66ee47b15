//! Carries the scales of an operand's lines out of a formula.
//!
//! A table with scales is X·D, where D is a public diagonal of powers of two and the columns of X
//! have one size. Only X is encrypted. D ends in a plain factor, as in X·(D·w), or around the
//! result, as in D·(XᵀX)·D.

use std::collections::HashMap;

use cipherblas_formula::bounds::Declared;
use cipherblas_formula::graph::{
    Exponents, Form, Graph, LARGEST_EXPONENT, Node, Op, View, first, members,
};
use cipherblas_formula::scales::{Scales, stored_exponents};

/// A value and the exponents that make `root` of it, or `None` if that would take products with
/// encrypted values. The result has `rank` axes.
pub(crate) fn levelled(graph: &mut Graph, root: &View, rank: usize) -> Option<(View, Exponents)> {
    let scales = common_scales(graph.operands());
    let mut done: HashMap<usize, (View, Exponents)> = HashMap::new();
    for at in graph.reached(root.node) {
        let node = graph[at].clone();
        let read = |read: &View| seen(&done[&read.node], read, node.lens.len());
        let (view, exponents) = match &node.op {
            Op::Operand(operand, _) if scales[*operand].is_some() => {
                levelled_operand(graph, *operand, scales[*operand].clone()?, &node)
            }
            Op::Add(terms) => levelled_sum(graph, &node, terms.each_ref().map(read))?,
            Op::Product(sides) => levelled_product(graph, &node, sides.each_ref().map(read))?,
            Op::Windows(image, window) => {
                let (image, exponents) = read(image);
                exponents.iter().all(Vec::is_empty).then_some(())?;
                let lens = window.image_shape(&node.lens);
                (graph.windows(&lens, image, *window), exponents)
            }
            Op::Curve(value, curve) => {
                let (value, exponents) = read(value);
                exponents.iter().all(Vec::is_empty).then_some(())?;
                (graph.curve(&node.lens, value, *curve), exponents)
            }
            _ => (View::whole(at, node.rank), vec![Vec::new(); node.rank]),
        };
        if exponents
            .iter()
            .flatten()
            .any(|exponent| exponent.abs() > LARGEST_EXPONENT)
        {
            return None;
        }
        graph.equate(at, &view, &exponents);
        done.insert(at, (view, exponents));
    }
    Some(seen(&done[&root.node], root, rank))
}

/// The scales to compute with. Encrypted tables with as many lines share the largest of theirs, so
/// that parts of one table can be added.
fn common_scales(operands: &[Declared]) -> Vec<Option<Scales>> {
    let encrypted = operands.iter().filter(|operand| operand.encrypted);
    let secret = Vec::from_iter(encrypted.filter_map(|operand| operand.bounds.scales.as_ref()));
    let common = |operand: &Declared| {
        let mut scales = operand.bounds.scales.clone()?;
        for other in &secret {
            if operand.encrypted && other.exponents.len() == scales.exponents.len() {
                for (own, &theirs) in scales.exponents.iter_mut().zip(&other.exponents) {
                    *own = theirs.max(*own);
                }
            }
        }
        Some(scales)
    };
    operands.iter().map(common).collect()
}

fn levelled_operand(
    graph: &mut Graph,
    index: usize,
    scales: Scales,
    node: &Node,
) -> (View, Exponents) {
    let exponents = stored_exponents(Some(&scales), node.rank);
    let form = Form {
        scales: Some(scales),
        ..Form::default()
    };
    (
        graph.insert(Op::Operand(index, form), node.shape(), node.rank),
        exponents,
    )
}

/// Multiplies a plain value by these powers along one label.
fn shifted(graph: &mut Graph, node: &Node, view: View, label: usize, by: Vec<i32>) -> Option<View> {
    if by.iter().all(|&exponent| exponent == 0) {
        return Some(view);
    }
    let powers = Some(graph.powers(by, label)).filter(|_| !graph[&view].encrypted)?;
    Some(graph.product(&node.lens, !0, [view, powers]))
}

/// The plain terms take the scales of the encrypted ones.
fn levelled_sum(
    graph: &mut Graph,
    node: &Node,
    terms: [(View, Exponents); 2],
) -> Option<(View, Exponents)> {
    let [(mut left, of_left), (mut right, of_right)] = terms;
    let secret = [&left, &right].map(|term| graph[term].encrypted);
    let mut exponents = Exponents::new();
    for (label, (one, other)) in of_left.iter().zip(&of_right).enumerate() {
        let common = match secret {
            [true, _] => one.clone(),
            [_, true] => other.clone(),
            _ => zipped(one, other, i32::max),
        };
        left = shifted(
            graph,
            node,
            left,
            label,
            zipped(one, &common, |own, to| own - to),
        )?;
        right = shifted(
            graph,
            node,
            right,
            label,
            zipped(other, &common, |own, to| own - to),
        )?;
        exponents.push(common);
    }
    Some((graph.add(&node.lens, [left, right]), exponents))
}

/// A plain side takes the scales along the summed labels.
fn levelled_product(
    graph: &mut Graph,
    node: &Node,
    sides: [(View, Exponents); 2],
) -> Option<(View, Exponents)> {
    let [(left, of_left), (right, of_right)] = sides;
    let joined = of_left
        .iter()
        .zip(&of_right)
        .map(|(a, b)| zipped(a, b, |a, b| a + b));
    let plain = usize::from(graph[&left].encrypted);
    let mut sides = [left, right];
    let mut exponents: Exponents = joined.collect();
    for (label, by) in members(node.summed()).zip(exponents.split_off(node.rank)) {
        sides[plain] = shifted(graph, node, sides[plain].clone(), label, by)?;
    }
    Some((
        graph.product(&node.lens, first(node.rank), sides),
        exponents,
    ))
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
