//! Puts the rows that `run` has skipped back into its result, as NaN.

use anyhow::{Result, ensure};
use cipherblas::ndarray::{ArrayD, Axis};
use cipherblas::{BadRows, Plan};
use cipherblas_formula::language::Formula;
use cipherblas_formula::meetings::{Meetings, OperandAxis};
use cipherblas_formula::skipping::check_unshared;

use super::answers::{Block, NEEDS_FLOATS};
use super::trial::Input;
use crate::operands::{Given, shapes, skeleton};
use crate::table::Rows;

/// An axis of a result that has a place for each row of an encrypted operand.
struct Gap {
    result: usize,
    axis: usize,
    operand: usize,
}

pub struct Gaps(Vec<Gap>);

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
        let mut gaps = Vec::new();
        for operand in (0..operands.len()).filter(|&operand| operands[operand].encrypted) {
            check_unshared(&skeleton, operand)
                .map_err(|obstacle| obstacle.into_error(&names, operand))?;
            for (result, &step) in skeleton.results.iter().enumerate() {
                let has_rows = |&axis: &usize| {
                    meetings
                        .of_result(result, axis)
                        .contains(&OperandAxis { operand, axis: 0 })
                };
                gaps.extend(
                    (0..skeleton.steps[step].rank)
                        .filter(has_rows)
                        .map(|axis| Gap {
                            result,
                            axis,
                            operand,
                        }),
                );
            }
        }
        Ok(Self(gaps))
    }

    /// The shape of each result of the `plan`, with the skipped rows of these `inputs`.
    pub fn restored_shapes(&self, plan: &Plan, inputs: &[Input]) -> Vec<Vec<usize>> {
        let mut shapes = Vec::from_iter(
            plan.source()
                .stages
                .results
                .iter()
                .map(|result| result.shape.clone()),
        );
        for gap in &self.0 {
            shapes[gap.result][gap.axis] += inputs[gap.operand].table.skipped().len();
        }
        shapes
    }

    /// The `blocks` that were computed from the blocks at hand of these `inputs`, with their skipped rows.
    pub fn restore(&self, mut blocks: Vec<Block>, inputs: &[Input]) -> Result<Vec<Block>> {
        for &Gap {
            result,
            axis,
            operand,
        } in &self.0
        {
            let block = &mut blocks[result];
            let with_gaps = |values: &ArrayD<f64>| spread(values, axis, &inputs[operand], f64::NAN);
            block.rows = match &block.rows {
                Rows::Real(values) => Rows::Real(with_gaps(values)),
                Rows::IntegerOrNan(values) => Rows::IntegerOrNan(with_gaps(values)),
                Rows::Boolean(values) => Rows::IntegerOrNan(with_gaps(&values.mapv(f64::from))),
                Rows::Integer(values) => {
                    ensure!(
                        values
                            .iter()
                            .all(|&value| value as f64 as i128 == i128::from(value)),
                        NEEDS_FLOATS
                    );
                    Rows::IntegerOrNan(with_gaps(&values.mapv(|value| value as f64)))
                }
            };
            block.uncertain = block
                .uncertain
                .as_ref()
                .map(|mask| spread(mask, axis, &inputs[operand], false));
        }
        Ok(blocks)
    }
}

fn spread<T: Clone>(values: &ArrayD<T>, axis: usize, input: &Input, filler: T) -> ArrayD<T> {
    let (rows, skipped) = input.table.span(&input.rows);
    let mut shape = values.shape().to_vec();
    shape[axis] = rows.len();
    let mut spread = ArrayD::from_elem(shape, filler);
    let places = (0..rows.len()).filter(|row| skipped.binary_search(row).is_err());
    for (place, row) in places.zip(values.axis_iter(Axis(axis))) {
        spread.index_axis_mut(Axis(axis), place).assign(&row);
    }
    spread
}
