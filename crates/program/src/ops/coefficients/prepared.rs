//! Runs a product in the coefficients.

use cipherblas_base::{Progress, Result};
use cipherblas_formula::limits::Limits;
use cipherblas_formula::product::Product;
use cipherblas_ir::Layout;
use cipherblas_rlwe::slots::{Ciphertext, Engine};
use cipherblas_rlwe_matmul::bicyclic::{Homomorphic, Operand};
use cipherblas_rlwe_matmul::blas::primes::{Packed, Rgsw, cc_mm, gram};
use ndarray::{Array2, ArrayView2, Axis, s};

use super::factor::{Factor, Secret};
use super::pair::Pair;
use super::settings::Settings;
use super::variant::{Limbs, Variant, transposition};
use crate::family::Value;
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

impl Prepare for CheckedProduct {
    fn prepare(&self, setup: &mut Setup) -> Result<Box<dyn Run>> {
        let Self { product, pair, .. } = self;
        let variant = self.settings.variant;
        // The weights come last, because they may use up an operand that the others read.
        let bias = Bias::new(product, &self.layout, variant.spare_primes() > 0, setup)?;
        let mut factor = |side: usize| Factor::new(product, self.settings, pair, side, setup);
        Ok(Box::new(PreparedProduct {
            factors: [factor(0)?, factor(1)?],
            bias,
            engine: setup.engine().clone(),
            variant,
            pair: *pair,
            key_bytes: setup.key_bytes,
            limits: setup.source.limits,
        }))
    }
}

impl PreparedProduct {
    fn secret(&self, side: usize) -> &Secret {
        match &self.factors[side] {
            Factor::Secret(secret) => secret,
            _ => unreachable!("the plan was checked to have this factor encrypted"),
        }
    }

    /// All blocks of a factor that does not consist of weights.
    fn operands(&self, side: usize, values: &[Value]) -> Result<Array2<Operand>> {
        match &self.factors[side] {
            Factor::Plain(blocks) => Ok(blocks.clone()),
            _ => self
                .secret(side)
                .whole(&self.engine, values)
                .map(into_operands),
        }
    }

    /// Works through the left factor in bands, so that memory does not grow with its length.
    fn in_bands<'a>(
        &'a self,
        packed: Packed,
        pair: &Pair,
        values: Vec<Value>,
        at: Evaluation<'a>,
    ) -> Result<Passes<'a>> {
        let engine = &self.engine;
        let params = engine.params();
        let [lines, band] = self
            .variant
            .band(pair, params.degree(), params.top_level() + 1);
        let batch = pair.batch;
        // Those of one matrix of a stack.
        let lines = lines / batch;
        let bands = lines.div_ceil(band);
        let left_rows = self.secret(0).block_rows(&values) / batch;
        let [merged_rows, _] = self.variant.merged();

        let right_of = move |matrix: usize, values: &[Value]| {
            let terms = self.secret(1).block_rows(values) / batch;
            self.secret(1)
                .band(engine, values, matrix * terms..(matrix + 1) * terms)
                .map(into_operands)
        };
        let only_right = (pair.is_secret() && batch == 1)
            .then(|| right_of(0, &values))
            .transpose()?;
        let evaluator = at.evaluator()?;
        let multiply = move |pass: usize| {
            let matrix = pass / bands;
            let first = pass % bands * band;
            let [start, end] = [first, first + band]
                .map(|line| matrix * left_rows + left_rows.min(line * merged_rows));
            let left = self.secret(0).band(engine, &values, start..end)?;
            let mut product = if let Factor::Weights(weights) = &self.factors[1] {
                into_operands(weights[matrix].apply(left.view(), at.progress)?)
            } else {
                let right = only_right
                    .clone()
                    .map_or_else(|| right_of(matrix, &values), Ok)?;
                Packed::multiply(&evaluator, into_operands(left).view(), right.view())?
            };
            if let Variant::Merged(..) = self.variant {
                let tiles =
                    product.map(|tile| tile.ciphertext().expect("the left factor is encrypted"));
                let merged = packed.merge(tiles.view(), &at.bundle().evaluation, at.progress)?;
                drop(tiles);
                product = into_operands(merged);
            }
            self.bias.added(matrix * lines + first, product)
        };
        Ok(Passes {
            count: batch * bands,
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
            if let (Factor::Secret(secret), 1) = (factor, pair.batch) {
                pair.lens[2 * side] = secret.source.shape(&values)[side];
            }
        }
        let bytes = self
            .variant
            .bytes(&pair, params.degree(), Limbs::of(params), 0);
        self.limits
            .check_memory(bytes.saturating_add(self.key_bytes))?;

        let whole = |side| self.secret(side).whole(&self.engine, &values);
        let product = match self.variant {
            Variant::Packed(_) | Variant::Merged(..) => {
                let packed = self
                    .variant
                    .packed(params.degree())
                    .expect("it was checked");
                return self
                    .in_bands(packed, &pair, values, at)
                    .map(Produced::Passes);
            }
            Variant::Batched => self.multiply_batches(&values, &at.evaluator()?)?,
            Variant::CcMm(steps) => {
                let [rows, _, columns] = pair.lens;
                let keys = (transposition(steps), &at.bundle().evaluation);
                into_operands(if self.variant.has_twins(&pair) {
                    gram(whole(0)?.view(), rows, keys, at.progress)?
                } else {
                    cc_mm(
                        [whole(0)?.view(), whole(1)?.view()],
                        [rows, columns],
                        keys,
                        at.progress,
                    )?
                })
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
