//! The bounds that a plan has for an operand.

use std::fmt;
use std::ops::RangeInclusive;

use cipherblas_formula::bounds::{Bounds, Line};
use cipherblas_formula::magnitude::power_of_two;

use super::checked::Plan;

/// What a plan assumes of an operand's data, and refuses the data for breaking. It prints as in the summary.
#[derive(Clone, Debug, PartialEq)]
pub struct OperandBounds(Bounds);

impl Plan {
    /// The bounds of the operand `name`, if the plan has one of that name.
    pub fn operand_bounds(&self, name: &str) -> Option<OperandBounds> {
        let source = self.source();
        Some(OperandBounds(
            source.given_bounds(source.statement.find(name).ok()?),
        ))
    }
}

impl OperandBounds {
    /// The range of every entry.
    pub fn range(&self) -> RangeInclusive<f64> {
        self.0.range[0]..=self.0.range[1]
    }

    /// Whether every entry must be a whole number.
    pub fn is_integer(&self) -> bool {
        self.0.integer
    }

    /// The largest 2-norm of a row, or of a vector.
    pub fn row_norm(&self) -> Option<f64> {
        self.0.norms[Line::Row as usize]
    }

    /// The largest 2-norm of a column.
    pub fn column_norm(&self) -> Option<f64> {
        self.0.norms[Line::Column as usize]
    }

    /// The largest spectral norm of a plain matrix.
    pub fn spectral_norm(&self) -> Option<f64> {
        self.0.spectral_norm
    }

    /// The largest sum of the magnitudes in a column of a plain matrix.
    pub fn column_one_norm(&self) -> Option<f64> {
        self.0.column_one_norm
    }

    /// The largest magnitude in each column, or of each entry of a vector.
    pub fn column_limits(&self) -> Option<Vec<f64>> {
        self.limits_along(self.0.shape.len().checked_sub(1)?)
    }

    /// The largest magnitude in each row of a table.
    pub fn row_limits(&self) -> Option<Vec<f64>> {
        self.limits_along(0).filter(|_| self.0.shape.len() > 1)
    }

    fn limits_along(&self, axis: usize) -> Option<Vec<f64>> {
        let scales = self
            .0
            .scales
            .as_ref()
            .filter(|scales| scales.axis == axis)?;
        Some(
            scales
                .exponents
                .iter()
                .map(|&exponent| power_of_two(exponent.into()))
                .collect(),
        )
    }
}

impl fmt::Display for OperandBounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
