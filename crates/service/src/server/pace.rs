//! The time that a client has to send or read its next bytes.

use std::time::{Duration, Instant};

use super::limits::ServiceLimits;

/// A limit on stalls alone would let a client hold its place for ever, a byte at a time.
pub(super) struct Pace {
    stall: Duration,
    least_speed: u64,
    start: Instant,
}

impl Pace {
    pub(super) fn start(limits: &ServiceLimits) -> Self {
        Self {
            stall: limits.stall,
            least_speed: limits.least_speed,
            start: Instant::now(),
        }
    }

    /// How long to wait for more, when this many `bytes` have been moved.
    pub(super) fn patience(&self, bytes: u64) -> Duration {
        let earned = Duration::try_from_secs_f64(bytes as f64 / self.least_speed as f64);
        let lag = self
            .start
            .elapsed()
            .saturating_sub(earned.unwrap_or(Duration::MAX));
        self.stall.saturating_sub(lag)
    }
}
