//! The spectral norm and the column 1-norm of a matrix.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

/// The sum of the magnitudes in each column.
pub fn column_one_norms(matrix: ArrayView2<f64>) -> Array1<f64> {
    matrix.fold_axis(Axis(0), 0.0, |sum, value| sum + value.abs())
}

/// WᵀW or WWᵀ for a matrix W, whichever is smaller. Its largest eigenvalue is the square of W's
/// spectral norm.
pub struct Gram {
    entries: Array2<f64>,
    /// The number of products in each entry.
    terms: usize,
}

impl Gram {
    pub fn of(matrix: ArrayView2<f64>) -> Self {
        let is_tall = matrix.nrows() >= matrix.ncols();
        let tall = if is_tall {
            matrix
        } else {
            matrix.reversed_axes()
        };
        Self {
            entries: tall.t().dot(&tall),
            terms: tall.nrows(),
        }
    }

    /// The Frobenius norm of W, which its spectral norm never exceeds.
    pub fn frobenius(&self) -> f64 {
        self.entries.diag().sum().sqrt()
    }

    /// Whether the spectral norm of W is proved to be at most `limit`.
    ///
    /// That is so if limit²·I − WᵀW is positive semidefinite, which a Cholesky factorisation shows.
    /// Power iteration would give only a lower bound.
    pub fn is_within(&self, limit: f64) -> bool {
        let size = self.entries.nrows();
        // With the unit roundoff u, computing WᵀW moves an eigenvalue by at most terms·u times its
        // trace. A factorisation that succeeds is exact for a matrix within (size + 1)·u times its
        // own trace. Both traces are at most size·limit², and 4 more units cover the subtraction.
        let unit_roundoff = f64::EPSILON / 2.0;
        let slack = (self.terms + size + 5) as f64 * size as f64 * unit_roundoff;
        let mut shifted = -&self.entries;
        shifted
            .diag_mut()
            .mapv_inplace(|entry| entry + limit * limit * (1.0 - slack));
        is_positive_definite(shifted)
    }
}

/// Factorises a symmetric matrix as L·Lᵀ in its lower triangle, until a pivot is not positive.
fn is_positive_definite(mut matrix: Array2<f64>) -> bool {
    for row in 0..matrix.nrows() {
        for column in 0..=row {
            let known = matrix
                .slice(s![row, ..column])
                .dot(&matrix.slice(s![column, ..column]));
            let rest = matrix[(row, column)] - known;
            matrix[(row, column)] = if column < row {
                rest / matrix[(column, column)]
            } else if rest > 0.0 {
                rest.sqrt()
            } else {
                return false;
            };
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, array};

    use super::Gram;

    #[test]
    fn the_limit_is_sharp() {
        // The singular values are √45 and √5.
        let matrix = array![[3.0, 0.0], [4.0, 5.0], [0.0, 0.0]];
        for gram in [Gram::of(matrix.view()), Gram::of(matrix.t())] {
            assert!(gram.is_within(45f64.sqrt() * (1.0 + 1e-9)));
            assert!(!gram.is_within(45f64.sqrt() * (1.0 - 1e-9)));
        }
    }

    #[test]
    fn a_direction_that_no_row_or_column_shows_is_found() {
        // Every line has the norm 1, and the vector of alternating signs is stretched 8 times.
        let sign = |(row, column): (usize, usize)| {
            if (row + column) % 2 == 0 {
                0.125
            } else {
                -0.125
            }
        };
        let gram = Gram::of(Array2::from_shape_fn((64, 64), sign).view());
        assert!(gram.is_within(8.001) && !gram.is_within(7.999));
    }
}
