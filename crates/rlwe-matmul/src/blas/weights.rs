use std::sync::Arc;
use std::{fmt, io};

use cipherblas_base::{Error, Result, Seed, limits, parallel};
use cipherblas_kernels::{ArrayReader, ArrayWriter, Dot, Grouped, Isa, NarrowWeights, Word, zeros};
use cipherblas_ring::Packed;
use cipherblas_rlwe::{Params, copy_tiled};
use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewMut2, Axis, aview1};

use super::Settings;
use crate::Orientation;

/// Columns that one task prepares.
const CHUNK_COLUMNS: usize = 64;

/// A plain factor, and perhaps a bias, prepared once for any number of products.
pub struct Weights {
    /// The orientation of the encrypted factor that these weights can multiply.
    pub(super) orientation: Orientation,
    pub(super) settings: Settings,
    /// Ciphertexts in each block of a product.
    pub(super) outputs: usize,
    /// Scaled and rounded, with a column for each output ciphertext. Several are the blocks of a block-diagonal
    /// matrix, and there is none if all terms are diagonal.
    pub(super) scaled: Vec<Grouped>,
    /// The scaled and rounded diagonal for each of the last terms of a sum.
    pub(super) diagonals: Vec<Vec<f64>>,
    /// The scaled weights for dot-product instructions, if they fit a byte and the processor gains
    /// by it.
    pub(super) narrow: Option<NarrowWeights>,
    /// The largest 1-norm among them.
    pub(super) largest_sum: f64,
    /// The largest 2-norm of a column, before it was scaled.
    pub(super) largest_norm: f64,
    /// Whether rounding changed no weight, and the bias is whole.
    pub(super) whole: bool,
    /// It has a row for each output ciphertext, or one for all, and a column for each coefficient,
    /// or one for all.
    pub(super) bias: Option<Array2<f64>>,
    pub(super) fixed: Option<MultipliedMasks>,
}

/// Fixed masks times the weights.
pub(super) struct MultipliedMasks {
    pub(super) params: Params,
    pub(super) seed: Seed,
    pub(super) product: Arc<Packed>,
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

    /// Right weights with `count` equal blocks along their diagonal, which lie side by side in `blocks`.
    #[doc(hidden)]
    pub fn block_diagonal(
        blocks: ArrayView2<f64>,
        count: usize,
        settings: Settings,
    ) -> Result<Self> {
        let each = blocks.axis_chunks_iter(Axis(1), blocks.ncols() / count);
        let all = parallel::try_map(each, |block| Self::right(block, settings))?;
        let join = |mut joined: Self, block: Self| {
            joined.outputs += block.outputs;
            joined.scaled.extend(block.scaled);
            joined.narrow = None;
            joined.largest_sum = joined.largest_sum.max(block.largest_sum);
            joined.largest_norm = joined.largest_norm.max(block.largest_norm);
            joined.whole &= block.whole;
            joined
        };
        Ok(all.into_iter().reduce(join).expect("there is a block"))
    }

    fn new(matrix: ArrayView2<f64>, orientation: Orientation, settings: Settings) -> Result<Self> {
        let matrix = orientation.as_columns(matrix);
        let inner = matrix.nrows();
        if matrix.is_empty() {
            return Err(Error::Invalid("the weights are empty".into()));
        }
        limits::check("the inner dimension", inner as u64, limits::INNER_DIMENSION)?;
        let scale = scale_of(settings)?;

        let mut scaled = zeros(matrix.len());
        let sources = matrix.axis_chunks_iter(Axis(1), CHUNK_COLUMNS);
        let tasks = sources.zip(scaled.chunks_mut(CHUNK_COLUMNS * inner));
        let summaries = parallel::map(tasks, |(source, chunk)| {
            let columns = ArrayViewMut2::from_shape(source.t().dim(), &mut *chunk);
            copy_tiled(
                source.t(),
                columns.expect("the chunks have the same length"),
            );
            let squares = chunk
                .chunks(inner)
                .map(|column| aview1(column).dot(&aview1(column)));
            let largest_norm = squares.fold(0.0, f64::max).sqrt();
            let rounded = chunk
                .chunks_mut(inner)
                .map(|column| Isa::best().round_scaled(scale, None, column));
            (largest_norm, rounded.fold((0.0, true), merge))
        });
        let largest_norm = summaries.iter().map(|(norm, _)| *norm).fold(0.0, f64::max);
        let (largest_sum, whole) = summaries
            .into_iter()
            .map(|(_, rounded)| rounded)
            .fold((0.0, true), merge);
        check_rounded(largest_sum)?;
        Ok(Self {
            orientation,
            narrow: Dot::best().and_then(|dot| NarrowWeights::new(dot, &scaled, inner)),
            scaled: vec![Grouped::new(scaled, inner)],
            largest_sum,
            largest_norm,
            whole,
            ..Self::of_no_terms(matrix.ncols(), settings)
        })
    }

    /// Right weights with this many columns and no rows, which are of use only [with a
    /// diagonal](Self::with_diagonal).
    #[doc(hidden)]
    pub fn of_no_terms(outputs: usize, settings: Settings) -> Self {
        Self {
            orientation: Orientation::ColumnWise,
            settings,
            outputs,
            scaled: Vec::new(),
            diagonals: Vec::new(),
            narrow: None,
            largest_sum: 0.0,
            largest_norm: 0.0,
            whole: true,
            bias: None,
            fixed: None,
        }
    }

    /// Stacks a matrix with this `diagonal` below the weights. It meets one more term of a
    /// [sum](super::cp_mm_sum), which then takes an exact product for each entry and no GEMM.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] unless it has an entry for each column, and [`Error::OutOfBounds`] if a scaled one is
    /// too large or not finite.
    #[doc(hidden)]
    pub fn with_diagonal(mut self, diagonal: ArrayView1<f64>) -> Result<Self> {
        if diagonal.len() != self.outputs {
            return Err(Error::Invalid(
                "a diagonal has one entry for each column of the weights".into(),
            ));
        }
        let mut scaled = diagonal.to_vec();
        let (sum, whole) = Isa::best().round_scaled(scale_of(self.settings)?, None, &mut scaled);
        check_rounded(sum / scaled.len() as f64)?;
        self.whole &= whole;
        self.largest_norm = self
            .largest_norm
            .hypot(diagonal.fold(0.0, |largest, entry| entry.abs().max(largest)));
        self.diagonals.push(scaled);
        self.fixed = None;
        Ok(self)
    }

    /// Writes right weights to a cache, without their bias.
    #[doc(hidden)]
    pub fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        writer.value([
            self.outputs,
            self.whole.into(),
            self.narrow.is_some().into(),
        ])?;
        writer.value([self.largest_sum, self.largest_norm])?;
        writer.list(&self.scaled, |writer, scaled| scaled.store(writer))?;
        writer.list(&self.diagonals, |writer, diagonal| writer.array(diagonal))?;
        writer.list(self.fixed.as_slice(), |writer, fixed| {
            writer.value(fixed.seed)?;
            fixed.product.store(writer)
        })
    }

    /// Reverses [`store`](Self::store).
    #[doc(hidden)]
    pub fn restore(
        params: Params,
        settings: Settings,
        reader: &mut ArrayReader,
    ) -> io::Result<Self> {
        let [outputs, whole, is_narrow]: [usize; 3] = reader.value()?;
        let [largest_sum, largest_norm]: [f64; 2] = reader.value()?;
        let scaled = reader.list(Grouped::restore)?;
        let fixed = |reader: &mut ArrayReader| {
            Ok(MultipliedMasks {
                params,
                seed: reader.value()?,
                product: Packed::restore(reader)?.into(),
            })
        };
        // The order of narrow weights depends on the processor, so the cache does not hold them.
        let narrow = scaled.first().zip(Dot::best()).filter(|_| is_narrow == 1);
        Ok(Self {
            narrow: narrow.and_then(|(scaled, dot)| {
                NarrowWeights::new(dot, &scaled.to_column_major(), scaled.inner())
            }),
            scaled,
            diagonals: reader.list(|reader| Ok(reader.array()?.to_vec()))?,
            fixed: reader.list(fixed)?.pop(),
            largest_sum,
            largest_norm,
            whole: whole == 1,
            ..Self::of_no_terms(outputs, settings)
        })
    }

    /// Adds `bias` to every product. Each of its dimensions is that of the result, or 1.
    pub fn with_bias(mut self, bias: ArrayView2<f64>) -> Result<Self> {
        let bias = self.orientation.as_columns(bias).reversed_axes();
        if bias.is_empty() || ![1, self.outputs].contains(&bias.nrows()) {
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

    /// The columns of each block, if the weights are block-diagonal.
    pub(super) fn block_width(&self) -> Option<usize> {
        (self.scaled.len() > 1).then(|| self.outputs / self.scaled.len())
    }

    /// The rows that GEMMs sum over, in all blocks.
    pub(super) fn inner(&self) -> usize {
        self.scaled.iter().map(Grouped::inner).sum()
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

fn scale_of(settings: Settings) -> Result<f64> {
    let scale = settings.weight_scale();
    scale.ok_or_else(|| Error::Invalid("the weight scale is out of range".into()))
}

/// `size` is a sum or a mean of the magnitudes of rounded weights.
fn check_rounded(size: f64) -> Result<()> {
    if size > limits::REAL_MAGNITUDE {
        return Err(Error::out_of_bounds(
            "a scaled weight is too large or not finite",
        ));
    }
    Ok(())
}

fn merge(one: (f64, bool), other: (f64, bool)) -> (f64, bool) {
    (one.0.max(other.0), one.1 && other.1)
}

impl fmt::Debug for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Weights")
            .field("inner", &self.inner())
            .field("outputs", &self.outputs)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
