use cipherblas_base::{Error, Result};
use ndarray::{Array2, ArrayView2};

use super::interface::{Algorithm, Side, arrange, check_factor, check_shape, factor_shape};
use crate::bicyclic::blocks::TileProduct;
use crate::bicyclic::evaluator::sealed::Sealed;
use crate::bicyclic::moves::gather;
use crate::bicyclic::{Blocks, Cycle, Evaluator, Slots};
use crate::grid;

/// The baseline of Jiang, Kim, Lauter and Song, *Secure Outsourced Matrix Computation and
/// Application to Neural Networks*, on square tiles in row order. It takes three levels.
///
/// A product of d×d tiles has d products, 5d - 3 masks and at most 3d + 5√d rotations. The result
/// has the layout of the factors.
#[derive(Clone, Copy, Debug)]
pub struct Jkls {
    cycle: Cycle,
    shape: [usize; 3],
    side: usize,
    blocks: Blocks,
}

impl Jkls {
    /// Each tile has `side` rows and columns. It repeats through the slots, so d² must divide ℓ.
    pub fn new(cycle: Cycle, shape: [usize; 3], side: usize, blocks: Blocks) -> Result<Self> {
        check_shape(shape)?;
        if !cycle.slots().is_multiple_of(side.saturating_mul(side)) {
            return Err(Error::Invalid(format!(
                "d² must divide the {} slots, and it does not for d = {side}",
                cycle.slots()
            )));
        }
        Ok(Self {
            cycle,
            shape,
            side,
            blocks,
        })
    }

    /// Each slot, with its row and its column.
    fn places(&self) -> impl Iterator<Item = (usize, [usize; 2])> {
        (0..self.cycle.slots()).map(|slot| (slot, self.place(slot)))
    }

    fn place(&self, slot: usize) -> [usize; 2] {
        [slot / self.side % self.side, slot % self.side]
    }

    fn grid(&self, shape: [usize; 2]) -> [usize; 2] {
        grid::counts(shape, [self.side; 2])
    }

    /// σ moves each row left by its number, and then φ^k moves all columns left by k.
    fn expand_left<E: Evaluator>(&self, evaluator: &E, tile: &E::Vector) -> Result<Vec<E::Vector>> {
        let d = self.side;
        let sigma = self
            .places()
            .map(|(slot, [i, j])| (slot, ((i + j) % d) as isize - j as isize));
        let skewed = gather(evaluator, tile, sigma)?;
        let steps: Vec<_> = (1..d as isize).flat_map(|k| [k, k - d as isize]).collect();
        let rotated = evaluator.rotations(&skewed, &steps)?;
        let shifted = grid::try_from_fn([1, d - 1], |(_, at)| {
            let part = |wrapped: bool| {
                let chosen = self
                    .places()
                    .filter(|&(_, [_, j])| (j + at + 1 >= d) == wrapped);
                let slots: Vec<_> = chosen.map(|(slot, _)| slot).collect();
                evaluator.select(&rotated[2 * at + usize::from(wrapped)], &slots)
            };
            evaluator.rescale(&evaluator.add(&part(false)?, 1.0, &part(true)?)?)
        })?;
        Ok([skewed].into_iter().chain(shifted).collect())
    }

    /// τ moves each column up by its number, and then ψ^k moves all rows up by k.
    fn expand_right<E: Evaluator>(
        &self,
        evaluator: &E,
        tile: &E::Vector,
    ) -> Result<Vec<E::Vector>> {
        let tau = self
            .places()
            .map(|(slot, [_, j])| (slot, (self.side * j) as isize));
        let steps: Vec<_> = (0..self.side).map(|k| (self.side * k) as isize).collect();
        evaluator.rotations(&gather(evaluator, tile, tau)?, &steps)
    }
}

impl TileProduct for Jkls {
    fn spread(&self) -> [usize; 3] {
        [1, self.side, 1]
    }

    fn expand<E: Evaluator>(
        &self,
        evaluator: &E,
        side: usize,
        tile: &E::Vector,
    ) -> Result<Vec<E::Vector>> {
        if side == 0 {
            self.expand_left(evaluator, tile)
        } else {
            self.expand_right(evaluator, tile)
        }
    }
}

impl Sealed for Jkls {}

impl Algorithm for Jkls {
    fn cycle(&self) -> Cycle {
        self.cycle
    }

    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn encode(&self, side: Side, values: ArrayView2<f64>) -> Result<Vec<Slots>> {
        check_factor(self.shape, side, values)?;
        let shape = values.dim().into();
        let tile = |at| {
            let block = values.slice(grid::block(shape, [self.side; 2], at));
            Slots::shared(self.cycle, |slot| {
                block.get(self.place(slot)).copied().unwrap_or(0.0)
            })
        };
        Ok(Array2::from_shape_fn(self.grid(shape), tile)
            .into_iter()
            .collect())
    }

    fn multiply<E: Evaluator>(
        &self,
        evaluator: &E,
        left: &[E::Vector],
        right: &[E::Vector],
    ) -> Result<Vec<E::Vector>> {
        self.cycle.check_same(evaluator.cycle())?;
        let tiles =
            |side, vectors| grid::arrange(vectors, self.grid(factor_shape(self.shape, side)));
        let sides = [tiles(Side::Left, left)?, tiles(Side::Right, right)?];
        Ok(self
            .blocks
            .multiply(evaluator, self, sides)?
            .into_iter()
            .collect())
    }

    fn decode(&self, product: &[Slots]) -> Result<Array2<f64>> {
        let shape = [self.shape[0], self.shape[2]];
        let d = self.side;
        let tiles = arrange(self.cycle, product, self.grid(shape))?;
        let entry = |(i, j): (usize, usize)| tiles[(i / d, j / d)].values()[i % d * d + j % d][0];
        Ok(Array2::from_shape_fn(shape, entry))
    }
}
