//! Chooses a chain in one ring: the cheapest tilings, and then the fewest and narrowest primes
//! under which one meets the accuracy.

use cipherblas_base::Error;
use cipherblas_formula::product::Product;
use cipherblas_program::method::Method;
use cipherblas_program::step::bicyclic::{
    BicyclicProduct, LARGEST_DEGREE, MOST_LIMBS, MOST_LINKS, Tiling,
};
use cipherblas_program::step::factors::ProductBounds;
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe_matmul::bicyclic::{Chain, Cycle, Estimate};

use super::draft::Drafter;
use crate::preferences::Preferences;
use crate::search::offer::{Candidate, Offer, Verdict, schedule_of};
use crate::search::prices::Prices;
use crate::search::primes;
use crate::search::primes::{Budget, Widths};

pub(crate) fn propose(product: &Product, preferences: &Preferences) -> Vec<Candidate> {
    // With one plain factor, `diagonal` packs the slots more densely and prepares its rotations.
    let competes = preferences.method.is_some() || !product.is_mixed_pair();
    if !competes || !preferences.admits(primes::scheme(product.tolerance), Method::Bicyclic) {
        return Vec::new();
    }
    let weigh = |budget: Budget| Candidate {
        label: budget.label("bicyclic"),
        verdict: Space { product, budget }.verdict(),
    };
    primes::without_needless_refusals(
        primes::up_to_the_cheapest(
            Budget::all(product.tolerance, preferences, LARGEST_DEGREE).map(weigh),
        ),
        true,
    )
}

struct Space<'a> {
    product: &'a Product,
    budget: Budget,
}

impl Space<'_> {
    fn verdict(&self) -> Verdict {
        let refuse = |cause: String| Verdict::Refused(Error::Limit(cause));
        let too_large = |preface: &str| {
            refuse(format!(
                "{preface}the bicyclic method would pass its limits on memory or keys; multiply the matrices in parts"
            ))
        };
        let count = self.product.factors.len();
        if count > MOST_LINKS {
            return refuse(format!(
                "the chain has {count} factors, and the limit is {MOST_LINKS}"
            ));
        }
        let largest = self.product.largest_number();
        let plain_modulus = self
            .budget
            .plain_modulus(largest)
            .filter(|_| self.is_exact());
        if self.is_exact() && plain_modulus.is_none() {
            return refuse(format!(
                "results can reach {largest:.1e}, but the bicyclic method is exact only below 2^49; \
                 narrow the ranges, declare norms, or give a tolerance"
            ));
        }
        let kept = [30, 22];
        let flooded = self.budget.flooded;
        let nominal = Widths {
            limbs: count,
            prime: 32,
            special: Some(40),
            kept,
            flooded,
        };
        let drafts = self.drafter(nominal, self.budget.goal.byte()).drafts();
        if drafts.is_empty() {
            return too_large("");
        }
        let mut least_error = f64::INFINITY;
        let offers = drafts
            .iter()
            .filter_map(|tiling| self.narrowest(tiling, plain_modulus, &mut least_error));
        match Offer::cheapest(offers) {
            None if least_error <= self.budget.tolerance => too_large("at this accuracy, "),
            cheapest => primes::verdict(cheapest, least_error),
        }
    }

    fn is_exact(&self) -> bool {
        self.product.tolerance.is_none()
    }

    fn drafter(&self, widths: Widths, byte: f64) -> Drafter<'_> {
        let seeded = !self.product.interface.public_encryption;
        let prices = Prices::new(self.budget.degree, byte, widths, false, seeded);
        Drafter {
            product: self.product,
            prices,
            budget: self.budget,
            widths,
            exact: self.is_exact(),
        }
    }

    /// The step with its best scales, and its noise.
    fn scaled(
        &self,
        tiling: &Tiling,
        chain: &Chain,
        model: Model,
    ) -> Option<(BicyclicProduct, Estimate)> {
        let bias = self.product.largest_bias;
        let estimate = Estimate::new(model, chain, &self.product.factor_bounds(), bias).ok()?;
        let scales = if self.is_exact() {
            Vec::new()
        } else {
            estimate.scales()
        };
        Some((
            BicyclicProduct {
                tiling: tiling.clone(),
                scales,
                kept_bits: [64; 2],
            },
            estimate,
        ))
    }

    /// The offer for a tiling with the fewest primes.
    fn narrowest(
        &self,
        tiling: &Tiling,
        plain_modulus: Option<u64>,
        least_error: &mut f64,
    ) -> Option<Offer> {
        let chain = tiling
            .chain(Cycle::ckks(self.budget.degree / 2).ok()?)
            .ok()?;
        let switches =
            self.product.relinearises() || !chain.rotations(&self.product.encrypted()).is_empty();
        (1..=MOST_LIMBS.min(self.budget.most_limbs())).find_map(|limbs| {
            let widths = self.budget.widths((limbs, switches), least_error, |model| {
                let (step, estimate) = self.scaled(tiling, &chain, model)?;
                step.error_bound(self.product, &estimate, plain_modulus, step.kept_bits)
            });
            widths
                .into_iter()
                .find_map(|widths| self.offer(tiling, &chain, widths, plain_modulus))
        })
    }

    /// The tiling with real primes, if it still meets the accuracy.
    fn offer(
        &self,
        tiling: &Tiling,
        chain: &Chain,
        widths: Widths,
        plain_modulus: Option<u64>,
    ) -> Option<Offer> {
        let (_, memory) = self.drafter(widths, 0.0).cost(tiling)?;
        let ring = self.budget.ring(widths, plain_modulus)?;
        let (mut step, estimate) = self.scaled(tiling, chain, ring.model(widths.flooded))?;
        step.kept_bits = self
            .budget
            .kept_bits(|bits| step.error_bound(self.product, &estimate, plain_modulus, bits))?;
        let widths = Widths {
            kept: step.kept_bits,
            ..widths
        };
        let cost = |byte| {
            self.drafter(widths, byte)
                .cost(tiling)
                .map_or(f64::INFINITY, |(cost, _)| cost)
        };
        let layouts = step.layouts(self.product, chain);
        let schedule = schedule_of(step, self.product, ring.parameters(), layouts).ok()?;
        Some(Offer::new(schedule, memory, self.budget.goal, cost))
    }
}
