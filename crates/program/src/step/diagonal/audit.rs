//! Checks the step against its problem, derives its bound, and prepares it.

use cipherblas_base::{Result, limits};
use cipherblas_formula::product::Product;
use cipherblas_formula::values::Values;
use cipherblas_rlwe_matmul::diagonal::Estimate;

use super::prepared::PreparedProduct;
use super::settings::{
    DiagonalProduct, LARGEST_DEGREE, MOST_CONSTANT_BYTES, MOST_KEYS, MOST_LIMBS, MapShape,
    working_bytes,
};
use crate::family::slots::Ring;
use crate::layout::Layout;
use crate::method::Method;
use crate::parameters::{Key, Parameters};
use crate::step::factors::ProductBounds;
use crate::step::operation::{Context, Prepared, ProductStep};
use crate::step::overflow;

impl ProductStep for DiagonalProduct {
    fn computes(product: &Product) -> bool {
        product.is_mixed_pair()
    }

    fn algorithm(&self) -> Method {
        Method::Diagonal
    }

    fn product_summary(&self) -> &'static str {
        "rotations of each encrypted row meet the diagonals of the plain matrix"
    }

    fn product_memory(&self, product: &Product, context: Context) -> Result<u64> {
        let ring = Ring::of(context.parameters)?;
        let shape = MapShape::of(product);
        let (tiling, rotations) = self.tiled(&shape, &ring)?;
        let used = shape.used(self.tiling[3]);
        Ok(working_bytes(
            ring.params.degree(),
            self.constant_limbs(&ring.params),
            &shape,
            &tiling,
            used,
            rotations.steps(),
            context.keys.len(),
        ))
    }

    fn product_keys(&self, product: &Product, parameters: &Parameters) -> Result<Vec<Key>> {
        let (_, schedule) = self.tiled(&MapShape::of(product), &Ring::of(parameters)?)?;
        Ok(schedule
            .automorphisms()
            .map(|map| Key::Automorphism(map.exponent()))
            .collect())
    }

    fn check(
        &self,
        product: &Product,
        parameters: &Parameters,
        _: &[Layout],
    ) -> Result<(Vec<Layout>, f64)> {
        let ring = Ring::of(parameters)?;
        let shape = MapShape::of(product);
        let params = &ring.params;
        limits::check(
            "the ring degree",
            params.degree() as u64,
            LARGEST_DEGREE as u64,
        )?;
        limits::check(
            "the number of primes",
            (params.chain().len() + params.special().len()) as u64,
            MOST_LIMBS as u64 + 1,
        )?;
        let (tiling, schedule) = self.tiled(&shape, &ring)?;
        let constants = shape.limb_bytes(&tiling, shape.used(self.tiling[3]), params.degree());
        limits::check(
            "the size in bytes of the prepared weights",
            constants,
            MOST_CONSTANT_BYTES,
        )?;
        let keys = schedule
            .automorphisms()
            .collect::<std::collections::BTreeSet<_>>()
            .len();
        limits::check(
            "the number of keys",
            keys as u64,
            if params.special().is_empty() {
                0
            } else {
                MOST_KEYS as u64
            },
        )?;

        // A key has two polynomials modulo QP for each prime of Q.
        let limbs = params.chain().len();
        let expanded = limits::entries(&[keys, 2 * limbs, limbs + 1, params.degree(), 8]);
        product
            .interface
            .limits
            .check_memory(constants + expanded)?;

        let model = ring.model(product.interface.hide_plain);
        let estimate = Estimate::new(
            model,
            &product.pair_bounds(),
            &tiling,
            schedule.steps(),
            self.hoisting(),
        );
        let is_real = ring.plain_modulus.is_none() && product.tolerance.is_some();
        let values_fit = is_real && estimate.values_fit(self.scales);
        let scale = self.scales[0] * self.scales[1];
        let wrapped = || overflow::bound_of_any_value(&ring, scale, values_fit);
        let bound = self
            .error_bound(product, &estimate, ring.plain_modulus)
            .map_or_else(wrapped, Ok)?;
        Ok((self.layouts(product).into(), bound))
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
