//! Prepares the weights of a CP-MM product, and runs it.

use std::sync::Arc;

use cipherblas_base::Result;
use cipherblas_formula::product::Product;
use cipherblas_rlwe::Params;
use cipherblas_rlwe_matmul::blas::{self, Weights};

use super::settings::Settings;
use super::shortening;
use crate::family::downcast;
use crate::family::rlwe::Lines;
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
        let mut settings = self.settings.unshrunk(self.params);
        settings.kept_bits = setup.reader_keeps.map_or(settings.kept_bits, Into::into);
        let mut matrix = setup.plain.matrix(&self.product.factors[1]);
        if self.shortens {
            shortening::shorten(&self.settings, &self.product, &mut matrix);
        }
        let mut weights = Weights::right(matrix.view(), settings)?;
        if let Some(bias) = setup.plain.bias(&self.product) {
            weights = weights.with_bias(bias.view())?;
        }
        Ok(Box::new(PreparedProduct(weights)))
    }
}

struct PreparedProduct(Weights);

impl Run for PreparedProduct {
    fn run<'a>(&'a self, args: Vec<Live>, at: Evaluation<'a>) -> Result<Produced<'a>> {
        let inputs: Vec<&Lines> = args.iter().map(|arg| downcast(arg.stored())).collect();
        let terms = Vec::from_iter(inputs.iter().map(|input| &input.matrix));
        let product = blas::cp_mm_sum(&terms, &self.0, at.progress)?;
        Ok(Live::Stored(Arc::new(inputs[0].with_matrix(product))).into())
    }
}
