use cipherblas_base::{Result, parallel};
use ndarray::{Array2, ArrayView2};

use super::interface::{
    Algorithm, Side, arrange, check_factor, check_shape, factor_shape, segments,
};
use crate::bicyclic::evaluator::sealed::Sealed;
use crate::bicyclic::schedule::Shifts;
use crate::bicyclic::{Cycle, Evaluator, Schedule, Slots, long_rotate, pad};

/// BMM-III, the paper's Algorithm 8: BMM-I on one period of each whole matrix, which is cut into
/// segments and moved by [`long_rotate`]. It takes two levels.
///
/// With T = ⌈np/ℓ⌉ it has m·T products, about twice as many rotations and four times as many masks.
#[derive(Clone, Debug)]
pub struct Segmented {
    cycle: Cycle,
    shape: [usize; 3],
    padded: [usize; 3],
    shifts: Shifts,
}

impl Segmented {
    /// Pads the shape until it is pairwise coprime.
    pub fn new(cycle: Cycle, shape: [usize; 3]) -> Result<Self> {
        check_shape(shape)?;
        let mut padded = shape;
        pad(&mut padded);
        Ok(Self {
            cycle,
            shape,
            padded,
            shifts: Schedule::BMM_I.shifts(padded)?,
        })
    }
}

impl Sealed for Segmented {}

impl Algorithm for Segmented {
    fn cycle(&self) -> Cycle {
        self.cycle
    }

    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn encode(&self, side: Side, values: ArrayView2<f64>) -> Result<Vec<Slots>> {
        check_factor(self.shape, side, values)?;
        let [rows, columns] = factor_shape(self.padded, side);
        let entry = |k| values.get((k % rows, k % columns)).copied().unwrap_or(0.0);
        Ok(segments(self.cycle, rows * columns, entry))
    }

    fn multiply<E: Evaluator>(
        &self,
        evaluator: &E,
        left: &[E::Vector],
        right: &[E::Vector],
    ) -> Result<Vec<E::Vector>> {
        self.cycle.check_same(evaluator.cycle())?;
        let [n, m, p] = self.padded;
        let sides = [(left, n * m), (right, m * p)];
        // Segment o of the result needs only segment o of each rotation.
        let segment = |first: usize| {
            let len = (n * p - first).min(self.cycle.slots());
            let moved = |side: usize, term: usize| -> Result<_> {
                let (segments, period) = sides[side];
                let shift = self.shifts.of_factor(side)[term];
                let moved = long_rotate(evaluator, segments, period, shift as usize + first, len)?;
                Ok(Array2::from_elem((1, 1), moved[0].clone()))
            };
            let terms = (0..m).map(|term| {
                let (left, right) = parallel::join(|| moved(0, term), || moved(1, term));
                evaluator.progress().advance(1)?;
                Ok([left?, right?])
            });
            evaluator.rescale(&evaluator.relinearise(&evaluator.products(m, terms)?[(0, 0)])?)
        };
        let firsts = (0..n * p).step_by(self.cycle.slots());
        evaluator.progress().expect(firsts.len() * m);
        firsts.map(segment).collect()
    }

    fn decode(&self, product: &[Slots]) -> Result<Array2<f64>> {
        let [n, _, p] = self.padded;
        let product = arrange(
            self.cycle,
            product,
            [1, (n * p).div_ceil(self.cycle.slots())],
        )?;
        let mut values = Array2::zeros((self.shape[0], self.shape[2]));
        for (k, [value, _]) in (0..n * p).zip(product.iter().flat_map(Slots::values)) {
            if let Some(entry) = values.get_mut((k % n, k % p)) {
                *entry = *value;
            }
        }
        Ok(values)
    }
}
