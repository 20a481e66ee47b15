//! Layers that normalise.

use cipherblas_base::Result;

use super::arithmetic::{Operation, binary, root};
use super::reshaping::{flattened, reshaped};
use crate::refusal::{damaged, unsupported};
use crate::script::literal;
use crate::shape::{Len, broadcast, joined, mismatch};
use crate::step::Step;
use crate::value::Value;

/// Before this version, a softmax runs over all axes from its own on.
const SOFTMAX_OF_ONE_AXIS: i64 = 13;

/// The four trained vectors fold into a scale and a shift. Only training reads the `momentum`.
pub(super) fn batch(step: &mut Step) -> Result<Value> {
    step.require("training_mode", 0)?;
    step.require("spatial", 1)?;
    // Before `training_mode` was an attribute, a node showed that mode by giving its statistics.
    if step.node.output.iter().skip(1).any(|name| !name.is_empty()) {
        return Err(unsupported(
            "it is in training mode; export the model after `eval()`",
        ));
    }
    let value = step.input(0)?;
    let channels = value
        .shape
        .get(1)
        .ok_or_else(|| damaged("its input has no channels"))?;
    let mut by_channel = vec![Len::Fixed(1); value.rank() - 1];
    by_channel[0] = Len::Fixed(channels.within_row()?);
    let mut vector = |place| {
        let given = step.input(place)?;
        reshaped(step, &given, by_channel.clone())
    };
    let [gain, bias, mean, variance] = [vector(1)?, vector(2)?, vector(3)?, vector(4)?];

    let epsilon = Value::scalar("epsilon", step.float("epsilon", 1e-5)?)?;
    let variance = binary(step, Operation::Add, &variance, &epsilon)?;
    let deviation = root(step, &variance)?;
    let scale = binary(step, Operation::Divide, &gain, &deviation)?;
    let scaled_mean = binary(step, Operation::Multiply, &mean, &scale)?;
    let shift = binary(step, Operation::Subtract, &bias, &scaled_mean)?;
    let scale = step.term(&scale)?;
    let shift = step.term(&shift)?;
    step.map(&value, |x| format!("{x} * {scale} + {shift}"))
}

pub(super) fn layer(step: &mut Step) -> Result<Value> {
    step.require("stash_type", 1)?;
    let value = step.input(0)?;
    let normalised = &value.shape[step.axis(-1, value.rank())?..];
    let lens = normalised
        .iter()
        .map(|len| len.within_row())
        .collect::<Result<Vec<_>>>()?;
    let mut arguments = vec![format!("[{}]", joined(lens))];
    for weight in [Some(step.input(1)?), step.optional_input(2)]
        .into_iter()
        .flatten()
    {
        if broadcast(&value.shape, &weight.shape)? != value.shape {
            return Err(mismatch(&value.shape, &weight.shape));
        }
        arguments.push(step.term(&weight)?);
    }
    let epsilon = literal(step.float("epsilon", 1e-5)?);
    step.map(&value, |x| {
        format!("layer_norm({x}, {}, eps={epsilon})", joined(arguments))
    })
}

pub(super) fn softmax(step: &mut Step) -> Result<Value> {
    let value = step.input(0)?;
    if step.setting.version >= SOFTMAX_OF_ONE_AXIS {
        return softmax_along(step, &value, step.axis(-1, value.rank())?);
    }
    let matrix = flattened(step, &value, step.axis(1, value.rank())?)?;
    let shares = softmax_along(step, &matrix, 1)?;
    reshaped(step, &shares, value.shape)
}

pub(super) fn softmax_along(step: &mut Step, value: &Value, axis: usize) -> Result<Value> {
    value.shape[axis].within_row()?;
    step.map(value, |x| format!("softmax({x}, {axis})"))
}

pub(super) fn log_softmax(step: &mut Step) -> Result<Value> {
    let shares = softmax(step)?;
    step.map(&shares, |x| format!("log({x})"))
}
