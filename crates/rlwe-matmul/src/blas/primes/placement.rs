use cipherblas_base::{Error, Result};
use cipherblas_rlwe::slots::{Engine, Format, Plaintext};
use ndarray::{Array2, ArrayView2, ArrayViewMut2};
use zeroize::Zeroizing;

use crate::grid;

/// Where a block of a matrix lies in a polynomial: entry (i, j) is the coefficient of
/// X^(i·`steps[0]` + j·`steps[1]`). A negative power wraps around, with its sign flipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    span: [usize; 2],
    steps: [isize; 2],
    /// A block may be several tiles of this size. The steps then hold inside each, and the tiles lie `jumps` apart.
    tile: [usize; 2],
    jumps: [isize; 2],
}

/// The coefficient of X^`power` modulo X^`degree` + 1, and its sign.
fn wrapped(power: isize, degree: usize) -> (usize, f64) {
    let power = power as usize;
    (
        power & (degree - 1),
        if power & degree == 0 { 1.0 } else { -1.0 },
    )
}

impl Placement {
    /// Blocks of `span` rows and columns.
    #[doc(hidden)]
    pub fn new(span: [usize; 2], steps: [isize; 2]) -> Self {
        Self {
            span,
            steps,
            tile: span,
            jumps: [0; 2],
        }
    }

    /// Blocks of `counts` of these blocks, which start at neighbouring multiples of `gap`, column after column.
    #[doc(hidden)]
    #[must_use]
    pub fn interleaved(self, counts: [usize; 2], gap: usize) -> Self {
        Self {
            span: [0, 1].map(|axis| self.span[axis] * counts[axis]),
            jumps: [gap as isize, (gap * counts[0]) as isize],
            ..self
        }
    }

    /// One column of up to N values, as in the paper's RLWE format.
    pub fn column(degree: usize) -> Self {
        Self::new([degree.max(1), 1], [1, 0])
    }

    /// One row of up to N values.
    pub fn row(degree: usize) -> Self {
        Self::column(degree).t()
    }

    /// The placement of the transpose, which has the same coefficients.
    #[must_use]
    pub fn t(self) -> Self {
        Self {
            span: [self.span[1], self.span[0]],
            steps: [self.steps[1], self.steps[0]],
            tile: [self.tile[1], self.tile[0]],
            jumps: [self.jumps[1], self.jumps[0]],
        }
    }

    /// The rows and columns of a block.
    pub fn span(self) -> [usize; 2] {
        self.span
    }

    /// The powers between neighbouring rows and neighbouring columns.
    pub fn steps(self) -> [isize; 2] {
        self.steps
    }

    /// The format that keeps just the coefficients of a result in this placement.
    pub fn thinned(self, kept_bits: [u32; 2]) -> Format {
        if self.tile != self.span {
            return Format::Thinned {
                kept_bits,
                runs: [self.span[0] * self.span[1], 1],
                stride: self.jumps[0].min(self.jumps[1]).unsigned_abs(),
            };
        }
        let Self {
            span: [len, count],
            steps,
            ..
        } = if self.steps[0] == 1 && (self.steps[1] != 1 || self.span[1] == 1) {
            self
        } else {
            self.t()
        };
        let stride = steps[1].unsigned_abs().max(len);
        Format::Thinned {
            kept_bits,
            runs: [count, len],
            stride,
        }
    }

    /// What each row (`axis` 0) or column (1) adds to the power of its entries.
    fn powers(self, axis: usize) -> Vec<isize> {
        let mut powers = Vec::with_capacity(self.span[axis]);
        for tile in 0..(self.span[axis] / self.tile[axis]) as isize {
            powers.extend(
                (0..self.tile[axis] as isize)
                    .map(|at| at * self.steps[axis] + tile * self.jumps[axis]),
            );
        }
        powers
    }

    /// Sets the coefficients of a block's entries, in a polynomial that is zero so far.
    pub(super) fn spread(self, block: ArrayView2<f64>, coefficients: &mut [f64]) {
        let columns = self.powers(1);
        for (row, first) in block.outer_iter().zip(self.powers(0)) {
            for (value, column) in row.iter().zip(&columns) {
                let (power, sign) = wrapped(first + column, coefficients.len());
                coefficients[power] = sign * value;
            }
        }
    }

    fn check_fits(self, engine: &Engine, block: &[usize]) -> Result<usize> {
        let degree = engine.params().degree();
        let extent = |axis: usize| {
            let inside = (self.tile[axis] - 1).saturating_mul(self.steps[axis].unsigned_abs());
            inside.saturating_add(
                (self.span[axis] / self.tile[axis] - 1) * self.jumps[axis].unsigned_abs(),
            )
        };
        if block[0] > self.span[0]
            || block[1] > self.span[1]
            || extent(0).saturating_add(extent(1)) >= degree
        {
            return Err(Error::Invalid(format!(
                "{block:?} entries do not fit {self:?} in degree {degree}"
            )));
        }
        Ok(degree)
    }

    /// One block, which is padded with zeros.
    pub fn encode_block(
        self,
        engine: &Engine,
        block: ArrayView2<f64>,
        scale: f64,
    ) -> Result<Plaintext> {
        let degree = self.check_fits(engine, block.shape())?;
        let mut coefficients = Zeroizing::new(vec![0.0; degree]);
        self.spread(block, &mut coefficients);
        engine.encode_coefficients(&coefficients, scale)
    }

    /// Reverses [`encode_block`](Self::encode_block).
    pub fn decode_block(self, plain: &Plaintext, mut block: ArrayViewMut2<f64>) -> Result<()> {
        let degree = self.check_fits(plain.engine(), block.shape())?;
        let coefficients = Zeroizing::new(plain.coefficients());
        let columns = self.powers(1);
        for (mut row, first) in block.outer_iter_mut().zip(self.powers(0)) {
            for (value, column) in row.iter_mut().zip(&columns) {
                let (power, sign) = wrapped(first + column, degree);
                *value = sign * coefficients[power];
            }
        }
        Ok(())
    }

    /// Cuts a matrix into blocks, and passes each one's plaintext through `each`, such as to
    /// encrypt it. It runs on the current rayon pool.
    pub fn encode<T: Send>(
        self,
        engine: &Engine,
        values: ArrayView2<f64>,
        scale: f64,
        each: impl Fn(Plaintext) -> Result<T> + Sync,
    ) -> Result<Array2<T>> {
        grid::check_dimensions(values.shape())?;
        let shape = values.dim().into();
        grid::try_from_fn(grid::counts(shape, self.span), |at| {
            each(self.encode_block(
                engine,
                values.slice(grid::block(shape, self.span, at)),
                scale,
            )?)
        })
    }

    /// Reverses [`encode`](Self::encode), for a matrix of this shape.
    pub fn decode<T>(
        self,
        shape: [usize; 2],
        blocks: ArrayView2<T>,
        each: impl Fn(&T) -> Result<Plaintext>,
    ) -> Result<Array2<f64>> {
        grid::check_dimensions(&shape)?;
        if blocks.shape() != grid::counts(shape, self.span) {
            return Err(Error::Mismatch(format!(
                "{:?} blocks are not a {shape:?} matrix",
                blocks.shape()
            )));
        }
        let mut values = Array2::zeros(shape);
        for (at, block) in blocks.indexed_iter() {
            self.decode_block(
                &each(block)?,
                values.slice_mut(grid::block(shape, self.span, at)),
            )?;
        }
        Ok(values)
    }
}
