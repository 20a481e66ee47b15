//! The most that a map can magnify its input: the largest sum of the magnitudes in a row.

use cipherblas_rlwe::slots::{Automorphism, Engine, Hypercube};
use cipherblas_rlwe::usefulness::coarse;

/// A sum that passes a power of two by this factor still counts as that power. Sums are added up in no fixed order, and
/// every check leaves a margin far above this.
const SLACK: f64 = 1.0 + 1e-12;

/// For each slot of each output, the sum of the magnitudes of its weights so far.
pub(super) struct RowSums {
    cube: Hypercube,
    sums: Vec<Vec<f64>>,
}

impl RowSums {
    pub(super) fn new(engine: &Engine, outputs: usize) -> Self {
        let cube = engine.hypercube();
        Self {
            cube,
            sums: vec![vec![0.0; cube.slots()]; outputs],
        }
    }

    /// Counts one diagonal of an output.
    pub(super) fn add(&mut self, output: usize, coordinates: &[f64]) {
        let slots = coordinates.chunks_exact(self.cube.coordinates());
        for (sum, slot) in self.sums[output].iter_mut().zip(slots) {
            *sum += slot.iter().fold(0.0, |norm: f64, part| norm.hypot(*part));
        }
    }

    /// The largest sum once each of the `folds` has added the total to an image of itself, rounded up to a power of two.
    pub(super) fn gain(mut self, folds: &[Automorphism]) -> f64 {
        let exponents = self.cube.exponents();
        let order = 2 * self.cube.degree();
        let mut slot_of = vec![None; order];
        exponents
            .iter()
            .enumerate()
            .for_each(|(slot, &exponent)| slot_of[exponent] = Some(slot));
        for sums in &mut self.sums {
            for fold in folds {
                // A fold that names no slot is a power of Frobenius, which keeps each slot in its place.
                let source = |slot: usize| {
                    slot_of[exponents[slot].wrapping_mul(fold.exponent()) & (order - 1)]
                        .unwrap_or(slot)
                };
                *sums = (0..sums.len())
                    .map(|slot| sums[slot] + sums[source(slot)])
                    .collect();
            }
        }
        coarse(
            self.sums
                .iter()
                .flatten()
                .fold(0.0, |largest, sum| sum.max(largest))
                / SLACK,
        )
    }
}
