//! The candidates for a problem, and the cheapest one that is within the caps.

use cipherblas_base::{Error, Result};
use cipherblas_formula::limits::memory_refusal;
use cipherblas_formula::units::byte_size;
use cipherblas_ir as ir;
use cipherblas_passes::{Problem, Rewrites};
use cipherblas_runtime::Plan;

use crate::preferences::{Caps, Degrees, Preferences, RuledOut};
use crate::search::offer::{Candidate, Offer};
use crate::search::{NETWORK, PROPOSERS};

/// Every candidate that was weighed for a problem.
pub(crate) struct Choice {
    pub(crate) problem: Problem,
    pub(crate) preferences: Preferences,
    /// Each with the index of its proposer. The feasible ones come first, from the cheapest.
    pub(crate) candidates: Vec<(usize, Candidate)>,
    /// Whether another choice for the same job has a cheaper plan.
    pub(crate) has_lost: bool,
}

/// The cheapest plan of a choice, with its estimates.
#[derive(Clone)]
pub(crate) struct Chosen {
    pub(crate) plan: Plan,
    /// What the plan was made from.
    pub(crate) program: ir::Program,
    pub(crate) rewrites: Rewrites,
    /// The error that it was planned for, or `None` for exact integers.
    pub(crate) tolerance: Option<f64>,
    pub(crate) cost: f64,
    pub(crate) seconds: f64,
    pub(crate) traffic: f64,
    pub(crate) memory: u64,
    /// Every offer that was weighed. A smaller tolerance makes none of them cheaper.
    quotes: Vec<Quote>,
}

/// The cost of one offer.
#[derive(Clone, Copy)]
struct Quote {
    proposer: usize,
    /// That of its ring, or 1 under an additive scheme.
    degree: usize,
    cost: f64,
}

impl Chosen {
    /// For each proposer, the rings in which it has no more precise plan within this `ceiling` on the cost. Those are the rings below
    /// its first offer within the ceiling, and those from the first dearer one that follows its last.
    pub(crate) fn too_dear(&self, ceiling: f64) -> RuledOut {
        RuledOut(std::array::from_fn(|proposer| {
            let own = self
                .quotes
                .iter()
                .filter(|quote| quote.proposer == proposer);
            let affordable = own
                .clone()
                .filter(|quote| quote.cost <= ceiling)
                .map(|quote| quote.degree);
            let Some((least, most)) = affordable.clone().min().zip(affordable.max()) else {
                return Degrees::ALL;
            };
            let end = own
                .map(|quote| quote.degree)
                .filter(|&degree| degree > most)
                .min();
            Degrees::outside(least, end)
        }))
    }
}

pub(crate) fn choose(problem: Problem, preferences: Preferences) -> Result<Choice> {
    let mut candidates = Vec::new();
    for (index, propose) in PROPOSERS.iter().enumerate() {
        let has_offer = candidates
            .iter()
            .any(|(_, candidate): &(usize, Candidate)| candidate.offer().is_some());
        // On kept data, a network starts with a bootstrap, so any other method is cheaper.
        let is_outdone =
            Some(index) == NETWORK && has_offer && problem.statement().uses_kept_data();
        let preferences = Preferences {
            skipped_degrees: preferences.ruled_out.0[index],
            ..preferences
        };
        if preferences.skipped_degrees != Degrees::ALL && !is_outdone {
            candidates.extend(
                propose(&problem, &preferences)
                    .into_iter()
                    .map(|offer| (index, offer)),
            );
        }
    }
    if candidates.is_empty() {
        let is_mixed_pair = problem
            .product
            .as_ref()
            .is_some_and(|found| found.product.is_mixed_pair());
        return Err(Error::Unsupported(match preferences.method.zip(preferences.scheme) {
            _ if problem.needs_a_network() => "the server takes this formula's activations only by the method network, under ckks, \
                and with a tolerance".into(),
            _ if problem.statement().uses_kept_data() => "no method that is left computes this formula on kept data. Under ckks or \
                bfv, tensor computes any. Additive schemes take sums of products with plain matrices".into(),
            _ if !is_mixed_pair => "no method that is left computes this formula. Under ckks or bfv, tensor \
                computes any, blas one product or a sum with plain matrices, and bicyclic a chain of products. \
                Additive schemes take sums of products with plain matrices".into(),
            Some((method, scheme)) => format!("the method {method} does not run under {scheme}; name only one of them"),
            _ => "this needs a feature of the cipherblas crate that is turned off; turn it on, or name another scheme".into(),
        }));
    }
    let cost = |candidate: &Candidate| candidate.offer().map_or(f64::INFINITY, |offer| offer.cost);
    candidates.sort_by(|(_, one), (_, other)| cost(one).total_cmp(&cost(other)));
    let choice = Choice {
        problem,
        preferences,
        candidates,
        has_lost: false,
    };

    // The default cap on keys gives way if nothing else works.
    let may_lift = !preferences.caps_keys && preferences.caps.key_bytes < u64::MAX;
    if may_lift && choice.least_cost().is_infinite() {
        let caps = Caps {
            key_bytes: u64::MAX,
            ..preferences.caps
        };
        let preferences = Preferences {
            caps,
            ..preferences
        };
        // The offers for a network do not depend on that cap.
        if choice.problem.needs_a_network() {
            return Ok(Choice {
                preferences,
                ..choice
            });
        }
        return choose(choice.problem, preferences);
    }
    Ok(choice)
}

impl Choice {
    /// The plan of an offer, unless it passes a cap or a limit.
    pub(super) fn realise(&self, offer: &Offer) -> Result<Plan> {
        let Caps { key_bytes, memory } = self.preferences.caps;
        if offer.memory > memory {
            return Err(memory_refusal(offer.memory, memory));
        }
        let limits = self.problem.source.limits;
        let plan = offer.plan(&self.problem)?;
        if plan
            .measured_error()
            .unwrap_or(plan.program().error_bound())
            > self.problem.source.statement.tolerance.unwrap_or(0.0)
        {
            return Err(Error::Invalid(
                "the plan's ops do not meet its tolerance".into(),
            ));
        }
        limits.check_file("an encrypted operand or result", plan.largest_file()?)?;
        match plan.sizes().keys {
            keys if keys > key_bytes => Err(Error::Limit(format!(
                "the keys would take {}, and the limit is {}",
                byte_size(keys),
                byte_size(key_bytes)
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

    /// The cost of the cheapest plan, which is infinite if there is none.
    pub(crate) fn least_cost(&self) -> f64 {
        let found = self.plans().find(|(.., plan)| plan.is_ok());
        found.map_or(f64::INFINITY, |(_, cost, _)| cost)
    }

    /// The cheapest plan within the caps and the limits. If there is none,
    /// [`refusal`](Self::refusal) says why.
    pub(crate) fn cheapest(&self) -> Option<Chosen> {
        let (offer, plan) = self
            .offers()
            .find_map(|(_, offer)| Some((offer, self.realise(offer).ok()?)))?;
        let quotes = self.offers().map(|(proposer, offer)| Quote {
            proposer,
            degree: offer.degree().unwrap_or(1),
            cost: offer.cost,
        });
        let Offer {
            cost,
            seconds,
            traffic,
            memory,
            ..
        } = *offer;
        let tolerance = self.problem.source.statement.tolerance;
        Some(Chosen {
            plan,
            program: offer.program(&self.problem),
            rewrites: self.problem.rewrites,
            tolerance,
            cost,
            seconds,
            traffic,
            memory,
            quotes: quotes.collect(),
        })
    }
}
