//! Evaluates an imported formula in the clear, one entry at a time.
//!
//! The language's own parser brings the text down to steps in index notation, so this checks what
//! the planner would read.

use cipherblas_base::{Error, Result};
use cipherblas_formula::graph::Op;
use cipherblas_formula::language::Formula;
use cipherblas_formula::language::function::{End, Function, Relation};
use cipherblas_formula::language::skeleton::{Action, Sliding, Step};
use cipherblas_formula::limits::Limits;
use cipherblas_onnx::Model;
use ndarray::{ArrayD, ArrayViewD, Axis, Dimension, indices};

/// The results of a model, for `inputs` in the order of [`Model::inputs`].
pub fn evaluate(model: &Model, inputs: &[ArrayD<f64>]) -> Result<Vec<ArrayD<f64>>> {
    let names = model.inputs().iter().map(|input| &input.name);
    let weights = model.weights().iter().map(|(name, weight)| (name, weight));
    let operands = Vec::from_iter(names.zip(inputs).chain(weights));
    let shapes = Vec::from_iter(
        operands
            .iter()
            .map(|(name, array)| (&name[..], array.shape())),
    );

    let mut limits = Limits::default();
    limits.formula_bytes = u64::MAX;
    let skeleton = Formula::parse(model.formula(), limits)?.skeleton(&shapes);
    let skeleton = skeleton.filter(|skeleton| skeleton.fits).ok_or_else(|| {
        Error::Invalid(format!(
            "the shapes {shapes:?} do not suit\n{}",
            model.formula()
        ))
    })?;
    let mut values = Vec::<ArrayD<f64>>::new();
    for step in &skeleton.steps {
        let sides = Vec::from_iter(step.sides.iter().map(|side| values[side.step].view()));
        values.push(match step.action {
            Action::Operand(place) => operands[place].1.clone(),
            _ => value(step, &sides),
        });
    }
    Ok(skeleton
        .results
        .iter()
        .map(|&step| values[step].clone())
        .collect())
}

fn value(step: &Step, sides: &[ArrayViewD<f64>]) -> ArrayD<f64> {
    let each = |entry: &dyn Fn(&[usize]) -> f64| {
        ArrayD::from_shape_fn(step.shape(), |place| entry(place.slice()))
    };
    match step.action {
        Action::Select(..) => selected(step, &sides[0]),
        Action::Convolution(sliding) => each(&|place| convolved(sliding, sides, place)),
        Action::Function(Function::Softmax(axis)) => {
            let mut shares = sides[0].to_owned();
            for mut line in shares.lanes_mut(Axis(axis)) {
                let largest = line.fold(f64::MIN, |largest, &entry| largest.max(entry));
                line.mapv_inplace(|entry| (entry - largest).exp());
                line /= line.sum();
            }
            shares
        }
        _ => each(&|place| {
            let terms = indices(&step.lens[step.rank..]).into_iter();
            let mut labels = [place, &step.lens[step.rank..]].concat();
            let terms = terms.map(|inner| {
                labels[step.rank..].copy_from_slice(inner.slice());
                term(step, sides, &labels)
            });
            combined(step, &Vec::from_iter(terms))
        }),
    }
}

/// What a step computes where its labels have these places.
fn term(step: &Step, sides: &[ArrayViewD<f64>], labels: &[usize]) -> f64 {
    let side = |side: usize| {
        let axes = &step.sides[side].labels;
        let mut place = [0; 8];
        for (own, label) in place.iter_mut().zip(axes) {
            *own = label.map_or(0, |label| labels[label]);
        }
        sides[side][&place[..axes.len()]]
    };
    match step.action {
        Action::Number(bits) | Action::Folded(bits) => f64::from_bits(bits),
        Action::Constant(Op::Ones) => 1.0,
        Action::Constant(Op::Identity) => (labels[0] == labels[1]).into(),
        Action::Sum | Action::Join => side(0) + side(1),
        Action::Difference => side(0) - side(1),
        Action::Product | Action::MatMul | Action::Contraction => side(0) * side(1),
        Action::Quotient => side(0) / side(1),
        Action::Negation => -side(0),
        Action::Power(power) => side(0).powi(power as i32),
        Action::Function(Function::Entrywise(curve)) => curve.at(side(0)),
        Action::Function(Function::Comparison(Relation::Equal)) => (side(0) == side(1)).into(),
        Action::Moved
        | Action::Centred(_)
        | Action::Reduction
        | Action::Function(Function::Extreme(_) | Function::ArgExtreme(_)) => side(0),
        ref other => panic!("the importer writes no {other:?}"),
    }
}

/// One entry of a step, from its terms along the labels that it reduces.
fn combined(step: &Step, terms: &[f64]) -> f64 {
    let best = |end| {
        let sign = if end == End::Largest { 1.0 } else { -1.0 };
        let better = |best: usize, place: usize| {
            if sign * terms[place] > sign * terms[best] {
                place
            } else {
                best
            }
        };
        (0..terms.len()).fold(0, better)
    };
    match step.action {
        Action::Function(Function::Extreme(end)) => terms[best(end)],
        Action::Function(Function::ArgExtreme(end)) => best(end) as f64,
        _ => {
            let divisor = step
                .ddof
                .map_or(1.0, |ddof| terms.len() as f64 - ddof as f64);
            terms.iter().sum::<f64>() / divisor
        }
    }
}

fn selected(step: &Step, side: &ArrayViewD<f64>) -> ArrayD<f64> {
    let Action::Select(start, selection) = &step.action else {
        panic!("this step is no selection");
    };
    let outer = step.shape()[..*start].iter().product::<usize>();
    let inner = step.shape()[start + selection.output_axes..]
        .iter()
        .product::<usize>();
    let outputs = step.shape()[*start..][..selection.output_axes]
        .iter()
        .product();
    let side = side
        .to_shape([outer, side.len() / outer / inner, inner])
        .unwrap();
    let mut result = ndarray::Array3::zeros([outer, outputs, inner]);
    for run in &selection.runs {
        for index in 0..run.count {
            let input = run
                .input
                .wrapping_add_signed(index as isize * run.input_step);
            let mut output = result.index_axis_mut(Axis(1), run.output + index * run.output_step);
            output.assign(&side.index_axis(Axis(1), input));
        }
    }
    result.into_shape_with_order(step.shape()).unwrap()
}

/// One entry of the convolution of a batch of images. A kernel of two axes keeps the channels apart.
fn convolved(sliding: Sliding, sides: &[ArrayViewD<f64>], place: &[usize]) -> f64 {
    let [image, kernel] = sides else {
        panic!("a convolution has two sides");
    };
    let (kernel, first_channel) = match kernel.ndim() {
        2 => (kernel.view().insert_axis(Axis(0)), place[1]),
        _ => (kernel.index_axis(Axis(0), place[1]), 0),
    };
    let term = |(tap, weight): (ndarray::IxDyn, &f64)| {
        let along = |side: usize| {
            (place[2 + side] * sliding.stride[side] + tap[1 + side])
                .checked_sub(sliding.padding[side])
        };
        Some(weight * image.get([place[0], first_channel + tap[0], along(0)?, along(1)?])?)
    };
    kernel.indexed_iter().filter_map(term).sum()
}
