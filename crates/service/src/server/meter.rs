//! Counts one resource, in all and for each caller.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::StatusCode;

use super::caller::Caller;
use super::refusal::Refusal;

const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Meter {
    /// What is counted, as a refusal calls it.
    what: &'static str,
    total: u64,
    per_caller: u64,
    used: Mutex<Used>,
}

#[derive(Debug, Default)]
struct Used {
    total: u64,
    /// Only callers that hold something are here.
    by_caller: HashMap<Caller, u64>,
}

/// An amount of a resource, which is given back when this is dropped.
#[derive(Debug)]
pub(crate) struct Lease {
    meter: Arc<Meter>,
    caller: Caller,
    amount: u64,
}

impl Meter {
    pub(crate) fn new(what: &'static str, total: u64, per_caller: u64) -> Arc<Self> {
        Arc::new(Self {
            what,
            total,
            per_caller: per_caller.min(total),
            used: Mutex::default(),
        })
    }

    pub(crate) fn lease(self: &Arc<Self>, caller: &Caller, amount: u64) -> Result<Lease, Refusal> {
        let mut lease = Lease {
            meter: self.clone(),
            caller: caller.clone(),
            amount: 0,
        };
        lease.grow_to(amount)?;
        Ok(lease)
    }

    pub(super) fn in_use(&self) -> u64 {
        self.used().total
    }

    fn used(&self) -> MutexGuard<'_, Used> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lease {
    /// Raises the lease to `amount`, if it is less.
    pub(super) fn grow_to(&mut self, amount: u64) -> Result<(), Refusal> {
        let Meter {
            what,
            total,
            per_caller,
            ..
        } = *self.meter;
        if amount <= self.amount {
            return Ok(());
        }
        if amount > per_caller {
            return Err(Refusal::too_large(format!(
                "the service allows a client {per_caller} {what}, and this request alone needs more; send fewer rows at a time"
            )));
        }
        let more = amount - self.amount;
        let mut used = self.meter.used();
        let own = used.by_caller.get(&self.caller).copied().unwrap_or(0);
        if more > total - used.total {
            let reason = format!("the service is at its limit of {total} {what}; try again soon");
            return Err(
                Refusal::new(StatusCode::SERVICE_UNAVAILABLE, reason).retry_after(RETRY_AFTER)
            );
        }
        if more > per_caller - own {
            let reason = format!(
                "this client is at its limit of {per_caller} {what}; wait for its other requests"
            );
            return Err(
                Refusal::new(StatusCode::TOO_MANY_REQUESTS, reason).retry_after(RETRY_AFTER)
            );
        }
        used.total += more;
        used.by_caller.insert(self.caller.clone(), own + more);
        self.amount = amount;
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut used = self.meter.used();
        used.total -= self.amount;
        let own = used.by_caller.remove(&self.caller).unwrap_or(0);
        if own > self.amount {
            used.by_caller
                .insert(self.caller.clone(), own - self.amount);
        }
    }
}
