//! A product that is ready to run. As for a bicyclic chain, the engine is told that every scale is 1.

use cipherblas_rlwe::slots::{Ciphertext, Engine, EvaluationKeys};
use cipherblas_rlwe_matmul::bicyclic::{Homomorphic, Operand};
use cipherblas_rlwe_matmul::blas::primes::{Packed, PackedWeights, Rgsw, cc_mm};
use ndarray::{Array2, ArrayView2, Axis, CowArray, Ix2, s};

use super::variant::transposition;
use super::{CoefficientProduct, Pair, Variant};
use crate::family::slots::{Bundle, Grid, Ring};
use crate::family::{Public, Value};
use crate::method::ending::Ending;
use crate::method::links::{Links, Source};
use crate::method::{Method, Prepared};
use crate::planner::check_memory;
use crate::schedule::Spread;
use crate::values::Values;
use crate::{Progress, Result};

#[derive(Debug)]
pub(super) struct PreparedProduct {
    engine: Engine,
    variant: Variant,
    pair: Pair,
    factors: [Factor; 2],
    keys: usize,
    ending: Ending,
}

/// Blocks are in rows and columns as the factor stands in the product. Where a block takes several
/// ciphertexts, they lie side by side.
#[derive(Debug)]
enum Factor {
    Plain(Array2<Operand>),
    /// Transposed, if it is the left factor.
    Compact(PackedWeights),
    Secret(Source, Spread),
}

impl PreparedProduct {
    pub(super) fn new(step: &CoefficientProduct, plain: &Values) -> Result<Self> {
        let (problem, schedule) = (plain.plan.problem(), plain.plan.schedule());
        let (pair, links) = (Pair::checked(problem)?, Links::of(problem));
        let engine = Ring::of(&schedule.parameters)?.engine()?;
        let spreads = step.variant.spreads(&pair, engine.params().degree());
        let factor = |side: usize| -> Result<_> {
            Ok(match links.source(problem, side) {
                Some(source) if step.variant.has_twins(&pair) => {
                    Factor::Secret(Source { copy: 0, ..source }, spreads[side])
                }
                Some(source) => Factor::Secret(source, spreads[side]),
                None => match step.variant.compact(&pair, engine.params().degree()) {
                    Some(packed) => {
                        let scaled = links.matrix(side, plain) * step.scales[side];
                        let weights = if side == 0 { scaled.t() } else { scaled.view() };
                        Factor::Compact(PackedWeights::new(&engine, packed, weights, 1.0)?)
                    }
                    None => {
                        let grid = Grid::of_spread(&engine, spreads[side], step.scales[side])?;
                        Factor::Plain(grid.encode_unscaled(
                            &engine,
                            links.matrix(side, plain),
                            Operand::from,
                        )?)
                    }
                },
            })
        };
        Ok(Self {
            factors: [factor(0)?, factor(1)?],
            ending: Ending::new(&engine, plain)?,
            engine,
            variant: step.variant,
            pair,
            keys: schedule.keys.len(),
        })
    }

    fn ciphertexts(&self, side: usize, values: &[Value]) -> Result<Array2<Ciphertext>> {
        let Factor::Secret(source, spread) = self.factors[side] else {
            unreachable!("the plan was audited to have this factor encrypted")
        };
        let (input, degree) = (source.matrix(values), self.engine.params().degree());
        let (mut blocks, each) =
            (input.unscaled_copy(&self.engine, source.copy)?, spread.each(degree));
        let [rows, columns] = spread.blocks(degree, source.shape(values));
        if !matches!(spread, Spread::Rgsw { .. }) {
            for _ in 0..self.variant.spare_primes() {
                blocks = blocks
                    .into_iter()
                    .map(|block| block.switch_modulus())
                    .collect::<Result<_>>()?;
            }
        }
        // The file has the operand's own rows of blocks.
        let mut blocks: Vec<_> = blocks.into_iter().map(Some).collect();
        Ok(Array2::from_shape_fn((rows, columns * each), |(row, at)| {
            let block =
                if source.transposed { at / each * rows + row } else { row * columns + at / each };
            blocks[block * each + at % each].take().expect("each ciphertext has one place")
        }))
    }

    fn operands(&self, side: usize, values: &[Value]) -> Result<CowArray<'_, Operand, Ix2>> {
        if let Factor::Plain(blocks) = &self.factors[side] {
            return Ok(blocks.into());
        }
        let blocks = self.ciphertexts(side, values)?;
        let operands =
            Array2::from_shape_vec(blocks.dim(), blocks.into_iter().map(Operand::from).collect());
        Ok(operands.expect("the number is the same").into())
    }

    fn multiply_grids(
        &self,
        values: &[Value],
        keys: &EvaluationKeys,
        progress: &Progress,
    ) -> Result<Array2<Operand>> {
        let evaluator =
            Homomorphic::new(&self.engine, keys)?.without_rescaling().with_progress(progress);
        let (left, right) = (self.operands(0, values)?, self.operands(1, values)?);
        if self.variant != Variant::Batched {
            return Packed::multiply(&evaluator, left.view(), right.view());
        }
        // Each row of blocks is one batch, and its right blocks are the columns of a matrix.
        let ([_, inner, columns], mut products) = (self.pair.lens, Vec::new());
        for (left, right) in left.axis_chunks_iter(Axis(0), 1).zip(right.outer_iter()) {
            let right =
                right.into_shape_with_order((columns, inner)).expect("a block has each term");
            products.extend(Packed::multiply(&evaluator, left, right.t())?);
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
        let (params, rows) = (self.engine.params(), left.nrows());
        let (level, mut left) =
            (params.top_level() - self.variant.spare_primes(), left.into_iter());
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
        let (params, evaluation, mut pair) =
            (self.engine.params(), &Bundle::of(keys).evaluation, self.pair);
        for (side, factor) in self.factors.iter().enumerate() {
            if let (Factor::Secret(source, _), 1) = (factor, pair.batch) {
                pair.lens[2 * side] = source.shape(values)[side];
            }
        }
        check_memory(self.variant.bytes(
            &pair,
            params.degree(),
            params.top_level() + 1,
            self.keys,
        ))?;

        let shape = [pair.batch * pair.lens[0], pair.lens[2]];
        let product = match (self.variant, &self.factors) {
            (_, [_, Factor::Compact(weights)]) => {
                weights.apply(self.ciphertexts(0, values)?.view(), progress)?
            }
            (_, [Factor::Compact(weights), _]) => {
                weights.apply(self.ciphertexts(1, values)?.t(), progress)?.reversed_axes()
            }
            (Variant::Packed(_) | Variant::Batched, _) => {
                let product = self.multiply_grids(values, evaluation, progress)?;
                return self.ending.store(keys, shape, progress, |at| product[at].ciphertext());
            }
            (Variant::CcMm(steps), _) => {
                let left = self.ciphertexts(0, values)?;
                let right = (!self.variant.has_twins(&pair))
                    .then(|| self.ciphertexts(1, values))
                    .transpose()?;
                let right = right.as_ref().map_or(left.t(), |right| right.view());
                cc_mm([left.view(), right], shape, (transposition(steps), evaluation), progress)?
            }
            (Variant::Rgsw(_), _) => self.multiply_rgsw(
                self.ciphertexts(0, values)?,
                self.ciphertexts(1, values)?.view(),
                progress,
            )?,
        };
        self.ending.store(keys, shape, progress, |at| Ok(&product[at]))
    }
}
