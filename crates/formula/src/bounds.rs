//! What a plan says in public about an operand, and the check that data obeys it.

use std::fmt;

use cipherblas_base::{Error, Result, limits};
use cipherblas_ir::Kept;
use ndarray::{Array1, ArrayRef, ArrayView2, Axis, CowArray, Ix2, IxDyn};

use crate::diagonals;
use crate::magnitude::{SMALLEST_BOUND, magnitude_limit};
use crate::names::{self, Names};
use crate::scales::Scales;

/// Which vectors of a matrix a norm applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    Row = 0,
    Column = 1,
}

impl Line {
    pub const BOTH: [Self; 2] = [Self::Row, Self::Column];

    pub fn name(self) -> &'static str {
        ["row", "column"][self as usize]
    }

    /// The squared 2-norm of each such line.
    pub fn squared_norms(self, matrix: ArrayView2<f64>) -> Array1<f64> {
        let along = Axis(1 - self as usize);
        // Either way, memory is read in order.
        if matrix.stride_of(along).abs() <= matrix.stride_of(Axis(self as usize)).abs() {
            matrix.map_axis(along, |line| line.dot(&line))
        } else {
            matrix.fold_axis(along, 0.0, |sum, value| sum + value * value)
        }
    }
}

/// Views an array as a matrix whose columns are its last axis.
pub fn as_matrix<T: Clone>(values: &ArrayRef<T, IxDyn>) -> CowArray<'_, T, Ix2> {
    values
        .to_shape(matrix_shape(values.shape()))
        .expect("the number of entries is the same")
}

pub fn matrix_shape(shape: &[usize]) -> [usize; 2] {
    shape
        .split_last()
        .map_or([1, 1], |(&last, rest)| [rest.iter().product(), last])
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bounds {
    pub shape: Vec<usize>,
    pub integer: bool,
    pub range: [f64; 2],
    /// The largest 2-norm of each kind of [`Line`].
    pub norms: [Option<f64>; 2],
    /// If given, all other [`diagonals`] are zero.
    pub diagonals: Option<Vec<i64>>,
    pub scales: Option<Scales>,
    /// For a matrix, the most that it stretches any vector in the 2-norm.
    pub spectral_norm: Option<f64>,
    /// For a matrix, the largest sum of the magnitudes in a column.
    pub column_one_norm: Option<f64>,
}

impl Bounds {
    /// Bounds with nothing but a range.
    pub fn new(shape: Vec<usize>, integer: bool, range: [f64; 2]) -> Self {
        Self {
            shape,
            integer,
            range,
            norms: [None; 2],
            diagonals: None,
            scales: None,
            spectral_norm: None,
            column_one_norm: None,
        }
    }

    /// The bounds once the given column `order[i]` has moved to place i.
    #[must_use]
    pub fn reordered(mut self, order: &[usize]) -> Self {
        let is_of_columns = |scales: &&mut Scales| {
            scales.axis + 1 == self.shape.len() && scales.exponents.len() == order.len()
        };
        if let Some(scales) = self.scales.as_mut().filter(is_of_columns) {
            scales.exponents = order.iter().map(|&given| scales.exponents[given]).collect();
        }
        self.diagonals = None;
        self
    }

    pub fn magnitude(&self) -> f64 {
        self.range[0].abs().max(self.range[1].abs())
    }

    /// The least bound on the 2-norm of each such line that the norms give.
    pub(crate) fn line_norm(&self, line: Line) -> Option<f64> {
        let one_norm = self.column_one_norm.filter(|_| line == Line::Column);
        let known = [self.norms[line as usize], self.spectral_norm, one_norm];
        known.into_iter().flatten().reduce(f64::min)
    }

    pub fn has_matrix_norms(&self) -> bool {
        self.spectral_norm.or(self.column_one_norm).is_some()
    }

    /// The number of entries in one line.
    pub fn line_len(&self, line: Line) -> usize {
        matrix_shape(&self.shape)[1 - line as usize]
    }

    /// The norm of a line whose entries are all at the end of the range.
    pub fn norm_from_range(&self, line: Line) -> f64 {
        self.magnitude() * (self.line_len(line) as f64).sqrt()
    }

    /// Checks the bounds themselves.
    pub(crate) fn validate(&self, name: &str) -> Result<()> {
        check_size(name, &self.shape)?;
        let [low, high] = self.range;
        if !(low.is_finite() && high.is_finite() && low <= high) {
            return Err(Error::Invalid(format!(
                "`{name}` has the range {low:?}..{high:?}; its ends must be finite and in order"
            )));
        }
        let (limit, kind) = magnitude_limit(self.integer);
        if self.magnitude() > limit {
            return Err(Error::Limit(format!(
                "the range of `{name}` passes the limit of {kind}"
            )));
        }
        let norms = SMALLEST_BOUND..=limits::REAL_MAGNITUDE;
        let matrix_norms = [self.spectral_norm, self.column_one_norm];
        if let Some(norm) = self
            .norms
            .iter()
            .chain(&matrix_norms)
            .flatten()
            .find(|&norm| !norms.contains(norm))
        {
            return Err(Error::Invalid(format!(
                "`{name}` has the norm {norm:?}; a norm lies in 1e-100..1e100"
            )));
        }
        self.scales
            .iter()
            .try_for_each(|scales| scales.validate(name, &self.shape))?;
        let shape = matrix_shape(&self.shape);
        self.diagonals
            .iter()
            .try_for_each(|offsets| diagonals::validate(name, offsets, shape))
    }

    pub(crate) fn range_text(&self) -> String {
        let [low, high] = self.range;
        if self.integer {
            format!("{low}..{high}")
        } else {
            format!("{low:?}..{high:?}")
        }
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.integer { "integers" } else { "reals" };
        write!(f, "{} {kind} in {}", Shape(&self.shape), self.range_text())?;
        for (line, norm) in Line::BOTH.into_iter().zip(self.norms) {
            if let Some(norm) = norm {
                write!(f, ", {} norm up to {norm:?}", line.name())?;
            }
        }
        if let Some(norm) = self.spectral_norm {
            write!(f, ", spectral norm up to {norm:?}")?;
        }
        if let Some(norm) = self.column_one_norm {
            write!(f, ", column 1-norm up to {norm:?}")?;
        }
        if let Some(scales) = &self.scales {
            let line = if scales.axis + 1 == self.shape.len() {
                Line::Column
            } else {
                Line::Row
            };
            let [least, most] = scales.span();
            write!(
                f,
                ", a limit for each {} from 2^{least} to 2^{most}",
                line.name()
            )?;
        }
        self.diagonals
            .iter()
            .try_for_each(|offsets| write!(f, ", diagonals in use: {}", offsets.len()))
    }
}

pub fn check_size(name: &str, shape: &[usize]) -> Result<()> {
    limits::check(
        &format!("the number of axes of `{name}`"),
        shape.len() as u64,
        limits::RANK,
    )?;
    if shape.contains(&0) {
        return Err(Error::Invalid(format!(
            "`{name}` is empty: its shape is {}",
            Shape(shape)
        )));
    }
    limits::check(
        &format!("the number of entries in `{name}`"),
        limits::entries(shape),
        limits::ENTRIES,
    )
}

/// Prints a shape as `2048x768`.
pub struct Shape<'a>(pub &'a [usize]);

impl fmt::Display for Shape<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [] => f.write_str("scalar"),
            lens => f.write_str(
                &lens
                    .iter()
                    .map(usize::to_string)
                    .collect::<Vec<_>>()
                    .join("x"),
            ),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    pub name: String,
    pub encrypted: bool,
    pub bounds: Bounds,
    /// What the client subtracts from every entry before it encrypts them.
    pub centre: Option<f64>,
    /// The names of its columns, in the order in which its data is given.
    pub columns: Names,
    /// Whether the client scales each row, so that the plan does not depend on its range.
    pub any_size: bool,
    /// If given, it was encrypted or computed under an earlier plan, and is read as it lies.
    pub kept: Option<Kept>,
}

impl Declared {
    /// An operand with no centre and no names.
    pub fn new(name: &str, encrypted: bool, bounds: Bounds) -> Self {
        Self {
            name: name.into(),
            encrypted,
            bounds,
            centre: None,
            columns: Names::default(),
            any_size: false,
            kept: None,
        }
    }

    /// Refuses bounds that no operand of this kind can have. `name` is fit to be printed.
    pub fn validate(&self, name: &str) -> Result<()> {
        let bounds = &self.bounds;
        bounds.validate(name)?;
        names::check_fit(&self.columns, &bounds.shape).map_err(|error| match error {
            Error::Limit(cause) => Error::Limit(format!("`{name}` cannot keep its names: {cause}")),
            other => Error::Invalid(format!("`{name}` cannot have these names: {other}")),
        })?;
        if bounds.has_matrix_norms() && bounds.shape.len() != 2 {
            return Err(Error::Invalid(format!(
                "`{name}` is not a matrix, so it takes no spectral norm and no column 1-norm; declare the norms of its rows or columns"
            )));
        }
        let Some(centre) = self.centre else {
            return Ok(());
        };
        // By Sterbenz's lemma, x − c is exact in `f64` if x is from c/2 to 2c.
        let is_exact = bounds
            .range
            .iter()
            .all(|end| (0.5..=2.0).contains(&(end / centre)));
        let keeps_kind = !bounds.integer || centre.fract() == 0.0;
        if !(self.encrypted && bounds.scales.is_none() && is_exact && keeps_kind) {
            return Err(Error::Invalid(format!("`{name}` cannot have this centre")));
        }
        Ok(())
    }

    /// The bounds on the entries once the centre has been subtracted.
    pub(crate) fn centred_bounds(&self) -> Bounds {
        let mut bounds = self.bounds.clone();
        if let Some(centre) = self.centre {
            bounds.range = bounds.range.map(|end| end - centre);
            bounds.norms = [None; 2];
            bounds.spectral_norm = None;
            bounds.column_one_norm = None;
        }
        bounds
    }
}
