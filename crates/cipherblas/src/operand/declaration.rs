//! How a user declares an operand, or has it measured in a sample.

use std::ops::RangeInclusive;

use cipherblas_base::{Fingerprint, Result, limits};
use cipherblas_formula::bounds::{Bounds, Line};
use cipherblas_formula::element::Element;
use cipherblas_formula::magnitude::{exponent_above, magnitude_limit, power_of_two};
use cipherblas_formula::names::Names;
use cipherblas_formula::scales::Scales;
use cipherblas_runtime::Kept;
use ndarray::{ArrayRef, Dimension};

use crate::sample::{Sample, Tally};

/// What a plan may assume about an operand: its shape, its range, and perhaps its norms.
///
/// All of it becomes public, and data that breaks it is refused. A norm is worth declaring: real
/// data has rare large entries, and a bound from the range alone costs about five bits.
#[derive(Clone, Debug)]
pub struct Operand {
    pub(super) bounds: Bounds,
    pub(super) inner_norm: Option<f64>,
    pub(super) sample: Option<Sample>,
    pub(super) columns: Names,
    pub(super) any_size: bool,
    pub(super) stored: Option<Box<Stored>>,
}

/// What a kept operand says of itself.
#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub(crate) key: Fingerprint,
    pub(crate) facts: cipherblas_ir::Kept,
}

impl Operand {
    /// Reals of this shape and range.
    pub fn real(shape: impl Into<Vec<usize>>, range: RangeInclusive<f64>) -> Self {
        Self::new(shape.into(), false, [*range.start(), *range.end()])
    }

    /// Integers of this shape and range, which ends at ±(2^53 - 1).
    pub fn integer(shape: impl Into<Vec<usize>>, range: RangeInclusive<i64>) -> Self {
        Self::new(
            shape.into(),
            true,
            [*range.start() as f64, *range.end() as f64],
        )
    }

    /// A secret table of this shape whose rows may have any size, so that it needs no range. The client scales each row
    /// before it encrypts, which takes the secret key.
    ///
    /// The server's part of the formula must be affine in each row, as `(x - m) @ w + b` is. The tolerance is then a share
    /// of the norm of the row with a 1 appended, and [`Answer::error_bounds`](crate::Answer::error_bounds) has the absolute bounds.
    pub fn any_size(shape: impl Into<Vec<usize>>) -> Self {
        Self {
            any_size: true,
            ..Self::real(shape, -limits::REAL_MAGNITUDE..=limits::REAL_MAGNITUDE)
        }
    }

    /// Data that is [kept](crate::Job::keep) at the server, with its parts one below the other. The plan inherits its scheme,
    /// its parameters, its bounds, its names and its noise. Those are its maker's claim, which nobody else can check.
    ///
    /// A formula that keeps the rows apart then takes any parts like these. One that sums over them is for this many rows.
    ///
    /// # Errors
    ///
    /// It refuses parts that make no one array.
    pub fn kept(data: &Kept) -> Result<Self> {
        let declared = data.declared()?;
        Ok(Self {
            stored: declared.kept.map(|facts| {
                Box::new(Stored {
                    key: data.key(),
                    facts,
                })
            }),
            columns: declared.columns,
            bounds: declared.bounds,
            inner_norm: None,
            sample: None,
            any_size: false,
        })
    }

    fn new(shape: Vec<usize>, integer: bool, range: [f64; 2]) -> Self {
        Self {
            bounds: Bounds::new(shape, integer, range),
            columns: Names::default(),
            inner_norm: None,
            sample: None,
            any_size: false,
            stored: None,
        }
    }

    /// Data like `sample`, with its largest magnitude and norm rounded up to powers of two.
    /// Integer types declare integers. Planning reports a NaN or the like in the sample.
    ///
    /// Bounds are public, so an encrypted operand needs [`Job::public_bounds`](crate::Job::public_bounds)
    /// for this. The range of a plain one with up to 64 entries is widened as far as that is free.
    ///
    /// If the columns of an encrypted table of 16 rows or more differ in size by a factor of 1,000,
    /// it gets [limits for them](Self::column_limits) where the formula gains by that. So do the
    /// plain operands that meet those columns. An operand in a divisor keeps its sign, and its
    /// least magnitude rounded down to a power of two.
    ///
    /// Where the formula gains by it, encrypted data that lies 256 times its spread from zero gets a narrow
    /// range around it, and a plain matrix of up to 2^22 entries gets its
    /// [spectral norm](Self::spectral_norm) and [column 1-norm](Self::column_one_norm).
    pub fn like<T: Element, D: Dimension>(sample: &ArrayRef<T, D>) -> Self {
        Self::measured(Tally::new(
            T::widen(sample.view().into_dyn()).view(),
            T::IS_INTEGER,
        ))
    }

    pub(crate) fn measured(tally: Tally) -> Self {
        let mut operand = Self::new(tally.shape.clone(), tally.integer, [0.0; 2]);
        operand.sample = Some(tally.finish());
        operand.margin(0.0)
    }

    /// Widens all bounds that were [read from data](Self::like) by this share, before they are rounded
    /// up. With a margin of 1, later data may be twice as large as the sample. Declared bounds stay.
    #[must_use]
    pub fn margin(mut self, share: f64) -> Self {
        if let Some(sample) = &mut self.sample {
            sample.set_margin(share);
            let largest = sample.largest();
            let end = if largest > 0.0 {
                round_up(largest).min(magnitude_limit(self.bounds.integer).0)
            } else {
                0.0
            };
            self.bounds.range = [0.0 - end, end];
        }
        self
    }

    /// Names the columns, or the entries of a vector, in the order in which the data will be given.
    /// The names become public.
    ///
    /// Where two named axes meet, as the columns do in `x @ w.T` and `x - m`, they are matched by name.
    /// If they share no name, they go by position. [`Plan::select_columns`](crate::Plan::select_columns)
    /// finds the columns in a table that has them in another order, or has more.
    #[must_use]
    pub fn column_names(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.columns = names
            .into_iter()
            .map(|name| name.as_ref().trim().into())
            .collect();
        self
    }

    /// Limits the 2-norm of each vector that a product sums over: the rows of `x` and the
    /// columns of `w` in `x @ w`, and both in `x @ x` or in the middle of a chain.
    #[must_use]
    pub fn norm(mut self, limit: f64) -> Self {
        self.inner_norm = Some(limit);
        self
    }

    /// Limits the 2-norm of each row, which is each vector along the last axis.
    #[must_use]
    pub fn row_norm(self, limit: f64) -> Self {
        self.line_norm(Line::Row, limit)
    }

    /// Limits the 2-norm of each column. For a vector, this is the vector's own norm.
    #[must_use]
    pub fn column_norm(self, limit: f64) -> Self {
        let line = if self.bounds.shape.len() < 2 {
            Line::Row
        } else {
            Line::Column
        };
        self.line_norm(line, limit)
    }

    /// Limits the spectral norm of a matrix, which is the most that it stretches any vector.
    ///
    /// It matters where a product feeds another one, as in a network. Without it, each layer can
    /// raise the bound by the square root of its width.
    #[must_use]
    pub fn spectral_norm(mut self, limit: f64) -> Self {
        self.bounds.spectral_norm = Some(limit);
        self
    }

    /// Limits the sum of the magnitudes in each column of a matrix. It suits weights that
    /// average their inputs: with the limit 1, `x @ w` is no larger than `x`, and `w @ v` has no larger a sum than `v`.
    #[must_use]
    pub fn column_one_norm(mut self, limit: f64) -> Self {
        self.bounds.column_one_norm = Some(limit);
        self
    }

    fn line_norm(mut self, line: Line, limit: f64) -> Self {
        self.bounds.norms[line as usize] = Some(limit);
        self
    }

    /// Limits the magnitude in each column, or of each entry of a vector. The limits are rounded
    /// up to powers of two.
    ///
    /// A small column then keeps its own precision, in `x.T @ x` as in `x @ w`.
    /// [`Plan::error_bounds`](crate::Plan::error_bounds) has the bound for each entry.
    #[must_use]
    pub fn column_limits(self, limits: impl IntoIterator<Item = f64>) -> Self {
        let last = self.bounds.shape.len().wrapping_sub(1);
        self.line_limits(last, limits)
    }

    /// Limits the magnitude in each row, as [`column_limits`](Self::column_limits) does for columns.
    /// It suits `w` in `x @ w`, when the rows of
    /// `w` make up for the sizes of the columns of `x`.
    #[must_use]
    pub fn row_limits(self, limits: impl IntoIterator<Item = f64>) -> Self {
        self.line_limits(0, limits)
    }

    fn line_limits(mut self, axis: usize, limits: impl IntoIterator<Item = f64>) -> Self {
        // Planning refuses an infinite limit.
        let checked = |limit: f64| if limit >= 0.0 { limit } else { f64::INFINITY };
        self.bounds.scales = Some(Scales::above(axis, limits.into_iter().map(checked)));
        self
    }
}

/// The least power of two that is at least `value`, and is no smaller than any bound.
pub(super) fn round_up(value: f64) -> f64 {
    power_of_two(exponent_above(value).min(1023))
}
