//! Judges whether a decrypted table stands out from its error.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use ndarray::ArrayD;

/// A bound is small beside an entry that is this many times as large.
const CLEAR_RATIO: f64 = 100.0;

/// How the largest entry of a table compares with its error bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Signal {
    #[default]
    BelowBound,
    /// The bound is over 1% of it.
    Weak,
    Clear,
}

impl Signal {
    pub(crate) fn of(values: &ArrayD<f64>, bound: f64) -> Self {
        let reaches = |least: f64| values.iter().any(|value| value.abs() >= least);
        if reaches(CLEAR_RATIO * bound) {
            Self::Clear
        } else if reaches(bound) {
            Self::Weak
        } else {
            Self::BelowBound
        }
    }
}

/// What has been decrypted of a table in row blocks. Its blocks share one.
#[derive(Debug)]
pub(crate) struct Survey {
    blocks: usize,
    /// For each result, the indices of the blocks so far, and the strongest signal among them.
    seen: Mutex<BTreeMap<usize, (BTreeSet<usize>, Signal)>>,
}

impl Survey {
    pub(crate) fn new(blocks: usize) -> Self {
        Self {
            blocks,
            seen: Mutex::default(),
        }
    }

    /// Records the signal of one block of a `result`, and gives that of the whole once all blocks are in.
    pub(crate) fn record(&self, result: usize, index: usize, signal: Signal) -> Option<Signal> {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let (indices, strongest) = seen.entry(result).or_default();
        indices.insert(index);
        *strongest = signal.max(*strongest);
        (indices.len() == self.blocks).then_some(*strongest)
    }
}
