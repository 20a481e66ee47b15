//! Prepares the plain factor of a product, and runs it.

use std::ops::Range;

use cipherblas_base::{Progress, Result};
use cipherblas_formula::limits::Limits;
use cipherblas_formula::product::{Product, Use};
use cipherblas_ir::{Layout, Spread};
use cipherblas_rlwe::slots::{Ciphertext, Engine};
use cipherblas_rlwe_matmul::bicyclic::{Homomorphic, Operand};
use cipherblas_rlwe_matmul::blas::primes::{Packed, PackedWeights, Rgsw, cc_mm};
use ndarray::{Array2, ArrayView2, Axis, indices, s};

use super::pair::Pair;
use super::settings::Settings;
use super::variant::{Variant, transposition};
use crate::family::Value;
use crate::family::slots::Grid;
use crate::operation::{Evaluation, Prepare, Run, Setup};
use crate::ops::bias::Bias;
use crate::ops::factors::UsedCiphertexts;
use crate::ops::product;
use crate::value::{Live, Passes, Produced};

pub(super) struct CheckedProduct {
    pub(super) product: Product,
    pub(super) settings: Settings,
    pub(super) pair: Pair,
    /// That of the result.
    pub(super) layout: Layout,
}

struct PreparedProduct {
    engine: Engine,
    variant: Variant,
    pair: Pair,
    factors: [Factor; 2],
    bias: Bias,
    key_bytes: u64,
    limits: Limits,
}

/// Blocks are in rows and columns as the factor stands in the product. Where a block takes several
/// ciphertexts, they lie side by side.
enum Factor {
    Plain(Array2<Operand>),
    Compact(PackedWeights),
    Secret(Use, Spread),
}

impl Prepare for CheckedProduct {
    fn prepare(&self, setup: &mut Setup) -> Result<Box<dyn Run>> {
        let Self { product, pair, .. } = self;
        let Settings { variant, scales } = self.settings;
        let engine = setup.engine();
        let degree = engine.params().degree();
        let spreads = variant.spreads(pair, degree);
        // The bias comes first, because it may read an operand that the weights use up.
        let bias = Bias::new(product, &self.layout, variant.spare_primes() > 0, setup)?;
        let mut factor = |side: usize| -> Result<_> {
            if let Some(source) = product.factors[side].source {
                let copy = if variant.has_twins(pair) {
                    0
                } else {
                    source.copy
                };
                return Ok(Factor::Secret(Use { copy, ..source }, spreads[side]));
            }
            let weights = setup.plain.take_matrix(&product.factors[side]);
            if let Some(packed) = variant.compact(pair, degree) {
                let compact = PackedWeights::new(engine, packed, weights.view(), scales[side])?;
                return Ok(Factor::Compact(compact.unscaled()));
            }
            let grid = Grid::of_spread(engine, spreads[side], scales[side])?;
            grid.encode_and_free(engine, weights, Operand::from)
                .map(Factor::Plain)
        };
        Ok(Box::new(PreparedProduct {
            factors: [factor(0)?, factor(1)?],
            bias,
            engine: engine.clone(),
            variant,
            pair: *pair,
            key_bytes: setup.key_bytes,
            limits: setup.plain.source.limits,
        }))
    }
}

impl PreparedProduct {
    /// Expands the blocks of an encrypted factor in a band of its free axis, or else all of them.
    fn ciphertexts(
        &self,
        side: usize,
        values: &[Value],
        band: Option<Range<usize>>,
    ) -> Result<Array2<Ciphertext>> {
        let Factor::Secret(source, spread) = self.factors[side] else {
            unreachable!("the plan was checked to have this factor encrypted")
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

    /// Works through the left factor in bands, so that memory does not grow with its length.
    fn in_bands<'a>(
        &'a self,
        pair: &Pair,
        values: Vec<Value>,
        at: Evaluation<'a>,
    ) -> Result<Passes<'a>> {
        let params = self.engine.params();
        let [lines, band] = self
            .variant
            .band(pair, params.degree(), params.top_level() + 1);
        let right = self.operands(1, &values)?;
        let evaluator = at.evaluator()?;
        let multiply = move |pass: usize| {
            let first = pass * band;
            let left = self.ciphertexts(0, &values, Some(first..lines.min(first + band)))?;
            let product = match &self.factors[1] {
                Factor::Compact(weights) => into_operands(weights.apply(left.view(), at.progress)?),
                _ => Packed::multiply(&evaluator, into_operands(left).view(), right.view())?,
            };
            self.bias.added(first, product)
        };
        Ok(Passes {
            count: lines.div_ceil(band),
            at_once: 1,
            make: Box::new(multiply),
        })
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

impl Run for PreparedProduct {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let values = product::inputs(&args);
        let params = self.engine.params();
        // The inputs may be larger than planned.
        let mut pair = self.pair;
        for (side, factor) in self.factors.iter().enumerate() {
            if let (Factor::Secret(source, _), 1) = (factor, pair.batch) {
                pair.lens[2 * side] = source.shape(&values)[side];
            }
        }
        let bytes = self
            .variant
            .bytes(&pair, params.degree(), params.top_level() + 1, 0);
        self.limits
            .check_memory(bytes.saturating_add(self.key_bytes))?;

        let whole = |side| self.ciphertexts(side, &values, None);
        let product = match self.variant {
            Variant::Packed(_) => return self.in_bands(&pair, values, at).map(Produced::Passes),
            Variant::Batched => self.multiply_batches(&values, &at.evaluator()?)?,
            Variant::CcMm(steps) => {
                let left = whole(0)?;
                let right = (!self.variant.has_twins(&pair))
                    .then(|| whole(1))
                    .transpose()?;
                let sides = [
                    left.view(),
                    right.as_ref().map_or(left.t(), |right| right.view()),
                ];
                let shape = [pair.lens[0], pair.lens[2]];
                let keys = (transposition(steps), &at.bundle().evaluation);
                into_operands(cc_mm(sides, shape, keys, at.progress)?)
            }
            Variant::Rgsw(_) => {
                into_operands(self.multiply_rgsw(whole(0)?, whole(1)?.view(), at.progress)?)
            }
        };
        Ok(self.bias.added(0, product)?.into())
    }
}

fn into_operands(blocks: Array2<Ciphertext>) -> Array2<Operand> {
    let operands = Array2::from_shape_vec(
        blocks.dim(),
        blocks.into_iter().map(Operand::from).collect(),
    );
    operands.expect("the number is the same")
}
