//! A copy of sampled weights, whose norms are measured only if a plan gains by them.

use cipherblas_base::limits;
use cipherblas_formula::bounds::Line;
use cipherblas_formula::magnitude::{SMALLEST_BOUND, exponent_of, power_of_two};
use cipherblas_formula::matrix_norms::{Gram, column_one_norms};
use ndarray::{ArcArray2, ArrayView2};

/// A larger matrix is not kept, so its norms must be declared.
const MOST_ENTRIES: usize = 1 << 22;
/// A norm is rounded up to one of this many equal steps above a power of two, so by at most 1/16.
const STEPS: i32 = 16;
/// Rounding to `f32` moves a spectral norm by at most 2^-24 of the Frobenius norm. That is under
/// 2^-18 of itself, for a matrix with at most 2^11 lines on its shorter side.
const COPY_MARGIN: f64 = 1.0 + 1.0 / (1 << 16) as f64;

/// A matrix in `f32`, in units of a power of two so that any magnitude fits.
#[derive(Clone)]
pub(crate) struct Weights {
    entries: ArcArray2<f32>,
    unit: f64,
    /// The largest 2-norm of a column.
    longest_column: f64,
}

impl Weights {
    /// `largest` is the largest magnitude in the matrix.
    pub(crate) fn copy(matrix: ArrayView2<f64>, largest: f64) -> Option<Self> {
        let is_usable = (SMALLEST_BOUND..=limits::REAL_MAGNITUDE).contains(&largest);
        if matrix.len() > MOST_ENTRIES || !is_usable {
            return None;
        }
        let unit = power_of_two(exponent_of(largest));
        let per_unit = unit.recip();
        let squares = Line::Column.squared_norms(matrix);
        Some(Self {
            entries: matrix.mapv(|value| (value * per_unit) as f32).into(),
            unit,
            longest_column: squares
                .fold(0.0, |most: f64, square| most.max(*square))
                .sqrt(),
        })
    }

    /// Makes every entry this many times as large.
    pub(crate) fn scale(&mut self, factor: f64) {
        self.unit *= factor;
        self.longest_column *= factor;
    }

    /// Neither the spectral norm nor the column 1-norm is below this.
    pub(crate) fn least_norm(&self) -> f64 {
        self.longest_column
    }

    /// The least round number that is proved to bound the spectral norm.
    pub(crate) fn spectral_norm(&self) -> f64 {
        let gram = Gram::of(self.entries.mapv(f64::from).view());
        // The largest entry is at least 1, and the Frobenius norm is at least the spectral norm.
        let candidates = round_numbers_from(1.0).take_while(|&norm| norm <= 2.0 * gram.frobenius());
        let candidates = Vec::from_iter(candidates);
        let least = candidates.partition_point(|&norm| !gram.is_within(norm / COPY_MARGIN));
        candidates[least.min(candidates.len() - 1)] * self.unit
    }

    /// The least round number that bounds the 1-norm of every column.
    pub(crate) fn column_one_norm(&self) -> f64 {
        let sums = column_one_norms(self.entries.mapv(f64::from).view());
        let largest = COPY_MARGIN * sums.fold(1.0, |most: f64, sum| most.max(*sum));
        let rounded = round_numbers_from(largest).find(|&norm| norm >= largest);
        rounded.unwrap_or(largest) * self.unit
    }
}

/// The round numbers in order, from the power of two at or below `start`.
fn round_numbers_from(start: f64) -> impl Iterator<Item = f64> {
    (exponent_of(start)..f64::MAX_EXP).flat_map(|exponent| {
        let above = move |step| 1.0 + f64::from(step) / f64::from(STEPS);
        (0..STEPS).map(move |step| power_of_two(exponent) * above(step))
    })
}
