//! A product that is ready to run. As for a bicyclic chain, the engine is told that every scale is 1.

use std::ops::Range;

use cipherblas_base::{Progress, Result};
use cipherblas_formula::limits::Limits;
use cipherblas_formula::product::{Product, Source};
use cipherblas_formula::values::Values;
use cipherblas_rlwe::slots::{Ciphertext, Engine};
use cipherblas_rlwe_matmul::bicyclic::{Homomorphic, Operand};
use cipherblas_rlwe_matmul::blas::primes::{Packed, PackedWeights, Rgsw, cc_mm};
use ndarray::{Array2, ArrayView2, Axis, indices, s};

use super::pair::Pair;
use super::settings::CoefficientProduct;
use super::variant::{Variant, transposition};
use crate::family::slots::{Bundle, Grid, Ring};
use crate::family::{Public, Value};
use crate::layout::Spread;
use crate::method::Method;
use crate::step::factors::SourceCiphertexts;
use crate::step::operation::{Context, Prepared};
use crate::step::result_writer::ResultWriter;

#[derive(Debug)]
pub struct PreparedProduct {
    engine: Engine,
    variant: Variant,
    pair: Pair,
    factors: [Factor; 2],
    keys: usize,
    limits: Limits,
    result_writer: ResultWriter,
}

/// Blocks are in rows and columns as the factor stands in the product. Where a block takes several
/// ciphertexts, they lie side by side.
#[derive(Debug)]
enum Factor {
    Plain(Array2<Operand>),
    Compact(PackedWeights),
    Secret(Source, Spread),
}

impl PreparedProduct {
    pub fn new(
        step: &CoefficientProduct,
        product: &Product,
        context: Context,
        plain: &mut Values,
    ) -> Result<Self> {
        let pair = Pair::of(product);
        let engine = Ring::of(context.parameters)?.engine()?;
        let degree = engine.params().degree();
        let spreads = step.variant.spreads(&pair, degree);
        // The bias comes first, because it may read an operand that the weights use up.
        let result_writer = ResultWriter::new(&engine, product, context, plain)?;
        let mut factor = |side: usize| -> Result<_> {
            if let Some(source) = product.factors[side].source {
                let copy = if step.variant.has_twins(&pair) {
                    0
                } else {
                    source.copy
                };
                return Ok(Factor::Secret(Source { copy, ..source }, spreads[side]));
            }
            let weights = plain.take_matrix(&product.factors[side]);
            let scale = step.scales[side];
            if let Some(packed) = step.variant.compact(&pair, degree) {
                let compact = PackedWeights::new(&engine, packed, weights.view(), scale)?;
                return Ok(Factor::Compact(compact.unscaled()));
            }
            let grid = Grid::of_spread(&engine, spreads[side], scale)?;
            grid.encode_and_free(&engine, weights, Operand::from)
                .map(Factor::Plain)
        };
        Ok(Self {
            factors: [factor(0)?, factor(1)?],
            result_writer,
            engine,
            variant: step.variant,
            pair,
            keys: context.keys.len(),
            limits: product.interface.limits,
        })
    }

    /// Expands the blocks of an encrypted factor in a band of its free axis, or else all of them.
    fn ciphertexts(
        &self,
        side: usize,
        values: &[Value],
        band: Option<Range<usize>>,
    ) -> Result<Array2<Ciphertext>> {
        let Factor::Secret(source, spread) = self.factors[side] else {
            unreachable!("the plan was audited to have this factor encrypted")
        };
        let degree = self.engine.params().degree();
        let [rows, columns] = spread.blocks(degree, source.shape(values));
        let each = spread.each(degree);
        let mut ranges = [0..rows, 0..columns];
        ranges[side] = band.unwrap_or(ranges[side].clone());
        // The file has the operand's own rows of blocks.
        let place = |(row, at): (usize, usize)| {
            let row = ranges[0].start + row;
            let column = ranges[1].start + at / each;
            each * if source.transposed {
                column * rows + row
            } else {
                row * columns + column
            } + at % each
        };
        let shape = (ranges[0].len(), ranges[1].len() * each);
        let places = Vec::from_iter(indices(shape).into_iter().map(place));
        let mut blocks = source
            .matrix(values)
            .unscaled(&self.engine, source.copy, places)?;
        if !matches!(spread, Spread::Rgsw { .. }) {
            for _ in 0..self.variant.spare_primes() {
                blocks = blocks
                    .into_iter()
                    .map(|block| block.switch_modulus())
                    .collect::<Result<_>>()?;
            }
        }
        Ok(Array2::from_shape_vec(shape, blocks).expect("each place has a ciphertext"))
    }

    /// All blocks of any factor. Compact weights have none of this kind.
    fn operands(&self, side: usize, values: &[Value]) -> Result<Array2<Operand>> {
        match &self.factors[side] {
            Factor::Plain(blocks) => Ok(blocks.clone()),
            Factor::Compact(_) => Ok(Vec::<[Operand; 0]>::new().into()),
            Factor::Secret(..) => self.ciphertexts(side, values, None).map(into_operands),
        }
    }

    /// Works through the encrypted factor in bands, so that memory does not grow with its length.
    fn run_packed(
        &self,
        pair: &Pair,
        values: &[Value],
        keys: &dyn Public,
        evaluator: &Homomorphic,
        progress: &Progress,
    ) -> Result<Array2<Vec<u8>>> {
        let params = self.engine.params();
        let [lines, band] = self
            .variant
            .band(pair, params.degree(), params.top_level() + 1);
        let right = self.operands(1, values)?;
        let mut stored = Vec::new();
        for first in (0..lines).step_by(band) {
            let left = self.ciphertexts(0, values, Some(first..lines.min(first + band)))?;
            let product = match &self.factors[1] {
                Factor::Compact(weights) => into_operands(weights.apply(left.view(), progress)?),
                _ => Packed::multiply(evaluator, into_operands(left).view(), right.view())?,
            };
            let place = ([pair.lens[0], pair.lens[2]], [first, 0]);
            stored.extend(
                self.result_writer
                    .shrink(keys, place, &product, Operand::ciphertext)?,
            );
        }
        Ok(
            Array2::from_shape_vec((lines, stored.len() / lines), stored)
                .expect("the bands are alike"),
        )
    }

    /// Each row of blocks is one batch, and its right blocks are the columns of a matrix.
    fn multiply_batches(
        &self,
        values: &[Value],
        evaluator: &Homomorphic,
    ) -> Result<Array2<Operand>> {
        let left = self.operands(0, values)?;
        let right = self.operands(1, values)?;
        let [_, inner, columns] = self.pair.lens;
        let mut products = Vec::new();
        for (left, right) in left.axis_chunks_iter(Axis(0), 1).zip(right.outer_iter()) {
            let right = right
                .into_shape_with_order((columns, inner))
                .expect("a block has each term");
            products.extend(Packed::multiply(evaluator, left, right.t())?);
        }
        Ok(Array2::from_shape_vec((left.nrows(), columns), products)
            .expect("each batch has its columns"))
    }

    fn multiply_rgsw(
        &self,
        left: Array2<Ciphertext>,
        vectors: ArrayView2<Ciphertext>,
        progress: &Progress,
    ) -> Result<Array2<Ciphertext>> {
        let params = self.engine.params();
        let rows = left.nrows();
        let level = params.top_level() - self.variant.spare_primes();
        let mut left = left.into_iter();
        let mut products = Vec::new();
        for _ in 0..rows {
            let mut terms = (0..vectors.nrows()).map(|term| {
                let matrix = Rgsw::from_ciphertexts(
                    left.by_ref().take(2 * params.degree()).collect(),
                    level,
                )?;
                matrix.multiply(&vectors.slice(s![term, ..]).to_vec(), progress)
            });
            let first = terms.next().expect("a sum has a term")?;
            products.extend(terms.try_fold(first, |sums, terms| {
                sums.iter()
                    .zip(terms?)
                    .map(|(sum, term)| sum.add(&term))
                    .collect::<Result<Vec<_>>>()
            })?);
        }
        Ok(Array2::from_shape_vec((rows, vectors.ncols()), products)
            .expect("each block has every vector"))
    }
}

impl Prepared for PreparedProduct {
    fn method(&self) -> Method {
        Method::Blas
    }

    fn run(&self, values: &[Value], keys: &dyn Public, progress: &Progress) -> Result<Value> {
        let params = self.engine.params();
        let evaluation = &Bundle::of(keys).evaluation;
        let mut pair = self.pair;
        for (side, factor) in self.factors.iter().enumerate() {
            if let (Factor::Secret(source, _), 1) = (factor, pair.batch) {
                pair.lens[2 * side] = source.shape(values)[side];
            }
        }
        self.limits.check_memory(self.variant.bytes(
            &pair,
            params.degree(),
            params.top_level() + 1,
            self.keys,
        ))?;

        let shape = [pair.batch * pair.lens[0], pair.lens[2]];
        let evaluator = Homomorphic::new(&self.engine, evaluation)?
            .without_rescaling()
            .with_progress(progress);
        let whole = |side| self.ciphertexts(side, values, None);
        let product = match self.variant {
            Variant::Packed(_) => {
                return self.result_writer.store(
                    keys,
                    shape,
                    self.run_packed(&pair, values, keys, &evaluator, progress)?,
                );
            }
            Variant::Batched => self.multiply_batches(values, &evaluator)?,
            Variant::CcMm(steps) => {
                let left = whole(0)?;
                let right = (!self.variant.has_twins(&pair))
                    .then(|| whole(1))
                    .transpose()?;
                let sides = [
                    left.view(),
                    right.as_ref().map_or(left.t(), |right| right.view()),
                ];
                into_operands(cc_mm(
                    sides,
                    shape,
                    (transposition(steps), evaluation),
                    progress,
                )?)
            }
            Variant::Rgsw(_) => {
                into_operands(self.multiply_rgsw(whole(0)?, whole(1)?.view(), progress)?)
            }
        };
        let stored =
            self.result_writer
                .shrink(keys, (shape, [0; 2]), &product, Operand::ciphertext)?;
        self.result_writer.store(keys, shape, stored)
    }
}

fn into_operands(blocks: Array2<Ciphertext>) -> Array2<Operand> {
    let operands = Array2::from_shape_vec(
        blocks.dim(),
        blocks.into_iter().map(Operand::from).collect(),
    );
    operands.expect("the number is the same")
}
