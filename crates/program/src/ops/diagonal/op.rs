//! Checks the op, and derives its noise.

use std::collections::BTreeSet;

use cipherblas_base::{Result, limits};
use cipherblas_formula::product::Product;
use cipherblas_ir::{self as ir, Key};
use cipherblas_rlwe_matmul::diagonal::Estimate;
use serde::{Deserialize, Serialize};

use super::prepared::CheckedMap;
use super::settings::{
    LARGEST_DEGREE, MOST_CONSTANT_BYTES, MOST_KEYS, MOST_LIMBS, MapShape, Settings, working_bytes,
};
use crate::method::Method;
use crate::operation::{Operation, Outcome, Site, require};
use crate::ops::factors::ProductBounds;
use crate::ops::product;
use crate::value::Type;

const SUMMARY: &str = "rotations of each encrypted row meet the diagonals of the plain matrix";

/// One input times one plain matrix.
#[derive(Serialize, Deserialize)]
pub struct Diagonal {
    pub product: ir::Product,
    pub settings: Settings,
}

impl Diagonal {
    pub fn computes(product: &Product) -> bool {
        product.is_mixed_pair() && product.may_be_dense()
    }
}

impl Operation for Diagonal {
    const NAME: &'static str = "diagonal";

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
            MOST_LIMBS as u64 + 1,
        )?;

        let shape = MapShape::of(&product);
        let (tiling, rotations) = settings.tiled(&shape, ring)?;
        let used = shape.used(settings.tiling[3]);
        let constants = shape.limb_bytes(&tiling, used, degree);
        limits::check(
            "the size in bytes of the prepared weights",
            constants,
            MOST_CONSTANT_BYTES,
        )?;
        let keys = rotations
            .automorphisms()
            .map(|map| Key::Automorphism(map.exponent()));
        let keys = BTreeSet::from_iter(keys);
        limits::check("the number of keys", keys.len() as u64, MOST_KEYS as u64)?;

        let steps = rotations.steps();
        let bounds = product.pair_bounds();
        let estimate = Estimate::new(
            ring.model_at(0),
            &bounds,
            &tiling,
            steps,
            settings.hoisting(),
        );
        let noise = settings.noise(&estimate, ring.plain_modulus);
        let layout = product::result_layout(settings.layouts(&product), args)?;
        let checked = CheckedMap {
            product: product.clone(),
            settings,
        };
        let mut outcome = Outcome::new(
            product::matrix(&product, layout, ring.defences, noise)?,
            checked,
        );
        let limbs = settings.constant_limbs(&ring.params);
        outcome.keys = Vec::from_iter(keys);
        outcome.footprint.kept = working_bytes(degree, limbs, &shape, &tiling, used, steps, 0);
        outcome.claim = Some(product.claim(&self.product, site.source));
        outcome.note = product::note(Method::Diagonal, SUMMARY, settings);
        Ok(outcome)
    }
}
