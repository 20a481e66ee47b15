use cipherblas_base::{Progress, Result};
use ndarray::{Array2, ArrayView2};

use super::Cycle;
use crate::grid;

pub(super) mod sealed {
    pub trait Sealed {}
}

/// Some terms of a matrix product: a grid of rows by terms, and one of terms by columns.
pub(super) type Chunk<V> = [Array2<V>; 2];

/// What the algorithms run on: the plain [`Model`](super::Model), or
/// [`Homomorphic`](super::Homomorphic) operations.
pub trait Evaluator: sealed::Sealed + Sync {
    /// One cycle of slots. Clones are cheap.
    type Vector: Clone + Send + Sync;

    /// The slots that it works on.
    fn cycle(&self) -> Cycle;

    /// Left rotations of one vector, which are hoisted. A rotation by 0 is free.
    #[doc(hidden)]
    fn rotations(&self, vector: &Self::Vector, steps: &[isize]) -> Result<Vec<Self::Vector>>;

    #[doc(hidden)]
    fn rotate(&self, vector: &Self::Vector, steps: isize) -> Result<Self::Vector> {
        Ok(self.rotations(vector, &[steps])?.remove(0))
    }

    /// `first` plus `sign` (1 or -1) times `second`.
    #[doc(hidden)]
    fn add(&self, first: &Self::Vector, sign: f64, second: &Self::Vector) -> Result<Self::Vector>;

    /// The sum of at least one vector.
    #[doc(hidden)]
    fn sum(&self, mut terms: impl Iterator<Item = Result<Self::Vector>>) -> Result<Self::Vector> {
        let first = terms.next().expect("a sum has a term");
        terms.try_fold(first?, |sum, term| self.add(&sum, 1.0, &term?))
    }

    /// Keeps these slots and clears the others. A rescaling is then due.
    #[doc(hidden)]
    fn select(&self, vector: &Self::Vector, slots: &[usize]) -> Result<Self::Vector>;

    /// The sum of the matrix products of at least one chunk, with `terms` terms in all. A
    /// relinearisation and a rescaling are then due.
    #[doc(hidden)]
    fn products(
        &self,
        terms: usize,
        chunks: impl Iterator<Item = Result<Chunk<Self::Vector>>>,
    ) -> Result<Array2<Self::Vector>>;

    #[doc(hidden)]
    fn relinearise(&self, vector: &Self::Vector) -> Result<Self::Vector>;

    #[doc(hidden)]
    fn rescale(&self, vector: &Self::Vector) -> Result<Self::Vector>;

    /// The rows and the columns of the largest grid of sums that should be open at once.
    #[doc(hidden)]
    fn block_side(&self) -> usize;

    #[doc(hidden)]
    fn progress(&self) -> &Progress;
}

/// `first` plus `sign` times `second`.
pub(super) fn add_grids<E: Evaluator>(
    evaluator: &E,
    first: ArrayView2<E::Vector>,
    sign: f64,
    second: ArrayView2<E::Vector>,
) -> Result<Array2<E::Vector>> {
    grid::try_from_fn(first.dim().into(), |at| {
        evaluator.add(&first[at], sign, &second[at])
    })
}

/// The sum of at least one grid.
pub(super) fn sum_grids<E: Evaluator>(
    evaluator: &E,
    mut grids: impl Iterator<Item = Result<Array2<E::Vector>>>,
) -> Result<Array2<E::Vector>> {
    let first = grids.next().expect("a sum has a term");
    grids.try_fold(first?, |sum, grid| {
        add_grids(evaluator, sum.view(), 1.0, grid?.view())
    })
}
