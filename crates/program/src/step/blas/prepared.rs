//! A CP-MM product that is ready to run.

use super::settings::PlainProduct;
use super::shortening;
use crate::step::operation::Context;
use cipherblas_formula::product::Product;
use cipherblas_formula::values::Values;
use std::sync::Arc;

use cipherblas_base::{Progress, Result};
use cipherblas_rlwe::Entropy;
use cipherblas_rlwe_matmul::blas;
use cipherblas_rlwe_matmul::blas::Weights;

use crate::family::{Public, Value, downcast, rlwe};
use crate::method::Method;
use crate::step::operation::Prepared;

#[derive(Debug)]
pub(crate) struct PreparedProduct {
    weights: Weights,
    /// The bits that are kept, if the product is flooded first.
    after_flood: Option<[u32; 2]>,
}

impl PreparedProduct {
    pub(super) fn new(
        step: &PlainProduct,
        product: &Product,
        context: Context,
        plain: &Values,
    ) -> Result<Self> {
        let params = rlwe::params(context.parameters)?;
        let mut settings = step.settings(params);
        let flooded = product.interface.hide_plain;
        if flooded {
            settings.kept_bits = [params.log_q(); 2];
        }
        let mut matrix = plain.matrix(&product.factors[1]);
        let (_, encoding, _) = rlwe::parts(&context.inputs[0].layout)?;
        if step.error_bound(product, params, encoding).is_none() {
            shortening::shorten(step, product, &mut matrix);
        }
        let mut weights = Weights::right(matrix.view(), settings)?;
        if let Some(bias) = plain.bias(product) {
            weights = weights.with_bias(bias.view())?;
        }
        Ok(Self {
            weights,
            after_flood: flooded.then_some(step.kept_bits),
        })
    }
}

impl Prepared for PreparedProduct {
    fn method(&self) -> Method {
        Method::Blas
    }

    fn run(&self, values: &[Value], keys: &dyn Public, progress: &Progress) -> Result<Value> {
        let terms: Vec<_> = values.iter().map(downcast).collect();
        let product = blas::cp_mm_sum(&terms, &self.weights, progress)?;
        let Some(kept_bits) = self.after_flood else {
            return Ok(Arc::new(product));
        };
        let key = rlwe::encryption_key(keys);
        let entropy = &mut Entropy::from_os()?;
        Ok(Arc::new(
            product.flooded(key, kept_bits, entropy, progress)?,
        ))
    }
}
