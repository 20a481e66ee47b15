//! Asks every method for its offers, and takes the cheapest.
//!
//! Costs are estimates for a nominal core. They are fixed, so that a job gets the same plan on every
//! machine. `cargo bench -- --full planner` holds them against measurements.

mod explain;
mod wish;

pub(crate) use explain::Bytes;
pub use wish::Goal;
pub(crate) use wish::{Caps, Wish};

use crate::limits::memory_refusal;
use crate::method::PROPOSERS;
use crate::problem::{Errors, Problem};
use crate::product::Product;
use crate::schedule::Schedule;
use crate::{Error, Plan, Result};

/// Seconds for one byte at 1 Gbit/s.
const BYTE: f64 = 8e-9;
/// One multiply-add inside a GEMM, at 40 GFLOP/s.
pub(crate) const MULTIPLY_ADD: f64 = 5e-11;
/// Keys are made and sent once for many evaluations, and so are plain operands prepared.
pub(crate) const SETUP_SHARE: f64 = 0.01;
/// A method saves bytes until its bound reaches this share of the tolerance. At the default
/// tolerance, the rest is enough for a result to be rounded to `f32`.
pub(crate) const TOLERANCE_SPENT: f64 = 31.0 / 32.0;

/// Every candidate that was weighed for a problem.
pub(crate) struct Choice {
    problem: Problem,
    wish: Wish,
    /// The feasible ones come first, from the cheapest.
    candidates: Vec<Candidate>,
}

pub(crate) struct Candidate {
    /// The method, and the parameters that it was offered.
    pub(crate) label: String,
    pub(crate) verdict: Verdict,
}

#[expect(clippy::large_enum_variant, reason = "a choice has a few dozen")]
pub(crate) enum Verdict {
    Feasible(Offer),
    /// The least error that can be promised, which is infinite if none can.
    Inaccurate {
        best: f64,
    },
    Refused(Error),
}

pub(crate) struct Offer {
    pub(crate) schedule: Schedule,
    /// What the goal makes of the next two.
    pub(crate) cost: f64,
    seconds: f64,
    traffic: f64,
    memory: u64,
}

impl Offer {
    /// `cost` gives the seconds of the whole job for any price of a byte.
    pub(crate) fn new(
        schedule: Schedule,
        memory: u64,
        goal: Goal,
        cost: impl Fn(f64) -> f64,
    ) -> Self {
        let seconds = cost(0.0);
        let traffic = cost(1.0) - seconds;
        Self { schedule, cost: seconds + goal.byte() * traffic, seconds, traffic, memory }
    }

    pub(crate) fn cheapest(offers: impl IntoIterator<Item = Self>) -> Option<Self> {
        offers.into_iter().min_by(|one, other| one.cost.total_cmp(&other.cost))
    }
}

impl Candidate {
    /// Restates the error of a step as that of the result.
    pub(crate) fn with_errors(mut self, errors: Errors) -> Self {
        if let Verdict::Inaccurate { best } = &mut self.verdict {
            *best = errors.of_result(*best);
        }
        self
    }

    pub(crate) fn offer(&self) -> Option<&Offer> {
        if let Verdict::Feasible(offer) = &self.verdict { Some(offer) } else { None }
    }
}

pub(crate) fn choose(problem: Problem, wish: Wish) -> Result<Choice> {
    let mut candidates =
        Vec::from_iter(PROPOSERS.iter().flat_map(|propose| propose(&problem, &wish)));
    if candidates.is_empty() {
        let is_mixed_pair = problem.product.as_ref().is_some_and(Product::is_mixed_pair);
        return Err(Error::Unsupported(match wish.method.zip(wish.scheme) {
            _ if !is_mixed_pair => "no method that is left computes this formula. Under ckks or bfv, tensor \
                computes any, blas one product or a sum with plain matrices, and bicyclic a chain of products. \
                Additive schemes take sums of products with plain matrices".into(),
            Some((method, scheme)) => format!("the method {method} does not run under {scheme}; name only one of them"),
            _ => "this needs a feature of the cipherblas crate that is turned off; turn it on, or name another scheme".into(),
        }));
    }
    let limited = !wish.caps_keys && wish.caps.key_bytes < u64::MAX;
    if limited && candidates.iter().all(|candidate| candidate.offer().is_none()) {
        return choose(problem, Wish { caps: Caps { key_bytes: u64::MAX, ..wish.caps }, ..wish });
    }
    let cost = |candidate: &Candidate| candidate.offer().map_or(f64::INFINITY, |offer| offer.cost);
    candidates.sort_by(|one, other| cost(one).total_cmp(&cost(other)));
    Ok(Choice { problem, wish, candidates })
}

impl Choice {
    /// The plan of an offer, unless it passes a cap or a limit.
    fn realise(&self, offer: &Offer) -> Result<Plan> {
        let Caps { key_bytes, memory } = self.wish.caps;
        if offer.memory > memory {
            return Err(memory_refusal(offer.memory, memory));
        }
        let plan = Plan::new(self.problem.clone(), offer.schedule.clone())?;
        match plan.sizes().keys {
            keys if keys > key_bytes => Err(Error::Limit(format!(
                "the keys would take {}, and the limit is {}",
                Bytes(keys),
                Bytes(key_bytes)
            ))),
            _ => Ok(plan),
        }
    }

    /// Every plan that was found, from the cheapest, with its label and its cost.
    pub(crate) fn plans(&self) -> impl Iterator<Item = (&str, f64, Result<Plan>)> {
        self.candidates.iter().filter_map(|candidate| {
            let offer = candidate.offer()?;
            Some((&candidate.label[..], offer.cost, self.realise(offer)))
        })
    }

    pub(crate) fn into_plan(self) -> Result<Plan> {
        let mut refusal = None;
        for (.., plan) in self.plans() {
            match plan {
                Ok(plan) => return Ok(plan),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        Err(self.blame_caps().or(refusal).unwrap_or_else(|| self.into_refusal()))
    }

    /// The refusal, if there is a plan without the user's caps.
    fn blame_caps(&self) -> Option<Error> {
        let Wish { caps, caps_keys, .. } = self.wish;
        let memory = self.problem.interface.limits.memory_bytes;
        let caps_memory = caps.memory < memory;
        (caps_keys || caps_memory).then_some(())?;
        let uncapped =
            Wish { caps: Caps { memory, ..Caps::default() }, caps_keys: false, ..self.wish };
        let free = choose(self.problem.clone(), uncapped).ok()?;
        let offers = free.candidates.iter().filter_map(Candidate::offer);
        let needs =
            offers.filter_map(|offer| Some([free.realise(offer).ok()?.sizes().keys, offer.memory]));
        let excess = |[keys, memory]: &[u64; 2]| {
            (*keys as f64 / caps.key_bytes as f64).max(*memory as f64 / caps.memory as f64)
        };
        let [keys, memory] =
            needs.min_by(|one, other| excess(one).total_cmp(&excess(other)))?.map(Bytes);
        let named = [("keys", caps.key_bytes, caps_keys), ("memory", caps.memory, caps_memory)];
        let named = named
            .iter()
            .filter(|of| of.2)
            .map(|(what, cap, _)| format!("{what} within {}", Bytes(*cap)));
        Some(Error::Limit(format!(
            "no plan has {}; one takes {keys} of keys and {memory} of memory. Raise the cap",
            Vec::from_iter(named).join(" and ")
        )))
    }

    fn into_refusal(self) -> Error {
        let mut least = f64::INFINITY;
        for candidate in self.candidates {
            match candidate.verdict {
                Verdict::Refused(error) => return error,
                Verdict::Inaccurate { best } => least = least.min(best),
                Verdict::Feasible(_) => {}
            }
        }
        match self.problem.statement.tolerance {
            Some(requested) if least.is_finite() => {
                Error::tolerance(requested, two_digits_up(least))
            }
            _ => Error::Limit(format!(
                "results can reach {:.1e}, which is too large to compute exactly: they must fit a 64-bit \
                 integer and leave room for the noise. Narrow the ranges, declare norms, or give a tolerance",
                self.problem.largest_result()
            )),
        }
    }
}

/// The least number with two significant digits that is above `value`.
pub(crate) fn two_digits_up(value: f64) -> f64 {
    // Steps of half a percent pass over no such number, and 32 of them pass the widest gap.
    let mut rounded = (0..32)
        .filter_map(|step| format!("{:.1e}", value * (1.0 + 0.005 * f64::from(step))).parse().ok());
    rounded.find(|&near: &f64| near > value).unwrap_or(value)
}
