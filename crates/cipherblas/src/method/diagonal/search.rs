//! Chooses a map in one ring. For each number of primes and each kind of key, it takes the
//! cheapest tiling, and then the narrowest primes under which that meets the accuracy.

use std::collections::BTreeSet;
use std::iter::repeat_n;

use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe::slots::{Hypercube, Params};
use cipherblas_rlwe_matmul::Bounds;
use cipherblas_rlwe_matmul::diagonal::Estimate;

use super::cost::{Prices, Widths};
use super::draft::{Draft, Keys};
use super::{
    DiagonalProduct, LARGEST_DEGREE, MOST_CONSTANT_BYTES, MOST_KEYS, MOST_LIMBS, Shape,
    product_bounds,
};
use crate::family::slots::Ring;
use crate::method::Step;
use crate::planner::{Candidate, TOLERANCE_SPENT, Verdict, Wish};
use crate::problem::Problem;
use crate::schedule::Schedule;
use crate::{Error, Method, Scheme, Security};

const WIDEST_PRIME: u32 = 50;
/// A special prime that is this much wider than a digit makes the keys' errors negligible.
const SPECIAL_MARGIN: u32 = 10;
/// The share of the tolerance for the product, if the ring allows. The rest shrinks the result.
const PRODUCT_SHARE: f64 = 0.6;

pub(crate) fn propose(problem: &Problem, wish: &Wish) -> Vec<Candidate> {
    let scheme = if problem.statement.tolerance.is_none() { Scheme::Bfv } else { Scheme::Ckks };
    if !wish.admits(scheme, Method::Diagonal) {
        return Vec::new();
    }
    let (shape, bounds) = (Shape::of(problem), product_bounds(problem));
    let rings = Params::largest(wish.security)
        .filter(|&(degree, _)| (2048..=LARGEST_DEGREE).contains(&degree));
    let weigh = |(degree, most_bits): (usize, u32)| {
        let space =
            Space { problem, shape: &shape, bounds, security: wish.security, degree, most_bits };
        let label = format!("diagonal, N = {degree:>5}, up to {most_bits:>3} bits");
        Candidate { label, verdict: space.verdict() }
    };
    // This method's limits explain a refusal only to someone who asked for it.
    let relevant = |candidate: &Candidate| {
        wish.method.is_some() || !matches!(candidate.verdict, Verdict::Refused(_))
    };
    rings.map(weigh).filter(relevant).collect()
}

pub(super) struct Space<'a> {
    pub(super) problem: &'a Problem,
    pub(super) shape: &'a Shape,
    bounds: Bounds,
    security: Security,
    pub(super) degree: usize,
    pub(super) most_bits: u32,
}

impl Space<'_> {
    fn verdict(&self) -> Verdict {
        let plain_modulus = match self.problem.statement.tolerance {
            Some(_) => None,
            None => match self.plain_modulus() {
                None => {
                    return Verdict::Refused(Error::Limit(format!(
                        "results can reach {:.1e}, but the diagonal method is exact only below 2^49; use blas",
                        self.problem.largest_result()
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
        let (mut cheapest, mut least_error) = (None::<(Schedule, f64)>, f64::INFINITY);
        for limbs in 1..=MOST_LIMBS.min((self.most_bits / self.narrowest_prime()) as usize) {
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
                if cheapest.as_ref().is_some_and(|&(_, cost)| cost <= draft.cost) {
                    break;
                }
                promising = true;
                let offer = self
                    .widths(&draft, limbs, plain_modulus, &mut least_error)
                    .into_iter()
                    .find_map(|widths| self.offer(&draft, widths, plain_modulus));
                cheapest = cheapest
                    .into_iter()
                    .chain(offer)
                    .min_by(|one, other| one.1.total_cmp(&other.1));
            }
            if !promising {
                break;
            }
        }
        // Real primes are a little smaller than the powers of two that stood in for them.
        cheapest.map_or(Verdict::Inaccurate { best: 1.02 * least_error }, |(schedule, cost)| {
            Verdict::Feasible { schedule, cost }
        })
    }

    /// The least prime that splits into N slots and holds every number.
    fn plain_modulus(&self) -> Option<u64> {
        let Bounds { input_norm, weight_norm, .. } = self.bounds;
        let (largest, step) =
            (self.bounds.largest_result().max(input_norm).max(weight_norm), 2 * self.degree as u64);
        let multiples = ((2.0 * largest) as u64).div_ceil(step)..(1 << WIDEST_PRIME) / step;
        multiples
            .map(|multiple| multiple * step + 1)
            .find(|&prime| Hypercube::bfv(self.degree, prime).is_ok())
    }

    /// Narrower primes of the right form are rare.
    pub(super) fn narrowest_prime(&self) -> u32 {
        self.degree.ilog2() + 8
    }

    pub(super) fn prices(&self, widths: Widths, double_hoisting: bool) -> Prices {
        Prices::new(self.degree, widths, double_hoisting, !self.bounds.public_encryption)
    }

    /// The step with its best scales, and its error.
    fn scaled(
        &self,
        step: DiagonalProduct,
        estimate: &Estimate,
        plain_modulus: Option<u64>,
    ) -> Option<(DiagonalProduct, f64)> {
        let step = DiagonalProduct {
            scales: if plain_modulus.is_some() { [1.0; 2] } else { estimate.scales() },
            ..step
        };
        Some((step, step.error_bound(self.problem, estimate, plain_modulus)?))
    }

    /// The widths under which a draft should meet the accuracy, best first.
    fn widths(
        &self,
        draft: &Draft,
        limbs: usize,
        plain_modulus: Option<u64>,
        least_error: &mut f64,
    ) -> Vec<Widths> {
        let tolerance = self.problem.statement.tolerance.unwrap_or(0.0);
        let with_error = |prime: u32| {
            let spare = self.most_bits.checked_sub(limbs as u32 * prime)?;
            let special = (draft.steps.key_switches() > 0)
                .then_some(spare.min(prime + SPECIAL_MARGIN).min(WIDEST_PRIME));
            let size = |bits: u32| (1u64 << bits) as f64;
            let model = Model::of_sizes(
                self.degree,
                repeat_n(size(prime), limbs),
                size(special.unwrap_or(0)),
            );
            let estimate = Estimate::new(
                model,
                &self.bounds,
                &draft.tiling,
                draft.steps,
                draft.step.hoisting(),
            );
            let (_, error) = self.scaled(draft.step, &estimate, plain_modulus)?;
            special
                .is_none_or(|bits| bits >= self.narrowest_prime())
                .then_some((Widths { limbs, prime, special, kept: [64; 2] }, error))
        };
        let mut found: Vec<_> =
            (self.narrowest_prime()..=WIDEST_PRIME).filter_map(with_error).collect();
        *least_error = found.iter().fold(*least_error, |least, &(_, error)| least.min(error));
        found.retain(|&(_, error)| error <= tolerance);
        found.sort_by(|one, other| {
            one.1.max(PRODUCT_SHARE * tolerance).total_cmp(&other.1.max(PRODUCT_SHARE * tolerance))
        });
        found.into_iter().map(|(widths, _)| widths).collect()
    }

    /// The draft with real primes and its true schedule, if it still meets the accuracy.
    fn offer(
        &self,
        draft: &Draft,
        widths: Widths,
        plain_modulus: Option<u64>,
    ) -> Option<(Schedule, f64)> {
        let params = Params::new(
            self.degree,
            &vec![widths.prime; widths.limbs],
            widths.special.as_slice(),
            self.security,
        );
        let ring = Ring::new(params.ok()?, plain_modulus).ok()?;
        let (tiling, schedule) = draft.step.schedule(self.shape, &ring).ok()?;
        let (steps, keys) =
            (schedule.steps(), schedule.automorphisms().collect::<BTreeSet<_>>().len());
        let model = Model::new(&ring.params, ring.params.top_level());
        let estimate = Estimate::new(model, &self.bounds, &tiling, steps, draft.step.hoisting());
        let tolerance = self.problem.statement.tolerance.unwrap_or(0.0);
        let (mut step, _) = self
            .scaled(draft.step, &estimate, plain_modulus)
            .filter(|&(_, error)| error <= tolerance && keys <= MOST_KEYS)?;

        let holds = |kept_bits: &[u32; 2]| {
            let error = DiagonalProduct { kept_bits: *kept_bits, ..step }.error_bound(
                self.problem,
                &estimate,
                plain_modulus,
            );
            error.is_some_and(|error| error <= TOLERANCE_SPENT * tolerance)
        };
        // The secret multiplies a mask's rounding by about 2^8.
        if let Some([mask, _]) = (8..=64).map(|mask| [mask, mask - 7]).find(holds) {
            step.kept_bits = (1..mask).map(|body| [mask, body]).find(holds)?;
        }
        let prices = self.prices(Widths { kept: step.kept_bits, ..widths }, step.double_hoisting);
        let layouts = step.layouts(self.problem);
        let plan =
            Schedule::of_one_step(self.problem, ring.parameters(), Step::Diagonal(step), layouts);
        Some((plan.ok()?, prices.job(self.shape, &tiling, draft.used, steps, keys)))
    }
}
