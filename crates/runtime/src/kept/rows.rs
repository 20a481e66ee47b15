//! Reads a table in runs of rows, and treats those outside its bounds as the user has chosen.

use std::ops::Range;

use cipherblas_base::{Error, Result};
use cipherblas_formula::bounds::{Bounds, Line};
use cipherblas_formula::violation::Labelling;
use ndarray::{ArrayD, Axis};

use crate::bad_rows::BadRows;
use crate::place::with_rows;

/// A table is read in runs of about this many entries.
const RUN_ENTRIES: usize = 1 << 18;

/// Gives some rows of a table. The ranges follow each other, and may start again from 0.
pub(super) type ReadRows<'a> = &'a mut dyn FnMut(Range<usize>) -> Result<ArrayD<f64>>;

/// The rows of a table that are within its bounds, in order.
pub(super) struct Rows<'a> {
    bounds: Bounds,
    labelling: Labelling<'a>,
    shape: &'a [usize],
    policy: BadRows,
    read: ReadRows<'a>,
    /// The rows that are read at once.
    run: usize,
    /// The first row that has not been read.
    next: usize,
    /// Those that have been read and not yet taken.
    waiting: ArrayD<f64>,
    bad_rows: Vec<usize>,
}

impl<'a> Rows<'a> {
    pub(super) fn new<'b: 'a>(
        bounds: Bounds,
        name: &'a str,
        columns: Option<&'a [String]>,
        shape: &'a [usize],
        policy: BadRows,
        read: ReadRows<'b>,
    ) -> Self {
        // A norm along the rows can be checked only on all of them.
        let along_rows = if shape.len() == 1 {
            Line::Row
        } else {
            Line::Column
        };
        let is_checked_whole = bounds.norms[along_rows as usize].is_some()
            || bounds.has_matrix_norms()
            || bounds
                .scales
                .as_ref()
                .is_some_and(|scales| scales.axis == 0);
        let row_entries: usize = shape.iter().skip(1).product();
        let columns = columns
            .filter(|names| shape.last() == Some(&names.len()))
            .unwrap_or_default();
        Self {
            bounds,
            labelling: Labelling {
                columns,
                ..Labelling::whole(name)
            },
            shape,
            policy: if shape.is_empty() && policy == BadRows::Skip {
                BadRows::Refuse
            } else {
                policy
            },
            read,
            run: if is_checked_whole {
                usize::MAX
            } else {
                (RUN_ENTRIES / row_entries.max(1)).max(1)
            },
            next: 0,
            waiting: ArrayD::zeros(with_rows(shape, 0)),
            bad_rows: Vec::new(),
        }
    }

    fn all(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    /// The good rows of the next run.
    fn next_run(&mut self) -> Result<ArrayD<f64>> {
        let rows = self.next..self.all().min(self.next.saturating_add(self.run));
        self.next = rows.end;
        let mut values = (self.read)(rows.clone())?;
        if rows.is_empty() || values.shape() != with_rows(self.shape, rows.len()) {
            return Err(Error::Invalid(
                "the table has changed while it was read".into(),
            ));
        }
        if self.policy != BadRows::Refuse {
            let bad = self.bounds.bad_rows(values.view());
            if self.policy == BadRows::Skip {
                values = values.select(
                    Axis(0),
                    &Vec::from_iter((0..rows.len()).filter(|row| bad.binary_search(row).is_err())),
                );
            } else {
                self.bounds.clip(values.view_mut());
            }
            self.bad_rows
                .extend(bad.into_iter().map(|row| rows.start + row));
        }
        if !values.is_empty() {
            self.bounds.enforce(
                Labelling {
                    first_row: rows.start,
                    ..self.labelling
                },
                values.view(),
            )?;
        }
        Ok(values)
    }

    /// The rows that will be taken.
    pub(super) fn count_good(&mut self) -> Result<usize> {
        while self.policy == BadRows::Skip && self.next < self.all() {
            self.next_run()?;
        }
        let good = self.all() - std::mem::take(&mut self.bad_rows).len();
        self.next = 0;
        if good == 0 {
            return Err(Error::out_of_bounds(format!(
                "every row of `{}` is outside the plan's bounds",
                self.labelling.name
            )));
        }
        Ok(good)
    }

    pub(super) fn take(&mut self, count: usize) -> Result<ArrayD<f64>> {
        if self.shape.is_empty() {
            return self.next_run();
        }
        while self.waiting.len_of(Axis(0)) < count {
            let run = self.next_run()?;
            self.waiting
                .append(Axis(0), run.view())
                .expect("all runs have one width");
        }
        let (taken, rest) = self.waiting.view().split_at(Axis(0), count);
        let taken = taken.to_owned();
        self.waiting = rest.to_owned();
        Ok(taken)
    }

    /// The bad rows, with any that follow the last good one.
    pub(super) fn finish(mut self) -> Result<Vec<usize>> {
        while self.next < self.all() {
            self.next_run()?;
        }
        Ok(self.bad_rows)
    }
}
