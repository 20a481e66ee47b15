//! Checks the step against its problem, derives its bound, and prepares it.

use cipherblas_base::{Result, limits};
use cipherblas_formula::product::Product;
use cipherblas_formula::values::Values;

use super::pair::Pair;
use super::prepared::PreparedProduct;
use super::settings::{CoefficientProduct, LARGEST_DEGREE, MOST_LIMBS, promise};
use super::variant::Variant;
use crate::family::slots::Ring;
use crate::layout::Layout;
use crate::method::Method;
use crate::parameters::{Key, Parameters};
use crate::step::operation::{Context, Prepared, ProductStep};
use crate::step::overflow;

impl ProductStep for CoefficientProduct {
    fn computes(product: &Product) -> bool {
        product.factors.len() == 2 && !product.is_sum()
    }

    fn algorithm(&self) -> Method {
        Method::Blas
    }

    fn product_summary(&self) -> &'static str {
        match self.variant {
            Variant::Packed(_) => "polynomial products, each of which multiplies two whole tiles",
            Variant::CcMm(_) => {
                "CC-MM, which runs ordinary matrix multiplications on two encrypted matrices"
            }
            Variant::Rgsw(_) => {
                "an RGSW matrix, which is large but multiplies vectors with no keys"
            }
            Variant::Batched => "a batch of small products, side by side",
        }
    }

    fn product_memory(&self, product: &Product, context: Context) -> Result<u64> {
        let params = Ring::of(context.parameters)?.params;
        let limbs = params.top_level() + 1;
        Ok(self.variant.bytes(
            &Pair::of(product),
            params.degree(),
            limbs,
            context.keys.len(),
        ))
    }

    fn freed_bytes(product: &Product) -> u64 {
        let shape = [
            product.batch * product.inner(),
            product.lens[2],
            size_of::<f64>(),
        ];
        product.factors[1]
            .operand
            .map_or(0, |_| limits::entries(&shape))
    }

    fn product_keys(&self, product: &Product, parameters: &Parameters) -> Result<Vec<Key>> {
        Ok(self
            .variant
            .keys(&Pair::of(product), Ring::of(parameters)?.cube))
    }

    fn check(
        &self,
        product: &Product,
        parameters: &Parameters,
        _: &[Layout],
    ) -> Result<(Vec<Layout>, f64)> {
        let pair = Pair::of(product);
        let ring = Ring::of(parameters)?;
        let params = &ring.params;
        let degree = ring.params.degree();
        let limbs = ring.params.top_level() + 1;
        limits::check("the ring degree", degree as u64, LARGEST_DEGREE as u64)?;
        limits::check("the number of primes", limbs as u64, MOST_LIMBS as u64)?;
        self.variant.check(&pair, degree, limbs)?;
        let keys = self.variant.keys(&pair, ring.cube).len();
        product
            .interface
            .limits
            .check_memory(self.variant.bytes(&pair, degree, limbs, keys))?;

        let sound = ring.plain_modulus.is_none()
            && degree >= 2048
            && params.special().len() == usize::from(keys > 0)
            && (self.scales[0] == self.scales[1] || !self.variant.has_twins(&pair))
            && self.result_scale(params).is_normal();
        let estimate = self.variant.estimate(&pair, ring.model(pair.flooded));
        let values_fit = sound && !pair.exact && estimate.values_fit(self.scales);
        let wrapped = || overflow::bound_of_any_value(&ring, self.result_scale(params), values_fit);
        let error = estimate
            .bound(self.scales, self.kept_bits)
            .filter(|_| sound);
        let bound = error
            .and_then(|error| promise(product, error))
            .map_or_else(wrapped, Ok)?;
        Ok((self.layouts(product, &pair, params), bound))
    }

    fn prepare_product(
        &self,
        product: &Product,
        context: Context,
        plain: &mut Values,
    ) -> Result<Box<dyn Prepared>> {
        Ok(Box::new(PreparedProduct::new(
            self, product, context, plain,
        )?))
    }
}
