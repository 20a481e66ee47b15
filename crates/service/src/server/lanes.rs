//! The threads that one plan's work runs on.
//!
//! A task in a rayon pool waits for whatever the pool has started. So each plan has a pool for small requests and one for
//! large, and the operating system shares the cores among the pools in slices of milliseconds. The large pool keeps
//! the normal priority, because a lower one would also give way to every other process on the machine.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::{Semaphore, oneshot};

use super::refusal::Refusal;

/// A request is small if its body and its reply have up to this many bytes together.
const SMALL_BYTES: u64 = 2 << 20;

pub(super) struct Lanes {
    small: Lane,
    large: Lane,
}

pub(super) struct Lane {
    pool: ThreadPool,
    /// Tasks take their turns in the order in which they came.
    turns: Arc<Semaphore>,
}

impl Lanes {
    pub(super) fn new(threads: usize) -> io::Result<Self> {
        let threads = threads.max(1);
        let pool = |name: &'static str| {
            ThreadPoolBuilder::new()
                .num_threads(threads)
                .thread_name(move |index| format!("{name}-{index}"))
        };
        Ok(Self {
            small: Lane::new(pool("small"), threads)?,
            // A large block keeps every thread busy, so a second would only take memory.
            large: Lane::new(pool("large"), 1)?,
        })
    }

    /// The lane for a request whose body and reply have this many `bytes` together.
    pub(super) fn for_size(&self, bytes: u64) -> &Lane {
        if bytes <= SMALL_BYTES {
            &self.small
        } else {
            &self.large
        }
    }
}

impl Lane {
    fn new(pool: ThreadPoolBuilder, turns: usize) -> io::Result<Self> {
        Ok(Self {
            pool: pool.build().map_err(io::Error::other)?,
            turns: Arc::new(Semaphore::new(turns)),
        })
    }

    /// Waits for a turn, and runs `task` in the pool. If this future is dropped before the turn, the task never starts.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let fault = || Refusal::internal("this is a fault in cipherblas, so please report it");
        let turn = self.turns.clone().acquire_owned().await;
        let turn = turn.map_err(|_| fault())?;
        let (sender, outcome) = oneshot::channel();
        self.pool.spawn(move || {
            // A panic in a spawned task would end the process.
            let result = catch_unwind(AssertUnwindSafe(task));
            drop(turn);
            sender.send(result.unwrap_or_else(|_| Err(fault()))).ok();
        });
        outcome.await.map_err(|_| fault())?
    }
}
