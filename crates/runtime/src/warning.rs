//! Hints about costs and results. None of them excuses a fault: what is wrong is refused.

use std::fmt;

use cipherblas_formula::units::{byte_size, two_digits_up};

/// A cost or a hint that the user may want to act on. It prints as one line.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// A much cheaper plan exists, but passes a limit. See [`Plan::warnings`](crate::Plan::warnings).
    #[non_exhaustive]
    CostlyLimit {
        /// The limit that rules the cheaper plan out.
        limit: LimitKind,
        /// Its value in bytes.
        allowed: u64,
        /// What the cheaper plan needs, in bytes.
        needed: u64,
        /// How many times as much the chosen plan is estimated to cost.
        cost_ratio: f64,
    },

    /// An operand has far more or far fewer rows than the plan is tuned for. See
    /// [`Plan::input_warnings`](crate::Plan::input_warnings).
    #[non_exhaustive]
    RowCount {
        /// The operand's name.
        operand: String,
        /// The rows that it has.
        rows: usize,
        /// The rows that were declared.
        planned: usize,
    },

    /// Every entry of a result is smaller than its error bound. See
    /// [`Client::decrypt_with_warnings`](crate::Client::decrypt_with_warnings).
    #[non_exhaustive]
    SmallResult {
        /// The plan's error bound.
        error_bound: f64,
    },
    /// The last steps of a formula have taken a result's own bound past the tolerance.
    #[non_exhaustive]
    WideBound {
        /// The result's bound.
        error_bound: f64,
        /// The tolerance, which holds for the values that those steps start from.
        tolerance: f64,
    },
}

/// A limit that can be raised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LimitKind {
    /// `Job::max_key_bytes`, or its default.
    MaxKeys,
    /// `Job::max_memory_bytes`.
    MaxMemory,
    /// [`Limits::memory_bytes`](crate::Limits::memory_bytes).
    Memory,
    /// [`Limits::file_bytes`](crate::Limits::file_bytes).
    File,
}

impl Warning {
    #[doc(hidden)]
    pub fn costly_limit(limit: LimitKind, allowed: u64, needed: u64, cost_ratio: f64) -> Self {
        Self::CostlyLimit {
            limit,
            allowed,
            needed,
            cost_ratio,
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CostlyLimit {
                limit,
                allowed,
                needed,
                cost_ratio,
            } => {
                let (name, option) = match limit {
                    LimitKind::MaxKeys => ("cap on keys", "--max-keys "),
                    LimitKind::MaxMemory => ("cap on memory", "--max-memory "),
                    LimitKind::Memory => ("memory limit", "--limit memory="),
                    LimitKind::File => ("file limit", "--limit file="),
                };
                let enough = byte_size(two_digits_up(*needed as f64) as u64).to_string();
                write!(
                    f,
                    "this plan costs about {cost_ratio:.0} times as much as one that passes the {name} \
                     of {}. Raise that to get it, as in `{option}{}`",
                    byte_size(*allowed),
                    enough.replace(' ', "")
                )
            }
            Self::RowCount {
                operand,
                rows,
                planned,
            } => write!(
                f,
                "`{operand}` has {rows} {}, but the plan is tuned for {planned}. The result will be \
                 right, but a plan for this count may be much faster and smaller",
                if *rows == 1 { "row" } else { "rows" }
            ),
            Self::WideBound {
                error_bound,
                tolerance,
            } => write!(
                f,
                "the formula's last steps magnify the error, so the result is within {error_bound:.2e} and not within \
                 {tolerance:e}. Plan with a smaller tolerance if that matters"
            ),
            Self::SmallResult { error_bound } => write!(
                f,
                "every entry of the result is smaller than its error bound of {error_bound:.2e}, so \
                 it cannot be told from zero. Plan with a smaller tolerance if that matters"
            ),
        }
    }
}
