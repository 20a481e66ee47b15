//! A service, and the plans that it has.

use cipherblas_runtime::{Limits, Plan, Progress, PublicKeys};

use super::http::Http;
use super::server::RemoteServer;
use crate::error::Result;
use crate::protocol::{check_name, is_name};

/// The blocking client of a service. Clones share their connections.
///
/// In async code, call it from a thread that may block, as with tokio's `spawn_blocking`.
#[derive(Clone, Debug)]
pub struct Remote {
    pub(super) http: Http,
    pub(super) limits: Limits,
}

impl Remote {
    /// A client of this service whose calls are cancelled by `progress`. It opens connections of its own.
    #[must_use]
    pub fn with_progress(&self, progress: &Progress) -> Self {
        Self {
            http: self.http.with_progress(progress),
            limits: self.limits,
        }
    }

    /// The names of the service's plans, in order.
    ///
    /// # Errors
    ///
    /// It fails if the service cannot be reached or refuses.
    pub fn names(&self) -> Result<Vec<String>> {
        let list = self.http.text(self.http.get("/plans")?)?;
        if !list.lines().all(is_name) {
            return Err(self.http.foreign());
        }
        Ok(list.lines().map(Into::into).collect())
    }

    /// Fetches the plan `name`, and checks that it is sound. It may still be weaker than you need or compute something
    /// else, so follow with the plan's `require_` methods and look at its formula.
    ///
    /// # Errors
    ///
    /// It fails if the service cannot be reached or has no such plan. It refuses what [`Plan::read_from`] does.
    pub fn plan(&self, name: &str) -> Result<Plan> {
        check_name(name)?;
        let mut reply = self.http.get(&format!("/plans/{name}"))?;
        let plan = Plan::read_within(&mut reply, self.limits);
        let plan = plan.map_err(|error| self.http.loading_failure(error))?;
        self.http.expect_end(reply)?;
        Ok(plan)
    }

    /// Sends a client's public `keys` for the `plan` that the service has under `name`.
    ///
    /// # Errors
    ///
    /// It fails if the service cannot be reached, has another plan under that name, or refuses the keys.
    pub fn register(&self, name: &str, plan: &Plan, keys: &PublicKeys) -> Result<RemoteServer> {
        check_name(name)?;
        RemoteServer::register(self.http.clone(), name, plan, keys)
    }
}
