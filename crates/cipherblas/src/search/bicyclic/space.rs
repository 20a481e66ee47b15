//! Drafts chains in one ring: the cheapest tilings, each with the fewest primes that will do.

use cipherblas_base::Error;
use cipherblas_ir::KeptBits;
use cipherblas_program::family::slots::Ring;
use cipherblas_program::method::Method;
use cipherblas_program::ops::bicyclic::{
    Bicyclic, LARGEST_DEGREE, MOST_FACTORS, MOST_LIMBS, Settings, Tiling,
};
use cipherblas_program::ops::factors::ProductBounds;
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe_matmul::bicyclic::{Chain, Cycle, Estimate};

use super::draft::Drafter;
use crate::search::offer::{Candidate, Verdict};
use crate::search::ops::ProductTask;
use crate::search::prices::{Prices, Widths};
use crate::search::primes::{Draft, Ladder, Moduli, Search, Settled, estimated_error};
use crate::search::rates::Rates;
use crate::search::rings::{Budget, Sweep};

pub(in crate::search) fn propose(task: ProductTask) -> Vec<Candidate> {
    // With one plain factor, `diagonal` packs the slots more densely and prepares its rotations.
    if task.task.preferences.method.is_none() && task.product().is_mixed_pair() {
        return Vec::new();
    }
    let sweep = Sweep {
        method: Method::Bicyclic,
        name: "bicyclic",
        largest_degree: LARGEST_DEGREE,
        stops_early: true,
        explains: true,
    };
    sweep.candidates(task.task, &|budget| Space { task, budget }.verdict())
}

struct Space<'a> {
    task: ProductTask<'a>,
    budget: Budget<'a>,
}

fn refusal(cause: String) -> Verdict {
    Verdict::Refused(Error::Limit(cause))
}

fn too_large(preface: &str) -> Verdict {
    refusal(format!(
        "{preface}the bicyclic method would pass its limits on memory or keys; multiply the matrices in parts"
    ))
}

impl Space<'_> {
    fn verdict(&self) -> Verdict {
        let budget = self.budget;
        let product = self.task.product();
        let count = product.factors.len();
        if count > MOST_FACTORS {
            return refusal(format!(
                "the chain has {count} factors, and the limit is {MOST_FACTORS}"
            ));
        }
        let largest = product.largest_number();
        let plain_modulus = budget.plain_modulus(largest).filter(|_| product.exact);
        if product.exact && plain_modulus.is_none() {
            return refusal(format!(
                "results can reach {largest:.1e}, but the bicyclic method is exact only below 2^49; \
                 narrow the ranges, declare norms, or give a tolerance"
            ));
        }
        // Tilings are compared at typical widths, since theirs are not known yet.
        let typical = Widths {
            limbs: count,
            prime: 32,
            specials: 1,
            special_bits: 40,
            kept: KeptBits { mask: 30, body: 22 },
            sanitising: budget.task.defences().sanitising,
        };
        let tilings = self.drafter(typical, budget.rates()).drafts();
        if tilings.is_empty() {
            return too_large("");
        }

        let mut search = Search::new(budget, plain_modulus);
        for tiling in &tilings {
            let Ok(chain) = Cycle::ckks(budget.degree / 2).and_then(|cycle| tiling.chain(cycle))
            else {
                continue;
            };
            let switches =
                product.relinearises() || !chain.rotations(&product.encrypted()).is_empty();
            for limbs in 1..=MOST_LIMBS.min(budget.most_limbs()) {
                let chain = &chain;
                if search.add(&ChainDraft {
                    space: self,
                    tiling,
                    chain,
                    limbs,
                    switches,
                    plain_modulus,
                }) {
                    break;
                }
            }
        }
        if search.cheapest.is_none() && search.least_error <= budget.tolerance() {
            return too_large("at this accuracy, ");
        }
        search.verdict()
    }

    fn drafter(&self, widths: Widths, rates: Rates) -> Drafter<'_> {
        let product = self.task.product();
        Drafter {
            product,
            prices: Prices::new(
                self.budget.degree,
                rates,
                widths,
                false,
                !product.public_encryption,
            ),
            budget: self.budget,
            widths,
            exact: product.exact,
        }
    }
}

struct ChainDraft<'a> {
    space: &'a Space<'a>,
    tiling: &'a Tiling,
    chain: &'a Chain,
    limbs: usize,
    switches: bool,
    plain_modulus: Option<u64>,
}

impl ChainDraft<'_> {
    /// The settings with their best scales, and their noise.
    fn scaled(&self, model: Model) -> Option<(Settings, Estimate)> {
        let product = self.space.task.product();
        let estimate = Estimate::new(
            model,
            self.chain,
            &product.factor_bounds(),
            product.largest_bias,
        )
        .ok()?;
        let settings = Settings {
            tiling: self.tiling.clone(),
            scales: if product.exact {
                Vec::new()
            } else {
                estimate.scales()
            },
        };
        Some((settings, estimate))
    }
}

impl Draft for ChainDraft<'_> {
    fn ladder(&self) -> Ladder {
        Ladder::of_widths(&self.space.budget)
    }

    fn moduli(&self, width: i32) -> Option<Moduli> {
        Moduli::uniform(&self.space.budget, self.limbs, self.switches, width as u32)
    }

    fn screen(&self, model: Model) -> Option<f64> {
        let (settings, estimate) = self.scaled(model)?;
        estimated_error(settings.noise(self.space.task.product(), &estimate, self.plain_modulus))
    }

    fn settle(&self, _: i32, moduli: &Moduli, ring: &Ring) -> Option<Settled<'_>> {
        let Space { task, budget } = self.space;
        let widths = moduli.widths(budget, KeptBits::MOST);
        let (_, memory) = self.space.drafter(widths, Rates::NONE).cost(self.tiling)?;
        let (settings, _) = self.scaled(ring.model_at(0))?;
        let layouts = settings.layouts(task.product(), self.chain);
        let op = Bicyclic {
            product: task.found.stored.clone(),
            settings,
        };
        Some(Settled {
            ops: task.ops(&op, &layouts),
            memory,
            cost: Box::new(move |kept, rates| {
                let cost = self
                    .space
                    .drafter(widths.keeping(kept), rates)
                    .cost(self.tiling);
                cost.map_or(f64::INFINITY, |(seconds, _)| seconds)
            }),
        })
    }
}
