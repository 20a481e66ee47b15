use cipherblas_base::{Error, Result};
use ndarray::{Array2, ArrayView2, s};

use super::interface::{Algorithm, Side, arrange, check_factor, check_shape, segments};
use crate::bicyclic::blocks::CHUNK_TERMS;
use crate::bicyclic::evaluator::sealed::Sealed;
use crate::bicyclic::moves::fold;
use crate::bicyclic::{Cycle, Evaluator, Slots};
use crate::grid;

/// The segmented method of Lu, Kawasaki and Sakuma, with the paper's four optimisations
/// (Algorithm 10). Each entry of the smaller factor is copied to all slots, and multiplies a row
/// of the larger one. It takes two levels, or three with groups.
///
/// For n ≤ p it has n·m·⌈p/ℓ⌉ products, and its rotations and masks do not depend on p.
#[derive(Clone, Copy, Debug)]
pub struct Lu {
    cycle: Cycle,
    shape: [usize; 3],
    group: usize,
}

impl Lu {
    /// Entries are copied in groups of κ = `group`, a power of two up to ℓ (O4). With 1, each is
    /// copied on its own (O3). For ℓ = 4096, 8 takes the fewest rotations.
    pub fn new(cycle: Cycle, shape: [usize; 3], group: usize) -> Result<Self> {
        check_shape(shape)?;
        if !cycle.slots().is_multiple_of(group) {
            return Err(Error::Invalid(format!(
                "κ must divide the {} slots, and {group} does not",
                cycle.slots()
            )));
        }
        Ok(Self {
            cycle,
            shape,
            group,
        })
    }

    /// O1: with fewer columns than rows, the product is taken as (Bᵀ·Aᵀ)ᵀ.
    fn is_transposed(&self) -> bool {
        self.shape[2] < self.shape[0]
    }

    /// n, m and the segments in a row of the result, after that transposition.
    fn sizes(&self) -> [usize; 3] {
        let [n, m, p] = self.shape;
        [n.min(p), m, n.max(p).div_ceil(self.cycle.slots())]
    }

    /// Keeps `slots`, and adds up `count` rotations of them.
    fn spread<E: Evaluator>(
        evaluator: &E,
        vector: &E::Vector,
        slots: impl Iterator<Item = usize>,
        [count, width]: [usize; 2],
    ) -> Result<E::Vector> {
        let kept = evaluator.select(vector, &Vec::from_iter(slots))?;
        // Rescaling last keeps the fold's noise, which adds up over all its copies, small.
        evaluator.rescale(&fold(evaluator, &kept, count, width as isize)?)
    }

    /// Each entry of the packed factor in all slots, in row order.
    fn copies<'a, E: Evaluator>(
        &'a self,
        evaluator: &'a E,
        packed: &'a [E::Vector],
    ) -> impl Iterator<Item = Result<Vec<E::Vector>>> + 'a {
        let [n, m, _] = self.sizes();
        let slots = self.cycle.slots();
        let group = self.group;
        (0..n * m).step_by(group).map(move |first| {
            let own = (first..first + group).map(|at| at % slots);
            let cycled = Self::spread(
                evaluator,
                &packed[first / slots],
                own,
                [slots / group, group],
            )?;
            if group == 1 {
                return Ok(vec![cycled]);
            }
            let copies = grid::try_from_fn([1, group.min(n * m - first)], |(_, entry)| {
                Self::spread(
                    evaluator,
                    &cycled,
                    (entry..slots).step_by(group),
                    [group, 1],
                )
            });
            Ok(copies?.into_iter().collect())
        })
    }
}

impl Sealed for Lu {}

impl Algorithm for Lu {
    fn cycle(&self) -> Cycle {
        self.cycle
    }

    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn encode(&self, side: Side, values: ArrayView2<f64>) -> Result<Vec<Slots>> {
        check_factor(self.shape, side, values)?;
        let values = if self.is_transposed() {
            values.reversed_axes()
        } else {
            values
        };
        let width = values.ncols();
        let is_copied = (side == Side::Left) != self.is_transposed();
        if is_copied {
            // O2: the factor that is copied needs no vector for each row.
            let entry = |at: usize| values[(at / width, at % width)];
            return Ok(segments(self.cycle, values.len(), entry));
        }
        let rows = values.outer_iter();
        Ok(rows
            .flat_map(|row| segments(self.cycle, width, |at| row[at]))
            .collect())
    }

    fn multiply<E: Evaluator>(
        &self,
        evaluator: &E,
        left: &[E::Vector],
        right: &[E::Vector],
    ) -> Result<Vec<E::Vector>> {
        self.cycle.check_same(evaluator.cycle())?;
        let [n, m, segments] = self.sizes();
        let (packed, rows) = if self.is_transposed() {
            (right, left)
        } else {
            (left, right)
        };
        grid::arrange(packed, [1, (n * m).div_ceil(self.cycle.slots())])?;
        let rows = grid::arrange(rows, [m, segments])?;

        let mut groups = self.copies(evaluator, packed);
        let mut ready = Vec::new();
        let mut product = Vec::new();
        evaluator.progress().expect(n * m);
        for _ in 0..n {
            let chunks = grid::pieces(m, CHUNK_TERMS).map(|terms| {
                while ready.len() < terms.len() {
                    ready.extend(groups.next().expect("every entry is in a group")?);
                }
                evaluator.progress().advance(terms.len())?;
                let entries =
                    Array2::from_shape_vec((1, terms.len()), ready.drain(..terms.len()).collect());
                Ok([
                    entries.expect("it is one row"),
                    rows.slice(s![terms, ..]).to_owned(),
                ])
            });
            let sums = evaluator.products(m, chunks)?;
            let finish = |at| evaluator.rescale(&evaluator.relinearise(&sums[at])?);
            product.extend(grid::try_from_fn([1, segments], finish)?);
        }
        Ok(product)
    }

    fn decode(&self, product: &[Slots]) -> Result<Array2<f64>> {
        let [n, _, segments] = self.sizes();
        let slots = self.cycle.slots();
        let rows = arrange(self.cycle, product, [n, segments])?;
        Ok(Array2::from_shape_fn(
            (self.shape[0], self.shape[2]),
            |(i, j)| {
                let (row, at) = if self.is_transposed() { (j, i) } else { (i, j) };
                rows[(row, at / slots)].values()[at % slots][0]
            },
        ))
    }
}
