//! The cheapest tiles and schedule for one ring, whatever the noise.

use cipherblas_formula::product::Product;
use cipherblas_program::ops::bicyclic::{MOST_KEYS, Tiling};
use cipherblas_rlwe_matmul::bicyclic::{Homomorphic, Schedule, pad};

use crate::search::prices::{Prices, Widths};
use crate::search::rings::{Budget, ladder};

/// The giant steps g1 and g2 that are tried.
const GIANTS: [[usize; 2]; 7] = [[1, 1], [2, 1], [1, 2], [2, 2], [3, 3], [4, 4], [8, 8]];

/// What the cost of a tiling depends on.
pub(super) struct Drafter<'a> {
    pub(super) product: &'a Product,
    pub(super) prices: Prices,
    pub(super) budget: Budget<'a>,
    pub(super) widths: Widths,
    pub(super) exact: bool,
}

impl Drafter<'_> {
    fn slots(&self) -> usize {
        self.prices.degree / 2
    }

    /// The cheapest tiling that rotates no factor, which has less noise, and the cheapest that
    /// does. Only the first product has a schedule other than BMM-I.
    pub(super) fn drafts(&self) -> Vec<Tiling> {
        let mut best = [None::<(Tiling, f64)>, None];
        let last = self.product.lens.len() - 1;
        for paired in [0, 1, last] {
            let mut lens = self.product.lens.clone();
            lens[paired] = lens[paired].div_ceil(2);
            let [rows, columns] = [0, last].map(|axis| ladder(lens[axis], self.slots()));
            for mut tiling in self.inner_tilings(&lens, paired) {
                let to_beat = &best[usize::from(tiling.rotates_factors())];
                if to_beat
                    .as_ref()
                    .is_some_and(|&(_, least)| self.least_cost(&tiling, &lens) >= least)
                {
                    continue;
                }
                let inner = tiling.sizes.clone();
                for &height in rows.iter().rev() {
                    // Wider tiles are cheaper, so only the widest that fits is priced.
                    let mut fits = |&width: &usize, padded: bool| {
                        tiling.sizes.copy_from_slice(&inner);
                        tiling.sizes[0] = height;
                        tiling.sizes[last] = width;
                        if padded {
                            pad(&mut tiling.sizes);
                        }
                        self.fits(&tiling)
                    };
                    let narrow = &columns[columns.partition_point(|width| !fits(width, false))..];
                    if narrow.is_empty() {
                        break;
                    }
                    if narrow.iter().any(|width| fits(width, true))
                        && let Some((cost, _)) = self.cost(&tiling)
                    {
                        debug_assert!(self.least_cost(&tiling, &lens) <= cost);
                        let best = &mut best[usize::from(tiling.rotates_factors())];
                        if best.as_ref().is_none_or(|&(_, least)| cost < least) {
                            *best = Some((tiling.clone(), cost));
                        }
                    }
                }
            }
        }
        best.into_iter()
            .flatten()
            .map(|(tiling, _)| tiling)
            .collect()
    }

    /// A lower bound on the [cost](Self::cost) of a single product with the schedule and the inner size of `tiling`, whatever
    /// its height and width. With a fold f, a tile of the result has at most 1/f of the slots. Only the products, the late
    /// rotations and the output of each such tile are counted. `lens` has the paired axis halved.
    fn least_cost(&self, tiling: &Tiling, lens: &[usize]) -> f64 {
        let (&[rows, _, columns], &[[fold, g1, g2]]) = (lens, &tiling.schedules[..]) else {
            return 0.0;
        };
        let prices = &self.prices;
        let results = rows as f64 * columns as f64 * fold as f64 / self.slots() as f64;
        let both = self
            .product
            .factors
            .iter()
            .all(|factor| factor.source.is_some());
        let terms = (tiling.count(1, self.product.lens[1]) * tiling.sizes[1] / fold) as f64;
        let products = terms * prices.term * if both { 4.0 } else { 2.0 };
        let switches = g1 * g2 * (1 + usize::from(both)) - 1 + fold.ilog2() as usize;
        results * (products + switches as f64 * prices.giant + prices.output)
    }

    /// Each choice of schedule and of sizes for the inner axes.
    fn inner_tilings(&self, lens: &[usize], paired: usize) -> Vec<Tiling> {
        let inner = &lens[1..lens.len() - 1];
        let mut tilings = Vec::<Tiling>::new();
        let longest = inner.iter().copied().max().unwrap_or(1);
        let folds = (0..=lens[1].next_power_of_two().min(self.slots()).ilog2()).map(|log| 1 << log);
        for (fold, [g1, g2]) in folds.flat_map(|fold| GIANTS.map(|giants| (fold, giants))) {
            let unit = fold * g1 * g2;
            if unit >= 2 * lens[1] || unit > self.slots() {
                continue;
            }
            for units in ladder(longest.div_ceil(unit), (self.slots() / unit).min(MOST_KEYS)) {
                let size = |&len: &usize| len.div_ceil(len.div_ceil(units * unit));
                let mut sizes: Vec<_> = lens.iter().map(size).collect();
                sizes[1] = sizes[1].next_multiple_of(unit);
                let mut schedules = vec![[1; 3]; inner.len()];
                schedules[0] = [fold, g1, g2];
                tilings.push(Tiling {
                    sizes,
                    paired: Some(paired),
                    schedules,
                });
            }
        }
        tilings
    }

    fn fits(
        &self,
        Tiling {
            sizes, schedules, ..
        }: &Tiling,
    ) -> bool {
        let mut needed = sizes[0] * sizes[sizes.len() - 1];
        schedules
            .iter()
            .enumerate()
            .rev()
            .all(|(at, &[fold, g1, g2])| {
                let reach =
                    Schedule::new(fold, [g1, g2]).reach([sizes[0], sizes[at + 1], sizes[at + 2]]);
                let right = needed + reach[1];
                needed += reach[0];
                needed.max(right) <= self.slots()
            })
    }

    /// The estimated seconds and memory of the whole job, or `None` if it passes a limit.
    pub(super) fn cost(&self, tiling: &Tiling) -> Option<(f64, u64)> {
        let prices = &self.prices;
        let Product { factors, lens, .. } = self.product;
        let encrypted = |at: usize| factors[at].source.is_some();
        let count = |axis: usize| tiling.count(axis, lens[axis]) as f64;
        let tiles = |at: usize| count(at) * count(at + 1);
        let input_map = |at: usize| {
            if encrypted(at) {
                prices.input
            } else {
                prices.constant
            }
        };
        let mut cost = (0..factors.len())
            .map(|at| tiles(at) * input_map(at))
            .sum::<f64>()
            + count(0) * count(lens.len() - 1) * prices.output;
        let side = Homomorphic::block_side_for(prices.degree, self.widths.limbs);
        let mut keys = 0;

        for (at, &[fold, g1, g2]) in tiling.schedules.iter().enumerate() {
            let secret = [at > 0 || encrypted(0), encrypted(at + 1)];
            let outer = [count(0), count(at + 2)];
            let inner = count(at + 1);
            let giants = [g1, g2];
            let both = secret[0] && secret[1];
            let terms = tiling.sizes[at + 1] / (fold * g1 * g2);
            let widening = if self.exact && both {
                prices.widening
            } else {
                0.0
            };
            for own in 0..2 {
                // A tile is rotated again for each block of the result that it reaches.
                let blocks = (outer[1 - own] / (side / giants[1 - own]).max(1) as f64).ceil();
                let babies = giants[own] * terms - 1;
                let rotations = if secret[own] {
                    babies as f64 * prices.baby + babies.min(1) as f64 * prices.source
                } else {
                    babies as f64 * 2.0 * prices.pass
                };
                let input_map = (babies + 1) as f64 * 2.0 * (prices.pass + widening);
                cost += outer[own] * inner * blocks * (rotations + input_map);
                keys += babies * usize::from(secret[own]);
            }
            let sums = (g1 * g2) as f64;
            let late = g1 * g2 - 1 + fold.ilog2() as usize;
            let term =
                prices.term * if both { 4.0 } else { 2.0 } * if widening > 0.0 { 2.2 } else { 1.0 };
            let finish = 6.0 * (prices.pass + widening) + f64::from(both) * prices.giant;
            cost += outer[0]
                * outer[1]
                * (sums * (inner * terms as f64 * term + finish) + late as f64 * prices.giant);
            keys += late + usize::from(both);
        }
        let bytes = tiling.bytes(lens, prices.degree, self.widths.limbs, keys);
        (keys <= MOST_KEYS
            && bytes <= self.budget.caps().memory
            && self.budget.admits_keys(keys, self.widths))
        .then_some((cost + keys as f64 * prices.key, bytes))
    }
}
