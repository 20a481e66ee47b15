//! Puts the rows that `run` has skipped back into its result, as NaN.

use anyhow::{Context, Result};
use cipherblas::BadRows;
use cipherblas::ndarray::{ArrayD, Axis};
use cipherblas_formula::language::Formula;
use cipherblas_formula::meetings::{Meetings, OperandAxis};
use cipherblas_formula::skipping::check_unshared;

use super::stages::NEEDS_FLOATS;
use super::trial::Input;
use crate::operands::{Given, shapes, skeleton};
use crate::table::Rows;

/// The axes of a result that have a place for each row of an encrypted operand, each with that operand.
pub struct Gaps(Vec<(usize, usize)>);

impl Gaps {
    /// The encrypted operands come first. It refuses one whose rows cannot be taken out.
    pub fn new(formula: &Formula, operands: &[Given], policy: BadRows) -> Result<Self> {
        let shapes = shapes(operands);
        let Some(skeleton) =
            skeleton(formula, &shapes).filter(|skeleton| skeleton.fits && policy == BadRows::Skip)
        else {
            return Ok(Self(Vec::new()));
        };
        let names = Vec::from_iter(operands.iter().map(|given| given.name));
        let meetings = Meetings::of(&skeleton);
        let rank = skeleton.steps[skeleton.results[0]].rank;
        let mut gaps = Vec::new();
        for operand in (0..operands.len()).filter(|&operand| operands[operand].encrypted) {
            check_unshared(&skeleton, operand)
                .map_err(|obstacle| obstacle.into_error(&names, operand))?;
            let has_rows = |&axis: &usize| {
                meetings
                    .of_result(axis)
                    .contains(&OperandAxis { operand, axis: 0 })
            };
            gaps.extend((0..rank).filter(has_rows).map(|axis| (axis, operand)));
        }
        Ok(Self(gaps))
    }

    /// The `shape` of the result, with the skipped rows of these `inputs`.
    pub fn restore_shape(&self, mut shape: Vec<usize>, inputs: &[Input]) -> Vec<usize> {
        for &(axis, operand) in &self.0 {
            shape[axis] += inputs[operand].table.skipped().len();
        }
        shape
    }

    /// The `block` that was computed from the blocks at hand of these `inputs`, with their skipped rows.
    pub fn restore(&self, block: Rows, inputs: &[Input]) -> Result<Rows> {
        let with_gaps = |values| {
            self.0.iter().fold(values, |values, &(axis, operand)| {
                spread(&values, axis, &inputs[operand])
            })
        };
        Ok(match block {
            _ if self.0.is_empty() => block,
            Rows::Real(values) => Rows::Real(with_gaps(values)),
            Rows::IntegerOrNan(values) => Rows::IntegerOrNan(with_gaps(values)),
            Rows::Integer(values) => {
                let are_exact = values
                    .iter()
                    .all(|&value| value as f64 as i128 == i128::from(value));
                let reals = are_exact
                    .then(|| values.mapv(|value| value as f64))
                    .context(NEEDS_FLOATS)?;
                Rows::IntegerOrNan(with_gaps(reals))
            }
        })
    }
}

fn spread(values: &ArrayD<f64>, axis: usize, input: &Input) -> ArrayD<f64> {
    let (rows, skipped) = input.table.span(&input.rows);
    let mut shape = values.shape().to_vec();
    shape[axis] = rows.len();
    let mut spread = ArrayD::from_elem(shape, f64::NAN);
    let places = (0..rows.len()).filter(|row| skipped.binary_search(row).is_err());
    for (place, row) in places.zip(values.axis_iter(Axis(axis))) {
        spread.index_axis_mut(Axis(axis), place).assign(&row);
    }
    spread
}
