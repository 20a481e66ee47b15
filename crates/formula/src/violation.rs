//! Finding an entry that is outside an operand's bounds, and saying so without its value.

use cipherblas_base::parallel;
use cipherblas_base::{Error, Result};
use ndarray::{ArrayView2, ArrayViewD, Dimension};

use crate::bounds::{Bounds, Line, as_matrix};
use crate::diagonals;
use crate::magnitude::{NORM_SLACK, magnitude_limit};
use crate::matrix_norms::{Gram, column_one_norms};
use crate::names::quoted;

/// Entries that one task checks.
const SHARE: usize = 1 << 16;

/// How a message names the places in an operand's data.
#[derive(Clone, Copy)]
pub struct Labelling<'a> {
    pub name: &'a str,
    /// Where the data starts along the operand's first axis.
    pub first_row: usize,
    /// The names along the last axis, or none.
    pub columns: &'a [String],
}

impl<'a> Labelling<'a> {
    pub fn whole(name: &'a str) -> Self {
        Self {
            name,
            first_row: 0,
            columns: &[],
        }
    }

    /// A column's name, or else its number.
    pub fn column(&self, index: usize) -> String {
        self.columns
            .get(index)
            .map_or(index.to_string(), |name| quoted(name))
    }
}

/// The first entry that an operand may not hold.
#[derive(Clone, Debug)]
pub struct Violation {
    index: Vec<usize>,
    cause: Cause,
}

#[derive(Clone, Copy, Debug)]
enum Cause {
    NotFinite,
    PastLimit,
    OutOfRange,
    /// The limit, and the axis along which the limits differ.
    AboveScale(f64, usize),
    Fraction,
}

impl Violation {
    pub(crate) fn above_scale(index: Vec<usize>, limit: f64, axis: usize) -> Self {
        Self {
            index,
            cause: Cause::AboveScale(limit, axis),
        }
    }

    pub fn find(values: ArrayViewD<f64>, [low, high]: [f64; 2], integer: bool) -> Option<Self> {
        let in_range = |value: f64| (low <= value) & (value <= high);
        let admits = |value: f64| in_range(value) & (!integer | (value as i64 as f64 == value));
        // Good data passes with no branch on any value.
        let admits_all = |part: &[f64]| {
            if integer {
                part.iter().fold(true, |all, &value| all & admits(value))
            } else {
                part.iter().fold(true, |all, &value| all & in_range(value))
            }
        };
        let all_admitted = match values.as_slice_memory_order() {
            Some(all) if all.len() > SHARE => {
                !parallel::map(all.chunks(SHARE), admits_all).contains(&false)
            }
            Some(all) => admits_all(all),
            None => values.fold(true, |all, &value| all & admits(value)),
        };
        if all_admitted {
            return None;
        }
        let (index, &value) = values.indexed_iter().find(|(_, value)| !admits(**value))?;
        let cause = match value {
            _ if !value.is_finite() => Cause::NotFinite,
            _ if value.abs() > magnitude_limit(integer).0 => Cause::PastLimit,
            _ if !in_range(value) => Cause::OutOfRange,
            _ => Cause::Fraction,
        };
        Some(Self {
            index: index.slice().to_vec(),
            cause,
        })
    }

    /// The violation in rows that start at this place along the first axis.
    #[must_use]
    pub fn below(mut self, first_row: usize) -> Self {
        if let Some(row) = self.index.first_mut() {
            *row += first_row;
        }
        self
    }

    pub fn into_error(mut self, labelling: Labelling, bounds: &Bounds) -> Error {
        let name = labelling.name;
        self = self.below(labelling.first_row);
        let place = match self.index[..] {
            [] => format!("`{name}`"),
            [column] if !labelling.columns.is_empty() => {
                format!("`{name}` at column {}", labelling.column(column))
            }
            [row, column] => {
                format!(
                    "`{name}` at row {row}, column {} (counting from 0)",
                    labelling.column(column)
                )
            }
            _ => format!("`{name}` at index {:?} (counting from 0)", self.index),
        };
        let row_index = self.index.first().filter(|_| self.index.len() > 1).copied();
        Error::out_of_bounds_at(
            row_index,
            self.index.last().copied(),
            match self.cause {
                Cause::NotFinite => format!("{place} is NaN or infinite; replace it with a number"),
                Cause::PastLimit => {
                    format!(
                        "{place} is past the limit of {}; scale the data down",
                        magnitude_limit(bounds.integer).1
                    )
                }
                Cause::OutOfRange => format!(
                    "{place} is outside the plan's range {}; fix the data, or plan again with a wider range",
                    bounds.range_text()
                ),
                Cause::AboveScale(limit, axis) => {
                    let line = if axis + 1 == self.index.len() {
                        format!("column {}", labelling.column(self.index[axis]))
                    } else {
                        format!("row {}", self.index[axis])
                    };
                    format!(
                        "{place} is above the plan's limit of {limit:?} for {line}; fix the data, or plan again with wider limits"
                    )
                }
                Cause::Fraction => format!(
                    "{place} is a fraction, but the plan is for integers; round the data, or plan for reals"
                ),
            },
        )
    }
}

impl Bounds {
    /// Refuses data outside the bounds, naming the place and the limit but not the value.
    pub fn enforce(&self, labelling: Labelling, values: ArrayViewD<f64>) -> Result<()> {
        if let Some(violation) = Violation::find(values.view(), self.range, self.integer) {
            return Err(violation.into_error(labelling, self));
        }
        if let Some(scales) = &self.scales
            && let Some((index, limit)) = scales.find_excess(values.view())
        {
            return Err(
                Violation::above_scale(index, limit, scales.axis).into_error(labelling, self)
            );
        }
        let name = labelling.name;
        let matrix = as_matrix(&values);
        for (line, limit) in Line::BOTH.into_iter().zip(self.norms) {
            let Some(limit) = limit else { continue };
            let squares = line.squared_norms(matrix.view());
            if let Some(index) = squares
                .iter()
                .position(|square| square.sqrt() > limit * NORM_SLACK)
            {
                let height = values.shape().first().map_or(1, |len| matrix.nrows() / len);
                let label = match line {
                    Line::Row => (index + labelling.first_row * height).to_string(),
                    Line::Column => labelling.column(index),
                };
                let place = match values.ndim() {
                    ..=1 => format!("`{name}`"),
                    _ => format!("{} {label} (counting from 0) of `{name}`", line.name()),
                };
                let is_table = values.ndim() > 1;
                let row =
                    (is_table && line == Line::Row).then(|| labelling.first_row + index / height);
                let column = (line == Line::Column).then_some(index);
                return Err(Error::out_of_bounds_at(
                    row,
                    column,
                    format!(
                        "{place} has a 2-norm above the plan's limit of {limit:?}; fix the data, or plan again with a larger norm"
                    ),
                ));
            }
        }
        self.enforce_matrix_norms(labelling, matrix.view())?;
        self.diagonals
            .iter()
            .try_for_each(|offsets| diagonals::enforce(name, offsets, matrix.view()))
    }

    fn enforce_matrix_norms(&self, labelling: Labelling, matrix: ArrayView2<f64>) -> Result<()> {
        const REMEDY: &str = "fix the data, or plan again with a larger norm";
        let name = labelling.name;
        if let Some(limit) = self.column_one_norm
            && let Some(index) = column_one_norms(matrix)
                .iter()
                .position(|&sum| sum > limit * NORM_SLACK)
        {
            return Err(Error::out_of_bounds_at(
                None,
                Some(index),
                format!(
                    "column {} (counting from 0) of `{name}` has a 1-norm above the plan's limit of {limit:?}; {REMEDY}",
                    labelling.column(index)
                ),
            ));
        }
        if let Some(limit) = self.spectral_norm
            && !Gram::of(matrix).is_within(limit * NORM_SLACK)
        {
            return Err(Error::out_of_bounds(format!(
                "`{name}` has a spectral norm above the plan's limit of {limit:?}; {REMEDY}"
            )));
        }
        Ok(())
    }
}
