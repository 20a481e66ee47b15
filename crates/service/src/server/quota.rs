//! The rows that each caller may have evaluated in one period.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::http::StatusCode;

use super::caller::Caller;
use super::refusal::Refusal;

#[derive(Debug)]
pub(super) struct Quota {
    rows: u64,
    period: Duration,
    accounts: Mutex<HashMap<Caller, Account>>,
}

/// A caller's period, which starts with its first request.
#[derive(Debug)]
struct Account {
    start: Instant,
    rows: u64,
}

/// Rows that have been counted. Dropping it gives them back, so a request that gets no reply costs none.
#[derive(Debug)]
pub(super) struct Charge {
    quota: Arc<Quota>,
    caller: Caller,
    period_start: Instant,
    rows: u64,
}

impl Quota {
    pub(super) fn new(rows: u64, period: Duration) -> Arc<Self> {
        Arc::new(Self {
            rows,
            period,
            accounts: Mutex::default(),
        })
    }

    pub(super) fn charge(self: &Arc<Self>, caller: &Caller, rows: u64) -> Result<Charge, Refusal> {
        let terms = || format!("a client may send {} rows in {:?}", self.rows, self.period);
        if rows > self.rows {
            let reason = format!("{}, and this request has {rows}", terms());
            return Err(Refusal::too_large(reason));
        }
        let is_current = |account: &Account| account.start.elapsed() < self.period;
        let mut accounts = self.accounts();
        if !accounts.get(caller).is_some_and(is_current) {
            accounts.retain(|_, account| is_current(account));
        }
        let account = accounts.entry(caller.clone()).or_insert(Account {
            start: Instant::now(),
            rows: 0,
        });
        let left = self.rows - account.rows;
        if rows > left {
            let wait = self.period.saturating_sub(account.start.elapsed());
            let reason = format!(
                "{}, and this one has {left} left; try again in {} s",
                terms(),
                wait.as_secs_f64().ceil()
            );
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, reason).retry_after(wait));
        }
        account.rows += rows;
        Ok(Charge {
            quota: self.clone(),
            caller: caller.clone(),
            period_start: account.start,
            rows,
        })
    }

    fn accounts(&self) -> MutexGuard<'_, HashMap<Caller, Account>> {
        self.accounts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Charge {
    /// Lets the rows stay counted.
    pub(super) fn keep(mut self) {
        self.rows = 0;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if let Some(account) = self.quota.accounts().get_mut(&self.caller)
            && account.start == self.period_start
        {
            account.rows -= self.rows;
        }
    }
}
