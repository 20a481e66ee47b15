//! Multiplies out sums over the rows of tables that have had an encrypted row added, as a covariance has its mean.
//!
//! The spare rows of a kept table hold zeros, so they add nothing to a sum. In `x - mean(x, 0)` they do not, and clearing
//! them would take a multiplication and a second pass over the table. With A and B for the tables, u and v for the rows
//! and Σ for the sum over n rows,
//!
//! Σ(A + u)(B + v) = ΣAB + (ΣA)·v + u·(ΣB + n·v),
//!
//! whose last term is zero if v is minus the mean of B.

use std::collections::HashMap;

use cipherblas_formula::graph::{Graph, Labels, Op, View, first, volume};

/// A table plus a row that is the same along the summed labels.
#[derive(Clone)]
struct Shifted {
    table: View,
    row: View,
    summed: Labels,
}

/// Views that equal the `roots`, with such sums multiplied out.
pub(crate) fn distributed(graph: &mut Graph, roots: &[View]) -> Vec<View> {
    let mut done: HashMap<usize, View> = HashMap::new();
    for at in graph.reached_from(roots.iter().map(|root| root.node)) {
        let node = graph[at].clone();
        let lens = &node.lens;
        let new = |read: &View| done[&read.node].within(&read.axes);
        let view = match &node.op {
            Op::Add(terms) if node.encrypted => graph.add(lens, terms.each_ref().map(new)),
            Op::Product(sides) if node.encrypted => {
                let sides = sides.each_ref().map(new);
                let kept = first(node.rank);
                let (lens, sides) = &as_one_product(graph, lens, kept, sides);
                multiplied_out(graph, lens, kept, sides)
                    .unwrap_or_else(|| graph.product(lens, kept, sides.clone()))
            }
            Op::Windows(image, window) if node.encrypted => {
                graph.windows(&window.image_shape(lens), new(image), *window)
            }
            _ => View::whole(at, node.rank),
        };
        graph.equate(at, &view, &Vec::new());
        done.insert(at, view);
    }
    roots
        .iter()
        .map(|root| done[&root.node].within(&root.axes))
        .collect()
}

/// The lengths and the sides of a product. If it only sums a product of two encrypted values, as a variance does, they are
/// those of one product that does both.
fn as_one_product(
    graph: &Graph,
    lens: &[usize],
    kept: Labels,
    sides: [View; 2],
) -> (Vec<usize>, [View; 2]) {
    let [inner, ones] = &sides;
    let is_sum = graph[ones].op == Op::Ones
        && ones.labels() & !inner.labels() == 0
        && ones.labels() & kept == 0;
    let mut lens = lens.to_vec();
    match &graph[inner].op {
        Op::Product(factors)
            if is_sum
                && graph[inner].summed() == 0
                && factors.iter().all(|factor| graph[factor].encrypted) =>
        {
            let factors = graph.opened(inner, &mut lens);
            (lens, factors)
        }
        _ => (lens, sides),
    }
}

/// The two encrypted terms of a sum, if one of them lacks some of the labels that are not `kept`.
fn shifted(graph: &Graph, lens: &[usize], kept: Labels, view: &View) -> Option<Shifted> {
    matches!(graph[view].op, Op::Add(_)).then_some(())?;
    let mut terms = graph.opened(view, &mut lens.to_vec());
    terms.sort_by_key(|term| term.labels() != view.labels());
    let [table, row] = terms;
    let summed = view.labels() & !row.labels();
    let suits = table.labels() == view.labels() && summed != 0 && summed & kept == 0;
    (suits && graph[&table].encrypted && graph[&row].encrypted).then_some(Shifted {
        table,
        row,
        summed,
    })
}

fn multiplied_out(
    graph: &mut Graph,
    lens: &[usize],
    kept: Labels,
    [one, other]: &[View; 2],
) -> Option<View> {
    let left = shifted(graph, lens, kept, one)?;
    if graph[other].op == Op::Ones
        && other.labels() == left.summed
        && one.labels() & !kept == left.summed
    {
        return Some(total(graph, lens, &left));
    }
    let right = shifted(graph, lens, kept, other).filter(|right| right.summed == left.summed)?;
    let of_left = table_sum(graph, lens, &left);
    let tables = graph.product(lens, kept, [left.table.clone(), right.table.clone()]);
    let mixed = graph.product(lens, kept, [of_left, right.row.clone()]);
    let sum = graph.add(lens, [tables, mixed]);
    if is_centred(graph, lens, &right) {
        return Some(sum);
    }
    let of_right = total(graph, lens, &right);
    let rest = graph.product(lens, kept, [left.row, of_right]);
    Some(graph.add(lens, [sum, rest]))
}

/// ΣB.
fn table_sum(graph: &mut Graph, lens: &[usize], shifted: &Shifted) -> View {
    let ones = graph.ones(lens, shifted.summed);
    graph.product(lens, !shifted.summed, [shifted.table.clone(), ones])
}

/// ΣB + n·v.
fn total(graph: &mut Graph, lens: &[usize], shifted: &Shifted) -> View {
    let of_table = table_sum(graph, lens, shifted);
    let count = graph.number(volume(lens, shifted.summed));
    let of_row = graph.product(lens, !0, [shifted.row.clone(), count]);
    graph.add(lens, [of_table, of_row])
}

/// Whether the row is minus the mean of the table.
fn is_centred(graph: &mut Graph, lens: &[usize], shifted: &Shifted) -> bool {
    let node = &graph[&shifted.row];
    if !matches!(node.op, Op::Product(_)) || node.summed() != 0 {
        return false;
    }
    let [sum, factor] = graph.opened(&shifted.row, &mut lens.to_vec());
    let is_reciprocal =
        |number: f64| (number * volume(lens, shifted.summed) + 1.0).abs() <= 4.0 * f64::EPSILON;
    graph[&factor].number().is_some_and(is_reciprocal) && sum == table_sum(graph, lens, shifted)
}
