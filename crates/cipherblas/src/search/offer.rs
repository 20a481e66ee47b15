//! What a search reports for one set of parameters.

use cipherblas_base::{Error, Result};
use cipherblas_formula::error_budget::ErrorBudget;
use cipherblas_formula::product::Product;
use cipherblas_program::layout::Layout;
use cipherblas_program::parameters::Parameters;
use cipherblas_program::schedule::Schedule;
use cipherblas_program::step::{ProductStep, Step};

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

pub(crate) struct Offer {
    pub(crate) schedule: Schedule,
    /// What the goal makes of the next two.
    pub(crate) cost: f64,
    pub(crate) seconds: f64,
    pub(crate) traffic: f64,
    pub(crate) memory: u64,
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
    pub(crate) fn with_errors(mut self, errors: ErrorBudget) -> Self {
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

/// The schedule that has just this step. `layouts` are those of the inputs, and then of the result.
pub(crate) fn schedule_of<S: ProductStep + Into<Step>>(
    step: S,
    product: &Product,
    parameters: Parameters,
    layouts: impl Into<Vec<Layout>>,
) -> Result<Schedule> {
    let keys = step.product_keys(product, &parameters)?;
    Ok(Schedule::of_one_step(
        &product.interface,
        parameters,
        (step.into(), keys),
        layouts,
    ))
}
