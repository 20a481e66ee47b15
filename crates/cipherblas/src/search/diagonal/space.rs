//! Chooses a map in one ring. For each number of primes and each kind of key, it takes the
//! cheapest tiling, and then the narrowest primes under which that meets the accuracy.

use std::collections::BTreeSet;

use cipherblas_base::Error;
use cipherblas_formula::product::Product;
use cipherblas_program::method::Method;
use cipherblas_program::step::diagonal::{
    DiagonalProduct, LARGEST_DEGREE, MOST_CONSTANT_BYTES, MOST_KEYS, MOST_LIMBS, MapShape,
    working_bytes,
};
use cipherblas_program::step::factors::ProductBounds;
use cipherblas_rlwe_matmul::Bounds;
use cipherblas_rlwe_matmul::diagonal::Estimate;

use super::cost;
use super::draft::{Draft, Keys, Space};
use crate::preferences::Preferences;
use crate::search::offer::{Candidate, Offer, Verdict, schedule_of};
use crate::search::prices::Prices;
use crate::search::primes;
use crate::search::primes::{Budget, Widths};

pub(crate) fn propose(product: &Product, preferences: &Preferences) -> Vec<Candidate> {
    if !preferences.admits(primes::scheme(product.tolerance), Method::Diagonal) {
        return Vec::new();
    }
    let shape = MapShape::of(product);
    let bounds = product.pair_bounds();
    let weigh = |budget: Budget| Candidate {
        label: budget.label("diagonal"),
        verdict: Space {
            product,
            shape: &shape,
            bounds,
            budget,
        }
        .verdict(),
    };
    // This method's limits explain a refusal only to someone who asked for it.
    let relevant = |candidate: &Candidate| {
        preferences.method.is_some() || !matches!(candidate.verdict, Verdict::Refused(_))
    };
    Budget::all(product.tolerance, preferences, LARGEST_DEGREE)
        .map(weigh)
        .filter(relevant)
        .collect()
}

impl Space<'_> {
    fn verdict(&self) -> Verdict {
        let Bounds {
            input_norm,
            weight_norm,
            ..
        } = self.bounds;
        let largest = self
            .bounds
            .largest_result()
            .max(input_norm)
            .max(weight_norm);
        let plain_modulus = match self.product.tolerance {
            Some(_) => None,
            None => match self.budget.plain_modulus(largest) {
                None => {
                    return Verdict::Refused(Error::Limit(format!(
                        "results can reach {:.1e}, but the diagonal method is exact only below 2^49; use blas",
                        self.product.largest_result
                    )));
                }
                prime => prime,
            },
        };
        let tilings = self.tilings();
        if tilings.is_empty() {
            return Verdict::Refused(Error::Limit(format!(
                "the prepared weights would pass the diagonal method's limit of {MOST_CONSTANT_BYTES} bytes; use blas"
            )));
        }
        let mut cheapest = None::<Offer>;
        let mut least_error = f64::INFINITY;
        for limbs in 1..=MOST_LIMBS.min(self.budget.most_limbs()) {
            let kinds = [
                (Keys::None, false),
                (Keys::Hoisted, true),
                (Keys::Hoisted, false),
                (Keys::Minimal, false),
            ];
            let mut drafts: Vec<Draft> = kinds
                .into_iter()
                .filter_map(|(keys, double)| self.draft(&tilings, limbs, keys, double))
                .collect();
            drafts.sort_by(|one, other| one.cost.total_cmp(&other.cost));
            let mut promising = false;
            for draft in drafts {
                if cheapest
                    .as_ref()
                    .is_some_and(|offer| offer.cost <= draft.cost)
                {
                    break;
                }
                promising = true;
                let offer = self
                    .widths(&draft, limbs, plain_modulus, &mut least_error)
                    .into_iter()
                    .find_map(|widths| self.offer(&draft, widths, plain_modulus));
                cheapest = Offer::cheapest(cheapest.into_iter().chain(offer));
            }
            if !promising {
                break;
            }
        }
        primes::verdict(cheapest, least_error)
    }

    pub(super) fn prices(&self, widths: Widths, double_hoisting: bool, byte: f64) -> Prices {
        Prices::new(
            self.budget.degree,
            byte,
            widths,
            double_hoisting,
            !self.bounds.public_encryption,
        )
    }

    /// The step with its best scales, and its error.
    fn scaled(
        &self,
        step: DiagonalProduct,
        estimate: &Estimate,
        plain_modulus: Option<u64>,
    ) -> Option<(DiagonalProduct, f64)> {
        let step = DiagonalProduct {
            scales: if plain_modulus.is_some() {
                [1.0; 2]
            } else {
                estimate.scales()
            },
            ..step
        };
        Some((
            step,
            step.error_bound(self.product, estimate, plain_modulus)?,
        ))
    }

    /// The widths under which a draft should meet the accuracy, best first.
    fn widths(
        &self,
        draft: &Draft,
        limbs: usize,
        plain_modulus: Option<u64>,
        least_error: &mut f64,
    ) -> Vec<Widths> {
        self.budget.widths(
            (limbs, draft.steps.key_switches() > 0),
            least_error,
            |model| {
                let Draft {
                    tiling,
                    steps,
                    step,
                    ..
                } = *draft;
                let estimate = Estimate::new(model, &self.bounds, &tiling, steps, step.hoisting());
                Some(self.scaled(step, &estimate, plain_modulus)?.1)
            },
        )
    }

    /// The draft with real primes and its true schedule, if it still meets the accuracy.
    fn offer(&self, draft: &Draft, widths: Widths, plain_modulus: Option<u64>) -> Option<Offer> {
        let ring = self.budget.ring(widths, plain_modulus)?;
        let (tiling, schedule) = draft.step.tiled(self.shape, &ring).ok()?;
        let steps = schedule.steps();
        let keys = schedule.automorphisms().collect::<BTreeSet<_>>().len();
        let model = ring.model(self.budget.flooded);
        let estimate = Estimate::new(model, &self.bounds, &tiling, steps, draft.step.hoisting());
        let (mut step, _) = self
            .scaled(draft.step, &estimate, plain_modulus)
            .filter(|_| keys <= MOST_KEYS && self.budget.admits_keys(keys, widths))?;
        step.kept_bits = self.budget.kept_bits(|kept_bits| {
            DiagonalProduct { kept_bits, ..step }.error_bound(
                self.product,
                &estimate,
                plain_modulus,
            )
        })?;
        let schedule = schedule_of(
            step,
            self.product,
            ring.parameters(),
            step.layouts(self.product),
        )
        .ok()?;
        let prices = |byte| {
            self.prices(
                Widths {
                    kept: step.kept_bits,
                    ..widths
                },
                step.double_hoisting,
                byte,
            )
        };
        let degree = self.budget.degree;
        let limbs = step.constant_limbs(&ring.params);
        let memory = working_bytes(degree, limbs, self.shape, &tiling, draft.used, steps, keys);
        let cost = |byte| cost::job(&prices(byte), self.shape, &tiling, draft.used, steps, keys);
        Some(Offer::new(schedule, memory, self.budget.goal, cost))
    }
}
