use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::{Error, Result};

/// Lets another thread watch or cancel a long operation. Clones share one state.
///
/// Operations that are given the same handle add up, so use a new one for each bar you draw.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<State>);

#[derive(Debug, Default)]
struct State {
    expected: AtomicUsize,
    done: AtomicUsize,
    cancelled: AtomicBool,
}

impl Progress {
    /// A handle with no work yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The share of the work that is done, from 0 to 1.
    pub fn fraction(&self) -> f64 {
        let done = self.0.done.load(Relaxed);
        done as f64 / self.0.expected.load(Relaxed).max(done).max(1) as f64
    }

    /// Makes every operation that holds this handle stop with [`Error::Cancelled`].
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Relaxed);
    }

    /// Announces `units` more work.
    #[doc(hidden)]
    pub fn expect(&self, units: usize) {
        self.0.expected.fetch_add(units, Relaxed);
    }

    /// Records `units` of finished work, and fails once the handle is cancelled.
    #[doc(hidden)]
    pub fn advance(&self, units: usize) -> Result<()> {
        if self.0.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        self.0.done.fetch_add(units, Relaxed);
        Ok(())
    }
}
