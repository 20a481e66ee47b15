//! Operators that reduce axes to one entry.

use cipherblas_base::Result;

use super::arithmetic::root;
use crate::refusal::{damaged, unsupported};
use crate::shape::{self, Len, joined};
use crate::step::Step;
use crate::value::Value;

/// The language's `word` along these axes, which the value has.
pub(super) fn reduced(
    step: &mut Step,
    word: &str,
    value: &Value,
    axes: &[usize],
    keeps_axes: bool,
) -> Result<Value> {
    if value.is_integer && word == "mean" {
        return Err(unsupported("it divides integers"));
    }
    let along = match axes {
        [] => return Ok(value.clone()),
        [axis] => axis.to_string(),
        _ => format!("({})", joined(axes)),
    };
    let mut shape = Vec::new();
    for (axis, &len) in value.shape.iter().enumerate() {
        if axes.contains(&axis) {
            len.within_row()?;
            shape.extend(keeps_axes.then_some(Len::Fixed(1)));
        } else {
            shape.push(len);
        }
    }
    let keeping = if keeps_axes { ", keepdims=True" } else { "" };
    let expression = format!("{word}({}, {along}{keeping})", step.term(value)?);
    Ok(step.assign(expression, shape)?.with_type(value.is_integer))
}

/// Reduces a value along the axes that a `Reduce` node names.
fn reduced_by_node(step: &mut Step, word: &str, value: &Value) -> Result<Value> {
    let given = step.integers_or_input("axes", 1)?.unwrap_or_default();
    let axes = if given.is_empty() && !step.flag("noop_with_empty_axes", false)? {
        (0..value.rank()).collect()
    } else {
        shape::axes(&given, value.rank())?
    };
    reduced(step, word, value, &axes, step.flag("keepdims", true)?)
}

pub(super) fn reduce(step: &mut Step, word: &str) -> Result<Value> {
    reduced_by_node(step, word, &step.input(0)?)
}

pub(super) fn euclidean_norm(step: &mut Step) -> Result<Value> {
    let value = step.input(0)?;
    if value.is_integer {
        return Err(unsupported("it rounds reals to integers"));
    }
    let squares = step.map(&value, |x| format!("{x} ** 2"))?;
    let sums = reduced_by_node(step, "sum", &squares)?;
    root(step, &sums)
}

pub(super) fn global_pool(step: &mut Step, word: &str) -> Result<Value> {
    let image = step.input(0)?;
    if image.rank() < 3 {
        return Err(damaged("its input needs rows, channels and a further axis"));
    }
    reduced(step, word, &image, &Vec::from_iter(2..image.rank()), true)
}

/// `argmax` or `argmin`.
pub(super) fn place_of(step: &mut Step, word: &str) -> Result<Value> {
    step.require("select_last_index", 0)?;
    let value = step.input(0)?;
    let axis = step.axis(0, value.rank())?;
    let places = reduced(step, word, &value, &[axis], step.flag("keepdims", true)?)?;
    Ok(places.with_type(true))
}
