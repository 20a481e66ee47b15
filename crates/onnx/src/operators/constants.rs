//! Operators that leave no statement in the formula.

use cipherblas_base::Result;
use ndarray::{Array1, arr0};

use crate::proto::data_type::{DOUBLE, FLOAT, INT32, INT64};
use crate::refusal::{damaged, unsupported};
use crate::shape::{Len, ROWS};
use crate::step::{Step, missing, refused};
use crate::value::{ROW_COUNT, Value};

pub(super) fn constant(step: &mut Step) -> Result<Value> {
    let ([attribute], [name]) = (&step.node.attribute[..], &step.node.output[..]) else {
        return Err(damaged("it needs one value and one output"));
    };
    if let Some(number) = step.optional_float("value_float")? {
        return Value::scalar(name, number);
    }
    if let Some(number) = step.optional_integer("value_int")? {
        return Ok(Value::constant(name, arr0(number as f64).into_dyn(), true));
    }
    step.array(&attribute.name, name)?
        .ok_or_else(|| missing("value"))
}

pub(super) fn shape(step: &mut Step) -> Result<Value> {
    let shape = step.input(0)?.shape;
    let rank = shape.len() as i64;
    let clamped = |axis: i64| if axis < 0 { axis + rank } else { axis }.clamp(0, rank) as usize;
    let start = clamped(step.integer("start", 0)?);
    let end = clamped(step.integer("end", rank)?).max(start);
    let entry = |len: &Len| match *len {
        Len::Fixed(len) => Ok(len as f64),
        ROWS => Ok(ROW_COUNT),
        Len::PerRow(_) => Err(unsupported(
            "it takes a length that is a multiple of the rows",
        )),
    };
    let entries = shape[start..end]
        .iter()
        .map(entry)
        .collect::<Result<Array1<_>>>()?;
    Ok(Value::constant("shape", entries.into_dyn(), true))
}

/// A formula computes in `f64`, so a cast that rounds no more than `f32` changes nothing. The
/// attributes `saturate` and `round_mode` concern only floats of eight bits, which are refused.
pub(super) fn cast(step: &mut Step) -> Result<Value> {
    let value = step.input(0)?;
    let target = step.optional_integer("to")?.ok_or_else(|| missing("to"))?;
    match (i32::try_from(target), value.as_constant()) {
        (Ok(FLOAT | DOUBLE), _) => Ok(value.with_type(false)),
        (Ok(INT32 | INT64), _) if value.is_integer => Ok(value),
        (Ok(INT32 | INT64), Some(constant)) => {
            let entries = constant.numbers()?;
            let whole = step.fold(&constant.name, entries.shape(), || entries.mapv(f64::trunc))?;
            Ok(whole.with_type(true))
        }
        (Ok(INT32 | INT64), None) => Err(unsupported("it rounds reals to integers")),
        _ => Err(refused("to", target)),
    }
}

/// Outside of training, dropout keeps every entry whatever its ratio and seed.
pub(super) fn dropout(step: &mut Step) -> Result<Value> {
    if step
        .optional_input(2)
        .is_some_and(|training| training.as_number() != Some(0.0))
    {
        return Err(unsupported(
            "it is in training mode; export the model after `eval()`",
        ));
    }
    step.input(0)
}
