//! What a plan can say about an operand's data before it is used.

use cipherblas_base::Result;
use cipherblas_formula::element::Element;
use cipherblas_formula::violation::Labelling;
use ndarray::{ArrayRef, Dimension};

use super::checked::Plan;
use crate::warning::Warning;

/// A row count is far from the planned one at this many times as many or as few.
const FAR_RATIO: usize = 10;

impl Plan {
    /// Tells of an encrypted operand of this shape whose row count is far from the planned one.
    pub fn input_warnings(&self, name: &str, shape: &[usize]) -> Vec<Warning> {
        let source = self.source();
        let operand = source.statement.find(name).ok();
        let free = source
            .free
            .iter()
            .filter(|free| Some(free.operand) == operand);
        let warnings = free.filter_map(|free| {
            let planned = source.operand(free.operand).bounds.shape[free.axis];
            let rows = *shape.get(free.axis)?;
            let is_far = rows.max(planned) / rows.min(planned).max(1) >= FAR_RATIO;
            is_far.then(|| Warning::RowCount {
                operand: name.into(),
                rows,
                planned,
            })
        });
        warnings.collect()
    }

    /// Checks some rows of the operand `name` against its bounds, as encrypting and preparing do.
    /// It is for a better message about data that those have refused.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfBounds`](crate::Error::OutOfBounds) counts rows from `first_row`, and calls a
    /// column by its name if `columns` has one.
    #[doc(hidden)]
    pub fn check_rows<T: Element, D: Dimension>(
        &self,
        name: &str,
        rows: &ArrayRef<T, D>,
        first_row: usize,
        columns: &[String],
    ) -> Result<()> {
        let source = self.source();
        let index = source.statement.find(name)?;
        source.check_shape(index, rows.shape())?;
        let values = T::widen(rows.view().into_dyn());
        source.given_bounds(index).enforce(
            Labelling {
                name,
                first_row,
                columns,
            },
            values.view(),
        )
    }
}
