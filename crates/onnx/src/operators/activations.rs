//! Functions of each entry.

use std::f64::consts::FRAC_1_SQRT_2;

use cipherblas_base::Result;

use super::arithmetic::extreme_of;
use crate::refusal::unsupported;
use crate::script::literal;
use crate::shape::broadcast;
use crate::step::Step;
use crate::value::{Erf, Kind, Origin, Value};

/// An exporter stores √2 as an `f32`, which is within 2^-24 of it.
const ROOT_TOLERANCE: f64 = 1e-6;

/// An operator that the language has as this `word`.
pub(super) fn word(step: &mut Step, word: &str) -> Result<Value> {
    step.map(&step.input(0)?, |x| format!("{word}({x})"))
}

pub(super) fn sigmoid(step: &mut Step) -> Result<Value> {
    let argument = step.term(&step.input(0)?)?;
    Ok(word(step, "sigmoid")?.with_origin(Origin::Sigmoid(argument)))
}

pub(super) fn erf(step: &mut Step) -> Result<Value> {
    let value = step.input(0)?;
    match value.origin() {
        Origin::Scaled(argument, factor) if (factor - FRAC_1_SQRT_2).abs() < ROOT_TOLERANCE => {
            Ok(value.with_kind(Kind::Erf(Erf {
                argument: argument.clone(),
                scale: 1.0,
                offset: 0.0,
            })))
        }
        _ => Err(unsupported(
            "this operator is supported only as a part of a GELU",
        )),
    }
}

pub(super) fn gelu(step: &mut Step) -> Result<Value> {
    if step.choice("approximate", &["none", "tanh"])? == "none" {
        return word(step, "gelu");
    }
    step.map(&step.input(0)?, |x| {
        format!("gelu({x}, approximate='tanh')")
    })
}

pub(super) fn swish(step: &mut Step) -> Result<Value> {
    let alpha = step.float("alpha", 1.0)?;
    if alpha == 1.0 {
        return word(step, "silu");
    }
    step.map(&step.input(0)?, |x| {
        format!("{x} * sigmoid({x} * {})", literal(alpha))
    })
}

pub(super) fn leaky_relu(step: &mut Step) -> Result<Value> {
    let slope = literal(step.float("alpha", 0.01)?);
    step.map(&step.input(0)?, |x| format!("leaky_relu({x}, {slope})"))
}

pub(super) fn parametric_relu(step: &mut Step) -> Result<Value> {
    let value = step.input(0)?;
    let slope = step.input(1)?;
    let shape = broadcast(&value.shape, &slope.shape)?;
    let x = step.term(&value)?;
    let slope = step.term(&slope)?;
    step.assign(format!("relu({x}) * (1 - {slope}) + {x} * {slope}"), shape)
}

pub(super) fn clip(step: &mut Step) -> Result<Value> {
    let mut value = step.input(0)?;
    for (place, name, word) in [(1, "min", "maximum"), (2, "max", "minimum")] {
        let listed = step
            .optional_float(name)?
            .map(|end| Value::scalar(name, end))
            .transpose()?;
        for end in listed.into_iter().chain(step.optional_input(place)) {
            // Exporters write the largest `f32` for an end that is open.
            if end
                .as_number()
                .is_none_or(|number| number.abs() < f32::MAX.into())
            {
                value = extreme_of(step, word, &value, &end)?;
            }
        }
    }
    Ok(value)
}

pub(super) fn hard_sigmoid(step: &mut Step) -> Result<Value> {
    let slope = literal(step.float("alpha", 0.2)?);
    let offset = literal(step.float("beta", 0.5)?);
    let line = step.map(&step.input(0)?, |x| format!("{x} * {slope} + {offset}"))?;
    // Two ReLUs side by side take half the depth of a maximum within a minimum.
    step.map(&line, |line| format!("relu({line}) - relu({line} - 1)"))
}

pub(super) fn hard_swish(step: &mut Step) -> Result<Value> {
    step.map(&step.input(0)?, |x| {
        format!("{x} * (relu({x} + 3) - relu({x} - 3)) / 6")
    })
}
