//! What a search reports for one set of parameters.

use cipherblas_base::{Error, Result};
use cipherblas_formula::error_budget::ErrorBudget;
use cipherblas_ir as ir;
use cipherblas_passes::Problem;
use cipherblas_runtime::Plan;

use crate::preferences::Goal;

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

/// A whole program for a problem.
pub(crate) struct Finished {
    pub(crate) body: ir::Body,
    pub(crate) details: String,
}

pub(crate) struct Offer {
    pub(crate) body: ir::Body,
    /// Its main settings, for experts.
    pub(crate) details: String,
    /// What the goal makes of the next two.
    pub(crate) cost: f64,
    pub(crate) seconds: f64,
    pub(crate) traffic: f64,
    pub(crate) memory: u64,
}

impl Offer {
    /// `cost` gives the seconds of the whole job for any price of a byte.
    pub(crate) fn new(
        Finished { body, details }: Finished,
        memory: u64,
        goal: Goal,
        cost: impl Fn(f64) -> f64,
    ) -> Self {
        let seconds = cost(0.0);
        let traffic = cost(1.0) - seconds;
        Self {
            body,
            details,
            cost: seconds + goal.byte() * traffic,
            seconds,
            traffic,
            memory,
        }
    }

    /// Its program, for the problem that it was made for.
    pub(crate) fn program(&self, problem: &Problem) -> ir::Program {
        ir::Program {
            source: problem.source.stored(),
            body: self.body.clone(),
        }
    }

    /// Has that program checked.
    pub(crate) fn plan(&self, problem: &Problem) -> Result<Plan> {
        Plan::new(&self.program(problem), problem.source.limits, Vec::new())
    }

    pub(crate) fn cheapest(offers: impl IntoIterator<Item = Self>) -> Option<Self> {
        offers
            .into_iter()
            .min_by(|one, other| one.cost.total_cmp(&other.cost))
    }
}

impl Candidate {
    /// Restates the error of the ops as that of the result.
    pub(crate) fn with_errors(mut self, errors: ErrorBudget) -> Self {
        if let Verdict::Inaccurate { best } = &mut self.verdict {
            *best = errors.of_result(*best);
        }
        self
    }

    /// Adds memory that the server holds beside the ops' own.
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
