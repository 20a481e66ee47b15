//! Matrices under bicyclic encoding, and what can be done with them.

use cipherblas_base::{Error, Result};
use ndarray::{Array2, ArrayView2};

use super::moves::{fold, gather, long_rotate};
use super::{Blocks, Cycle, Evaluator, Lanes, Schedule, Slots, Tile};
use crate::grid;

/// A matrix that is cut into [`Tile`]s, with one vector for each: [`Slots`] in the clear, or an
/// [`Operand`](super::Operand).
///
/// Only the first [`valid`](Self::valid) slots follow the encoding. After a product the others
/// hold junk that depends on both factors, and whoever decrypts can read it.
#[derive(Clone, Debug)]
pub struct Matrix<V> {
    shape: [usize; 2],
    tile: Tile,
    vectors: Array2<V>,
    valid: usize,
    /// Whether the slots after the valid ones are zero.
    clean: bool,
}

impl Matrix<Slots> {
    /// Repeats each tile through all the slots, which is free and saves a product its Repeat.
    pub fn encode(cycle: Cycle, tile: Tile, values: ArrayView2<f64>) -> Result<Self> {
        let shape = values.dim().into();
        grid::check_dimensions(values.shape())?;
        let encode = |at| tile.encode(cycle, values.slice(grid::block(shape, tile.span(), at)));
        let vectors = grid::try_from_fn(grid::counts(shape, tile.span()), encode)?;
        Ok(Self {
            shape,
            tile,
            vectors,
            valid: cycle.slots(),
            clean: true,
        })
    }

    /// Clears all slots from `len` on. With one period, this is the paper's encoding.
    pub fn truncated(&self, len: usize) -> Result<Self> {
        self.check_valid(len)?;
        let cut = |all: &Slots| {
            Slots::from_fn(all.cycle, |slot| {
                if slot < len {
                    all.values()[slot]
                } else {
                    [0.0; 2]
                }
            })
        };
        let vectors = self.vectors.iter().map(cut).collect();
        Ok(Self {
            clean: true,
            ..Self::from_vectors(self.shape, self.tile, len, vectors)?
        })
    }

    /// The matrix, without its padding.
    pub fn decode(&self) -> Result<Array2<f64>> {
        let mut values = Array2::zeros(self.shape);
        for (at, slots) in self.vectors.indexed_iter() {
            self.tile.decode(
                slots,
                values.slice_mut(grid::block(self.shape, self.tile.span(), at)),
            )?;
        }
        Ok(values)
    }
}

impl<V: Clone + Send + Sync> Matrix<V> {
    /// Joins vectors, row after row, whose first `valid` slots follow the encoding.
    pub fn from_vectors(
        shape: [usize; 2],
        tile: Tile,
        valid: usize,
        vectors: Vec<V>,
    ) -> Result<Self> {
        grid::check_dimensions(&shape)?;
        let vectors = grid::arrange(&vectors, grid::counts(shape, tile.span()))?.to_owned();
        let matrix = Self {
            shape,
            tile,
            vectors,
            valid,
            clean: false,
        };
        matrix.check_valid(tile.period()).map(|()| matrix)
    }

    /// Converts each vector, such as by encrypting it, on the current rayon pool.
    pub fn try_map<W: Send>(&self, each: impl Fn(&V) -> Result<W> + Sync) -> Result<Matrix<W>> {
        let Self {
            shape,
            tile,
            valid,
            clean,
            ..
        } = *self;
        let vectors = grid::try_from_fn(self.vectors.dim().into(), |at| each(&self.vectors[at]))?;
        Ok(Matrix {
            shape,
            tile,
            vectors,
            valid,
            clean,
        })
    }

    /// Rows and columns, without the padding.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// How it is cut and padded.
    pub fn tile(&self) -> Tile {
        self.tile
    }

    /// The number of slots that follow the encoding: at least one period.
    pub fn valid(&self) -> usize {
        self.valid
    }

    /// The vector of each tile.
    pub fn vectors(&self) -> ArrayView2<'_, V> {
        self.vectors.view()
    }

    /// The transpose. No slot moves.
    #[must_use]
    pub fn t(&self) -> Self {
        let [rows, columns] = self.shape;
        let vectors = self.vectors.t().to_owned();
        Self {
            shape: [columns, rows],
            tile: self.tile.t(),
            vectors,
            ..*self
        }
    }

    /// The product, in one level. It has as many valid slots as the factors allow, so long
    /// factors let it feed the next product with no [`repeat`](Self::repeat).
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if the schedule reads more slots than there are, which takes smaller tiles.
    /// [`Error::Invalid`] if it reads more than are valid, which takes a [`repeat`](Self::repeat),
    /// or if the shapes do not fit. [`Error::Mismatch`] if the tiles have no product.
    pub fn multiply<E: Evaluator<Vector = V>>(
        &self,
        evaluator: &E,
        right: &Self,
        schedule: Schedule,
        blocks: Blocks,
    ) -> Result<Self> {
        if self.shape[1] != right.shape[0] {
            let (left, right) = (self.shape, right.shape);
            return Err(Error::Invalid(format!(
                "shape mismatch: {left:?} times {right:?}"
            )));
        }
        let tile = self.tile.times(right.tile)?;
        let [n, m] = self.tile.size();
        let shifts = schedule.shifts([n, m, tile.size()[1]])?;
        let valid = [self.valid, right.valid].map(|valid| valid.min(evaluator.cycle().slots()));
        check_lengths(shifts.lengths(tile.period()), valid, evaluator.cycle())?;
        let reach = shifts.lengths(0);
        Ok(Self {
            shape: [self.shape[0], right.shape[1]],
            tile,
            vectors: blocks.multiply(evaluator, &shifts, [self.vectors(), right.vectors()])?,
            valid: (valid[0] - reach[0]).min(valid[1] - reach[1]),
            clean: false,
        })
    }

    /// Makes at least `len` slots valid: the paper's Repeat.
    ///
    /// It takes no level if the matrix is one period and then zeros, and the copies fit whole.
    /// Otherwise a mask takes one.
    pub fn repeat<E: Evaluator<Vector = V>>(&self, evaluator: &E, len: usize) -> Result<Self> {
        let period = self.tile.period();
        let slots = evaluator.cycle().slots();
        if len > slots {
            return Err(Error::Limit(format!(
                "{len} slots cannot be valid; there are {slots}"
            )));
        }
        if len <= self.valid {
            return Ok(self.clone());
        }
        let copies = len.div_ceil(period);
        let whole = copies * period <= slots;
        let repeated = self.try_map(|vector| {
            let once = || {
                long_rotate(
                    evaluator,
                    std::slice::from_ref(vector),
                    period,
                    0,
                    if whole { period } else { len },
                )
            };
            let once = if whole && self.clean && self.valid == period {
                vector.clone()
            } else {
                once()?.remove(0)
            };
            fold(
                evaluator,
                &once,
                if whole { copies } else { 1 },
                -(period as isize),
            )
        })?;
        Ok(Self {
            valid: if whole { copies * period } else { len },
            clean: true,
            ..repeated
        })
    }

    /// The entries row after row and then zeros, in one level. The matrix must be one tile.
    pub fn to_row_order<E: Evaluator<Vector = V>>(&self, evaluator: &E) -> Result<V> {
        let places = row_order(self.shape, self.tile, evaluator.cycle())?.take(self.tile.period());
        let moves =
            places.filter_map(|(slot, entry)| Some((entry?, slot as isize - entry? as isize)));
        gather(evaluator, &self.vectors[(0, 0)], moves)
    }

    /// Reverses [`to_row_order`](Self::to_row_order), in one level, and makes all slots valid.
    /// It takes up to ℓ masks, so encode directly where you can.
    pub fn from_row_order<E: Evaluator<Vector = V>>(
        evaluator: &E,
        vector: &V,
        shape: [usize; 2],
        tile: Tile,
    ) -> Result<Self> {
        let cycle = evaluator.cycle();
        let offset =
            |slot: usize, entry: usize| cycle.wrap(entry as isize - slot as isize) as isize;
        let places = row_order(shape, tile, cycle)?;
        let moves = places.filter_map(|(slot, entry)| Some((slot, offset(slot, entry?))));
        Self::from_vectors(
            shape,
            tile,
            cycle.slots(),
            vec![gather(evaluator, vector, moves)?],
        )
    }

    fn check_valid(&self, len: usize) -> Result<()> {
        if len > self.valid {
            return Err(Error::Invalid(format!(
                "{len} slots must be valid, and {} are",
                self.valid
            )));
        }
        Ok(())
    }
}

/// Each slot, with the place in row order of its entry unless that is padding.
fn row_order(
    shape: [usize; 2],
    tile: Tile,
    cycle: Cycle,
) -> Result<impl Iterator<Item = (usize, Option<usize>)>> {
    grid::check_dimensions(&shape)?;
    if grid::counts(shape, tile.size()) != [1, 1] || tile.period() > cycle.slots() {
        return Err(Error::Limit(format!(
            "row order needs a matrix that is one tile in {} slots, and {shape:?} has tiles of {:?}",
            cycle.slots(),
            tile.size()
        )));
    }
    if !matches!(tile.lanes(), Lanes::Same | Lanes::Summed) {
        return Err(Error::Invalid(
            "row order needs one tile in the lanes, not two".into(),
        ));
    }
    let entry = move |[row, column]: [usize; 2]| {
        (row < shape[0] && column < shape[1]).then_some(row * shape[1] + column)
    };
    Ok(tile.places().map(entry).take(cycle.slots()).enumerate())
}

/// The paper asks only that ℓ > 2·max(nm, mp, np), under which its Repeat can wrap around. The
/// lengths here are exact: one slot fewer gives a wrong product.
pub(super) fn check_lengths(needed: [usize; 2], valid: [usize; 2], cycle: Cycle) -> Result<()> {
    for (side, name) in ["left", "right"].into_iter().enumerate() {
        let needed = needed[side];
        let valid = valid[side];
        let slots = cycle.slots();
        if needed > slots {
            return Err(Error::Limit(format!(
                "this schedule reads {needed} slots of the {name} tile, and there are {slots}; use smaller tiles"
            )));
        }
        if needed > valid {
            return Err(Error::Invalid(format!(
                "this schedule reads {needed} slots of the {name} tile, and {valid} are valid; repeat it first"
            )));
        }
    }
    Ok(())
}
