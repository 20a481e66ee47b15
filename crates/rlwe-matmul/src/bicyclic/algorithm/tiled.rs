use cipherblas_base::Result;
use ndarray::{Array2, ArrayView2};

use super::interface::{Algorithm, Side, check_factor, check_shape, factor_shape};
use crate::bicyclic::evaluator::sealed::Sealed;
use crate::bicyclic::matrix::check_lengths;
use crate::bicyclic::{Blocks, Cycle, Evaluator, Lanes, Matrix, Schedule, Slots, Tile};

/// BMM-I, BMM-II and the schedules between them, on tiles of one size. It takes one level.
#[derive(Clone, Copy, Debug)]
pub struct Tiled {
    cycle: Cycle,
    shape: [usize; 3],
    /// Of the two factors and of the product.
    tiles: [Tile; 3],
    schedule: Schedule,
    blocks: Blocks,
}

impl Tiled {
    /// The `sizes` (n, m, p) of a tile are pairwise coprime, and [`pad`](crate::bicyclic::pad) makes
    /// them so. They may be larger or smaller than the `shape`.
    pub fn new(
        cycle: Cycle,
        shape: [usize; 3],
        sizes: [usize; 3],
        schedule: Schedule,
        blocks: Blocks,
    ) -> Result<Self> {
        check_shape(shape)?;
        let shifts = schedule.shifts(sizes)?;
        let [n, m, p] = sizes;
        check_lengths(shifts.lengths(n * p), [cycle.slots(); 2], cycle)?;
        let tile = |size| Tile::new(size, Lanes::Same);
        let tiles = [tile([n, m])?, tile([m, p])?, tile([n, p])?];
        Ok(Self {
            cycle,
            shape,
            tiles,
            schedule,
            blocks,
        })
    }
}

impl Sealed for Tiled {}

impl Algorithm for Tiled {
    fn cycle(&self) -> Cycle {
        self.cycle
    }

    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn encode(&self, side: Side, values: ArrayView2<f64>) -> Result<Vec<Slots>> {
        check_factor(self.shape, side, values)?;
        let matrix = Matrix::encode(self.cycle, self.tiles[side as usize], values)?;
        Ok(matrix.vectors().iter().cloned().collect())
    }

    fn multiply<E: Evaluator>(
        &self,
        evaluator: &E,
        left: &[E::Vector],
        right: &[E::Vector],
    ) -> Result<Vec<E::Vector>> {
        self.cycle.check_same(evaluator.cycle())?;
        let factor = |side: Side, vectors: &[E::Vector]| {
            let shape = factor_shape(self.shape, side);
            let tile = self.tiles[side as usize];
            Matrix::from_vectors(shape, tile, self.cycle.slots(), vectors.to_vec())
        };
        let (left, right) = (factor(Side::Left, left)?, factor(Side::Right, right)?);
        let product = left.multiply(evaluator, &right, self.schedule, self.blocks)?;
        Ok(product.vectors().iter().cloned().collect())
    }

    fn decode(&self, product: &[Slots]) -> Result<Array2<f64>> {
        let [n, _, p] = self.shape;
        let tile = self.tiles[2];
        Matrix::from_vectors([n, p], tile, tile.period(), product.to_vec())?.decode()
    }
}
