//! A tolerance that holds on the planner's sample, and is no promise.

use cipherblas_base::{Error, Result};

use super::checked::Plan;

impl Plan {
    /// The tolerance of `Job::measured_tolerance`, if the plan has only been measured against it. Where it could be promised
    /// at no extra cost, it is an ordinary tolerance.
    pub fn measured_tolerance(&self) -> Option<f64> {
        let statement = &self.source().statement;
        statement.tolerance.filter(|_| statement.is_measured)
    }

    /// Under a [measured tolerance](Self::measured_tolerance), the largest error that the planner saw on its sample. It is
    /// the planner's claim, and no bound.
    pub fn measured_error(&self) -> Option<f64> {
        let errors = self
            .program()
            .results
            .iter()
            .filter_map(|result| result.watching.measured_error);
        errors.reduce(f64::max)
    }

    /// Accepts a [measured tolerance](Self::measured_tolerance) of up to `tolerance`, which nobody but the planner can
    /// check. A [`Client`](crate::Client) needs that to make keys for a loaded plan that has one.
    ///
    /// # Errors
    ///
    /// It refuses a plan whose measured tolerance is wider, and any other whose bound is.
    pub fn accept_measured_tolerance(mut self, tolerance: f64) -> Result<Self> {
        match self.measured_tolerance() {
            None => self.require_tolerance(tolerance),
            Some(own) if own <= tolerance => {
                self.accepted.measured_tolerance = true;
                Ok(self)
            }
            Some(own) => Err(Error::Mismatch(format!(
                "this plan was measured against a tolerance of {own:e}, not of {tolerance:e}"
            ))),
        }
    }

    /// Refuses a plan with a measured tolerance, unless that has been [accepted](Self::accept_measured_tolerance).
    pub(crate) fn check_measured(&self) -> Result<()> {
        match self.measured_tolerance() {
            Some(tolerance) if !self.accepted.measured_tolerance => Err(Error::Mismatch(format!(
                "this plan's tolerance was only measured on its maker's sample, and its true bound is {:.2e}. To accept that, pass \
                 --measured-tolerance {tolerance} or call `Plan::accept_measured_tolerance`",
                self.error_bound()
            ))),
            _ => Ok(()),
        }
    }
}
