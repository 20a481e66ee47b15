//! Drafts products in the coefficients, for each kind of variant and each ring.

use std::collections::HashMap;

use cipherblas_base::Error;
use cipherblas_formula::limits::memory_refusal;
use cipherblas_ir::{KeptBits, WIDEST_PRIME};
use cipherblas_program::family::slots::Ring;
use cipherblas_program::method::Method;
use cipherblas_program::ops::coefficients::{
    Coefficients, LARGEST_DEGREE, Limbs, MOST_LIMBS, Pair, Settings, Variant,
};
use cipherblas_rlwe::slots::Hypercube;
use cipherblas_rlwe::slots::noise::Model;

use super::{cost, tiles};
use crate::search::offer::{Candidate, Verdict};
use crate::search::ops::ProductTask;
use crate::search::prices::Widths;
use crate::search::primes::{Draft, Ladder, Moduli, Search, Settled};
use crate::search::rates::Rates;
use crate::search::rings::{Budget, Sweep};

/// Real primes are a little smaller than the powers of two that stand in for them.
const PRIME_MARGIN: f64 = 1.015;

/// The variants of one kind, for some number of primes.
type Kind = fn(&Space, usize) -> Vec<Variant>;

pub(in crate::search) fn propose(task: ProductTask) -> Vec<Candidate> {
    let pair = Pair::of(task.product(), task.task.is_flooded());
    let kinds: [(&str, bool, Kind); 4] = [
        ("blas, polynomial", true, |space, limbs| {
            space.cheapest_tiles(limbs)
        }),
        (
            "blas, CC-MM",
            pair.batch == 1 && pair.is_secret() && !pair.flooded,
            |_, _| [Some(1), Some(2), Some(3), None].map(Variant::CcMm).into(),
        ),
        (
            "blas, RGSW",
            Variant::Rgsw(1).check(&pair, LARGEST_DEGREE, 2).is_ok(),
            |_, _| [1, 2].map(Variant::Rgsw).into(),
        ),
        ("blas, batch", pair.batch > 1 && !pair.flooded, |_, _| {
            vec![Variant::Batched]
        }),
    ];
    let mut candidates = Vec::new();
    for (name, _, kind) in kinds.into_iter().filter(|&(_, applies, _)| applies) {
        let sweep = Sweep {
            method: Method::Blas,
            name,
            largest_degree: LARGEST_DEGREE,
            stops_early: false,
            // With one plain factor, CP-MM has wider limits, and so explains a refusal better.
            explains: !task.product().is_mixed_pair(),
        };
        candidates.extend(sweep.candidates(task.task, &|budget| {
            let space = Space { task, pair, budget };
            space.verdict(|limbs| kind(&space, limbs))
        }));
    }
    candidates
}

pub(super) struct Space<'a> {
    pub(super) task: ProductTask<'a>,
    pub(super) pair: Pair,
    pub(super) budget: Budget<'a>,
}

impl Space<'_> {
    /// The memory that counts against the cap. Compact weights and stacks are prepared all at once, so their
    /// table is not freed meanwhile.
    fn bytes(&self, variant: Variant, moduli: &Moduli, keys: usize) -> u64 {
        let degree = self.budget.degree;
        let is_held = variant.is_compact(&self.pair, degree) || self.pair.batch > 1;
        let table = if self.task.task.preferences.caps_memory && is_held {
            Coefficients::freed_bytes(self.task.product())
        } else {
            0
        };
        variant
            .bytes(&self.pair, degree, Limbs::of_widths(&moduli.chain), keys)
            .saturating_add(table)
    }

    fn cost(&self, variant: Variant, widths: Widths, keys: usize, rates: Rates) -> f64 {
        cost::job(variant, &self.pair, self.budget.degree, rates, widths, keys)
    }

    /// The cheapest of the `variants` for each number of primes.
    pub(super) fn verdict(&self, variants: impl Fn(usize) -> Vec<Variant>) -> Verdict {
        let Self { pair, budget, .. } = self;
        let degree = budget.degree;
        let largest = self.task.product().largest_result;
        if pair.exact && largest >= Coefficients::LARGEST_INTEGER {
            return Verdict::Refused(Error::Limit(format!(
                "results can reach {largest:.1e}, but this product is exact only below 2^62; narrow the ranges, \
                 declare norms, or give a tolerance"
            )));
        }
        let mut search = Search::new(*budget, None);
        let mut least_bytes = u64::MAX;
        // Listing the keys of a transposition takes a while, so it is done once.
        let cube = Hypercube::ckks(degree).expect("the degree is from the table");
        let mut counted = HashMap::new();
        for limbs in 1..=MOST_LIMBS.min(budget.most_limbs()) {
            let suits = |variant: &Variant| variant.check(pair, degree, limbs).is_ok();
            for variant in variants(limbs).into_iter().filter(suits) {
                let keys = *counted
                    .entry(variant)
                    .or_insert_with(|| variant.keys(pair, cube).len());
                let draft = VariantDraft {
                    space: self,
                    variant,
                    limbs,
                    keys,
                };
                let narrowest = draft.narrowest_accurate();
                let bytes = narrowest
                    .as_ref()
                    .map_or(0, |moduli| self.bytes(variant, moduli, keys));
                if bytes > budget.caps().memory {
                    least_bytes = least_bytes.min(bytes);
                    continue;
                }
                // Primes are searched for only if the offer could win, even with few bits kept.
                let least_cost = narrowest.map_or(f64::MAX, |moduli| {
                    let widths = moduli.widths(budget, KeptBits::both(16));
                    self.cost(variant, widths, keys, budget.rates())
                });
                if search.could_win(least_cost) {
                    search.add(&draft);
                }
            }
        }
        if search.cheapest.is_none() && least_bytes < u64::MAX {
            return Verdict::Refused(memory_refusal(least_bytes, budget.caps().memory));
        }
        search.verdict()
    }

    /// The bound of a variant at its best scales, if its error is this `margin` times as large.
    fn error(&self, variant: Variant, model: Model, margin: f64) -> Option<f64> {
        let estimate = variant.estimate(&self.pair, model);
        let error =
            margin * estimate.bound(estimate.scales(), self.task.task.most_bits().into())?;
        // Integers are rounded, and so are exact.
        if self.pair.exact {
            (error < 0.5).then_some(0.0)
        } else {
            Some(error)
        }
    }

    /// The cheapest polynomial products with results that are merged, and with ones that are not.
    fn cheapest_tiles(&self, limbs: usize) -> Vec<Variant> {
        let degree = self.budget.degree;
        let lens = self.pair.lens;
        // The most accurate tile stands in if none is accurate enough.
        let apart = self.cheapest(limbs, tiles::apart(lens, degree));
        let apart = apart.unwrap_or(Variant::Packed([1, lens[1].min(degree), 1]));
        let merged =
            (self.pair.batch == 1).then(|| self.cheapest(limbs, tiles::merged(lens, degree)));
        [apart].into_iter().chain(merged.flatten()).collect()
    }

    /// The cheapest of some `variants` that the widest primes make accurate enough. All need keys, or none do.
    fn cheapest(&self, limbs: usize, variants: Vec<Variant>) -> Option<Variant> {
        let budget = &self.budget;
        let keys = |variant: Variant| {
            let [rows, columns] = variant.merged();
            usize::from(self.pair.is_secret()) + (rows * columns).ilog2() as usize
        };
        let switches = keys(*variants.first()?) > 0;
        let mut widths = (budget.narrowest_prime()..=WIDEST_PRIME).rev();
        let widest = widths.find_map(|width| Moduli::uniform(budget, limbs, switches, width))?;
        let model = widest.nominal_model(budget);
        let is_accurate = |&variant: &Variant| {
            self.error(variant, model, PRIME_MARGIN)
                .is_some_and(|error| error <= budget.tolerance())
        };
        // Tiles differ little in the primes that they need, so the first that is accurate sets the prices.
        let probe = variants.iter().copied().find(is_accurate)?;
        let draft = VariantDraft {
            space: self,
            variant: probe,
            limbs,
            keys: keys(probe),
        };
        let moduli = draft.narrowest_accurate().unwrap_or(widest);
        let typical = moduli.widths(budget, KeptBits { mask: 30, body: 24 });
        let price = |variant: Variant| {
            (
                self.cost(variant, typical, keys(variant), budget.rates()),
                variant,
            )
        };
        let mut priced = Vec::from_iter(variants.into_iter().map(price));
        priced.sort_by(|(one, _), (other, _)| one.total_cmp(other));
        let mut from_cheapest = priced.into_iter().map(|(_, variant)| variant);
        let fits = |&variant: &Variant| {
            self.bytes(variant, &moduli, keys(variant)) <= budget.caps().memory
        };
        // One that is too large still explains a refusal.
        let within_cap = from_cheapest.clone().filter(fits).find(is_accurate);
        within_cap.or_else(|| from_cheapest.find(is_accurate))
    }
}

struct VariantDraft<'a> {
    space: &'a Space<'a>,
    variant: Variant,
    limbs: usize,
    keys: usize,
}

impl VariantDraft<'_> {
    /// The narrowest primes that should meet the accuracy.
    fn narrowest_accurate(&self) -> Option<Moduli> {
        let budget = &self.space.budget;
        let is_accurate = |moduli: &Moduli| {
            self.screen(moduli.nominal_model(budget))
                .is_some_and(|error| error <= budget.tolerance())
        };
        self.ladder()
            .steps
            .map_while(|width| self.moduli(width))
            .find(is_accurate)
    }
}

impl Draft for VariantDraft<'_> {
    fn ladder(&self) -> Ladder {
        Ladder::of_widths(&self.space.budget)
    }

    fn moduli(&self, width: i32) -> Option<Moduli> {
        Moduli::uniform(&self.space.budget, self.limbs, self.keys > 0, width as u32)
    }

    fn screen(&self, model: Model) -> Option<f64> {
        self.space.error(self.variant, model, 1.0)
    }

    fn settle(&self, _: i32, moduli: &Moduli, ring: &Ring) -> Option<Settled<'_>> {
        let Self {
            space,
            variant,
            keys,
            ..
        } = *self;
        let widths = moduli.widths(&space.budget, KeptBits::MOST);
        space.budget.admits_keys(keys, widths).then_some(())?;
        let scales = variant.estimate(&space.pair, ring.model_at(0)).scales();
        let settings = Settings { variant, scales };
        let op = Coefficients {
            product: space.task.found.stored.clone(),
            settings,
        };
        let layouts = settings.layouts(space.task.product(), &space.pair, &ring.params);
        Some(Settled {
            ops: space.task.ops(&op, &layouts),
            memory: space.bytes(variant, moduli, keys),
            cost: Box::new(move |kept, rates| {
                space.cost(variant, widths.keeping(kept), keys, rates)
            }),
        })
    }
}
