//! The user's goals and caps, and the schemes and methods that are allowed.

use std::num::NonZeroU64;

use cipherblas_base::Security;
use cipherblas_formula::limits::Limits;
use cipherblas_program::method::Method;
use cipherblas_program::scheme::Scheme;

/// Seconds for one byte at 1 Gbit/s.
const BYTE: f64 = 8e-9;

/// Larger keys are a last resort, unless the user sets a cap. Expanded, they take four times as much.
pub(crate) const DEFAULT_KEY_BYTES: u64 = 128 << 20;

/// What the planner makes as small as it can for each request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Goal {
    /// The time to encrypt, send, evaluate, return and decrypt, on a link of 1 Gbit/s.
    #[default]
    Overall,
    /// The time to encrypt, evaluate and decrypt, as if the link took none.
    Time,
    /// The bytes that are sent and returned. A second of computing counts as 10 kB.
    Traffic,
}

impl Goal {
    /// The seconds that one byte is worth.
    pub(crate) fn byte(self) -> f64 {
        match self {
            Self::Overall => BYTE,
            Self::Time => 0.0,
            Self::Traffic => 1e-4,
        }
    }
}

/// The most that a plan may take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Caps {
    pub(crate) key_bytes: u64,
    pub(crate) memory: u64,
}

impl Default for Caps {
    fn default() -> Self {
        Self {
            key_bytes: DEFAULT_KEY_BYTES,
            memory: Limits::default().memory_bytes,
        }
    }
}

/// The planner has this many methods, if every feature is on.
const MOST_PROPOSERS: usize = 7;

/// The rings that each of the `PROPOSERS` need not weigh.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RuledOut(pub(crate) [Degrees; MOST_PROPOSERS]);

/// A set of ring degrees. Each is a power of two, so the set is their sum.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Degrees(usize);

impl Degrees {
    pub(crate) const ALL: Self = Self(usize::MAX);

    /// Those below `least`, and those from `end` on.
    pub(crate) fn outside(least: usize, end: Option<usize>) -> Self {
        Self((least - 1) | end.map_or(0, usize::wrapping_neg))
    }

    #[cfg(feature = "rlwe")]
    pub(crate) fn contains(self, degree: usize) -> bool {
        self.0 & degree != 0
    }
}

/// What the user leaves the planner to choose from.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Preferences {
    pub(crate) security: Security,
    pub(crate) scheme: Option<Scheme>,
    pub(crate) any_scheme: bool,
    pub(crate) method: Option<Method>,
    pub(crate) goal: Goal,
    /// The requests that share one preparing of the plain operands, if the user has said.
    pub(crate) requests: Option<NonZeroU64>,
    pub(crate) caps: Caps,
    /// Whether the cap on keys is the user's own.
    pub(crate) caps_keys: bool,
    /// Whether the cap on memory is the user's own. It then counts the plain operands too.
    pub(crate) caps_memory: bool,
    pub(crate) hide_plain: bool,
    /// Whether fixed point need not be weighed against CKKS.
    pub(crate) skips_fixed_point: bool,
    pub(crate) ruled_out: RuledOut,
    /// The rings that are ruled out for the proposer at hand.
    pub(crate) skipped_degrees: Degrees,
}

impl Preferences {
    pub(crate) fn requests(&self) -> u64 {
        self.requests.map_or(100, NonZeroU64::get)
    }

    /// These preferences with the default caps, under these limits.
    pub(crate) fn uncapped(self, limits: Limits) -> Self {
        let caps = Caps {
            memory: limits.memory_bytes,
            ..Caps::default()
        };
        Self {
            caps,
            caps_keys: false,
            caps_memory: false,
            ..self
        }
    }

    pub(crate) fn admits_rlwe(&self) -> bool {
        let is_rlwe = |method| {
            matches!(
                method,
                Method::Blas
                    | Method::Diagonal
                    | Method::Bicyclic
                    | Method::Tensor
                    | Method::Network
            )
        };
        self.method.is_none_or(is_rlwe) && !self.scheme.is_some_and(Scheme::is_additive)
    }

    pub(crate) fn admits(&self, scheme: Scheme, method: Method) -> bool {
        let by_default = !scheme.is_additive() || self.any_scheme || self.method.is_some();
        self.scheme.map_or(by_default, |named| named == scheme)
            && self.method.is_none_or(|named| named == method)
    }
}
