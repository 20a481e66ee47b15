//! What each side demands of a plan that it may not have made, and which risks it accepts.

use cipherblas::{Plan, Result};

use super::planning::Guarantees;
use super::values::tolerance;

#[derive(Debug, clap::Args)]
pub struct ClientTerms {
    /// Accept a plan under which a decrypted result must never be shown or encrypted again
    #[arg(long)]
    pub private_result: bool,
    /// Accept a plan whose accuracy was measured on a sample, up to this tolerance. No check can verify that
    #[arg(long, value_name = "T", conflicts_with = "exact", allow_hyphen_values = true, value_parser = tolerance)]
    pub measured_tolerance: Option<f64>,
    #[command(flatten, next_help_heading = "Refuse a plan that is weaker than")]
    pub required: Guarantees,
}

impl ClientTerms {
    /// The plan, if it is strong enough, with the risks that the options accept.
    pub fn accept(&self, mut plan: Plan) -> Result<Plan> {
        plan = plan.require_security(self.required.security)?;
        let exactness = self.required.exact.then_some(0.0);
        if let Some(tolerance) = self.required.tolerance.or(exactness) {
            plan = plan.require_tolerance(tolerance)?;
        }
        if let Some(tolerance) = self.measured_tolerance {
            plan = plan.accept_measured_tolerance(tolerance)?;
        }
        if self.required.share_result {
            plan = plan.require_shareable()?;
        }
        if self.private_result {
            plan = plan.accept_private_result();
        }
        Ok(plan)
    }
}

#[derive(Debug, clap::Args)]
pub struct ServerTerms {
    /// Accept a plan under which a reply can reveal the plain operands to the key's holder
    #[arg(long)]
    pub public_plain: bool,
    /// Accept a plan under which the client decrypts values that tell more than the result
    #[arg(long)]
    pub client_steps: bool,
    /// Refuse a plan whose replies are not exact and flooded
    #[arg(long, conflicts_with = "public_plain")]
    pub hide_plain: bool,
}

impl ServerTerms {
    /// The plan, if the options accept what it shows.
    pub fn accept(&self, mut plan: Plan) -> Result<Plan> {
        if self.hide_plain {
            plan = plan.require_hidden_plain()?;
        }
        if self.public_plain {
            plan = plan.accept_public_plain();
        }
        if self.client_steps {
            plan = plan.accept_client_steps();
        }
        plan.check_for_server()?;
        Ok(plan)
    }
}
