//! The plans that a service has, by name.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::Bytes;
use axum::http::StatusCode;
use bytesize::ByteSize;
use cipherblas_runtime::{Server, Sizes};

use super::lanes::{Lane, Lanes};
use super::limits::ServiceLimits;
use super::refusal::Refusal;
use crate::error::{Error, Result};
use crate::protocol::check_name;

#[derive(Default)]
pub(super) struct Catalog(Mutex<BTreeMap<String, Arc<Model>>>);

/// A plan with one version of its weights. A request keeps the model that it started with.
pub(super) struct Model {
    pub(super) name: String,
    pub(super) server: Server,
    /// Names for the last axis of the first reply, or none.
    pub(super) columns: Vec<String>,
    pub(super) plan_file: Bytes,
    pub(super) sizes: Sizes,
    pub(super) loaded_key_bytes: u64,
    pub(super) lanes: Arc<Lanes>,
}

impl Model {
    /// The lane for operands of this size. The reply is taken to grow with them.
    pub(super) fn lane_for_operands(&self, bytes: u64) -> &Lane {
        let reply_bytes = bytes.saturating_mul(self.sizes.output) / self.sizes.input.max(1);
        self.lanes.for_size(bytes.saturating_add(reply_bytes))
    }
}

impl Catalog {
    pub(super) fn publish(
        &self,
        name: &str,
        server: Server,
        columns: &[String],
        limits: &ServiceLimits,
    ) -> Result<()> {
        check_name(name)?;
        let plan = server.plan();
        if plan.uses_kept_data() {
            return Err(Error::Invalid(format!(
                "the plan `{name}` reads or makes kept data, which a service does not store; use `eval`, or `Server::answer`"
            )));
        }
        let sizes = plan.sizes();
        let loaded_key_bytes = plan.memory(Some(1))?.loaded_keys;
        check_keys_fit(name, sizes.keys, loaded_key_bytes, limits)?;
        let mut models = self.models();
        let lanes = match models.get(name) {
            Some(old) => old.lanes.clone(),
            None => Arc::new(Lanes::new(limits.threads)?),
        };
        let model = Model {
            name: name.into(),
            plan_file: plan.to_bytes().into(),
            server,
            columns: columns.into(),
            sizes,
            loaded_key_bytes,
            lanes,
        };
        let old = models.insert(name.into(), Arc::new(model));
        // Freeing large weights takes time, which requests should not wait for.
        drop(models);
        drop(old);
        Ok(())
    }

    pub(super) fn withdraw(&self, name: &str) -> bool {
        let old = self.models().remove(name);
        old.is_some()
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.models().keys().cloned().collect()
    }

    pub(super) fn get(&self, name: &str) -> Result<Arc<Model>, Refusal> {
        let model = self.models().get(name).cloned();
        model.ok_or_else(|| {
            let names = self.names().join(", ");
            let reason = format!("no plan has this name; the service has [{names}]");
            Refusal::new(StatusCode::NOT_FOUND, reason)
        })
    }

    fn models(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Model>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Refuses a plan that no client could register keys for.
fn check_keys_fit(name: &str, stored: u64, loaded: u64, limits: &ServiceLimits) -> Result<()> {
    let fits = [limits.total, limits.per_caller].iter().all(|allowance| {
        allowance.keys > 0 && loaded <= allowance.key_bytes && stored <= allowance.body_bytes
    });
    if fits {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "one client's keys for the plan `{name}` take {} to send and {} in memory, which the service's limits do not allow; \
         raise those on bodies and keys, in all and for each client",
        ByteSize(stored).display().si(),
        ByteSize(loaded).display().si()
    )))
}
