//! The slots' operations in the clear, counted.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cipherblas_base::{Progress, Result};
use cipherblas_rlwe::slots::{Hypercube, KeyList};
use ndarray::Array2;

use super::evaluator::{Chunk, sealed::Sealed, sum_grids};
use super::{Cycle, Evaluator, Slots};

/// Runs an algorithm on [`Slots`] in the clear, to check it, to count its operations and to find
/// its keys. Integers are not reduced, and are exact below 2^53.
#[derive(Debug)]
pub struct Model {
    cycle: Cycle,
    counts: Mutex<Counts>,
    progress: Progress,
}

/// The operations that a [`Model`] has done.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Rotations by anything but 0.
    pub rotations: usize,
    /// Products of two vectors: the paper's Mul.
    pub products: usize,
    /// Products with a mask: the paper's CMul.
    pub masks: usize,
    /// Relinearisations.
    pub relinearisations: usize,
    /// The most products and masks on one path.
    pub depth: usize,
    steps: BTreeSet<usize>,
}

impl Counts {
    /// The keys that the same operations need on ciphertexts.
    pub fn keys(&self, cube: Hypercube) -> KeyList {
        let keys = KeyList::new(self.steps.iter().map(|&steps| cube.shift(steps as isize)));
        if self.relinearisations > 0 {
            keys.with_relinearisation()
        } else {
            keys
        }
    }

    /// The number of different rotations.
    pub fn rotation_keys(&self) -> usize {
        self.steps.len()
    }
}

impl Model {
    /// A model that has counted nothing yet.
    pub fn new(cycle: Cycle) -> Self {
        Self {
            cycle,
            counts: Mutex::default(),
            progress: Progress::new(),
        }
    }

    /// The operations so far.
    pub fn counts(&self) -> Counts {
        self.tally().clone()
    }

    fn tally(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn derive<'a>(
        &self,
        sources: impl IntoIterator<Item = &'a Slots>,
        levels: usize,
        lanes: impl FnMut(usize) -> [f64; 2],
    ) -> Result<Slots> {
        let mut depth = levels;
        for source in sources {
            self.cycle.check_same(source.cycle)?;
            depth = depth.max(source.depth + levels);
        }
        let mut slots = Slots::from_fn(self.cycle, lanes);
        slots.depth = depth;
        let mut counts = self.tally();
        counts.depth = counts.depth.max(depth);
        Ok(slots)
    }

    fn times(&self, [a, b]: [f64; 2], [c, d]: [f64; 2]) -> [f64; 2] {
        if self.cycle.is_complex() {
            [a * c - b * d, a * d + b * c]
        } else {
            [a * c, b * d]
        }
    }

    fn product(&self, [left, right]: &Chunk<Slots>) -> Result<Array2<Slots>> {
        self.tally().products += left.len() * right.ncols();
        let entry = |(row, column)| {
            let (row, column) = (left.row(row), right.column(column));
            self.derive(row.iter().chain(column), 1, |slot| {
                let terms = row.iter().zip(column);
                terms
                    .map(|(a, b)| self.times(a.values()[slot], b.values()[slot]))
                    .fold([0.0; 2], |sum, term| [sum[0] + term[0], sum[1] + term[1]])
            })
        };
        crate::grid::try_from_fn([left.nrows(), right.ncols()], entry)
    }
}

impl Sealed for Model {}

impl Evaluator for Model {
    type Vector = Slots;

    fn cycle(&self) -> Cycle {
        self.cycle
    }

    fn rotations(&self, vector: &Slots, steps: &[isize]) -> Result<Vec<Slots>> {
        let rotate = |&steps: &isize| {
            let steps = self.cycle.wrap(steps);
            if steps != 0 {
                let mut counts = self.tally();
                counts.rotations += 1;
                counts.steps.insert(steps);
            }
            self.derive([vector], 0, |slot| {
                vector.values()[(slot + steps) % self.cycle.slots()]
            })
        };
        steps.iter().map(rotate).collect()
    }

    fn add(&self, first: &Slots, sign: f64, second: &Slots) -> Result<Slots> {
        self.derive([first, second], 0, |slot| {
            [0, 1].map(|lane| first.values()[slot][lane] + sign * second.values()[slot][lane])
        })
    }

    fn select(&self, vector: &Slots, slots: &[usize]) -> Result<Slots> {
        self.tally().masks += 1;
        let mask = Slots::mask(self.cycle, slots);
        self.derive([vector], 1, |slot| {
            self.times(vector.values()[slot], mask.values()[slot])
        })
    }

    fn products(
        &self,
        _: usize,
        chunks: impl Iterator<Item = Result<Chunk<Slots>>>,
    ) -> Result<Array2<Slots>> {
        sum_grids(self, chunks.map(|chunk| self.product(&chunk?)))
    }

    fn relinearise(&self, vector: &Slots) -> Result<Slots> {
        self.tally().relinearisations += 1;
        Ok(vector.clone())
    }

    fn rescale(&self, vector: &Slots) -> Result<Slots> {
        Ok(vector.clone())
    }

    fn block_side(&self) -> usize {
        usize::MAX
    }

    fn progress(&self) -> &Progress {
        &self.progress
    }
}
