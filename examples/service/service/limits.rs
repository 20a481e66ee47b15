//! What the service grants its clients.

use std::num::NonZero;
use std::thread;
use std::time::Duration;

/// With `Plan::sizes`, these bound the memory that clients can make the service hold.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Clients whose keys are kept. One more displaces the one that has been idle longest.
    pub clients: usize,
    /// Requests that may be uploading, waiting or computing. One more gets status 503.
    pub requests: usize,
    /// Requests that may be computing. They share one rayon pool.
    pub workers: usize,
    /// The time for a body to arrive, so that a stalled client gives up its place.
    pub upload: Duration,
    /// The time that a shutdown waits for open requests.
    pub grace: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            clients: 1024,
            requests: 64,
            workers: thread::available_parallelism().map_or(1, NonZero::get),
            upload: Duration::from_secs(30),
            grace: Duration::from_secs(30),
        }
    }
}
