//! Which diagonals of a sparse plain matrix may be other than zero. A diagonal is named by its
//! column less its row.

use std::collections::BTreeSet;

use cipherblas_base::{Error, Result};
use ndarray::ArrayView2;

/// The most diagonals that a plan lists.
const MOST: usize = 4096;

fn used(matrix: ArrayView2<'_, f64>) -> impl Iterator<Item = (i64, (usize, usize))> {
    let entries = ndarray::indices(matrix.dim()).into_iter().zip(matrix);
    entries
        .filter(|&(_, &entry)| entry != 0.0)
        .map(|((row, column), _)| (column as i64 - row as i64, (row, column)))
}

/// The diagonals that are not empty in the rows of a matrix so far, while they are few.
#[derive(Clone, Debug, Default)]
pub struct Used(BTreeSet<i64>);

impl Used {
    /// Adds `rows`, the first of which has this place in the matrix.
    pub fn add(&mut self, first_row: usize, rows: ArrayView2<f64>) {
        let most = (rows.ncols() / 2).min(MOST);
        for (offset, _) in used(rows) {
            if self.0.len() > most {
                return;
            }
            self.0.insert(offset - first_row as i64);
        }
    }

    /// The diagonals, if they are so few in a matrix of this shape that it is no accident.
    pub fn if_few(self, [rows, columns]: [usize; 2]) -> Option<Vec<i64>> {
        let most = (rows.min(columns) / 2).min(MOST);
        (1..=most)
            .contains(&self.0.len())
            .then(|| self.0.into_iter().collect())
    }
}

/// Refuses a list that no matrix of this shape has.
pub(crate) fn validate(name: &str, offsets: &[i64], [rows, columns]: [usize; 2]) -> Result<()> {
    let inside = offsets
        .iter()
        .all(|offset| (1 - rows as i64..columns as i64).contains(offset));
    if inside && (1..=MOST).contains(&offsets.len()) && offsets.is_sorted_by(|a, b| a < b) {
        Ok(())
    } else {
        Err(Error::Invalid(format!(
            "the diagonals of `{name}` do not fit its shape"
        )))
    }
}

/// Refuses a matrix with an entry on any other diagonal.
pub fn enforce(name: &str, offsets: &[i64], matrix: ArrayView2<f64>) -> Result<()> {
    match used(matrix).find(|(offset, _)| offsets.binary_search(offset).is_err()) {
        None => Ok(()),
        Some((_, (row, column))) => Err(Error::out_of_bounds_at(
            Some(row),
            Some(column),
            format!(
                "`{name}` at row {row}, column {column} (counting from 0) is not zero, but the plan has \
             that diagonal empty; plan again from this data, or from its range alone"
            ),
        )),
    }
}
