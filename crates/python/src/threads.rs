//! Runs work off the interpreter's thread, which stays free to take Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use cipherblas::{Progress, Result};
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors::{exception, raised};

/// How long a signal may wait for its handler.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

struct Started {
    process: u32,
    pool: Arc<ThreadPool>,
}

/// A pool of threads that starts when it is first used, and again after a fork.
#[pyclass(frozen, module = "cipherblas._native")]
pub struct Threads {
    count: usize,
    /// It is locked only under the GIL, so Python never forks while it is locked.
    started: Mutex<Option<Started>>,
}

#[pymethods]
impl Threads {
    /// A `count` of 0 stands for one thread for each core.
    #[new]
    pub fn new(count: usize) -> Self {
        Self {
            count,
            started: Mutex::new(None),
        }
    }
}

impl Threads {
    /// Runs `work` on the pool, and waits for it without the GIL.
    ///
    /// If a signal's handler raises, this cancels the work and returns at once. A stage that does not
    /// watch its [`Progress`] then runs to its end unobserved, and later calls get a new pool.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Progress) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let progress = Progress::new();
        let watched = progress.clone();
        let (sender, mut receiver) = channel();
        self.pool()?.spawn(move || {
            // After an interrupt, nobody is waiting for the outcome.
            sender
                .send(catch_unwind(AssertUnwindSafe(|| work(&watched))))
                .ok();
        });
        loop {
            // A receiver may move to another thread, but may not be shared with one.
            let waiting = &mut receiver;
            match py.detach(move || waiting.recv_timeout(SIGNAL_INTERVAL)) {
                Ok(Ok(outcome)) => return outcome.map_err(raised),
                Ok(Err(_)) | Err(RecvTimeoutError::Disconnected) => return Err(fault(py)),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Err(interrupt) = py.check_signals() {
                progress.cancel();
                self.started().take();
                return Err(interrupt);
            }
        }
    }

    fn started(&self) -> MutexGuard<'_, Option<Started>> {
        self.started.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pool(&self) -> PyResult<Arc<ThreadPool>> {
        let process = std::process::id();
        let mut started = self.started();
        if let Some(own) = started.as_ref().filter(|own| own.process == process) {
            return Ok(own.pool.clone());
        }
        // A fork has none of its parent's threads, so it must not try to stop them.
        std::mem::forget(started.take());
        let pool = ThreadPoolBuilder::new()
            .num_threads(self.count)
            .thread_name(|index| format!("cipherblas-{index}"))
            .build()
            .map_err(|cause| PyOSError::new_err(format!("no threads can be started: {cause}")))?;
        let pool = Arc::new(pool);
        Ok(started.insert(Started { process, pool }).pool.clone())
    }
}

fn fault(py: Python<'_>) -> PyErr {
    let message = "an internal check failed; this is a fault in cipherblas, so please report it";
    exception("InternalError", message, &PyDict::new(py))
}
