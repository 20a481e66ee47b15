//! Checks the step against its problem, derives its bound, and prepares it.

use cipherblas_base::{Result, limits};
use cipherblas_formula::product::Product;
use cipherblas_formula::values::Values;
use cipherblas_rlwe_matmul::bicyclic::Estimate;

use super::prepared::PreparedChain;
use super::settings::{BicyclicProduct, LARGEST_DEGREE, MOST_KEYS, MOST_LIMBS};
use crate::family::slots::Ring;
use crate::layout::Layout;
use crate::method::Method;
use crate::parameters::{Key, Parameters};
use crate::step::factors::ProductBounds;
use crate::step::operation::{Context, Prepared, ProductStep};
use crate::step::overflow;

impl ProductStep for BicyclicProduct {
    fn computes(product: &Product) -> bool {
        product.batch == 1 && !product.is_sum()
    }

    fn algorithm(&self) -> Method {
        Method::Bicyclic
    }

    fn product_summary(&self) -> &'static str {
        "tiles of the matrices are rotated and multiplied entry by entry"
    }

    fn product_memory(&self, product: &Product, context: Context) -> Result<u64> {
        let params = Ring::of(context.parameters)?.params;
        let limbs = params.top_level() + 1;
        Ok(self
            .tiling
            .bytes(&product.lens, params.degree(), limbs, context.keys.len()))
    }

    fn product_keys(&self, product: &Product, parameters: &Parameters) -> Result<Vec<Key>> {
        let ring = Ring::of(parameters)?;
        let rotations = self
            .chain(product, &ring)?
            .rotations(&product.encrypted())
            .into_iter();
        let keys =
            rotations.map(|steps| Key::Automorphism(ring.cube.shift(steps as isize).exponent()));
        Ok(keys
            .chain(product.relinearises().then_some(Key::Relinearisation))
            .collect())
    }

    fn check(
        &self,
        product: &Product,
        parameters: &Parameters,
        _: &[Layout],
    ) -> Result<(Vec<Layout>, f64)> {
        let ring = Ring::of(parameters)?;
        let params = &ring.params;
        let limbs = ring.params.top_level() + 1;
        limits::check(
            "the ring degree",
            params.degree() as u64,
            LARGEST_DEGREE as u64,
        )?;
        limits::check("the number of primes", limbs as u64, MOST_LIMBS as u64)?;
        limits::check(
            "the number of special primes",
            params.special().len() as u64,
            1,
        )?;
        let chain = self.chain(product, &ring)?;
        let keys = self.product_keys(product, parameters)?.len();
        limits::check(
            "the number of keys",
            keys as u64,
            (MOST_KEYS * params.special().len()) as u64,
        )?;
        product.interface.limits.check_memory(self.tiling.bytes(
            &product.lens,
            params.degree(),
            limbs,
            keys,
        ))?;

        let bias = product.largest_bias;
        let model = ring.model(product.interface.hide_plain);
        let estimate = Estimate::new(model, &chain, &product.factor_bounds(), bias)?;
        let holds = |prime: u64| 2.0 * product.largest_number() < prime as f64;
        let is_real = ring.plain_modulus.is_none() && product.tolerance.is_some();
        let values_fit = is_real && estimate.values_fit(&self.scales);
        let scale = self.result_scale().unwrap_or(1.0);
        let bound = self
            .error_bound(product, &estimate, ring.plain_modulus, self.kept_bits)
            .filter(|_| ring.plain_modulus.is_none_or(holds))
            .map_or_else(
                || overflow::bound_of_any_value(&ring, scale, values_fit),
                Ok,
            )?;
        Ok((self.layouts(product, &chain), bound))
    }

    fn prepare_product(
        &self,
        product: &Product,
        context: Context,
        plain: &mut Values,
    ) -> Result<Box<dyn Prepared>> {
        Ok(Box::new(PreparedChain::new(self, product, context, plain)?))
    }
}
