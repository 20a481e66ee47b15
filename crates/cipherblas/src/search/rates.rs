//! The rates that every estimate of cost shares.

use crate::preferences::Preferences;

/// One multiply-add inside a GEMM, at 40 GFLOP/s.
pub(crate) const MULTIPLY_ADD: f64 = 5e-11;

/// Keys are made and sent once for many evaluations.
pub(crate) const SETUP_SHARE: f64 = 0.01;

/// What a cost counts beside the seconds of one request.
#[derive(Clone, Copy)]
pub(crate) struct Rates {
    /// The seconds that a byte on the wire is worth.
    pub(crate) byte: f64,
    /// The share of the time to prepare the plain operands.
    pub(crate) preparing: f64,
}

impl Rates {
    pub(crate) const NONE: Self = Self {
        byte: 0.0,
        preparing: 0.0,
    };

    pub(crate) fn of(preferences: &Preferences) -> Self {
        Self {
            byte: preferences.goal.byte(),
            preparing: (preferences.requests() as f64).recip(),
        }
    }
}
