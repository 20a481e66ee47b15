//! Arithmetic entry by entry, and the activations that exporters spell out in it.

use cipherblas_base::Result;
use ndarray::Zip;

use crate::refusal::{damaged, unsupported};
use crate::script::literal;
use crate::shape::{Len, broadcast};
use crate::step::Step;
use crate::value::{Constant, Erf, Kind, Origin, Value};

/// The largest exponent of the language's `**`.
const LARGEST_POWER: f64 = 64.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Operation {
    fn symbol(self) -> char {
        match self {
            Self::Add => '+',
            Self::Subtract => '-',
            Self::Multiply => '*',
            Self::Divide => '/',
        }
    }

    fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
        }
    }
}

pub(super) fn of_two(step: &mut Step, operation: Operation) -> Result<Value> {
    binary(step, operation, &step.input(0)?, &step.input(1)?)
}

/// Folds two constants, and writes a statement for anything else.
pub(super) fn binary(
    step: &mut Step,
    operation: Operation,
    left: &Value,
    right: &Value,
) -> Result<Value> {
    let shape = broadcast(&left.shape, &right.shape)?;
    let is_integer = left.is_integer && right.is_integer;
    if let (Some(one), Some(other)) = (left.as_constant(), right.as_constant()) {
        return folded(step, operation, [one, other], &shape, is_integer);
    }
    if is_integer && operation == Operation::Divide {
        return Err(unsupported("it divides integers"));
    }

    let commutes = matches!(operation, Operation::Add | Operation::Multiply);
    let orders = [[left, right], [right, left]];
    let mut origin = Origin::Other;
    for &[one, other] in orders.iter().take(1 + usize::from(commutes)) {
        if one.shape != shape {
            continue;
        }
        if let Some(merged) = merged(step, operation, one, other)? {
            return Ok(merged);
        }
        if let (Some(name), Some(factor)) = (one.name(), factor(operation, other)) {
            origin = Origin::Scaled(name.into(), factor);
        }
    }
    let expression = format!(
        "{} {} {}",
        step.term(left)?,
        operation.symbol(),
        step.term(right)?
    );
    Ok(step
        .assign(expression, shape)?
        .with_origin(origin)
        .with_type(is_integer))
}

fn folded(
    step: &mut Step,
    operation: Operation,
    sides: [&Constant; 2],
    shape: &[Len],
    is_integer: bool,
) -> Result<Value> {
    let lens = Vec::from_iter(shape.iter().map(|len| len.places()));
    step.budget.spend(&lens)?;
    let left = sides[0].numbers()?.broadcast(&lens[..]);
    let right = sides[1].numbers()?.broadcast(&lens[..]);
    let (left, right) = left
        .zip(right)
        .ok_or_else(|| damaged("its constants do not broadcast"))?;
    let entries = Zip::from(left).and(right).map_collect(|&left, &right| {
        let entry = operation.apply(left, right);
        if is_integer { entry.trunc() } else { entry }
    });
    Value::finite(&sides[0].name, entries, is_integer)
}

/// What an operation multiplies by, if its `right` side is one number.
fn factor(operation: Operation, right: &Value) -> Option<f64> {
    match operation {
        Operation::Multiply => right.as_number(),
        Operation::Divide => right.as_number().map(f64::recip),
        Operation::Add | Operation::Subtract => None,
    }
}

/// The result, if it is a square, a SiLU or a step of a GELU. It has the shape of `one`.
fn merged(
    step: &mut Step,
    operation: Operation,
    one: &Value,
    other: &Value,
) -> Result<Option<Value>> {
    if let Kind::Erf(erf) = &one.kind {
        return toward_gelu(step, operation, erf, one, other);
    }
    if let Origin::Scaled(name, earlier) = one.origin()
        && factor(operation, other).is_some_and(|factor| factor * earlier == 1.0)
    {
        return Ok(Some(
            one.with_kind(Kind::Named(name.clone(), Origin::Other)),
        ));
    }
    let Some(name) = one.name().filter(|_| operation == Operation::Multiply) else {
        return Ok(None);
    };
    if other.name() == Some(name) {
        step.map(one, |x| format!("{x} ** 2")).map(Some)
    } else if matches!(other.origin(), Origin::Sigmoid(argument) if argument == name) {
        step.map(one, |x| format!("silu({x})")).map(Some)
    } else {
        Ok(None)
    }
}

/// GELU is x·(erf(x/√2) + 1)/2, and exporters multiply those three factors in any order.
fn toward_gelu(
    step: &mut Step,
    operation: Operation,
    erf: &Erf,
    value: &Value,
    other: &Value,
) -> Result<Option<Value>> {
    if let Some(number) = other.as_number() {
        let mut erf = erf.clone();
        erf.offset = operation.apply(erf.offset, number);
        erf.scale *= factor(operation, other).unwrap_or(1.0);
        return Ok(Some(value.with_kind(Kind::Erf(erf))));
    }
    let multiple = match other.origin() {
        _ if other.name() == Some(&erf.argument) => 1.0,
        Origin::Scaled(name, factor) if *name == erf.argument => *factor,
        _ => return Ok(None),
    };
    if operation != Operation::Multiply || erf.scale != erf.offset {
        return Ok(None);
    }
    let gelu = step.assign(format!("gelu({})", erf.argument), value.shape.clone())?;
    scaled(step, &gelu, 2.0 * erf.scale * multiple).map(Some)
}

pub(super) fn scaled(step: &mut Step, value: &Value, factor: f64) -> Result<Value> {
    if factor == 1.0 {
        return Ok(value.clone());
    }
    let product = binary(
        step,
        Operation::Multiply,
        value,
        &Value::scalar("factor", factor)?,
    )?;
    Ok(product.with_type(value.is_integer))
}

pub(super) fn sum(step: &mut Step) -> Result<Value> {
    let terms = step.all_inputs()?;
    let add = |total, term| binary(step, Operation::Add, &total, term);
    terms[1..].iter().try_fold(terms[0].clone(), add)
}

pub(super) fn mean(step: &mut Step) -> Result<Value> {
    let count = Value::scalar("count", step.inputs.len() as f64)?;
    let total = sum(step)?;
    binary(step, Operation::Divide, &total, &count)
}

/// `maximum` or `minimum` of all inputs.
pub(super) fn extreme(step: &mut Step, word: &str) -> Result<Value> {
    let all = step.all_inputs()?;
    let further = |so_far, next| extreme_of(step, word, &so_far, next);
    all[1..].iter().try_fold(all[0].clone(), further)
}

pub(super) fn extreme_of(step: &mut Step, word: &str, one: &Value, other: &Value) -> Result<Value> {
    let shape = broadcast(&one.shape, &other.shape)?;
    let expression = format!("{word}({}, {})", step.term(one)?, step.term(other)?);
    Ok(step.assign(expression, shape)?.with_type(one.is_integer))
}

pub(super) fn negation(step: &mut Step) -> Result<Value> {
    let value = step.input(0)?;
    if value.as_constant().is_some() {
        return scaled(step, &value, -1.0);
    }
    step.map(&value, |x| format!("-{x}"))
}

pub(super) fn reciprocal(step: &mut Step) -> Result<Value> {
    binary(
        step,
        Operation::Divide,
        &Value::scalar("one", 1.0)?,
        &step.input(0)?,
    )
}

pub(super) fn square_root(step: &mut Step) -> Result<Value> {
    root(step, &step.input(0)?)
}

pub(super) fn root(step: &mut Step, value: &Value) -> Result<Value> {
    let Some(constant) = value.as_constant() else {
        return step.map(value, |x| format!("sqrt({x})"));
    };
    let entries = constant.numbers()?;
    step.fold(&constant.name, entries.shape(), || entries.sqrt())
}

pub(super) fn power(step: &mut Step) -> Result<Value> {
    let base = step.input(0)?;
    let exponent = step.input(1)?;
    let is_whole = |size: f64| size.fract() == 0.0 && (1.0..=LARGEST_POWER).contains(&size);
    let is_known = |&number: &f64| {
        if base.is_integer {
            is_whole(number)
        } else {
            is_whole(number.abs()) || number.abs() == 0.5
        }
    };
    let Some(number) = exponent
        .as_number()
        .filter(is_known)
        .filter(|_| exponent.rank() <= base.rank())
    else {
        return Err(unsupported(
            "its exponent must be one constant: ±0.5, or whole and from ±1 to ±64",
        ));
    };
    let raised = if number.abs() == 0.5 {
        root(step, &base)?
    } else {
        step.map(&base, |x| format!("{x} ** {}", literal(number.abs())))?
    };
    if number > 0.0 {
        return Ok(raised);
    }
    binary(
        step,
        Operation::Divide,
        &Value::scalar("one", 1.0)?,
        &raised,
    )
}
