//! Products of matrices.

use cipherblas_base::Result;

use super::arithmetic::scaled;
use super::reshaping::permuted;
use crate::refusal::unsupported;
use crate::shape::{Len, broadcast, mismatch};
use crate::step::Step;
use crate::value::Value;

pub(super) fn matmul(step: &mut Step) -> Result<Value> {
    affine(step, &step.input(0)?, &step.input(1)?, None)
}

/// `left @ right + bias`, as one statement.
pub(super) fn affine(
    step: &mut Step,
    left: &Value,
    right: &Value,
    bias: Option<&Value>,
) -> Result<Value> {
    let mut shape = product_shape(&left.shape, &right.shape)?;
    let mut expression = format!("{} @ {}", step.term(left)?, step.term(right)?);
    if let Some(bias) = bias {
        shape = broadcast(&shape, &bias.shape)?;
        expression = format!("{expression} + {}", step.term(bias)?);
    }
    Ok(step.assign(expression, shape)?.with_type(left.is_integer))
}

/// By numpy's rules, under which a vector gives the result no axis.
fn product_shape(left: &[Len], right: &[Len]) -> Result<Vec<Len>> {
    let [(left_stack, left_matrix), (right_stack, right_matrix)] =
        [left, right].map(|shape| shape.split_at(shape.len().saturating_sub(2)));
    let (Some((across, rows)), Some((down, columns))) =
        (left_matrix.split_last(), right_matrix.split_first())
    else {
        return Err(mismatch(left, right));
    };
    if across.within_row()? != down.within_row()? {
        return Err(mismatch(left, right));
    }
    Ok([&broadcast(left_stack, right_stack)?, rows, columns].concat())
}

pub(super) fn gemm(step: &mut Step) -> Result<Value> {
    let left = factor(step, 0, "transA")?;
    let right = factor(step, 1, "transB")?;
    if right.rank() != 2 {
        return Err(unsupported("its second factor must be a matrix"));
    }
    let alpha = step.float("alpha", 1.0)?;
    let beta = step.float("beta", 1.0)?;
    let bias = step.optional_input(2).filter(|_| beta != 0.0);
    let bias = bias.map(|bias| scaled(step, &bias, beta)).transpose()?;
    if left.as_constant().is_some() {
        let left = scaled(step, &left, alpha)?;
        affine(step, &left, &right, bias.as_ref())
    } else {
        let right = scaled(step, &right, alpha)?;
        affine(step, &left, &right, bias.as_ref())
    }
}

/// The input at this place, which is transposed if it has this `flag`.
fn factor(step: &mut Step, place: usize, flag: &str) -> Result<Value> {
    let value = step.input(place)?;
    if !step.flag(flag, false)? {
        return Ok(value);
    }
    if value.rank() != 2 {
        return Err(unsupported("it transposes a factor that is no matrix"));
    }
    permuted(step, &value, &[1, 0])
}
