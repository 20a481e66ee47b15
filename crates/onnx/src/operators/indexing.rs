//! Operators that pick or join entries along an axis.

use cipherblas_base::Result;
use ndarray::{Axis, concatenate};

use super::reshaping::reshaped;
use crate::refusal::{damaged, unsupported};
use crate::shape::{self, Len, joined, mismatch};
use crate::step::{Step, missing};
use crate::value::Value;

fn with_len(shape: &[Len], axis: usize, len: usize) -> Vec<Len> {
    let mut shape = shape.to_vec();
    shape[axis] = Len::Fixed(len);
    shape
}

/// `index` is a slice or a list, which leaves `count` places along the axis.
fn indexed(
    step: &mut Step,
    value: &Value,
    axis: usize,
    index: &str,
    count: usize,
) -> Result<Value> {
    let expression = format!("{}[{}{index}]", step.term(value)?, ":, ".repeat(axis));
    let picked = step.assign(expression, with_len(&value.shape, axis, count))?;
    Ok(picked.with_type(value.is_integer))
}

/// The entries at these `places`, all of which the axis has.
pub(super) fn picked(
    step: &mut Step,
    value: &Value,
    axis: usize,
    places: &[usize],
) -> Result<Value> {
    if let Some(constant) = value.as_constant() {
        let mut lens = constant.entries.shape().to_vec();
        lens[axis] = places.len();
        step.budget.spend(&lens)?;
        let entries = constant.entries.select(Axis(axis), places);
        return Ok(Value::constant(&constant.name, entries, value.is_integer));
    }
    let is_run = places.windows(2).all(|pair| pair[0] + 1 == pair[1]);
    match places.first() {
        Some(&start) if is_run => narrowed(step, value, axis, start, places.len()),
        _ => indexed(
            step,
            value,
            axis,
            &format!("[{}]", joined(places)),
            places.len(),
        ),
    }
}

/// The `count` places from `start` on, all of which the axis has.
pub(super) fn narrowed(
    step: &mut Step,
    value: &Value,
    axis: usize,
    start: usize,
    count: usize,
) -> Result<Value> {
    if value.shape[axis] == Len::Fixed(count) {
        return Ok(value.clone());
    }
    indexed(
        step,
        value,
        axis,
        &format!("{start}:{}", start + count),
        count,
    )
}

/// The entries at constant `indices`, as one axis.
pub(super) fn gathered(
    step: &mut Step,
    value: &Value,
    axis: usize,
    indices: &Value,
) -> Result<Value> {
    let len = value.shape[axis].within_row()?;
    let places = indices
        .integers("indices")?
        .into_iter()
        .map(|index| shape::place(index, len));
    picked(step, value, axis, &places.collect::<Result<Vec<_>>>()?)
}

pub(super) fn gather(step: &mut Step) -> Result<Value> {
    let value = step.input(0)?;
    let indices = step.input(1)?;
    let axis = step.axis(0, value.rank())?;
    let picked = gathered(step, &value, axis, &indices)?;
    let shape = [
        &value.shape[..axis],
        &indices.shape,
        &value.shape[axis + 1..],
    ]
    .concat();
    reshaped(step, &picked, shape)
}

pub(super) fn slice(step: &mut Step) -> Result<Value> {
    let mut value = step.input(0)?;
    let starts = step
        .integers_or_input("starts", 1)?
        .ok_or_else(|| missing("starts"))?;
    let ends = step
        .integers_or_input("ends", 2)?
        .ok_or_else(|| missing("ends"))?;
    let axes = step
        .integers_or_input("axes", 3)?
        .unwrap_or_else(|| (0..starts.len() as i64).collect());
    let strides = step
        .integers_or_input("steps", 4)?
        .unwrap_or_else(|| vec![1; starts.len()]);
    if [ends.len(), axes.len(), strides.len()] != [starts.len(); 3] || strides.contains(&0) {
        return Err(damaged(
            "each of its axes needs a start, an end and a step that is not 0",
        ));
    }
    for (place, axis) in shape::axes(&axes, value.rank())?.into_iter().enumerate() {
        // Exporters write `:` as a slice up to the largest integer.
        let is_whole = starts[place] == 0 && ends[place] == i64::MAX && strides[place] == 1;
        if !is_whole {
            value = sliced(
                step,
                &value,
                axis,
                [starts[place], ends[place]],
                strides[place],
            )?;
        }
    }
    Ok(value)
}

fn sliced(
    step: &mut Step,
    value: &Value,
    axis: usize,
    ends: [i64; 2],
    stride: i64,
) -> Result<Value> {
    let len = value.shape[axis].within_row()? as i64;
    if len == 0 {
        return Ok(value.clone());
    }
    let [start, stop] = ends.map(|end| if end < 0 { end + len } else { end });
    // A step past the whole axis takes one place, as a step of its length does.
    let stride = stride.clamp(-len, len);
    let [start, stop] = if stride > 0 {
        [start.clamp(0, len), stop.clamp(0, len)]
    } else {
        [start.clamp(0, len - 1), stop.clamp(-1, len - 1)]
    };
    let distance = ((stop - start) * stride.signum()).max(0);
    let count = distance.unsigned_abs().div_ceil(stride.unsigned_abs()) as usize;
    if value.as_constant().is_some() {
        step.budget.spend(&[count])?;
        let places =
            Vec::from_iter((0..count as i64).map(|index| (start + index * stride) as usize));
        return picked(step, value, axis, &places);
    }
    match (stride, stop) {
        (1, _) => narrowed(step, value, axis, start as usize, count),
        // In a formula, the stop -1 would count from the end.
        (_, -1) => indexed(step, value, axis, &format!("{start}::{stride}"), count),
        _ => indexed(
            step,
            value,
            axis,
            &format!("{start}:{stop}:{stride}"),
            count,
        ),
    }
}

pub(super) fn concat(step: &mut Step) -> Result<Value> {
    let parts = step.all_inputs()?;
    let axis = step
        .optional_integer("axis")?
        .ok_or_else(|| missing("axis"))?;
    concatenated(step, &parts, shape::place(axis, parts[0].rank())?)
}

/// There is at least one part, and it has the `axis`.
pub(super) fn concatenated(step: &mut Step, parts: &[Value], axis: usize) -> Result<Value> {
    let first = &parts[0];
    if parts.len() == 1 {
        return Ok(first.clone());
    }
    let mut total = 0;
    for part in parts {
        if part.rank() != first.rank()
            || with_len(&part.shape, axis, 0) != with_len(&first.shape, axis, 0)
        {
            return Err(mismatch(&first.shape, &part.shape));
        }
        total += part.shape[axis].within_row()?;
    }
    let shape = with_len(&first.shape, axis, total);
    if let Some(constants) = parts
        .iter()
        .map(Value::as_constant)
        .collect::<Option<Vec<_>>>()
    {
        step.budget
            .spend(&Vec::from_iter(shape.iter().map(|len| len.places())))?;
        let views = Vec::from_iter(constants.iter().map(|constant| constant.entries.view()));
        let entries = concatenate(Axis(axis), &views).map_err(unsupported)?;
        return Ok(Value::constant(
            &constants[0].name,
            entries,
            first.is_integer,
        ));
    }
    let terms = parts
        .iter()
        .map(|part| step.term(part))
        .collect::<Result<Vec<_>>>()?;
    let expression = format!("concatenate([{}], {axis})", joined(terms));
    Ok(step.assign(expression, shape)?.with_type(first.is_integer))
}
