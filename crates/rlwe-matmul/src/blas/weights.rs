use std::fmt;

use cipherblas_base::{Error, Result, limits, parallel};
use cipherblas_kernels::{Dot, Grouped, Isa, NarrowWeights, Word, zeros};
use cipherblas_rlwe::copy_tiled;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};

use super::Settings;
use crate::Orientation;

/// Columns that one task prepares.
const CHUNK_COLUMNS: usize = 64;

/// A plain factor, and perhaps a bias, prepared once for any number of products.
pub struct Weights {
    /// The orientation of the encrypted factor that these weights can multiply.
    pub(super) orientation: Orientation,
    pub(super) settings: Settings,
    pub(super) inner: usize,
    /// Scaled and rounded, with a column for each output ciphertext.
    pub(super) scaled: Grouped,
    /// The scaled weights for dot-product instructions, if they fit a byte and the processor gains
    /// by it.
    pub(super) narrow: Option<NarrowWeights>,
    /// The largest 1-norm among them.
    pub(super) largest_sum: f64,
    /// Whether rounding changed no weight, and the bias is whole.
    pub(super) whole: bool,
    /// It has a row for each output ciphertext, or one for all, and a column for each coefficient,
    /// or one for all.
    pub(super) bias: Option<Array2<f64>>,
}

impl Weights {
    /// Prepares `matrix` as the right factor, for [`cp_mm`](super::cp_mm).
    ///
    /// # Errors
    ///
    /// [`Error::OutOfBounds`] if a scaled weight is too large or not finite, [`Error::Limit`] if
    /// the inner dimension is too large, and [`Error::Invalid`] if the matrix is empty or the scale
    /// is out of range.
    pub fn right(matrix: ArrayView2<f64>, settings: Settings) -> Result<Self> {
        Self::new(matrix, Orientation::ColumnWise, settings)
    }

    /// Prepares `matrix` as the left factor, for [`pc_mm`](super::pc_mm).
    pub fn left(matrix: ArrayView2<f64>, settings: Settings) -> Result<Self> {
        Self::new(matrix, Orientation::RowWise, settings)
    }

    fn new(matrix: ArrayView2<f64>, orientation: Orientation, settings: Settings) -> Result<Self> {
        let matrix = orientation.as_columns(matrix);
        let inner = matrix.nrows();
        if matrix.is_empty() {
            return Err(Error::Invalid("the weights are empty".into()));
        }
        limits::check("the inner dimension", inner as u64, limits::INNER_DIMENSION)?;
        let scale = settings.weight_scale();
        let scale =
            scale.ok_or_else(|| Error::Invalid("the weight scale is out of range".into()))?;

        let mut scaled = zeros(matrix.len());
        let sources = matrix.axis_chunks_iter(Axis(1), CHUNK_COLUMNS);
        let tasks = sources.zip(scaled.chunks_mut(CHUNK_COLUMNS * inner));
        let summaries = parallel::map(tasks, |(source, chunk)| {
            let columns = ArrayViewMut2::from_shape(source.t().dim(), &mut *chunk);
            copy_tiled(
                source.t(),
                columns.expect("the chunks have the same length"),
            );
            let columns = chunk.chunks_mut(inner);
            columns
                .map(|column| Isa::best().round_scaled(scale, None, column))
                .fold((0.0, true), merge)
        });
        let (largest_sum, whole) = summaries.into_iter().fold((0.0, true), merge);
        if largest_sum > limits::REAL_MAGNITUDE {
            return Err(Error::out_of_bounds(
                "a scaled weight is too large or not finite",
            ));
        }
        let narrow = Dot::best().and_then(|dot| NarrowWeights::new(dot, &scaled, inner));
        let scaled = Grouped::new(scaled, inner);
        Ok(Self {
            orientation,
            settings,
            inner,
            scaled,
            narrow,
            largest_sum,
            whole,
            bias: None,
        })
    }

    /// Adds `bias` to every product. Each of its dimensions is that of the result, or 1.
    pub fn with_bias(mut self, bias: ArrayView2<f64>) -> Result<Self> {
        let bias = self.orientation.as_columns(bias).reversed_axes();
        if bias.is_empty() || ![1, self.outputs()].contains(&bias.nrows()) {
            return Err(Error::Invalid(
                "the bias does not broadcast to the result".into(),
            ));
        }
        if !bias.iter().all(|value| value.is_finite()) {
            return Err(Error::out_of_bounds("the bias is not finite"));
        }
        self.whole &= bias.iter().all(|value| value.fract() == 0.0);
        self.bias = Some(bias.as_standard_layout().into_owned());
        Ok(self)
    }

    /// Ciphertexts in each block of a product.
    pub(super) fn outputs(&self) -> usize {
        self.scaled.columns()
    }

    /// Adds the bias to the body of output `index`, whose first value is at `first` in its line.
    pub(super) fn add_bias<W: Word>(
        &self,
        isa: Isa,
        scale: f64,
        index: usize,
        first: usize,
        body: &mut [W],
    ) {
        let Some(bias) = &self.bias else { return };
        let line = bias.row(index % bias.nrows());
        match line.as_slice().expect("the bias is stored row-major") {
            &[value] => {
                let fraction = W::fraction_of(value * scale);
                body.iter_mut()
                    .for_each(|word| *word = word.wrapping_add(fraction));
            }
            values => isa.add_fractions(&values[first..][..body.len()], scale, body),
        }
    }
}

fn merge(one: (f64, bool), other: (f64, bool)) -> (f64, bool) {
    (one.0.max(other.0), one.1 && other.1)
}

impl fmt::Debug for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Weights")
            .field("inner", &self.inner)
            .field("outputs", &self.outputs())
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
