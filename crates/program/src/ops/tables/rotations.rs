//! The rotations of a product, which follow from where its summed labels lie.

use std::ops::Range;

use cipherblas_ir::Span;
use cipherblas_rlwe::slots::{Automorphism, Hypercube};
use serde::{Deserialize, Serialize};

/// A summed label that shares the top field with a label of the plain side, which is then cut into
/// Halevi and Shoup's diagonals.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Diagonals {
    pub summed: usize,
    pub kept: usize,
    /// The bit of a slot's number at which the baby steps end and the giant steps start.
    pub split: u32,
}

/// The bits of a slot's number that a product rotates by. Every rotation is by a power of two, so that
/// all products share their keys.
#[derive(Clone, Debug, Default)]
pub struct Rotations {
    pub babies: Range<u32>,
    pub giants: Range<u32>,
    /// The fields of the summed labels, as far as they lie above all others.
    pub folds: Range<u32>,
    pub diagonals: Option<Diagonals>,
}

impl Rotations {
    /// Those of a product whose first `rank` labels are kept. `None` unless the fields of the summed
    /// labels follow each other above all those, or one of them is that of the `diagonals`.
    pub fn new(spans: &[Span], rank: usize, diagonals: Option<Diagonals>) -> Option<Self> {
        let top = spans[..rank].iter().map(Span::top).max().unwrap_or(0);
        let mut fields = (rank..spans.len()).filter(|&label| spans[label].width > 0);
        let Some(Diagonals {
            summed,
            kept,
            split,
        }) = diagonals
        else {
            let follows =
                |end, label: usize| (spans[label].shift == end).then(|| spans[label].top());
            return Some(Self {
                folds: top..fields.try_fold(top, follows)?,
                ..Self::default()
            });
        };
        let upper = spans[..rank]
            .get(kept)
            .filter(|span| span.width > 0 && span.top() == top)?;
        if !fields.eq([summed]) || spans[summed].shift != upper.shift {
            return None;
        }
        let stop = spans[summed].top().min(top);
        (upper.shift..=stop).contains(&split).then(|| Self {
            babies: upper.shift..split,
            giants: split..stop,
            folds: top..spans[summed].top().max(top),
            diagonals,
        })
    }

    /// The numbers of baby steps and of giant steps, each with the step of zero.
    pub fn steps(&self) -> [usize; 2] {
        [&self.babies, &self.giants].map(|bits| 1 << bits.len())
    }

    /// Every bit that is rotated by.
    pub fn bits(&self) -> impl Iterator<Item = u32> {
        self.babies
            .clone()
            .chain(self.giants.clone())
            .chain(self.folds.clone())
    }

    /// The noises of key switches that end in one slot, after the products.
    pub(super) fn late_switches(&self, relinearises: bool) -> f64 {
        let giants = self.steps()[1] as f64;
        let folded = f64::from(1 << self.folds.len());
        (giants - 1.0 + f64::from(relinearises)) * folded + folded - 1.0
    }
}

/// What flips or carries into this bit of a slot's number. BFV's top bit tells its two rows apart.
pub(super) fn rotation(cube: Hypercube, bit: u32) -> Automorphism {
    if 1 << bit < cube.row_len() {
        cube.shift(1 << bit)
    } else {
        cube.conjugation()
    }
}
