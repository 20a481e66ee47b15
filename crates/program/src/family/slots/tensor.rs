//! Values in the fields of a slot's number.

use cipherblas_base::Result;
use cipherblas_base::parallel;
use cipherblas_rlwe::slots::{Engine, Plaintext};
use ndarray::{ArrayView2, ArrayViewMut2};
use zeroize::Zeroizing;

use cipherblas_ir::TensorCopy;

/// The coordinates of one slot, of which the first holds its value.
fn stride(engine: &Engine) -> usize {
    engine.hypercube().coordinates()
}

/// The plaintext with a value for each slot.
pub(crate) fn encode_slots(
    engine: &Engine,
    values: impl Iterator<Item = f64>,
    scale: f64,
) -> Result<Plaintext> {
    let mut coordinates = Zeroizing::new(vec![0.0; engine.params().degree()]);
    coordinates
        .iter_mut()
        .step_by(stride(engine))
        .zip(values)
        .for_each(|(slot, value)| *slot = value);
    engine.wrap(&mut coordinates);
    engine.encode_coordinates(&coordinates, scale)
}

/// The plaintexts of one block of rows. Spare rows repeat the last one, so that their results are copies.
/// With zeros, they would show what the formula makes of a row of zeros.
pub fn encode(
    engine: &Engine,
    copy: &TensorCopy,
    block: ArrayView2<f64>,
    scale: f64,
) -> Result<Vec<Plaintext>> {
    let one = |index: usize| {
        let entries = copy.entries(index, copy.rows.room(), engine.hypercube().slots());
        let value = |(row, column): (usize, usize)| block[(row.min(block.nrows() - 1), column)];
        encode_slots(engine, entries.map(|entry| entry.map_or(0.0, value)), scale)
    };
    parallel::try_map(0..copy.count(), one)
}

/// Sets those entries of a block that plaintext number `index` holds.
pub fn decode(
    copy: &TensorCopy,
    (index, plain): (usize, &Plaintext),
    mut block: ArrayViewMut2<f64>,
) {
    let top = copy
        .columns
        .iter()
        .fold(copy.rows.top(), |top, (span, _)| top.max(span.top()));
    let values = Zeroizing::new(plain.coordinates());
    let entries = copy.entries(index, block.nrows(), 1 << top);
    for (entry, &value) in entries.zip(values.iter().step_by(stride(plain.engine()))) {
        entry.into_iter().for_each(|entry| block[entry] = value);
    }
}
