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
}

impl Placement {
    /// Blocks of `span` rows and columns.
    #[doc(hidden)]
    pub fn new(span: [usize; 2], steps: [isize; 2]) -> Self {
        Self { span, steps }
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
        Self::new([self.span[1], self.span[0]], [self.steps[1], self.steps[0]])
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
        let Self {
            span: [len, count],
            steps,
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

    /// The coefficient of an entry, and its sign.
    fn place(self, degree: usize, (row, column): (usize, usize)) -> (usize, f64) {
        let power = (row as isize * self.steps[0] + column as isize * self.steps[1]) as usize;
        (
            power & (degree - 1),
            if power & degree == 0 { 1.0 } else { -1.0 },
        )
    }

    fn check_fits(self, engine: &Engine, block: &[usize]) -> Result<usize> {
        let degree = engine.params().degree();
        let extent =
            |axis: usize| (self.span[axis] - 1).saturating_mul(self.steps[axis].unsigned_abs());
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
        for (at, value) in block.indexed_iter() {
            let (power, sign) = self.place(degree, at);
            coefficients[power] = sign * value;
        }
        engine.encode_coefficients(&coefficients, scale)
    }

    /// Reverses [`encode_block`](Self::encode_block).
    pub fn decode_block(self, plain: &Plaintext, mut block: ArrayViewMut2<f64>) -> Result<()> {
        let degree = self.check_fits(plain.engine(), block.shape())?;
        let coefficients = Zeroizing::new(plain.coefficients());
        for (at, value) in block.indexed_iter_mut() {
            let (power, sign) = self.place(degree, at);
            *value = sign * coefficients[power];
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
