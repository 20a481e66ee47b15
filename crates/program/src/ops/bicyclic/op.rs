//! Checks the op, and derives its noise.

use cipherblas_base::{Result, limits};
use cipherblas_formula::product::Product;
use cipherblas_ir::{self as ir, Key};
use cipherblas_rlwe_matmul::bicyclic::Estimate;
use serde::{Deserialize, Serialize};

use super::prepared::CheckedChain;
use super::settings::{LARGEST_DEGREE, MOST_KEYS, MOST_LIMBS, Settings};
use crate::method::Method;
use crate::operation::{Operation, Outcome, Site, require};
use crate::ops::factors::ProductBounds;
use crate::ops::product;
use crate::value::Type;

const SUMMARY: &str = "tiles of the matrices are rotated and multiplied entry by entry";

/// A chain of inputs and plain matrices.
#[derive(Serialize, Deserialize)]
pub struct Bicyclic {
    pub product: ir::Product,
    pub settings: Settings,
}

impl Bicyclic {
    pub fn computes(product: &Product) -> bool {
        product.batch == 1 && !product.is_sum() && !product.has_offsets() && product.may_be_dense()
    }
}

impl Operation for Bicyclic {
    const NAME: &'static str = "bicyclic";

    fn check(self, site: &Site, args: &[&Type]) -> Result<Outcome> {
        let settings = self.settings;
        let product = product::load(&self.product, site, args)?;
        require(Self::computes(&product) && site.ring()?.second_modulus.is_none())?;
        let ring = site.ring()?;
        let degree = ring.params.degree();
        limits::check("the ring degree", degree as u64, LARGEST_DEGREE as u64)?;
        limits::check(
            "the number of primes",
            ring.limbs() as u64,
            MOST_LIMBS as u64,
        )?;

        let chain = settings.chain(&product, ring)?;
        let rotation = |steps: usize| Key::Automorphism(ring.cube.shift(steps as isize).exponent());
        let mut keys = Vec::from_iter(
            chain
                .rotations(&product.encrypted())
                .into_iter()
                .map(rotation),
        );
        keys.extend(product.relinearises().then_some(Key::Relinearisation));
        limits::check("the number of keys", keys.len() as u64, MOST_KEYS as u64)?;

        let bounds = product.factor_bounds();
        let estimate = Estimate::new(ring.model_at(0), &chain, &bounds, product.largest_bias)?;
        let noise = settings.noise(&product, &estimate, ring.plain_modulus);
        let layout = product::result_layout(settings.layouts(&product, &chain), args)?;
        let value = product::matrix(&product, layout.clone(), ring.defences, noise)?;
        let checked = CheckedChain {
            product: product.clone(),
            settings: settings.clone(),
            chain,
            layout,
        };
        let mut outcome = Outcome::new(value, checked);
        outcome.keys = keys;
        outcome.footprint.kept = settings
            .tiling
            .bytes(&product.lens, degree, ring.limbs(), 0);
        outcome.claim = Some(product.claim(&self.product, site.source));
        outcome.note = product::note(Method::Bicyclic, SUMMARY, settings.tiling);
        Ok(outcome)
    }
}
