//! Checks the step against its problem, derives its bound, and prepares it.

use cipherblas_base::{Result, limits};
use cipherblas_formula::product::Product;
use cipherblas_formula::values::Values;

use super::prepared::PreparedProduct;
use super::settings::{MOST_GEMMS, PlainProduct};
use super::shortening;
use crate::family::rlwe;
use crate::layout::Layout;
use crate::method::Method;
use crate::parameters::Parameters;
use crate::step::operation::{Context, Prepared, ProductStep, unsuited};
use crate::step::overflow;

impl ProductStep for PlainProduct {
    fn computes(product: &Product) -> bool {
        // A repeated row would fix the number of rows, which `tensor` leaves free.
        product.is_linear()
            && product
                .interface
                .inputs
                .iter()
                .all(|input| input.repeats == 1)
    }

    fn algorithm(&self) -> Method {
        Method::Blas
    }

    fn product_summary(&self) -> &'static str {
        "CP-MM, which runs ordinary matrix multiplications on the encrypted numbers"
    }

    fn product_memory(&self, product: &Product, context: Context) -> Result<u64> {
        Ok(self.bytes(product, rlwe::params(context.parameters)?))
    }

    fn check(
        &self,
        product: &Product,
        parameters: &Parameters,
        values: &[Layout],
    ) -> Result<(Vec<Layout>, f64)> {
        let params = rlwe::params(parameters)?;
        product
            .interface
            .limits
            .check_memory(limits::entries(&product.lens[1..]).saturating_mul(8))?;
        let (_, encoding, _) = rlwe::parts(values.first().ok_or_else(unsuited)?)?;
        let in_range = self
            .gemms
            .iter()
            .all(|gemms| (1..=MOST_GEMMS).contains(gemms));
        let shortened = || shortening::error_bound(self, product, params, encoding);
        let bound = in_range.then(|| {
            self.error_bound(product, params, encoding)
                .or_else(shortened)
        });
        let bound = bound.flatten().ok_or_else(overflow::refusal)?;
        if self.shared && !Self::may_share(product) {
            return Err(unsuited());
        }
        Ok((self.layouts(product, params, encoding)?, bound))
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
