//! Prepares the weights of a CP-MM product, and runs it.

use std::sync::Arc;

use cipherblas_base::Result;
use cipherblas_formula::product::Product;
use cipherblas_formula::values::Values;
use cipherblas_rlwe::Params;
use cipherblas_rlwe_matmul::blas::{self, Weights};

use super::settings::Settings;
use super::shortening;
use crate::family::downcast;
use crate::family::rlwe::{Lines, Rlwe};
use crate::operation::{Evaluation, Prepare, Run, Setup};
use crate::value::{Live, Produced};

pub(super) struct CheckedProduct {
    pub(super) product: Product,
    pub(super) settings: Settings,
    pub(super) params: Params,
    pub(super) shortens: bool,
}

impl Prepare for CheckedProduct {
    fn prepare(&self, setup: &mut Setup) -> Result<Box<dyn Run>> {
        let product = &self.product;
        let mut settings = self.settings.unshrunk(self.params);
        settings.kept_bits = setup.reader_keeps.map_or(settings.kept_bits, Into::into);
        let family = Rlwe::of(setup.family);
        let mut weights = setup.cached_by(
            |plain| self.weights(plain, settings, family),
            Weights::store,
            |reader| Ok(Weights::restore(self.params, settings, reader)?),
        )?;
        if let Some(bias) = setup.cached(|plain| Ok(plain.bias(product)))? {
            weights = weights.with_bias(bias.view())?;
        }
        let is_diagonal = Vec::from_iter(
            product
                .meets_a_diagonal()
                .map(|meets| meets && !self.shortens),
        );
        let mut order = Vec::from_iter(0..product.inputs);
        order.sort_by_key(|&input| is_diagonal[input]);
        Ok(Box::new(PreparedProduct {
            weights,
            order,
            target: product.target,
            single_rows: product.single_rows.clone(),
        }))
    }
}

impl CheckedProduct {
    fn weights(&self, plain: &Values, settings: blas::Settings, family: &Rlwe) -> Result<Weights> {
        let product = &self.product;
        let weights = if self.shortens {
            let mut matrix = plain.matrix(&product.factors[1]);
            shortening::shorten(&self.settings, product, &mut matrix);
            Weights::right(matrix.view(), settings)?
        } else {
            let dense = match plain.dense_part(&product.factors[1]) {
                Some(matrix) => Weights::block_diagonal(matrix.view(), product.blocks, settings)?,
                None => Weights::of_no_terms(product.lens[2], settings),
            };
            let diagonals = plain.diagonals(product);
            diagonals.iter().try_fold(dense, |weights, diagonal| {
                weights.with_diagonal(diagonal.view())
            })?
        };
        if self.settings.secrets.has_fixed_masks() {
            weights.with_fixed_masks(&family.fixed_masks(product.inner()))
        } else {
            Ok(weights)
        }
    }
}

struct PreparedProduct {
    weights: Weights,
    /// The inputs as the weights take them, with those that meet a diagonal last.
    order: Vec<usize>,
    target: usize,
    single_rows: Vec<bool>,
}

impl Run for PreparedProduct {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let inputs: Vec<&Lines> = args.iter().map(|arg| downcast(arg.stored())).collect();
        let [rows, _] = at.shapes[self.target];
        let term = |&input: &usize| {
            let matrix = &inputs[input].matrix;
            if self.single_rows[input] {
                matrix.repeated(rows)
            } else {
                Ok(matrix.clone())
            }
        };
        let terms = self.order.iter().map(term).collect::<Result<Vec<_>>>()?;
        let product = blas::cp_mm_sum(&Vec::from_iter(&terms), &self.weights, at.progress)?;
        Ok(Live::Stored(Arc::new(inputs[0].with_matrix(product))).into())
    }
}
