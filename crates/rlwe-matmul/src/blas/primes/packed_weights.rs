//! The plain right factor of polynomial products.

use std::io;

use cipherblas_base::{Error, Progress, Result};
use cipherblas_kernels::{ArrayReader, ArrayWriter, Isa, WORD_GROUP};
use cipherblas_ring::rns::{Pair, SubringMatrix, WordMatrix};
use cipherblas_rlwe::slots::{Ciphertext, Engine};
use ndarray::{Array2, ArrayView2, Axis, ShapeBuilder};

use super::checks::{check_grids, common_form};
use super::{Packed, Placement};
use crate::grid;

/// Weights that are given away are freed in up to this many steps.
const BANDS: usize = 32;

/// A plain right factor of a [`Packed`] product, in less memory than its plaintexts.
///
/// [Compact](Packed::has_compact_weights) blocks take 1/ρ of a plaintext. In any others, the residues modulo narrow
/// primes share their words.
#[derive(Debug)]
pub struct PackedWeights {
    engine: Engine,
    blocks: Blocks,
    scale: f64,
}

#[derive(Debug)]
enum Blocks {
    Subring(SubringMatrix),
    Words(WordMatrix),
}

impl Blocks {
    fn shape(&self) -> [usize; 2] {
        match self {
            Self::Subring(matrix) => matrix.shape(),
            Self::Words(matrix) => matrix.shape(),
        }
    }

    /// The rows that one product takes.
    fn rows(&self) -> usize {
        match self {
            Self::Subring(_) => 1,
            Self::Words(_) => WordMatrix::ROWS,
        }
    }

    fn multiply(&self, pairs: &[&Pair]) -> Vec<Pair> {
        match self {
            Self::Subring(matrix) => matrix.multiply(pairs),
            Self::Words(matrix) => matrix.multiply(pairs),
        }
    }
}

impl PackedWeights {
    /// Multiplies `weights` by `scale` and rounds them to the nearest, on the current rayon pool.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfBounds`] if a scaled weight is too large or not finite, and [`Error::Invalid`] if the
    /// weights are empty or the tiles are of another ring.
    pub fn new(
        engine: &Engine,
        packed: Packed,
        weights: ArrayView2<f64>,
        scale: f64,
    ) -> Result<Self> {
        grid::check_dimensions(weights.shape())?;
        if packed.degree != engine.params().degree() {
            return Err(Error::Invalid("these tiles are for another ring".into()));
        }
        // The bits of magnitudes are in their order, and those of a NaN come last.
        let largest = weights.fold(0, |largest, weight| weight.abs().to_bits().max(largest));
        let largest = (f64::from_bits(largest) * scale).abs();
        if !largest.is_finite() {
            return Err(Error::out_of_bounds(
                "a scaled weight is too large or not finite",
            ));
        }
        let [rows, inner, columns] = packed.tile;
        let placement = if packed.has_compact_weights() {
            Placement::new([inner, columns], [-1, inner as isize])
        } else {
            packed.placements()[1]
        };
        let shape = weights.dim().into();
        let entry = |at: [usize; 2], coefficients: &mut [f64]| {
            placement.spread(
                weights.slice(grid::block(shape, placement.span(), at.into())),
                coefficients,
            );
            Isa::best().round_scaled(scale, None, coefficients);
        };
        let ring = (engine.ring(), engine.basis(engine.params().top_level()));
        let counts = grid::counts(shape, placement.span());
        let bits = largest.max(1.0).log2() as u32 + 2;
        let blocks = if packed.has_compact_weights() {
            Blocks::Subring(SubringMatrix::new(ring, counts, (rows, bits), entry))
        } else {
            Blocks::Words(WordMatrix::new(ring, counts, bits, entry))
        };
        Ok(Self {
            engine: engine.clone(),
            blocks,
            scale,
        })
    }

    /// Prepares weights as [`new`](Self::new) does. Unless they are compact, they go in bands from their end, each
    /// of which is then freed, so that the matrix and its blocks are never held whole together.
    #[doc(hidden)]
    pub fn consuming(
        engine: &Engine,
        packed: Packed,
        weights: Array2<f64>,
        scale: f64,
    ) -> Result<Self> {
        let by_columns = !weights.is_standard_layout();
        if packed.has_compact_weights()
            || weights.is_empty()
            || by_columns && !weights.t().is_standard_layout()
        {
            return Self::new(engine, packed, weights.view(), scale);
        }
        let axis = usize::from(by_columns);
        let mut shape: [usize; 2] = weights.dim().into();
        let span = packed.tile[1 + axis];
        let band = shape[axis]
            .div_ceil(span * BANDS)
            .next_multiple_of(WORD_GROUP)
            * span;
        let (mut entries, offset) = weights.into_raw_vec_and_offset();
        entries.drain(..offset.unwrap_or(0));

        let mut later = None;
        for start in (0..shape[axis]).step_by(band).rev() {
            let rest = ArrayView2::from_shape(shape.set_f(by_columns), &entries);
            let (_, last) = rest
                .expect("the entries fill the shape")
                .split_at(Axis(axis), start);
            let Blocks::Words(own) = Self::new(engine, packed, last, scale)?.blocks else {
                unreachable!("the weights are not compact")
            };
            later = Some(
                later
                    .into_iter()
                    .fold(own, |own, later| own.joined(later, axis)),
            );
            shape[axis] = start;
            entries.truncate(shape[0] * shape[1]);
            entries.shrink_to_fit();
        }
        Ok(Self {
            engine: engine.clone(),
            blocks: Blocks::Words(later.expect("there is a band")),
            scale,
        })
    }

    /// Treats the scaled and rounded weights as the true ones, so that a product keeps its input's
    /// scale.
    #[doc(hidden)]
    #[must_use]
    pub fn unscaled(self) -> Self {
        Self { scale: 1.0, ..self }
    }

    /// Writes them to a cache.
    #[doc(hidden)]
    pub fn store(&self, writer: &mut ArrayWriter) -> io::Result<()> {
        writer.value(self.scale)?;
        match &self.blocks {
            Blocks::Subring(matrix) => matrix.store(writer),
            Blocks::Words(matrix) => matrix.store(writer),
        }
    }

    /// Reverses [`store`](Self::store).
    #[doc(hidden)]
    pub fn restore(engine: &Engine, packed: Packed, reader: &mut ArrayReader) -> io::Result<Self> {
        let basis = engine.basis(engine.params().top_level());
        Ok(Self {
            engine: engine.clone(),
            scale: reader.value()?,
            blocks: if packed.has_compact_weights() {
                Blocks::Subring(SubringMatrix::restore(engine.ring(), basis, reader)?)
            } else {
                Blocks::Words(WordMatrix::restore(engine.ring(), basis, reader)?)
            },
        })
    }

    /// A grid of `left` blocks at the top level, times the weights. It needs no key.
    pub fn apply(
        &self,
        left: ArrayView2<Ciphertext>,
        progress: &Progress,
    ) -> Result<Array2<Ciphertext>> {
        let [_, columns] = self.blocks.shape();
        let template = common_form(left)?;
        check_grids(left.shape(), &self.blocks.shape())?;
        self.engine.check_same(template.engine(), "the input")?;
        if template.level() != self.engine.params().top_level() {
            return Err(Error::Mismatch(
                "packed weights take ciphertexts at the top level".into(),
            ));
        }
        let scale = template.product_scale(self.scale)?;
        let mut products = Vec::new();
        progress.expect(left.nrows());
        for rows in left.axis_chunks_iter(Axis(0), self.blocks.rows()) {
            let pairs = rows
                .into_iter()
                .map(Ciphertext::linear_pair)
                .collect::<Result<Vec<_>>>()?;
            let sums = self.blocks.multiply(&pairs).into_iter();
            products.extend(sums.map(|pair| template.with_pair(pair, scale)));
            progress.advance(rows.nrows())?;
        }
        Ok(Array2::from_shape_vec((left.nrows(), columns), products)
            .expect("each row has its sums"))
    }
}
