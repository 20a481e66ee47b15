//! What a search reports for one set of parameters.

use cipherblas_base::{Error, Result};
use cipherblas_formula::error_budget::ErrorBudget;
use cipherblas_ir as ir;
use cipherblas_passes::Problem;
use cipherblas_runtime::Plan;

use super::rates::Rates;

pub(crate) struct Candidate {
    /// The method, and the parameters that it was offered.
    pub(crate) label: String,
    pub(crate) verdict: Verdict,
}

#[expect(clippy::large_enum_variant, reason = "most candidates are feasible")]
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
    /// What the goal makes of the next three.
    pub(crate) cost: f64,
    /// Of one request.
    pub(crate) seconds: f64,
    /// The seconds to prepare the plain operands.
    pub(crate) preparing: f64,
    pub(crate) traffic: f64,
    pub(crate) memory: u64,
}

impl Offer {
    /// `cost` gives the seconds of the whole job at any rates.
    pub(crate) fn new(
        Finished { body, details }: Finished,
        memory: u64,
        rates: Rates,
        cost: impl Fn(Rates) -> f64,
    ) -> Self {
        let seconds = cost(Rates::NONE);
        let traffic = cost(Rates {
            byte: 1.0,
            ..Rates::NONE
        }) - seconds;
        let preparing = cost(Rates {
            preparing: 1.0,
            ..Rates::NONE
        }) - seconds;
        Self {
            body,
            details,
            cost: seconds + rates.byte * traffic + rates.preparing * preparing,
            seconds,
            preparing,
            traffic,
            memory,
        }
    }

    /// The degree of its ring, if it has one.
    pub(crate) fn degree(&self) -> Option<usize> {
        match self.body.parameters {
            ir::Parameters::PowerOfTwo { degree, .. }
            | ir::Parameters::Primes { degree, .. }
            | ir::Parameters::Real { degree, .. } => Some(degree),
            ir::Parameters::Additive(_) => None,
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
