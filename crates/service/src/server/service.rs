//! The handle that an application holds.

use std::fmt;
use std::sync::Arc;

use axum::Router;
use cipherblas_runtime::Server;

use super::limits::ServiceLimits;
use super::routes;
use super::state::Shared;
use crate::error::Result;

/// Serves prepared plans by name. Clones and routers share their plans, keys and limits.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

impl Service {
    /// A service with no plans yet.
    pub fn new(limits: ServiceLimits) -> Self {
        Self(Arc::new(Shared::new(limits)))
    }

    /// Serves `server` under `name`, in place of whatever had that name.
    ///
    /// That is how weights are swapped. Open requests finish with the old ones, and if the plan is the same, clients' keys
    /// stay valid.
    ///
    /// # Errors
    ///
    /// It refuses a name that could not stand in a URL, a plan whose keys pass the limits, and a plan on kept data.
    pub fn publish(&self, name: &str, server: Server) -> Result<()> {
        self.publish_with_columns(name, server, &[])
    }

    /// Serves `server` as [`publish`](Self::publish) does. A result with as many columns carries these names, in the clear.
    ///
    /// # Errors
    ///
    /// It refuses what `publish` does.
    #[doc(hidden)]
    pub fn publish_with_columns(
        &self,
        name: &str,
        server: Server,
        columns: &[String],
    ) -> Result<()> {
        let shared = &self.0;
        shared
            .catalog
            .publish(name, server, columns, &shared.limits)
    }

    /// Stops serving the plan `name`, and tells whether there was one. Open requests finish.
    pub fn withdraw(&self, name: &str) -> bool {
        self.0.catalog.withdraw(name)
    }

    /// The routes, to nest or merge into an application. They need a tokio runtime with its timers.
    ///
    /// They authenticate nobody. Put your own layer in front, and have it insert a [`Caller`](crate::Caller).
    pub fn router<S>(&self) -> Router<S> {
        routes::router(self.0.clone())
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service")
            .field("plans", &self.0.catalog.names())
            .finish_non_exhaustive()
    }
}
