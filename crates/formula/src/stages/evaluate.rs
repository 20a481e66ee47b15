//! The value of one step on plain arrays.

use cipherblas_base::Result;
use ndarray::{ArrayD, ArrayView1, ArrayViewD, Axis, Zip, arr0};

use super::systems::System;
use crate::bounds::{Bounds, Declared};
use crate::graph::Graph;
use crate::graph::arrays::aligned;
use crate::language::Reader;
use crate::language::function::{End, Function};
use crate::language::skeleton::{Action, Step};

/// A step's side with an axis for each of its labels.
pub(super) fn labelled<'a>(
    step: &Step,
    place: usize,
    side: ArrayViewD<'a, f64>,
) -> ArrayViewD<'a, f64> {
    aligned(side, &step.sides[place].view(), 0..step.lens.len())
}

/// An entry is NaN wherever one that it is computed from is, so that a skipped row stays marked.
pub(super) fn value(step: &Step, sides: &[ArrayViewD<f64>], text: &str) -> Result<ArrayD<f64>> {
    let side = |place: usize| labelled(step, place, sides[place].view());
    if let Some(number) = step.number() {
        return Ok(arr0(number).into_dyn());
    }
    Ok(match step.action {
        Action::Moved | Action::Centred(_) => side(0).to_owned(),
        Action::Negation => sides[0].mapv(|entry| -entry),
        Action::Power(power) => sides[0].mapv(|entry| entry.powi(power as i32)),
        Action::Sum | Action::Join => &side(0) + &side(1),
        Action::Difference => &side(0) - &side(1),
        Action::Product => &side(0) * &side(1),
        Action::Quotient => &side(0) / &side(1),
        Action::Function(Function::Entrywise(curve)) => sides[0].mapv(|entry| curve.at(entry)),
        Action::Function(Function::Comparison(relation)) => {
            let differences = &side(0) - &side(1);
            differences.mapv_into(|difference| {
                if difference.is_nan() {
                    difference
                } else {
                    relation.holds(difference, 0.0).into()
                }
            })
        }
        Action::Function(Function::Softmax(axis)) => softmax(sides[0].view(), Axis(axis)),
        Action::Function(Function::ArgSort(axis)) => argsort(sides[0].view(), Axis(axis)),
        Action::Function(Function::Extreme(end)) => side(0).map_axis(Axis(step.rank), |line| {
            arg_extreme(line, end).map_or(f64::NAN, |place| line[place])
        }),
        Action::Function(Function::ArgExtreme(end)) => side(0).map_axis(Axis(step.rank), |line| {
            arg_extreme(line, end).map_or(f64::NAN, |place| place as f64)
        }),
        Action::Function(Function::Solve) => {
            System::new(sides[0].view(), sides[1].view()).solution()
        }
        _ => by_graph(step, sides, text)?,
    })
}

/// Evaluates a sum or a product as the server's plain parts are.
fn by_graph(step: &Step, sides: &[ArrayViewD<f64>], text: &str) -> Result<ArrayD<f64>> {
    let declare = |side: &ArrayViewD<f64>| {
        Declared::new(
            "",
            false,
            Bounds::new(side.shape().into(), false, [-1.0, 1.0]),
        )
    };
    let mut graph = Graph::new(&Vec::from_iter(sides.iter().map(declare)));
    let mut reader = Reader::new(text, &mut graph);
    let operands = Vec::from_iter((0..sides.len()).map(|operand| reader.operand(operand)));
    let array = reader.step(step, &operands)?;
    Ok(graph
        .evaluate(&array.view, 0..step.rank, &|operand| sides[operand].view())
        .into_owned())
}

/// The first place of the entry at this end, or `None` if any is NaN.
pub(super) fn arg_extreme(line: ArrayView1<f64>, end: End) -> Option<usize> {
    let mut best = 0;
    for (place, entry) in line.indexed_iter() {
        if entry.is_nan() {
            return None;
        }
        if end.sign() * entry > end.sign() * line[best] {
            best = place;
        }
    }
    Some(best)
}

fn softmax(values: ArrayViewD<f64>, axis: Axis) -> ArrayD<f64> {
    let mut shares = values.to_owned();
    for mut line in shares.lanes_mut(axis) {
        // With the largest entry at 0, no power overflows.
        let largest = line.fold(f64::NEG_INFINITY, |largest, &entry| largest.max(entry));
        line.mapv_inplace(|entry| libm::exp(entry - largest));
        line /= line.sum();
    }
    shares
}

/// The places of a line, from that of its least entry up. Equal entries keep their order.
pub(super) fn sorted_places(line: ArrayView1<f64>) -> Vec<usize> {
    let mut places = Vec::from_iter(0..line.len());
    // Adding 0 makes -0 equal to 0.
    places.sort_by(|&one, &other| (line[one] + 0.0).total_cmp(&(line[other] + 0.0)));
    places
}

fn argsort(values: ArrayViewD<f64>, axis: Axis) -> ArrayD<f64> {
    let mut sorted = ArrayD::from_elem(values.shape(), f64::NAN);
    Zip::from(sorted.lanes_mut(axis))
        .and(values.lanes(axis))
        .for_each(|mut sorted, line| {
            if !line.iter().any(|entry| entry.is_nan()) {
                sorted
                    .iter_mut()
                    .zip(sorted_places(line))
                    .for_each(|(entry, place)| *entry = place as f64);
            }
        });
    sorted
}
