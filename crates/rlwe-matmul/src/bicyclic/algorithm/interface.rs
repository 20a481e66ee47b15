//! The interface of a whole product, and the checks that its implementations share.

use cipherblas_base::{Error, Result};
use ndarray::{Array2, ArrayView2};

use crate::bicyclic::evaluator::sealed::Sealed;
use crate::bicyclic::{Counts, Cycle, Evaluator, Model, Slots};
use crate::grid;

/// A factor of a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The n×m factor.
    Left = 0,
    /// The m×p factor.
    Right = 1,
}

/// A way to compute products of one shape (n, m, p), with the encodings that it needs.
pub trait Algorithm: Sealed {
    /// The slots that it was made for.
    fn cycle(&self) -> Cycle;

    /// (n, m, p).
    fn shape(&self) -> [usize; 3];

    /// The vectors to encrypt for one factor.
    fn encode(&self, side: Side, values: ArrayView2<f64>) -> Result<Vec<Slots>>;

    /// The vectors of the product.
    fn multiply<E: Evaluator>(
        &self,
        evaluator: &E,
        left: &[E::Vector],
        right: &[E::Vector],
    ) -> Result<Vec<E::Vector>>;

    /// The product, from its decrypted vectors.
    fn decode(&self, product: &[Slots]) -> Result<Array2<f64>>;

    /// Its operations and keys, found by running it on the [`Model`].
    fn counts(&self) -> Result<Counts> {
        let model = Model::new(self.cycle());
        let zeros =
            |side| self.encode(side, Array2::zeros(factor_shape(self.shape(), side)).view());
        self.multiply(&model, &zeros(Side::Left)?, &zeros(Side::Right)?)?;
        Ok(model.counts())
    }
}

pub(super) fn factor_shape(shape: [usize; 3], side: Side) -> [usize; 2] {
    [shape[side as usize], shape[side as usize + 1]]
}

pub(super) fn check_shape([n, m, p]: [usize; 3]) -> Result<()> {
    [[n, m], [m, p], [n, p]]
        .iter()
        .try_for_each(|matrix| grid::check_dimensions(matrix))
}

pub(super) fn check_factor(shape: [usize; 3], side: Side, values: ArrayView2<f64>) -> Result<()> {
    match (values.shape(), factor_shape(shape, side)) {
        (found, expected) if found == expected => Ok(()),
        (found, expected) => Err(Error::Invalid(format!(
            "shape mismatch: this factor is {expected:?}, not {found:?}"
        ))),
    }
}

/// Cuts the sequence `entry(0..len)` into cycles, and pads the last with zeros.
pub(super) fn segments(cycle: Cycle, len: usize, entry: impl Fn(usize) -> f64) -> Vec<Slots> {
    let padded = |at: usize| if at < len { entry(at) } else { 0.0 };
    let segment = |first| Slots::shared(cycle, |slot| padded(first + slot));
    (0..len).step_by(cycle.slots()).map(segment).collect()
}

/// Reads decrypted vectors as a grid.
pub(super) fn arrange(
    cycle: Cycle,
    product: &[Slots],
    shape: [usize; 2],
) -> Result<ArrayView2<'_, Slots>> {
    product
        .iter()
        .try_for_each(|slots| cycle.check_same(slots.cycle))?;
    grid::arrange(product, shape)
}
