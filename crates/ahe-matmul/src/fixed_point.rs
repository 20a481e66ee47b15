//! Reals as integers with a binary point. A product's fraction bits are the sum of its factors',
//! and nothing can rescale it under encryption.

use cipherblas_base::{Error, Result};
use ndarray::{Array2, ArrayView2};

/// A number of fraction bits, which may be negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FixedPoint(i32);

impl FixedPoint {
    /// A unit of 2^-`fraction_bits`, with from -900 to 900 bits.
    pub fn new(fraction_bits: i32) -> Result<Self> {
        match fraction_bits {
            -900..=900 => Ok(Self(fraction_bits)),
            _ => Err(Error::Limit(format!(
                "{fraction_bits} fraction bits are outside -900..900"
            ))),
        }
    }

    /// The number of fraction bits.
    pub fn fraction_bits(self) -> i32 {
        self.0
    }

    /// The real that the integer 1 stands for.
    pub fn unit(self) -> f64 {
        f64::from_bits(((1023 - self.0) as u64) << 52)
    }

    /// The format of a product with `other`.
    pub fn times(self, other: Self) -> Result<Self> {
        Self::new(self.0 + other.0)
    }

    /// Rounds to the nearest unit. It refuses NaN, infinity and what `i64` cannot hold.
    pub fn encode(self, values: ArrayView2<f64>) -> Result<Array2<i64>> {
        let scaled = |value: &f64| (value / self.unit()).round_ties_even();
        let fits = |value| scaled(value).abs() < -(i64::MIN as f64);
        match values.indexed_iter().find(|(_, value)| !fits(value)) {
            None => Ok(values.map(|value| scaled(value) as i64)),
            Some(((row, column), _)) => Err(Error::out_of_bounds_at(
                Some(row),
                Some(column),
                format!(
                    "the value at row {row}, column {column} (counting from 0) is not finite, or too \
                 large for {} fraction bits",
                    self.0
                ),
            )),
        }
    }

    /// The reals that these integers stand for. Those past 2^53 are rounded.
    pub fn decode(self, values: ArrayView2<i64>) -> Array2<f64> {
        values.mapv(|value| value as f64 * self.unit())
    }
}

/// The largest error that encoding adds to a sum of `inner` products. Each factor comes with a
/// bound on its sum of magnitudes, and with `None` for its format if it needs no rounding.
pub fn error_bound(inner: usize, factors: [(f64, Option<FixedPoint>); 2]) -> f64 {
    let [left, right] = factors.map(|(_, format)| format.map_or(0.0, |format| format.unit() / 2.0));
    factors[0].0 * right + factors[1].0 * left + inner as f64 * left * right
}
