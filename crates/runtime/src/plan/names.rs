//! The names that a plan has for columns and rows, and picking them out of a table.

use cipherblas_base::{Error, Result};
use cipherblas_formula::meetings::OperandAxis;
use cipherblas_formula::names::{are_equal, overlap, places};
use ndarray::{Array, ArrayRef, Axis, RemoveAxis};

use super::checked::Plan;

/// The columns or the rows of a table that an operand takes, in the plan's order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    axis: usize,
    len: usize,
    places: Vec<usize>,
    left_out: Vec<String>,
}

impl Selection {
    /// The place in the table of each one that is taken, counting from 0.
    pub fn places(&self) -> &[usize] {
        &self.places
    }

    /// The names of those that are not taken.
    pub fn left_out(&self) -> &[String] {
        &self.left_out
    }

    /// Copies what is taken out of the `table`, or out of some of its rows if columns are selected.
    ///
    /// # Errors
    ///
    /// It refuses a table that does not have one column or row for each of the names.
    pub fn apply<T: Clone, D: RemoveAxis>(&self, table: &ArrayRef<T, D>) -> Result<Array<T, D>> {
        if table.shape().get(self.axis) != Some(&self.len) {
            return Err(Error::Invalid(format!(
                "shape mismatch: {} names were given for axis {} of a table of the shape {:?}",
                self.len,
                self.axis,
                table.shape()
            )));
        }
        Ok(table.select(Axis(self.axis), &self.places))
    }
}

impl Plan {
    /// The names of the last axis of the operand `name`, in the order in which its data is given. They
    /// are its own, or else those of an axis that it meets.
    pub fn column_names(&self, name: &str) -> Option<&[String]> {
        self.names_along(name, self.operand_shape(name)?.len().checked_sub(1)?)
    }

    /// The names that the rows of the operand `name` have taken from the columns that they meet, as those
    /// of `w` do in `x @ w`.
    #[doc(hidden)]
    pub fn row_names(&self, name: &str) -> Option<&[String]> {
        self.names_along(name, 0).filter(|_| {
            self.operand_shape(name)
                .is_some_and(|shape| shape.len() > 1)
        })
    }

    /// The names of the result's last axis, if all of its [sources](Self::column_sources) that have names agree.
    #[doc(hidden)]
    pub fn result_names(&self) -> Option<&[String]> {
        self.source().stages.has_reply_columns(0).then_some(())?;
        self.reply_names()
    }

    /// The names of the first reply's last axis, on the terms of [`result_names`](Self::result_names).
    #[doc(hidden)]
    pub fn reply_names(&self) -> Option<&[String]> {
        let mut lists = self
            .column_sources()
            .filter_map(|name| self.computed_names(name));
        let first = lists.next()?;
        lists.all(|other| are_equal(first, other)).then_some(first)
    }

    /// The names that the operand `name` has been declared with, in the order that a result has them in.
    #[doc(hidden)]
    pub fn own_computed_names(&self, name: &str) -> Option<&[String]> {
        self.own_names(name, self.operand_shape(name)?.len().checked_sub(1)?)?;
        self.computed_names(name)
    }

    fn computed_names(&self, name: &str) -> Option<&[String]> {
        let source = self.source();
        let operand = source.statement.find(name).ok()?;
        let axis = source.operand(operand).bounds.shape.len().checked_sub(1)?;
        source
            .naming
            .names(OperandAxis { operand, axis })
            .map(|names| &names[..])
    }

    /// Finds the columns of the operand `name` in a table with this `header`. Letter case and the spaces
    /// around a name do not count.
    ///
    /// All are taken as they stand if the operand has no names, or has only taken those of another and
    /// the header has none of them.
    ///
    /// # Errors
    ///
    /// It refuses a header that lacks a name, and gives the nearest. It refuses one that has a name twice.
    pub fn select_columns(&self, name: &str, header: &[impl AsRef<str>]) -> Result<Selection> {
        let source = self.source();
        let rank = source
            .operand(source.statement.find(name)?)
            .bounds
            .shape
            .len();
        self.select(name, rank.saturating_sub(1), header, "column")
    }

    /// Finds the [rows](Self::row_names) of the operand `name` in a table whose rows have these `labels`.
    ///
    /// # Errors
    ///
    /// It refuses labels that have only some of the names, or have one twice.
    #[doc(hidden)]
    pub fn select_rows(&self, name: &str, labels: &[impl AsRef<str>]) -> Result<Selection> {
        self.select(name, 0, labels, "row")
    }

    /// The names that a table which has these must have along an `axis`, if it goes by name.
    #[doc(hidden)]
    pub fn wanted_names(&self, name: &str, axis: usize, given: &[String]) -> Option<&[String]> {
        let names = self.names_along(name, axis)?;
        (self.own_names(name, axis).is_some() || overlap(names, given)).then_some(names)
    }

    fn select(
        &self,
        name: &str,
        axis: usize,
        given: &[impl AsRef<str>],
        line: &str,
    ) -> Result<Selection> {
        self.source().statement.find(name)?;
        let given = Vec::from_iter(given.iter().map(|own| own.as_ref().to_owned()));
        let wanted = self.wanted_names(name, axis, &given).unwrap_or(&given);
        let places = places(wanted, &given).map_err(|cause| {
            let cause = cause.explain(&format!("the table for `{name}`"), line);
            Error::Invalid(format!(
                "{cause}; give it the plan's names, or take it by position"
            ))
        })?;
        let mut left_out = Vec::from_iter(given.iter().map(Some));
        places.iter().for_each(|&place| left_out[place] = None);
        Ok(Selection {
            axis,
            len: given.len(),
            places,
            left_out: left_out.into_iter().flatten().cloned().collect(),
        })
    }

    fn own_names(&self, name: &str, axis: usize) -> Option<&[String]> {
        let source = self.source();
        let declared = source.operand(source.statement.find(name).ok()?);
        let has_names = axis + 1 == declared.bounds.shape.len() && !declared.columns.is_empty();
        has_names.then_some(&declared.columns)
    }

    /// The names along an axis of the operand `name`, in the order in which its data is given.
    #[doc(hidden)]
    pub fn names_along(&self, name: &str, axis: usize) -> Option<&[String]> {
        let source = self.source();
        let operand = source.statement.find(name).ok()?;
        let taken = source.naming.names(OperandAxis { operand, axis });
        self.own_names(name, axis).or(taken.map(|names| &names[..]))
    }
}
