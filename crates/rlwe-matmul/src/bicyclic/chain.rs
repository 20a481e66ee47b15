use std::collections::BTreeSet;

use cipherblas_base::{Error, Result};

use super::matrix::check_lengths;
use super::schedule::Shifts;
use super::{Blocks, Cycle, Evaluator, Lanes, Matrix, Schedule, Tile};

/// A product of two or more matrices, taken from left to right with no mask and no Repeat. Each
/// factor is long enough that each product leaves the next one the valid slots that it reads.
///
/// Factor i lies between axes i and i + 1, and product i sums over axis i + 1.
#[derive(Clone, Debug)]
pub struct Chain {
    cycle: Cycle,
    tiles: Vec<Tile>,
    products: Vec<(Schedule, Shifts)>,
    result: Tile,
}

impl Chain {
    /// `sizes` has a tile's size along each axis, as [`pad`](super::pad) gives them. Along the
    /// `paired` axis, two tiles share the lanes of a vector. Each product has a schedule.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if the sizes of a product are not pairwise coprime or do not suit its
    /// schedule, and [`Error::Limit`] if the chain reads more slots than the cycle has.
    pub fn new(
        cycle: Cycle,
        sizes: &[usize],
        paired: Option<usize>,
        schedules: &[Schedule],
    ) -> Result<Self> {
        if schedules.is_empty() || sizes.len() != schedules.len() + 2 || paired >= Some(sizes.len())
        {
            return Err(Error::Invalid(
                "a chain of k products has k + 2 axes, and can pair one of them".into(),
            ));
        }
        let lanes = |factor: usize| match paired {
            Some(0) if factor == 0 => Lanes::Rows,
            Some(axis) if axis == factor => Lanes::ConjugateRows,
            Some(axis) if axis == factor + 1 => Lanes::Columns,
            _ => Lanes::Same,
        };
        let tile = |factor: usize| Tile::new([sizes[factor], sizes[factor + 1]], lanes(factor));
        let tiles = (0..sizes.len() - 1).map(tile).collect::<Result<Vec<_>>>()?;
        let result = tiles[1..]
            .iter()
            .try_fold(tiles[0], |left, &right| left.times(right))?;

        let mut products = Vec::new();
        let mut needed = result.period();
        for (at, &schedule) in schedules.iter().enumerate().rev() {
            let shifts = schedule.shifts([sizes[0], sizes[at + 1], sizes[at + 2]])?;
            let lengths = shifts.lengths(needed);
            check_lengths(lengths, [cycle.slots(); 2], cycle)?;
            needed = lengths[0];
            products.insert(0, (schedule, shifts));
        }
        Ok(Self {
            cycle,
            tiles,
            products,
            result,
        })
    }

    /// The tile that each factor is encoded in.
    pub fn tiles(&self) -> &[Tile] {
        &self.tiles
    }

    /// The tile of the result.
    pub fn result(&self) -> Tile {
        self.result
    }

    /// The left rotations that need a key, when these factors are `encrypted`. A product of two
    /// encrypted sides needs the relinearisation key too.
    pub fn rotations(&self, encrypted: &[bool]) -> BTreeSet<usize> {
        let mut steps = BTreeSet::new();
        for (at, (_, shifts)) in self.products.iter().enumerate() {
            let left = encrypted.iter().take(at + 1).any(|&is| is);
            let sides = [left, encrypted.get(at + 1) == Some(&true)]
                .into_iter()
                .enumerate();
            let babies = sides
                .filter(|&(_, is)| is)
                .flat_map(|(side, _)| shifts.of_factor(side));
            steps.extend(
                babies
                    .copied()
                    .chain(shifts.of_products())
                    .map(|by| self.cycle.wrap(by)),
            );
        }
        steps.remove(&0);
        steps
    }

    /// The product of the `factors`, which are made only when they are needed.
    pub fn multiply<E: Evaluator>(
        &self,
        evaluator: &E,
        factors: impl Fn(usize) -> Result<Matrix<E::Vector>>,
    ) -> Result<Matrix<E::Vector>> {
        self.products
            .iter()
            .enumerate()
            .try_fold(factors(0)?, |left, (at, (schedule, _))| {
                left.multiply(evaluator, &factors(at + 1)?, *schedule, Blocks::SHARED)
            })
    }

    pub(super) fn shifts(&self, product: usize) -> &Shifts {
        &self.products[product].1
    }
}
