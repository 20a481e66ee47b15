//! What a service grants its clients.

use std::time::Duration;

const GIB: u64 = 1 << 30;

/// What requests may make a service hold at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allowance {
    /// Requests that are arriving, waiting, computing or being read.
    pub requests: u64,
    /// The size of the bodies of those requests. Long ones lie in temporary files.
    pub body_bytes: u64,
    /// The size of the replies that wait to be read. Long ones lie in temporary files.
    pub reply_bytes: u64,
    /// Registered sets of public keys. One more displaces the set that has been idle longest.
    pub keys: u64,
    /// The memory of those keys, as `Memory::loaded_keys` estimates it.
    pub key_bytes: u64,
}

/// The bounds on what clients can ask of a [`Service`](crate::Service). Each plan's own `Limits` apply too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServiceLimits {
    /// For all callers together. The default is 256 requests, 8 GiB each of bodies, replies and keys, and 4,096 sets of keys.
    pub total: Allowance,
    /// For each [`Caller`](crate::Caller). The default is a quarter of each default total.
    pub per_caller: Allowance,
    /// The rows that each caller may have evaluated in one `row_period`, over all plans. By default there is no quota.
    pub rows_per_caller: Option<u64>,
    /// The time after which a caller's rows count from zero again. The default is one day.
    pub row_period: Duration,
    /// The estimated memory for evaluating one row block, with the plain operands. The default is 16 GiB.
    pub block_memory_bytes: u64,
    /// How long a body or a reply may stall. The default is 30 seconds.
    pub stall: Duration,
    /// The least average speed of a body or a reply, in bytes a second, after a start of `stall`. The default is 10,000.
    pub least_speed: u64,
    /// The threads that one evaluation runs on. The default is the size of the current rayon pool.
    pub threads: usize,
}

impl Default for ServiceLimits {
    fn default() -> Self {
        let quarters = |count: u64| Allowance {
            requests: count * 64,
            body_bytes: count * 2 * GIB,
            reply_bytes: count * 2 * GIB,
            keys: count * 1024,
            key_bytes: count * 2 * GIB,
        };
        Self {
            total: quarters(4),
            per_caller: quarters(1),
            rows_per_caller: None,
            row_period: Duration::from_secs(24 * 60 * 60),
            block_memory_bytes: 16 * GIB,
            stall: Duration::from_secs(30),
            least_speed: 10_000,
            threads: rayon::current_num_threads(),
        }
    }
}
