//! The two factors of a product in the coefficients, as a server holds them.

use std::ops::Range;

use cipherblas_base::{Result, parallel};
use cipherblas_formula::product::{Product, Use};
use cipherblas_formula::values::Values;
use cipherblas_ir::Spread;
use cipherblas_kernels::{ArrayReader, ArrayWriter};
use cipherblas_rlwe::slots::{Ciphertext, Engine};
use cipherblas_rlwe_matmul::bicyclic::Operand;
use cipherblas_rlwe_matmul::blas::primes::{Packed, PackedWeights};
use ndarray::{Array2, Axis, indices};

use super::pair::Pair;
use super::settings::Settings;
use crate::family::Value;
use crate::family::slots::Grid;
use crate::operation::Setup;
use crate::ops::factors::UsedCiphertexts;

/// Blocks are in rows and columns as the factor stands in the product. Where a block takes several
/// ciphertexts, they lie side by side.
pub(super) enum Factor {
    /// The plaintexts of a batch.
    Plain(Array2<Operand>),
    /// For polynomial products, each matrix of a stack or else the only one.
    Weights(Vec<PackedWeights>),
    Secret(Secret),
}

pub(super) struct Secret {
    pub(super) source: Use,
    grid: Grid,
    /// A plain term that broadcasts to the factor, and is added to its ciphertexts.
    offset: Option<Array2<f64>>,
    /// The primes to drop from those.
    spare_primes: usize,
}

impl Factor {
    /// The left (`side` 0) or the right (1) factor.
    pub(super) fn new(
        product: &Product,
        settings: Settings,
        pair: &Pair,
        side: usize,
        setup: &mut Setup,
    ) -> Result<Self> {
        let engine = setup.engine();
        let variant = settings.variant;
        let degree = engine.params().degree();
        let spread = variant.spreads(pair, degree)[side];
        let grid = Grid::of_spread(engine, spread, settings.scales[side])?;
        let factor = &product.factors[side];
        if let Some(source) = factor.source {
            let copy = if variant.has_twins(pair) {
                0
            } else {
                source.copy
            };
            return Ok(Self::Secret(Secret {
                source: Use { copy, ..source },
                grid,
                offset: setup.cached(|plain| Ok(plain.offset(factor)))?,
                spare_primes: if let Spread::Rgsw { .. } = spread {
                    0
                } else {
                    variant.spare_primes()
                },
            }));
        }
        let Some(packed) = variant.packed(degree) else {
            let blocks = setup.cached(|plain| {
                grid.encode_unscaled(engine, plain.matrix(factor).view(), Operand::from)
            });
            return blocks.map(Self::Plain);
        };
        let store = |all: &Vec<PackedWeights>, writer: &mut ArrayWriter| {
            writer.list(all, |writer, own| own.store(writer))
        };
        let restore = |reader: &mut ArrayReader| {
            Ok(reader.list(|reader| PackedWeights::restore(engine, packed, reader))?)
        };
        setup
            .cached_by(
                |plain| weights(engine, packed, product, plain, grid.scale),
                store,
                restore,
            )
            .map(Self::Weights)
    }
}

fn weights(
    engine: &Engine,
    packed: Packed,
    product: &Product,
    plain: &mut Values,
    scale: f64,
) -> Result<Vec<PackedWeights>> {
    let matrix = plain.take_matrix(&product.factors[1]);
    let all = if matrix.is_owned() && product.batch == 1 {
        vec![PackedWeights::consuming(
            engine,
            packed,
            matrix.into_owned(),
            scale,
        )?]
    } else {
        let stack = matrix.axis_chunks_iter(Axis(0), product.inner());
        parallel::try_map(stack, |matrix| {
            PackedWeights::new(engine, packed, matrix, scale)
        })?
    };
    Ok(all.into_iter().map(PackedWeights::unscaled).collect())
}

impl Secret {
    /// The rows of its blocks.
    pub(super) fn block_rows(&self, values: &[Value]) -> usize {
        self.grid.counts(self.source.shape(values))[0]
    }

    pub(super) fn whole(&self, engine: &Engine, values: &[Value]) -> Result<Array2<Ciphertext>> {
        self.band(engine, values, 0..self.block_rows(values))
    }

    /// Expands these rows of blocks.
    pub(super) fn band(
        &self,
        engine: &Engine,
        values: &[Value],
        band: Range<usize>,
    ) -> Result<Array2<Ciphertext>> {
        let Self { source, grid, .. } = self;
        let lines = source.shape(values);
        let [rows, columns] = grid.counts(lines);
        let shape = (band.len(), columns * grid.each);
        let blocks = || {
            indices(shape)
                .into_iter()
                .map(|(row, at)| (band.start + row, at / grid.each, at % grid.each))
        };
        // The file has the operand's own rows of blocks.
        let place = |(row, column, own): (usize, usize, usize)| {
            grid.each
                * if source.transposed {
                    column * rows + row
                } else {
                    row * columns + column
                }
                + own
        };
        let expanded = source
            .matrix(values)
            .unscaled(engine, source.copy, blocks().map(place))?;
        let finish = |((row, column, _), mut ciphertext): (_, Ciphertext)| {
            if let Some(offset) = &self.offset {
                let offset = offset
                    .broadcast(lines)
                    .expect("the offset is constant along any free axis");
                let scaled = &grid.block(offset, (row, column)) * grid.scale;
                ciphertext = ciphertext.add_plain(&grid.encode(engine, scaled.view(), 1.0)?[0])?;
            }
            (0..self.spare_primes).try_fold(ciphertext, |ciphertext, _| ciphertext.switch_modulus())
        };
        let finished = parallel::try_map(blocks().zip(expanded), finish)?;
        Ok(Array2::from_shape_vec(shape, finished).expect("each place has a ciphertext"))
    }
}
