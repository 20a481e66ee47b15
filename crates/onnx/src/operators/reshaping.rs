//! Operators that keep every entry, and change only the axes.

use cipherblas_base::{Result, limits};

use crate::refusal::{damaged, unsupported};
use crate::shape::{self, Len, ROWS, joined, mismatch, volume};
use crate::step::{Step, missing};
use crate::value::{Origin, Value};

pub(super) fn reshaped(step: &mut Step, value: &Value, shape: Vec<Len>) -> Result<Value> {
    if volume(&shape) != volume(&value.shape) {
        return Err(mismatch(&value.shape, &shape));
    }
    if shape == value.shape {
        return Ok(value.clone());
    }
    if let Some(constant) = value.as_constant() {
        let lens = Vec::from_iter(shape.iter().map(|len| len.places()));
        step.budget.spend(&lens)?;
        let entries = constant.entries.to_shape(lens).map_err(damaged)?;
        return Ok(Value::constant(
            &constant.name,
            entries.into_owned(),
            value.is_integer,
        ));
    }
    // The rows stay apart only if as many places come before their axis as did.
    let before_rows = |shape: &[Len]| {
        let axis = shape.iter().position(|len| len.fixed().is_none())?;
        Some(volume(&shape[..axis]))
    };
    if before_rows(&shape) != before_rows(&value.shape) {
        return Err(shape::mixes_rows());
    }
    let source = match value.origin() {
        Origin::Reshaped(source) => source.clone(),
        _ => step.term(value)?,
    };
    Ok(step
        .script
        .reshape(source, shape)?
        .with_type(value.is_integer))
}

/// `order` has each axis of the value once.
pub(super) fn permuted(step: &mut Step, value: &Value, order: &[usize]) -> Result<Value> {
    if order.is_sorted() {
        return Ok(value.clone());
    }
    if let Some(constant) = value.as_constant() {
        step.budget.spend(constant.entries.shape())?;
        let entries = constant.entries.view().permuted_axes(order).to_owned();
        return Ok(Value::constant(&constant.name, entries, value.is_integer));
    }
    let expression = format!("permute({}, {})", step.term(value)?, joined(order));
    let shape = order.iter().map(|&axis| value.shape[axis]).collect();
    Ok(step.assign(expression, shape)?.with_type(value.is_integer))
}

pub(super) fn reshape(step: &mut Step) -> Result<Value> {
    let value = step.input(0)?;
    let target = step.input(1)?.list("shape")?;
    let keeps_zeros = step.flag("allowzero", false)?;
    let declared_rows = step
        .setting
        .declared_rows
        .filter(|_| value.shape.first() == Some(&ROWS));
    let misfit = || damaged("its new shape does not fit its input");

    let mut shape = Vec::new();
    let mut inferred = None;
    for (axis, &len) in target.iter().enumerate() {
        shape.push(
            if len.is_nan() || axis == 0 && declared_rows.is_some_and(|rows| rows as f64 == len) {
                ROWS
            } else if len == 0.0 && !keeps_zeros {
                *value.shape.get(axis).ok_or_else(misfit)?
            } else if len == -1.0 && inferred.is_none() {
                inferred = Some(axis);
                Len::Fixed(1)
            } else if len >= 0.0 && len.fract() == 0.0 {
                Len::Fixed(len as usize)
            } else {
                return Err(misfit());
            },
        );
    }
    if let Some(axis) = inferred {
        let whole = volume(&value.shape);
        let known = volume(&shape);
        let places = whole
            .places()
            .checked_div(known.places())
            .ok_or_else(misfit)?;
        shape[axis] = match (whole, known) {
            (Len::PerRow(_), Len::Fixed(_)) => Len::PerRow(places),
            _ => Len::Fixed(places),
        };
    }
    if volume(&shape).fixed().is_some() && volume(&value.shape).fixed().is_none() {
        return Err(unsupported(
            "its new shape fixes the number of rows, which the input leaves open",
        ));
    }
    reshaped(step, &value, shape)
}

/// The matrix whose columns are the axes from `axis` on.
pub(super) fn flattened(step: &mut Step, value: &Value, axis: usize) -> Result<Value> {
    let (before, after) = value.shape.split_at(axis);
    reshaped(step, value, vec![volume(before), volume(after)])
}

pub(super) fn flatten(step: &mut Step) -> Result<Value> {
    let value = step.input(0)?;
    // The cut may also come after the last axis.
    let axis = match step.integer("axis", 1)? {
        given if given == value.rank() as i64 => value.rank(),
        given => shape::place(given, value.rank())?,
    };
    flattened(step, &value, axis)
}

pub(super) fn squeeze(step: &mut Step) -> Result<Value> {
    let value = step.input(0)?;
    let dropped = match step.integers_or_input("axes", 1)? {
        Some(axes) => shape::axes(&axes, value.rank())?,
        None => {
            Vec::from_iter((0..value.rank()).filter(|&axis| value.shape[axis] == Len::Fixed(1)))
        }
    };
    for &axis in &dropped {
        value.shape[axis].within_row()?;
    }
    let kept = (0..value.rank()).filter(|axis| !dropped.contains(axis));
    let shape = kept.map(|axis| value.shape[axis]).collect();
    reshaped(step, &value, shape)
}

pub(super) fn unsqueeze(step: &mut Step) -> Result<Value> {
    let value = step.input(0)?;
    let given = step
        .integers_or_input("axes", 1)?
        .ok_or_else(|| missing("axes"))?;
    let rank = value.rank() + given.len();
    limits::check("the number of axes", rank as u64, limits::RANK)?;
    let mut added = shape::axes(&given, rank)?;
    added.sort_unstable();
    let mut shape = value.shape.clone();
    for axis in added {
        shape.insert(axis, Len::Fixed(1));
    }
    reshaped(step, &value, shape)
}

pub(super) fn transpose(step: &mut Step) -> Result<Value> {
    let value = step.input(0)?;
    let order = match step.integers("perm")? {
        Some(order) => shape::axes(order, value.rank())?,
        None => (0..value.rank()).rev().collect(),
    };
    if order.len() != value.rank() {
        return Err(damaged("its `perm` leaves out an axis"));
    }
    permuted(step, &value, &order)
}
