//! Chooses a chain in one ring: the cheapest tilings, and then the fewest and narrowest primes
//! under which one meets the accuracy.

use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe_matmul::bicyclic::{Chain, Cycle, Estimate};

use super::draft::Drafter;
use super::{BicyclicProduct, LARGEST_DEGREE, MOST_LIMBS, MOST_LINKS, Tiling};
use crate::method::Step;
use crate::method::links::Links;
use crate::method::prices::Prices;
use crate::method::primes::{self, Budget, Widths};
use crate::planner::{Candidate, MOST_BYTES, Verdict, Wish};
use crate::problem::Problem;
use crate::schedule::Schedule;
use crate::{Error, Method};

pub(crate) fn propose(problem: &Problem, wish: &Wish) -> Vec<Candidate> {
    // With one plain factor, `diagonal` packs the slots more densely and prepares its rotations.
    let competes = wish.method.is_some() || !problem.is_mixed_pair();
    if !competes || !wish.admits(primes::scheme(problem), Method::Bicyclic) {
        return Vec::new();
    }
    let links = Links::of(problem);
    let weigh = |budget: Budget| Candidate {
        label: budget.label("bicyclic"),
        verdict: Space { problem, links: &links, budget }.verdict(),
    };
    primes::without_needless_refusals(
        Budget::all(problem, wish, LARGEST_DEGREE).map(weigh).collect(),
        true,
    )
}

struct Space<'a> {
    problem: &'a Problem,
    links: &'a Links,
    budget: Budget,
}

impl Space<'_> {
    fn verdict(&self) -> Verdict {
        let refuse = |cause: String| Verdict::Refused(Error::Limit(cause));
        let count = self.links.runs.len();
        if count > MOST_LINKS {
            return refuse(format!("the chain has {count} factors, and the limit is {MOST_LINKS}"));
        }
        let largest = self.links.largest_number(self.problem);
        let plain_modulus = self.budget.plain_modulus(largest).filter(|_| self.is_exact());
        if self.is_exact() && plain_modulus.is_none() {
            return refuse(format!(
                "results can reach {largest:.1e}, but the bicyclic method is exact only below 2^49; \
                 narrow the ranges, declare norms, or give a tolerance"
            ));
        }
        let nominal = Widths { limbs: count, prime: 32, special: Some(40), kept: [30, 22] };
        let drafts = self.drafter(nominal).drafts();
        if drafts.is_empty() {
            return refuse(format!(
                "the bicyclic method would need more than its limit of {MOST_BYTES} bytes of memory; \
                 multiply the matrices in parts"
            ));
        }
        let mut least_error = f64::INFINITY;
        let offers = drafts
            .iter()
            .filter_map(|tiling| self.narrowest(tiling, plain_modulus, &mut least_error));
        match offers.min_by(|one, other| one.1.total_cmp(&other.1)) {
            None if least_error <= self.budget.tolerance => refuse(format!(
                "at this accuracy, the bicyclic method would need more than its limit of {MOST_BYTES} \
                 bytes of memory; multiply the matrices in parts"
            )),
            cheapest => primes::verdict(cheapest, least_error),
        }
    }

    fn is_exact(&self) -> bool {
        self.problem.statement.tolerance.is_none()
    }

    fn drafter(&self, widths: Widths) -> Drafter<'_> {
        let seeded = !self.problem.statement.public_encryption;
        let prices = Prices::new(self.budget.degree, widths, false, seeded);
        Drafter { links: self.links, prices, limbs: widths.limbs, exact: self.is_exact() }
    }

    /// The step with its best scales, and its noise.
    fn scaled(
        &self,
        tiling: &Tiling,
        chain: &Chain,
        model: Model,
    ) -> Option<(BicyclicProduct, Estimate)> {
        let bias = self.problem.affine.bias.magnitude;
        let estimate = Estimate::new(model, chain, &self.links.bounds, bias).ok()?;
        let scales = if self.is_exact() { Vec::new() } else { estimate.scales() };
        Some((BicyclicProduct { tiling: tiling.clone(), scales, kept_bits: [64; 2] }, estimate))
    }

    /// The offer for a tiling with the fewest primes.
    fn narrowest(
        &self,
        tiling: &Tiling,
        plain_modulus: Option<u64>,
        least_error: &mut f64,
    ) -> Option<(Schedule, f64)> {
        let chain = tiling.chain(Cycle::ckks(self.budget.degree / 2).ok()?).ok()?;
        let switches =
            self.links.relinearises() || !chain.rotations(&self.links.encrypted()).is_empty();
        (1..=MOST_LIMBS.min(self.budget.most_limbs())).find_map(|limbs| {
            let widths = self.budget.widths((limbs, switches), least_error, |model| {
                let (step, estimate) = self.scaled(tiling, &chain, model)?;
                step.error_bound(self.problem, &estimate, plain_modulus, step.kept_bits)
            });
            widths.into_iter().find_map(|widths| self.offer(tiling, &chain, widths, plain_modulus))
        })
    }

    /// The tiling with real primes, if it still meets the accuracy.
    fn offer(
        &self,
        tiling: &Tiling,
        chain: &Chain,
        widths: Widths,
        plain_modulus: Option<u64>,
    ) -> Option<(Schedule, f64)> {
        self.drafter(widths).cost(tiling)?;
        let ring = self.budget.ring(widths, plain_modulus)?;
        let (mut step, estimate) =
            self.scaled(tiling, chain, Model::new(&ring.params, widths.limbs))?;
        step.kept_bits = self
            .budget
            .kept_bits(|bits| step.error_bound(self.problem, &estimate, plain_modulus, bits))?;
        let cost = self.drafter(Widths { kept: step.kept_bits, ..widths }).cost(tiling)?;
        let layouts = step.layouts(self.problem, self.links, chain);
        let schedule =
            Schedule::of_one_step(self.problem, ring.parameters(), Step::Bicyclic(step), layouts);
        Some((schedule.ok()?, cost))
    }
}
