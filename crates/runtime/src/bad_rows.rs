//! What a client does about rows that are outside the plan's bounds.

use cipherblas_base::{Error, Result, limits};
use cipherblas_formula::language::{Formula, printable};
use cipherblas_formula::skipping::{self, Filler, Obstacle};
use cipherblas_formula::units::two_digits_up;
use ndarray::{ArrayD, ArrayRef, Axis, Dimension};
use serde::{Deserialize, Serialize};

use crate::plan::Plan;

/// A record has a bit for each row, and must fit a ciphertext's description.
const MOST_ROWS: u64 = 1 << 23;

/// What encrypting does with a row that has a NaN or breaks the plan's bounds.
/// [`Ciphertext::bad_rows`](crate::Ciphertext::bad_rows) lists such rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BadRows {
    /// The whole table is refused, with [`Error::OutOfBounds`].
    #[default]
    Refuse,
    /// The row is NaN in the result. A sum or a mean over rows leaves it out, and does not count it.
    /// The server does not learn which rows these are, nor how many.
    ///
    /// A mean of fewer rows can have a [wider bound](crate::Client::error_bound) than the plan's,
    /// though never above a tolerance that was given.
    ///
    /// It is refused where the rows meet an axis of another operand, and where they are summed in a
    /// way that the client cannot correct, as in `sum(x + 1, 0)`.
    Skip,
    /// Each value moves to the nearest that the plan takes, and a row with too large a norm is scaled
    /// down. A NaN is still refused.
    Clip,
}

/// The rows of one operand that a result leaves out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SkippedRows {
    /// The operand's name.
    pub operand: String,
    /// Their places in the whole table, counting from 0.
    pub rows: Vec<usize>,
    /// Whether the result has a place for each row, where a skipped one is NaN.
    pub are_nan: bool,
}

/// What a client must remember of the rows that it skipped. Its size does not depend on which they are.
#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    first_row: usize,
    rows: usize,
    /// A bit for each row.
    skipped: Vec<u8>,
    /// For each result, the axes and the means of its [`Effect`](skipping::Effect).
    effects: Vec<(Vec<usize>, u32)>,
}

impl Record {
    /// Replaces the `bad` rows of an operand, which start at `first_row` of its table.
    pub(crate) fn skipping(
        plan: &Plan,
        operand: usize,
        values: &mut ArrayD<f64>,
        bad: &[usize],
        first_row: usize,
    ) -> Result<Self> {
        let (filler, effects) = choose_filler(plan, operand, values.shape())?;
        let rows = values.len_of(Axis(0));
        limits::check(
            "the number of rows that may be skipped in one block",
            rows as u64,
            MOST_ROWS,
        )?;
        if bad.len() == rows && filler != Filler::Any {
            let name = printable(&plan.source().operand(operand).name);
            return Err(Error::out_of_bounds(format!(
                "every row of `{name}` is outside the plan's bounds, so none is left to sum"
            )));
        }
        plan.source()
            .operand(operand)
            .bounds
            .fill(values, bad, filler);
        let mut skipped = vec![0; rows.div_ceil(8)];
        for row in bad {
            skipped[row / 8] |= 1 << (row % 8);
        }
        let record = Self {
            first_row,
            rows,
            skipped,
            effects: effects
                .into_iter()
                .map(|effect| (effect.axes, effect.means))
                .collect(),
        };
        for (index, result) in plan.program().results.iter().enumerate() {
            let tolerance = plan.source().statement.given_tolerance();
            check_widened(result.error_bound, record.factor(index), tolerance)?;
        }
        Ok(record)
    }

    fn rows(&self) -> impl Iterator<Item = usize> {
        (0..self.rows).filter(|row| self.skipped[row / 8] >> (row % 8) & 1 == 1)
    }

    /// Whether it can be about this `result`, which has this shape.
    pub(crate) fn fits(&self, result: usize, shape: &[usize]) -> bool {
        let has_rows = |(axes, _): &(Vec<usize>, u32)| {
            axes.iter().all(|&axis| shape.get(axis) == Some(&self.rows))
        };
        self.effects.get(result).is_some_and(has_rows)
    }

    /// What corrects a result in which means have counted the skipped rows.
    pub(crate) fn factor(&self, result: usize) -> f64 {
        let (_, means) = self.effects[result];
        if means == 0 {
            return 1.0;
        }
        let counted = self.rows - self.rows().count();
        (self.rows as f64 / counted as f64).powf(means.into())
    }

    pub(crate) fn report(&self, operand: &str, result: usize) -> SkippedRows {
        SkippedRows {
            operand: operand.into(),
            rows: self.rows().map(|row| self.first_row + row).collect(),
            are_nan: !self.effects[result].0.is_empty(),
        }
    }

    /// Puts `nan` in all places of a result that came from a skipped row. A type with none is refused.
    pub(crate) fn mark<T: Copy, D: Dimension>(
        &self,
        result: usize,
        values: &mut ArrayRef<T, D>,
        nan: Option<T>,
    ) -> Result<()> {
        for &axis in &self.effects[result].0 {
            for row in self.rows() {
                let nan = nan.ok_or_else(|| {
                    Error::Invalid(
                        "a skipped row is NaN, which no integer holds; ask for f64".into(),
                    )
                })?;
                values
                    .view_mut()
                    .into_dyn()
                    .index_axis_mut(Axis(axis), row)
                    .fill(nan);
            }
        }
        Ok(())
    }
}

/// Refuses a `factor` that takes the `bound` past the `tolerance`.
pub(crate) fn check_widened(bound: f64, factor: f64, tolerance: Option<f64>) -> Result<()> {
    match tolerance.filter(|&tolerance| factor > 1.0 && bound * factor > tolerance) {
        Some(tolerance) => Err(Error::Invalid(format!(
            "without the skipped rows, the error of the means could pass the tolerance of {tolerance:e}; plan again with a tolerance {} times smaller",
            two_digits_up(factor)
        ))),
        None => Ok(()),
    }
}

fn choose_filler(
    plan: &Plan,
    operand: usize,
    shape: &[usize],
) -> Result<(Filler, Vec<skipping::Effect>)> {
    let source = plan.source();
    let declared = &source.statement.operands;
    let mut shapes = Vec::from_iter(
        declared
            .iter()
            .map(|own| (&own.name[..], &own.bounds.shape[..])),
    );
    // A last block may have a single row, which would meet nothing.
    if shape.first() > Some(&1) {
        shapes[operand].1 = shape;
    }
    let skeleton = Formula::parse(plan.formula(), source.limits)?.skeleton(&shapes);
    let fillers = declared[operand].bounds.fillers();
    let chosen = skeleton.map_or(Err(Obstacle::Counted), |skeleton| {
        skipping::choose(&skeleton, operand, &fillers)
    });
    chosen.map_err(|obstacle| {
        let names = Vec::from_iter(shapes.iter().map(|(name, _)| *name));
        obstacle.into_error(&names, operand)
    })
}
