//! Asks every method for its offers, and takes the cheapest.
//!
//! Costs are estimates for a nominal core. They are fixed, so that a job gets the same plan on every
//! machine. `cargo bench -- --full planner` holds them against measurements.

mod explain;
mod refusal;
mod wish;

pub use wish::Goal;
pub(crate) use wish::{Caps, DEFAULT_KEY_BYTES, Wish};

use crate::limits::memory_refusal;
use crate::method::PROPOSERS;
use crate::problem::{Errors, Problem};
use crate::product::Product;
use crate::schedule::Schedule;
use crate::units::Bytes;
use crate::{Error, Plan, Result};

/// Seconds for one byte at 1 Gbit/s.
const BYTE: f64 = 8e-9;
/// One multiply-add inside a GEMM, at 40 GFLOP/s.
pub(crate) const MULTIPLY_ADD: f64 = 5e-11;
/// Keys are made and sent once for many evaluations, and so are plain operands prepared.
pub(crate) const SETUP_SHARE: f64 = 0.01;
/// A method saves bytes until its bound reaches this share of the tolerance. The rest is for a
/// result to be rounded to `f32`.
pub(crate) const TOLERANCE_SPENT: f64 = 31.0 / 32.0;

/// Every candidate that was weighed for a problem.
pub(crate) struct Choice {
    problem: Problem,
    wish: Wish,
    /// Each with the index of its proposer. The feasible ones come first, from the cheapest.
    candidates: Vec<(usize, Candidate)>,
}

/// The cheapest plan of a choice, with its estimates.
#[derive(Clone)]
pub(crate) struct Chosen {
    pub(crate) plan: Plan,
    /// The error that it was planned for, or `None` for exact integers.
    pub(crate) tolerance: Option<f64>,
    pub(crate) cost: f64,
    pub(crate) seconds: f64,
    pub(crate) traffic: f64,
    pub(crate) memory: u64,
    /// The cheapest offer of each proposer. A smaller tolerance makes none of them cheaper.
    pub(crate) least_costs: Vec<f64>,
}

pub(crate) struct Candidate {
    /// The method, and the parameters that it was offered.
    pub(crate) label: String,
    pub(crate) verdict: Verdict,
}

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
        Self {
            schedule,
            cost: seconds + goal.byte() * traffic,
            seconds,
            traffic,
            memory,
        }
    }

    pub(crate) fn cheapest(offers: impl IntoIterator<Item = Self>) -> Option<Self> {
        offers
            .into_iter()
            .min_by(|one, other| one.cost.total_cmp(&other.cost))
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

    /// Adds memory that the server holds beside the step's own.
    pub(crate) fn holding(mut self, bytes: u64) -> Self {
        if let Verdict::Feasible(offer) = &mut self.verdict {
            offer.memory = offer.memory.saturating_add(bytes);
        }
        self
    }

    pub(crate) fn offer(&self) -> Option<&Offer> {
        if let Verdict::Feasible(offer) = &self.verdict {
            Some(offer)
        } else {
            None
        }
    }
}

pub(crate) fn choose(problem: Problem, wish: Wish) -> Result<Choice> {
    let mut candidates = Vec::new();
    for (index, propose) in PROPOSERS.iter().enumerate() {
        if wish.ruled_out >> index & 1 == 0 {
            candidates.extend(
                propose(&problem, &wish)
                    .into_iter()
                    .map(|offer| (index, offer)),
            );
        }
    }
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
    if limited
        && candidates
            .iter()
            .all(|(_, candidate)| candidate.offer().is_none())
    {
        return choose(
            problem,
            Wish {
                caps: Caps {
                    key_bytes: u64::MAX,
                    ..wish.caps
                },
                ..wish
            },
        );
    }
    let cost = |candidate: &Candidate| candidate.offer().map_or(f64::INFINITY, |offer| offer.cost);
    candidates.sort_by(|(_, one), (_, other)| cost(one).total_cmp(&cost(other)));
    Ok(Choice {
        problem,
        wish,
        candidates,
    })
}

impl Choice {
    /// The plan of an offer, unless it passes a cap or a limit.
    fn realise(&self, offer: &Offer) -> Result<Plan> {
        let Caps { key_bytes, memory } = self.wish.caps;
        if offer.memory > memory {
            return Err(memory_refusal(offer.memory, memory));
        }
        let plan = Plan::new(self.problem.clone(), offer.schedule.clone(), Vec::new())?;
        if plan.error_bound() > self.problem.statement.tolerance.unwrap_or(0.0) {
            return Err(Error::Invalid(
                "the plan's steps do not meet its tolerance".into(),
            ));
        }
        let limits = self.problem.interface.limits;
        limits.check_file("an encrypted operand or result", plan.largest_file()?)?;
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
        self.candidates.iter().filter_map(|(_, candidate)| {
            let offer = candidate.offer()?;
            Some((&candidate.label[..], offer.cost, self.realise(offer)))
        })
    }

    fn offers(&self) -> impl Iterator<Item = (usize, &Offer)> {
        let all = self.candidates.iter();
        all.filter_map(|(proposer, candidate)| Some((*proposer, candidate.offer()?)))
    }

    /// The cheapest plan within the caps and the limits. If there is none,
    /// [`refusal`](Self::refusal) says why.
    pub(crate) fn cheapest(&self) -> Option<Chosen> {
        let (offer, plan) = self
            .offers()
            .find_map(|(_, offer)| Some((offer, self.realise(offer).ok()?)))?;
        let mut least_costs = vec![f64::INFINITY; PROPOSERS.len()];
        for (proposer, offer) in self.offers() {
            least_costs[proposer] = least_costs[proposer].min(offer.cost);
        }
        let Offer {
            cost,
            seconds,
            traffic,
            memory,
            ..
        } = *offer;
        let tolerance = self.problem.statement.tolerance;
        Some(Chosen {
            plan,
            tolerance,
            cost,
            seconds,
            traffic,
            memory,
            least_costs,
        })
    }
}
