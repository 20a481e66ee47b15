//! The cheapest tiling and split for a given number of primes, whatever the noise.

use std::collections::BTreeSet;

use cipherblas_ir::KeptBits;
use cipherblas_program::ops::diagonal::{
    MOST_CONSTANT_BYTES, MOST_KEYS, MapShape, RotationKeys, Settings, working_bytes,
};
use cipherblas_rlwe::slots::Hypercube;
use cipherblas_rlwe_matmul::Bounds;
use cipherblas_rlwe_matmul::diagonal::{Steps, Tiling};

use super::cost;
use crate::search::ops::ProductTask;
use crate::search::prices::{Prices, Widths};
use crate::search::rates::Rates;
use crate::search::rings::Budget;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keys {
    None,
    /// Full or baby-step/giant-step keys, whichever is cheaper.
    Hoisted,
    Minimal,
}

/// A map whose primes and scales are still open.
#[derive(Clone, Copy)]
pub(super) struct Map {
    pub(super) tiling: Tiling,
    pub(super) used: usize,
    pub(super) settings: Settings,
    /// Estimated, if the diagonals are sparse.
    pub(super) steps: Steps,
    pub(super) cost: f64,
}

/// A product, and the ring in which its maps are searched.
pub(super) struct Space<'a> {
    pub(super) task: ProductTask<'a>,
    pub(super) shape: &'a MapShape,
    pub(super) bounds: Bounds,
    pub(super) budget: Budget<'a>,
}

impl Space<'_> {
    pub(super) fn prices(&self, widths: Widths, double_hoisting: bool, rates: Rates) -> Prices {
        let seeded = !self.bounds.public_encryption;
        Prices::new(self.budget.degree, rates, widths, double_hoisting, seeded)
    }

    /// Every tiling that is not needlessly large, with the number of its diagonals that are used.
    pub(super) fn tilings(&self) -> Vec<(Tiling, usize)> {
        let slots = self.budget.degree / 2;
        let (outputs, inputs) = self.shape.matrix;
        let powers = |most: usize| (0..=most.next_power_of_two().ilog2()).map(|log| 1usize << log);
        let cube = Hypercube::ckks(self.budget.degree).expect("the degree is from the table");
        let mut tilings = Vec::new();
        for diagonals in powers(inputs.min(slots)) {
            let used = self.shape.used(diagonals);
            for vectors in powers(self.shape.vectors.min(slots / diagonals)) {
                for (lanes, run) in [1, 2].into_iter().flat_map(|lanes| {
                    powers(outputs.div_ceil(lanes).min(slots / vectors))
                        .map(move |run| (lanes, run))
                }) {
                    // Folds cost little beside more ciphertexts, unless they are the only keys.
                    let most_runs = inputs
                        .div_ceil(diagonals)
                        .next_power_of_two()
                        .min(slots / vectors / run);
                    for runs in
                        BTreeSet::from([1, most_runs.div_ceil(4), most_runs.div_ceil(2), most_runs])
                    {
                        let fits = |tiling: &Tiling| {
                            self.shape.limb_bytes(tiling, used, self.budget.degree)
                                <= MOST_CONSTANT_BYTES
                        };
                        if diagonals <= run {
                            tilings.extend(
                                Tiling::new(cube, [vectors, lanes, run, diagonals, runs])
                                    .ok()
                                    .filter(fits)
                                    .map(|tiling| (tiling, used)),
                            );
                        }
                    }
                }
            }
        }
        tilings
    }

    /// The cheapest tiling for this kind of map, priced at narrow primes.
    pub(super) fn draft(
        &self,
        tilings: &[(Tiling, usize)],
        limbs: usize,
        keys: Keys,
        double_hoisting: bool,
    ) -> Option<Map> {
        let prime =
            (self.budget.most_bits / (limbs as u32 + 1)).clamp(self.budget.narrowest_prime(), 30);
        let specials = usize::from(keys != Keys::None);
        let widths = Widths {
            limbs,
            prime,
            specials,
            special_bits: specials as u32 * prime,
            kept: KeptBits::both(prime),
            sanitising: self.budget.task.defences().sanitising,
        };
        let prices = self.prices(widths, double_hoisting, self.budget.rates());
        let baby = prices.baby
            + if keys == Keys::Minimal {
                prices.source
            } else {
                prices.key
            };
        let giant = prices.giant
            + if keys == Keys::Minimal {
                0.0
            } else {
                prices.key
            };
        let drafts = tilings.iter().flat_map(|&(tiling, used)| {
            let [outputs, inputs] = tiling.tiles(self.shape.matrix);
            let balanced =
                ((used * outputs) as f64 * giant / (inputs as f64 * baby)).sqrt() as usize;
            let above = balanced.clamp(1, used.max(1)).next_power_of_two();
            [above, above.div_ceil(2)].map(|babies| (tiling, used, babies))
        });
        let drafts = drafts.filter_map(|(tiling, used, babies)| {
            let (rotations, steps, key_count) = self.rotations(&tiling, used, babies, keys);
            let scales = [1.0; 2];
            let settings = Settings {
                tiling: tiling.counts(),
                rotations,
                double_hoisting,
                scales,
            };
            let suits = (key_count == 0) == (keys == Keys::None)
                && key_count <= MOST_KEYS
                && self.budget.admits_keys(key_count, widths)
                && working_bytes(
                    prices.degree,
                    prices.constant_limbs,
                    self.shape,
                    &tiling,
                    used,
                    steps,
                    key_count,
                ) <= self.budget.caps().memory;
            suits.then(|| Map {
                tiling,
                used,
                settings,
                steps,
                cost: cost::job(&prices, self.shape, &tiling, used, steps, key_count),
            })
        });
        drafts.min_by(|one, other| one.cost.total_cmp(&other.cost))
    }

    /// The key switches and the keys of a split, as if the used diagonals were neighbours.
    fn rotations(
        &self,
        tiling: &Tiling,
        used: usize,
        babies: usize,
        keys: Keys,
    ) -> (RotationKeys, Steps, usize) {
        let [.., diagonals, runs] = tiling.counts();
        let off_centre =
            |offsets: &Vec<i64>| offsets.iter().any(|offset| offset % diagonals as i64 != 0);
        let span = if used == 1 && self.shape.offsets.as_ref().is_some_and(off_centre) {
            2
        } else {
            used.max(1)
        };
        let mut steps = Steps::default();
        steps.babies = babies.min(span) - 1;
        steps.giants = span.div_ceil(babies) - 1;
        steps.folds = runs.ilog2() as usize;
        let chained = if keys == Keys::Minimal {
            steps.babies
        } else {
            steps.babies.min(1)
        };
        steps.baby_sources = chained;
        steps.baby_depth = chained;
        match keys {
            Keys::Minimal => (
                RotationKeys::Minimal(babies),
                steps,
                steps.babies.min(1) + steps.giants.min(1) + steps.folds,
            ),
            _ if steps.giants == 0 => (RotationKeys::Full, steps, steps.key_switches()),
            _ => (RotationKeys::Bsgs(babies), steps, steps.key_switches()),
        }
    }
}
