//! Chooses, for each kind of variant and each ring, the cheapest one that meets the accuracy.

use std::collections::HashMap;

use cipherblas_base::Error;
use cipherblas_formula::limits::memory_refusal;
use cipherblas_formula::product::Product;
use cipherblas_program::method::Method;
use cipherblas_program::step::ProductStep;
use cipherblas_program::step::coefficients::{
    CoefficientProduct, LARGEST_DEGREE, MOST_LIMBS, Pair, Variant, promise,
};
use cipherblas_rlwe::slots::Hypercube;
use cipherblas_rlwe::slots::noise::Model;

use super::cost;
use crate::preferences::Preferences;
use crate::search::offer::{Candidate, Offer, Verdict, schedule_of};
use crate::search::primes;
use crate::search::primes::{Budget, Widths, ladder};

/// Real primes are a little smaller than the powers of two that stand in for them.
const PRIME_MARGIN: f64 = 1.015;

pub(crate) fn propose(product: &Product, preferences: &Preferences) -> Vec<Candidate> {
    if !preferences.admits(primes::scheme(product.tolerance), Method::Blas) {
        return Vec::new();
    }
    let pair = Pair::of(product);
    type Kind = fn(&Space, usize) -> Vec<Variant>;
    let kinds: [(&str, bool, Kind); 4] = [
        ("polynomial", pair.batch == 1, |space, limbs| {
            space.cheapest_tile(limbs).into_iter().collect()
        }),
        (
            "CC-MM",
            pair.batch == 1 && pair.is_secret() && !pair.flooded,
            |_, _| [Some(1), Some(2), Some(3), None].map(Variant::CcMm).into(),
        ),
        (
            "RGSW",
            Variant::Rgsw(1).check(&pair, LARGEST_DEGREE, 2).is_ok(),
            |_, _| [1, 2].map(Variant::Rgsw).into(),
        ),
        ("batch", pair.batch > 1 && !pair.flooded, |_, _| {
            vec![Variant::Batched]
        }),
    ];
    let mut candidates = Vec::new();
    for (name, _, kind) in kinds.into_iter().filter(|&(_, applies, _)| applies) {
        candidates.extend(
            Budget::all(product.tolerance, preferences, LARGEST_DEGREE).map(|budget| {
                let space = Space {
                    product,
                    pair: &pair,
                    budget,
                    counts_plain: preferences.caps_memory,
                };
                Candidate {
                    label: budget.label(&format!("blas, {name}")),
                    verdict: space.verdict(|limbs| kind(&space, limbs)),
                }
            }),
        );
    }
    // With one plain factor, CP-MM has wider limits, and so explains a refusal better.
    primes::without_needless_refusals(candidates, !product.is_mixed_pair())
}

pub(super) struct Space<'a> {
    pub(super) product: &'a Product,
    pub(super) pair: &'a Pair,
    pub(super) budget: Budget,
    /// Whether the cap on memory counts the plain operands.
    pub(super) counts_plain: bool,
}

impl Space<'_> {
    /// The memory that counts against the cap. Compact weights are prepared all at once, so their
    /// table is not freed meanwhile.
    fn bytes(&self, variant: Variant, limbs: usize, keys: usize) -> u64 {
        let degree = self.budget.degree;
        let holds_table = self.counts_plain && variant.compact(self.pair, degree).is_some();
        let table = if holds_table {
            CoefficientProduct::freed_bytes(self.product)
        } else {
            0
        };
        variant
            .bytes(self.pair, degree, limbs, keys)
            .saturating_add(table)
    }

    /// The cheapest of the `variants` for each number of primes.
    pub(super) fn verdict(&self, variants: impl Fn(usize) -> Vec<Variant>) -> Verdict {
        let degree = self.budget.degree;
        let largest = self.product.largest_result;
        if self.pair.batch > 1 && Variant::Batched.check(self.pair, degree, 1).is_err() {
            let rows = self.pair.lens[0];
            let most = LARGEST_DEGREE / 16;
            return Verdict::Refused(Error::Limit(format!(
                "each matrix of the stack has {rows} rows, and the limit is {most}; multiply them one by one"
            )));
        }
        if self.product.tolerance.is_none() && largest >= (1u64 << 47) as f64 {
            return Verdict::Refused(Error::Limit(format!(
                "results can reach {largest:.1e}, but this product is exact only below 2^47 under blas, and below \
                 2^49 under bicyclic; narrow the ranges, declare norms, or give a tolerance"
            )));
        }
        let mut offers = Vec::<Offer>::new();
        let mut least_error = f64::INFINITY;
        let mut least_bytes = u64::MAX;
        // Listing the keys of a transposition takes a while, so it is done once.
        let cube = Hypercube::ckks(degree).expect("the degree is from the table");
        let mut counted = HashMap::new();
        for limbs in 1..=MOST_LIMBS.min(self.budget.most_limbs()) {
            for variant in variants(limbs)
                .into_iter()
                .filter(|variant| variant.check(self.pair, degree, limbs).is_ok())
            {
                let keys = *counted
                    .entry(variant)
                    .or_insert_with(|| variant.keys(self.pair, cube).len());
                let mut error = f64::INFINITY;
                let widths = self.budget.widths((limbs, keys > 0), &mut error, |model| {
                    self.error(variant, model, 1.0)
                });
                let bytes = self.bytes(variant, limbs, keys);
                if bytes > self.budget.caps.memory {
                    least_bytes = if widths.is_empty() {
                        least_bytes
                    } else {
                        least_bytes.min(bytes)
                    };
                    continue;
                }
                least_error = least_error.min(error);
                let widths: Vec<_> = widths
                    .into_iter()
                    .filter(|widths| self.budget.admits_keys(keys, *widths))
                    .collect();
                // Primes are searched for only if the offer could win.
                let nominal = |widths: &Widths| {
                    cost::job(
                        variant,
                        self.pair,
                        degree,
                        self.budget.goal.byte(),
                        Widths {
                            kept: [16; 2],
                            ..*widths
                        },
                        keys,
                    )
                };
                if widths
                    .first()
                    .is_some_and(|widths| offers.iter().all(|offer| nominal(widths) < offer.cost))
                {
                    offers.extend(
                        widths
                            .into_iter()
                            .find_map(|widths| self.offer(variant, widths, keys)),
                    );
                }
            }
        }
        match Offer::cheapest(offers) {
            None if least_bytes < u64::MAX => {
                Verdict::Refused(memory_refusal(least_bytes, self.budget.caps.memory))
            }
            cheapest => primes::verdict(cheapest, least_error),
        }
    }

    /// The bound of a variant at its best scales, if it is that far inside the accuracy.
    fn error(&self, variant: Variant, model: Model, margin: f64) -> Option<f64> {
        let estimate = variant.estimate(self.pair, model);
        promise(
            self.product,
            margin * estimate.bound(estimate.scales(), [64; 2])?,
        )
    }

    /// The cheapest tile that the widest primes make accurate enough, or else the most accurate.
    fn cheapest_tile(&self, limbs: usize) -> Option<Variant> {
        let degree = self.budget.degree;
        let [n, k, p] = self.pair.lens;
        let keys = usize::from(self.pair.is_secret());
        let (widths, model) = self.budget.widest(limbs, keys > 0)?;
        // Powers of two are tried as well, since they make a plain factor compact.
        let sizes = |len: usize, most: usize| {
            let powers = (4..=len.next_power_of_two().min(most).ilog2()).map(|log| 1 << log);
            ladder(len, most).into_iter().chain(powers)
        };
        let tiles = sizes(n, degree).flat_map(|rows| {
            let tile = move |columns| {
                [
                    rows,
                    k.div_ceil(k.div_ceil(degree / rows / columns)),
                    columns,
                ]
            };
            sizes(p, degree / rows).map(tile)
        });
        let accurate = |&variant: &Variant| {
            self.error(variant, model, PRIME_MARGIN)
                .is_some_and(|error| error <= self.budget.tolerance)
        };
        let price = |variant: Variant| {
            let too_large = self.bytes(variant, limbs, keys) > self.budget.caps.memory;
            (
                too_large,
                cost::job(
                    variant,
                    self.pair,
                    degree,
                    self.budget.goal.byte(),
                    Widths {
                        kept: [30, 24],
                        ..widths
                    },
                    keys,
                ),
                variant,
            )
        };
        let cheapest = tiles.map(Variant::Packed).filter(accurate).map(price);
        let cheapest =
            cheapest.min_by(|one, other| one.0.cmp(&other.0).then(one.1.total_cmp(&other.1)));
        Some(
            cheapest.map_or(Variant::Packed([1, k.min(degree), 1]), |(.., variant)| {
                variant
            }),
        )
    }

    /// The variant with real primes, if it still meets the accuracy.
    fn offer(&self, variant: Variant, widths: Widths, keys: usize) -> Option<Offer> {
        let ring = self.budget.ring(widths, None)?;
        let estimate = variant.estimate(self.pair, ring.model(widths.flooded));
        let scales = estimate.scales();
        let kept_bits = self
            .budget
            .kept_bits(|bits| promise(self.product, estimate.bound(scales, bits)?))?;
        let step = CoefficientProduct {
            variant,
            scales,
            kept_bits,
        };
        let layouts = step.layouts(self.product, self.pair, &ring.params);
        let schedule = schedule_of(step, self.product, ring.parameters(), layouts).ok()?;
        let degree = self.budget.degree;
        let widths = Widths {
            kept: kept_bits,
            ..widths
        };
        let cost = |byte| cost::job(variant, self.pair, degree, byte, widths, keys);
        Some(Offer::new(
            schedule,
            self.bytes(variant, widths.limbs, keys),
            self.budget.goal,
            cost,
        ))
    }
}
