//! Work on all places of a table at once.

use cipherblas_base::{Result, parallel};
use cipherblas_formula::graph::View;
use cipherblas_formula::graph::arrays::aligned;
use cipherblas_rlwe::slots::Ciphertext;
use cipherblas_rlwe_matmul::bicyclic::Operand;
use ndarray::{ArrayD, ArrayViewD, Dimension, IxDyn, indices};

use crate::value::{Live, Produced};

/// Fills a table on the current rayon pool.
pub(super) fn table<T: Send>(
    shape: &[usize],
    each: impl Fn(&[usize]) -> Result<T> + Sync,
) -> Result<ArrayD<T>> {
    let entries = parallel::try_map(indices(IxDyn(shape)), |place| each(place.slice()))?;
    Ok(ArrayD::from_shape_vec(shape, entries).expect("each place has an entry"))
}

/// An argument as `view` shows it, with an axis for each of the first `rank` labels.
pub(super) fn seen<'a>(arg: &'a Live, view: &View, rank: usize) -> ArrayViewD<'a, Operand> {
    aligned(arg.table().view(), view, 0..rank)
}

/// The entry at a place of a table that is constant along its axes of length 1.
pub(super) fn broadcast<'a, T>(table: &'a ArrayViewD<T>, place: &[usize]) -> &'a T {
    let within = place
        .iter()
        .zip(table.shape())
        .map(|(&at, &len)| at.min(len - 1));
    &table[&Vec::from_iter(within)[..]]
}

/// A table of this shape, from what `work` makes of the ciphertext of `arg` at each place.
pub(super) fn map(
    arg: &Live,
    view: &View,
    shape: &[usize],
    work: &(dyn Fn(&Ciphertext, &[usize]) -> Result<Ciphertext> + Sync),
) -> Result<Produced<'static>> {
    let from = seen(arg, view, shape.len());
    let each =
        |place: &[usize]| work(broadcast(&from, place).ciphertext()?, place).map(Operand::from);
    Ok(Live::Table(table(shape, each)?).into())
}
