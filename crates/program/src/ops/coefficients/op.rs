//! Checks the op, and derives its noise.

use cipherblas_base::{Result, limits};
use cipherblas_formula::product::Product;
use cipherblas_ir as ir;
use serde::{Deserialize, Serialize};

use super::pair::Pair;
use super::prepared::CheckedProduct;
use super::settings::{LARGEST_DEGREE, MOST_LIMBS, Settings};
use super::variant::{Limbs, Variant};
use crate::method::Method;
use crate::operation::{Operation, Outcome, Site, require};
use crate::ops::product;
use crate::value::Type;

/// An input times an input or a plain matrix, with the values in the coefficients.
#[derive(Serialize, Deserialize)]
pub struct Coefficients {
    pub product: ir::Product,
    pub settings: Settings,
}

impl Coefficients {
    /// Exact results stay below this, so that `i64` holds even the float nearest to one.
    pub const LARGEST_INTEGER: f64 = (1u64 << 62) as f64;

    pub fn computes(product: &Product) -> bool {
        product.factors.len() == 2 && !product.is_sum() && product.may_be_dense()
    }

    /// The bytes of a plain operand that it frees as it prepares them, if it is given them.
    pub fn freed_bytes(product: &Product) -> u64 {
        let shape = [
            product.batch * product.inner(),
            product.lens[2],
            size_of::<f64>(),
        ];
        product.factors[1]
            .operand
            .map_or(0, |_| limits::entries(&shape))
    }
}

fn summary(variant: Variant) -> &'static str {
    match variant {
        Variant::Packed(_) | Variant::Merged(..) => {
            "polynomial products, each of which multiplies two whole tiles"
        }
        Variant::CcMm(_) => {
            "CC-MM, which runs ordinary matrix multiplications on two encrypted matrices"
        }
        Variant::Rgsw(_) => "an RGSW matrix, which is large but multiplies vectors with no keys",
        Variant::Batched => "a batch of small products, side by side",
    }
}

impl Operation for Coefficients {
    const NAME: &'static str = "coefficients";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let settings = self.settings;
        let Settings { variant, scales } = settings;
        let product = product::load(&self.product, site, args)?;
        require(Self::computes(&product))?;
        let pair = Pair::of(&product, site.source.statement.hide_plain);
        let ring = site.ring()?;
        let params = &ring.params;
        let degree = params.degree();
        limits::check("the ring degree", degree as u64, LARGEST_DEGREE as u64)?;
        limits::check(
            "the number of primes",
            ring.limbs() as u64,
            MOST_LIMBS as u64,
        )?;
        variant.check(&pair, degree, ring.limbs())?;
        // A spare prime of the chain must be a digit of its own.
        require(params.special().len() <= 1 || variant.spare_primes() == 0)?;
        require(ring.plain_modulus.is_none() && degree >= 2048)?;
        require(scales[0] == scales[1] || !variant.has_twins(&pair))?;
        require(!pair.exact || product.largest_result < Self::LARGEST_INTEGER)?;
        require(settings.result_scale(params).is_normal())?;

        let noise = variant.estimate(&pair, ring.model_at(0)).noise(scales);
        let layout = product::result_layout(settings.layouts(&product, &pair, params), args)?;
        let value = product::matrix(&product, layout.clone(), ring.defences, noise)?;
        let checked = CheckedProduct {
            product: product.clone(),
            settings,
            pair,
            layout,
        };
        let mut outcome = Outcome::new(value, checked);
        outcome.keys = variant.keys(&pair, ring.cube);
        outcome.footprint.kept = variant.bytes(&pair, degree, Limbs::of(params), 0);
        outcome.follows_index = product.follows_index;
        outcome.claim = Some(product.claim(&self.product, site.source));
        outcome.note = product::note(Method::Blas, summary(variant), variant);
        Ok(outcome)
    }
}
