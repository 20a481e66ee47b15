//! The bicyclic encoding of one tile: slot k holds the entry in row k mod n and column k mod m.

use cipherblas_base::{Error, Result};
use ndarray::{ArrayView2, ArrayViewMut2};
use num_integer::gcd;

use super::{Cycle, Slots};
use crate::grid::check_dimensions;

/// What the two lanes of a slot hold. A second tile in them halves the vectors of a matrix.
///
/// | Left | Right | Product |
/// |---|---|---|
/// | `Same` | `Same` | `Same` |
/// | `Rows` | `Same` | `Rows` |
/// | `Same` | `Columns` | `Columns` |
/// | `Columns` | `ConjugateRows` | `Summed` |
/// | `ConjugateColumns` | `Rows` | `Summed` |
/// | `Summed` | `Same` | `Summed` |
/// | `Same` | `Summed` | `Summed` |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lanes {
    /// One tile, which multiplies both lanes of another.
    Same,
    /// Two tiles, the second below the first.
    Rows,
    /// Two tiles, the second to the right of the first.
    Columns,
    /// `Rows` as the complex conjugate, so that a product's real part sums over both lanes.
    ConjugateRows,
    /// `Columns` as the complex conjugate.
    ConjugateColumns,
    /// One tile: the real part under CKKS, and the sum of the two rows under BFV.
    Summed,
}

impl Lanes {
    /// The axis along which two tiles share a vector.
    pub fn axis(self) -> Option<usize> {
        match self {
            Self::Rows | Self::ConjugateRows => Some(0),
            Self::Columns | Self::ConjugateColumns => Some(1),
            Self::Same | Self::Summed => None,
        }
    }

    fn transposed(self) -> Self {
        match self {
            Self::Rows => Self::Columns,
            Self::Columns => Self::Rows,
            Self::ConjugateRows => Self::ConjugateColumns,
            Self::ConjugateColumns => Self::ConjugateRows,
            Self::Same | Self::Summed => self,
        }
    }

    fn times(self, right: Self) -> Result<Self> {
        match (self, right) {
            (Self::Same | Self::Rows | Self::Summed, Self::Same) => Ok(self),
            (Self::Same, Self::Columns | Self::Summed) => Ok(right),
            (Self::Columns, Self::ConjugateRows) | (Self::ConjugateColumns, Self::Rows) => {
                Ok(Self::Summed)
            }
            _ => Err(Error::Mismatch(format!(
                "the lanes {self:?} and {right:?} have no product"
            ))),
        }
    }
}

/// The coprime sizes that a matrix is cut and padded to, and the use of the lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    size: [usize; 2],
    lanes: Lanes,
}

impl Tile {
    /// Rows and columns, which must be coprime.
    pub fn new(size: [usize; 2], lanes: Lanes) -> Result<Self> {
        check_dimensions(&size)?;
        check_coprime(&size)?;
        Ok(Self { size, lanes })
    }

    /// Rows and columns.
    pub fn size(self) -> [usize; 2] {
        self.size
    }

    /// The use of the lanes.
    pub fn lanes(self) -> Lanes {
        self.lanes
    }

    /// The tile of the transpose, which has the same slots.
    #[must_use]
    pub fn t(self) -> Self {
        Self {
            size: [self.size[1], self.size[0]],
            lanes: self.lanes.transposed(),
        }
    }

    /// The rows and columns of a matrix that one vector holds.
    pub fn span(self) -> [usize; 2] {
        [0, 1].map(|axis| self.size[axis] << usize::from(self.lanes.axis() == Some(axis)))
    }

    /// The number of slots after which the encoding repeats.
    pub fn period(self) -> usize {
        self.size[0] * self.size[1]
    }

    /// The tile of a product, if the two tiles have one.
    pub fn times(self, right: Self) -> Result<Self> {
        let [n, m] = self.size;
        let [inner, p] = right.size;
        if m != inner {
            return Err(Error::Mismatch(format!(
                "the inner dimension is padded to {m} on the left and to {inner} on the right"
            )));
        }
        check_coprime(&[n, m, p])?;
        Self::new([n, p], self.lanes.times(right.lanes)?)
    }

    /// Fills every slot from `block`, which is padded with zeros to the [span](Self::span).
    pub fn encode(self, cycle: Cycle, block: ArrayView2<f64>) -> Result<Slots> {
        self.check_fits(cycle, block.dim().into())?;
        let mut places = self.places();
        let second = self.second_lane();
        let conjugate = matches!(self.lanes, Lanes::ConjugateRows | Lanes::ConjugateColumns);
        let sign = if conjugate && cycle.is_complex() {
            -1.0
        } else {
            1.0
        };
        let entry = |at: [usize; 2]| block.get(at).copied().unwrap_or(0.0);
        let mut next = || places.next().expect("the places repeat for ever");
        Ok(match self.lanes {
            Lanes::Same => Slots::shared(cycle, |_| entry(next())),
            Lanes::Summed => Slots::from_fn(cycle, |_| [entry(next()), 0.0]),
            _ => Slots::from_fn(cycle, |_| {
                let at = next();
                [entry(at), sign * entry(second(at))]
            }),
        })
    }

    /// Fills `block` from the first period of `slots`.
    pub fn decode(self, slots: &Slots, mut block: ArrayViewMut2<f64>) -> Result<()> {
        self.check_fits(slots.cycle, block.dim().into())?;
        let complex = slots.cycle.is_complex();
        let second = self.second_lane();
        let mut set = |at: [usize; 2], value| block.get_mut(at).map_or((), |entry| *entry = value);
        for (at, &[one, other]) in self.places().zip(&slots.values()[..self.period()]) {
            set(
                at,
                if self.lanes == Lanes::Summed && !complex {
                    one + other
                } else {
                    one
                },
            );
            match self.lanes {
                Lanes::Same | Lanes::Summed => {}
                Lanes::ConjugateRows | Lanes::ConjugateColumns if complex => {
                    set(second(at), -other)
                }
                _ => set(second(at), other),
            }
        }
        Ok(())
    }

    /// The row and the column of each slot in turn.
    pub(super) fn places(self) -> impl Iterator<Item = [usize; 2]> {
        (0..self.size[0])
            .cycle()
            .zip((0..self.size[1]).cycle())
            .map(Into::into)
    }

    fn second_lane(self) -> impl Fn([usize; 2]) -> [usize; 2] {
        let [down, right] = [0, 1].map(|axis| self.span()[axis] - self.size[axis]);
        move |[row, column]| [row + down, column + right]
    }

    fn check_fits(self, cycle: Cycle, block: [usize; 2]) -> Result<()> {
        let [n, m] = self.size;
        let span = self.span();
        let slots = cycle.slots();
        if self.period() > slots {
            return Err(Error::Limit(format!(
                "a {n}x{m} tile needs n·m = {} slots, and there are {slots}",
                n * m
            )));
        }
        if block[0] > span[0] || block[1] > span[1] {
            return Err(Error::Invalid(format!(
                "a vector holds {span:?} entries, not {block:?}"
            )));
        }
        Ok(())
    }
}

pub(super) fn check_coprime(dimensions: &[usize]) -> Result<()> {
    for (at, &one) in dimensions.iter().enumerate() {
        if let Some(other) = dimensions[at + 1..]
            .iter()
            .find(|&&other| gcd(one, other) != 1)
        {
            return Err(Error::Invalid(format!(
                "the dimensions {dimensions:?} must be pairwise coprime, but {one} and {other} are not; pad them"
            )));
        }
    }
    Ok(())
}

/// Raises the dimensions (n, m, p, …) of a chain of products, taken from left to right, until
/// those of each product are pairwise coprime. The first inner dimension m stays as it is.
pub fn pad(dimensions: &mut [usize]) {
    dimensions
        .iter_mut()
        .for_each(|len| *len = (*len).clamp(1, u32::MAX as usize));
    let raised = |len: usize, others: [usize; 2]| {
        (len..)
            .find(|&len| others.iter().all(|&other| gcd(len, other) == 1))
            .unwrap_or(len)
    };
    if let [rows, inner, rest @ ..] = dimensions {
        *rows = raised(*rows, [*inner, 1]);
        let mut previous = *inner;
        for len in rest {
            previous = raised(*len, [*rows, previous]);
            *len = previous;
        }
    }
}
