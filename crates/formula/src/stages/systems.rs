//! Square systems of equations, with a proved bound on the solution's error.

use ndarray::{Array2, ArrayD, ArrayView2, ArrayViewD, Axis, s};

/// How much each trial widens the bound that it then tries to prove.
const INFLATION: f64 = 1.0625;

/// The bound converges as fast as the powers of C shrink, so few trials suffice wherever it is of any use.
const MOST_TRIALS: usize = 32;

/// A·X = B, with R as an approximate inverse of A.
pub(super) struct System {
    matrix: Array2<f64>,
    right: Array2<f64>,
    inverse: Array2<f64>,
    shape: Vec<usize>,
}

/// A matrix as it is, and a vector as one column.
fn as_columns(array: ArrayViewD<f64>) -> Array2<f64> {
    let rows = array.len_of(Axis(0));
    array
        .to_shape([rows, array.len() / rows])
        .expect("the number of entries is the same")
        .into_owned()
}

/// Gauss–Jordan elimination with partial pivoting. A singular matrix gives entries that are not finite.
fn inverse(matrix: ArrayView2<f64>) -> Array2<f64> {
    let size = matrix.nrows();
    let mut both = Array2::zeros([size, 2 * size]);
    both.slice_mut(s![.., ..size]).assign(&matrix);
    both.slice_mut(s![.., size..]).diag_mut().fill(1.0);
    for column in 0..size {
        let magnitude = |row: &usize| both[(*row, column)].abs();
        let pivot = (column..size)
            .max_by(|one, other| magnitude(one).total_cmp(&magnitude(other)))
            .expect("a row is left");
        let scaled = &both.row(pivot) / both[(pivot, column)];
        let displaced = both.row(column).to_owned();
        both.row_mut(pivot).assign(&displaced);
        for mut row in both.rows_mut() {
            let factor = -row[column];
            row.scaled_add(factor, &scaled);
        }
        both.row_mut(column).assign(&scaled);
    }
    both.slice(s![.., size..]).to_owned()
}

impl System {
    pub(super) fn new(matrix: ArrayViewD<f64>, right: ArrayViewD<f64>) -> Self {
        let matrix = as_columns(matrix);
        Self {
            inverse: inverse(matrix.view()),
            matrix,
            shape: right.shape().into(),
            right: as_columns(right),
        }
    }

    fn shaped(&self, columns: Array2<f64>) -> ArrayD<f64> {
        columns
            .into_shape_clone(&self.shape[..])
            .expect("the number of entries is the same")
    }

    /// R·B, with one step of iterative refinement.
    pub(super) fn solution(&self) -> ArrayD<f64> {
        let first = self.inverse.dot(&self.right);
        let residual = &self.right - self.matrix.dot(&first);
        self.shaped(first + self.inverse.dot(&residual))
    }

    /// How far each entry of a `solution` can be from that of any system within these radii of A and B. It is `None` if
    /// such a system may be singular.
    ///
    /// The error E obeys E = R·(B − A·X) + (I − R·A)·E, so |E| ≤ Z + C·|E| for bounds Z and C on those two parts. If a
    /// positive trial T has Z + C·T < T, then C is a contraction and |E| ≤ T. This is Rump's verification method.
    pub(super) fn radius(
        &self,
        solution: ArrayViewD<f64>,
        [of_matrix, of_right]: [ArrayViewD<f64>; 2],
    ) -> Option<ArrayD<f64>> {
        let size = self.matrix.nrows();
        let rounding = (size + 4) as f64 * f64::EPSILON;
        let solution = as_columns(solution);
        let of_matrix = as_columns(of_matrix) + rounding * self.matrix.abs();
        let of_right = as_columns(of_right) + rounding * self.right.abs();
        let magnitudes = self.inverse.abs();

        let residual = (&self.right - self.matrix.dot(&solution)).abs();
        let direct = magnitudes.dot(&(residual + of_right + of_matrix.dot(&solution.abs())));
        let feedback =
            (Array2::eye(size) - self.inverse.dot(&self.matrix)).abs() + magnitudes.dot(&of_matrix);
        let mut bound = direct.clone();
        for _ in 0..MOST_TRIALS {
            let trial = bound * INFLATION + f64::MIN_POSITIVE.sqrt();
            bound = (&direct + feedback.dot(&trial)) * (1.0 + 4.0 * rounding);
            if bound.iter().zip(&trial).all(|(bound, trial)| bound < trial) {
                return Some(self.shaped(bound));
            }
        }
        None
    }
}
