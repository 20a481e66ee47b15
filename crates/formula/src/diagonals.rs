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

/// The diagonals of `matrix` that are not empty, if they are so few that this is no accident.
pub fn measure(matrix: ArrayView2<f64>) -> Option<Vec<i64>> {
    let most = (matrix.nrows().min(matrix.ncols()) / 2).min(MOST);
    let mut found = BTreeSet::new();
    let few = used(matrix).all(|(offset, _)| !found.insert(offset) || found.len() <= most);
    (few && !found.is_empty()).then(|| found.into_iter().collect())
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
        Some((_, (row, column))) => Err(Error::OutOfBounds(format!(
            "`{name}` at row {row}, column {column} (counting from 0) is not zero, but the plan has \
             that diagonal empty; plan again from this data, or from its range alone"
        ))),
    }
}
