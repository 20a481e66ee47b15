//! The operators of `ai.onnx.ml`, in which `skl2onnx` exports scalers and linear models.

use cipherblas_base::Result;

use super::arithmetic::{Operation, binary, root};
use super::indexing::gathered;
use super::norms::softmax_along;
use super::products::affine;
use super::reductions::reduced;
use super::reshaping::{permuted, reshaped};
use crate::refusal::{damaged, unsupported};
use crate::script::literal;
use crate::shape::{Len, mismatch, volume};
use crate::step::{Step, missing};
use crate::value::{Kind, Value};

pub(super) fn scaler(step: &mut Step) -> Result<Value> {
    let mut value = step.input(0)?.with_type(false);
    for (name, operation) in [
        ("offset", Operation::Subtract),
        ("scale", Operation::Multiply),
    ] {
        if let Some(weight) = step.array(name, name)? {
            value = binary(step, operation, &value, &weight)?;
        }
    }
    Ok(value)
}

/// The input as a table, where a vector is one row.
fn table(step: &mut Step) -> Result<Value> {
    let value = step.input(0)?.with_type(false);
    match value.shape[..] {
        [len] => reshaped(step, &value, vec![Len::Fixed(1), len]),
        [_, _] => Ok(value),
        _ => Err(damaged("its input must be a table")),
    }
}

/// The scores of a linear model, which has a row of coefficients for each of its `outputs`.
fn scores(step: &mut Step, outputs: usize) -> Result<Value> {
    let table = table(step)?;
    let features = table.shape[1].within_row()?;
    let listed = step
        .array("coefficients", "coefficients")?
        .ok_or_else(|| missing("coefficients"))?;
    let shape = vec![Len::Fixed(outputs), Len::Fixed(features)];
    if volume(&shape) != volume(&listed.shape) {
        return Err(unsupported(
            "it needs one row of `coefficients` for each class or target",
        ));
    }
    let rows = reshaped(step, &listed, shape)?;
    let weights = permuted(step, &rows, &[1, 0])?;
    let intercepts = step.array("intercepts", "intercepts")?;
    if let Some(given) = intercepts
        .as_ref()
        .filter(|given| given.shape != [Len::Fixed(outputs)])
    {
        return Err(mismatch(&weights.shape, &given.shape));
    }
    affine(step, &table, &weights, intercepts.as_ref())
}

pub(super) fn regressor(step: &mut Step) -> Result<Value> {
    step.choice("post_transform", &["NONE"])?;
    let targets = usize::try_from(step.integer("targets", 1)?).map_err(damaged)?;
    scores(step, targets)
}

pub(super) fn classifier(step: &mut Step) -> Result<Value> {
    // It tells how the model was trained. Both values predict alike, through `post_transform`.
    step.flag("multi_class", false)?;
    let numbers = step.array("classlabels_ints", "labels")?;
    let texts = step.array("classlabels_strings", "labels")?;
    let labels = numbers
        .xor(texts)
        .ok_or_else(|| damaged("it needs one list of labels"))?;
    let scores = scores(step, volume(&labels.shape).places())?;
    let scores = match step.choice("post_transform", &["NONE", "LOGISTIC", "SOFTMAX"])? {
        "LOGISTIC" => step.map(&scores, |x| format!("sigmoid({x})"))?,
        "SOFTMAX" => softmax_along(step, &scores, 1)?,
        _ => scores,
    };
    // The transforms keep the order of the scores. A class that is taken from a result shows the
    // client nothing more than that result does.
    let classes = reduced(step, "argmax", &scores, &[1], false)?;
    step.second_output = Some(scores);
    labelled(step, &labels, &classes)
}

/// The label of each class. A text has no number, so its class stands for it.
fn labelled(step: &mut Step, labels: &Value, classes: &Value) -> Result<Value> {
    let classes = classes.clone().with_type(true);
    if matches!(labels.kind, Kind::Labels) {
        return Ok(classes);
    }
    // Labels are written into the formula, so reals, which may have been trained, are refused.
    if !labels.is_integer {
        return Err(unsupported("it looks up reals by a computed index"));
    }
    let labels = labels.integers("labels")?;
    if labels.iter().copied().eq(0..labels.len() as i64) {
        return Ok(classes);
    }
    step.map(&classes, |class| {
        let term = |(place, &label): (usize, &i64)| {
            format!("({class} == {place}) * {}", literal(label as f64))
        };
        Vec::from_iter(labels.iter().enumerate().map(term)).join(" + ")
    })
}

/// It picks columns by constant indices, or labels by computed ones.
pub(super) fn feature_extractor(step: &mut Step) -> Result<Value> {
    let value = step.input(0)?;
    let indices = step.input(1)?;
    let picked = match value.rank() {
        0 => return Err(damaged("its input has no axis")),
        1 if indices.as_constant().is_none() => labelled(step, &value, &indices)?,
        rank => gathered(step, &value, rank - 1, &indices)?,
    };
    if value.rank() > 1 {
        return Ok(picked);
    }
    reshaped(step, &picked, vec![Len::Fixed(1), volume(&picked.shape)])
}

pub(super) fn normalizer(step: &mut Step) -> Result<Value> {
    let value = step.input(0)?.with_type(false);
    if !matches!(value.rank(), 1 | 2) {
        return Err(damaged("its input must be a table"));
    }
    let last = [value.rank() - 1];
    let divisors = match step.choice("norm", &["MAX", "L1", "L2"])? {
        "MAX" => reduced(step, "max", &value, &last, true)?,
        "L1" => {
            let sizes = step.map(&value, |x| format!("abs({x})"))?;
            reduced(step, "sum", &sizes, &last, true)?
        }
        _ => {
            let squares = step.map(&value, |x| format!("{x} ** 2"))?;
            let sums = reduced(step, "sum", &squares, &last, true)?;
            root(step, &sums)?
        }
    };
    binary(step, Operation::Divide, &value, &divisors)
}
