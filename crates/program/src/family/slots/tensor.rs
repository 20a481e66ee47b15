//! Values in the fields of a slot's number, or of the numbers of evenly spaced coefficients.

use cipherblas_base::Result;
use cipherblas_base::parallel;
use cipherblas_rlwe::slots::{Engine, Plaintext};
use ndarray::{ArrayView2, ArrayViewMut2};
use zeroize::Zeroizing;

use cipherblas_formula::interface::Folding;
use cipherblas_ir::{Span, TensorCopy};

/// An array of this rank with its free axis, if it has one, as the rows of its matrix.
pub fn folding(rank: usize, free: Option<usize>) -> Folding {
    let columns = (0..rank).filter(|&axis| Some(axis) != free);
    Folding([Vec::from_iter(free), columns.collect()])
}

/// The copy of an array of this shape whose axes have these spans.
pub fn copy_of(spans: &[Span], shape: &[usize], scale: f64) -> TensorCopy {
    let axes = spans.iter().copied().zip(shape.iter().copied());
    TensorCopy {
        rows: spans
            .iter()
            .copied()
            .find(|span| span.free)
            .unwrap_or(Span::SINGLE),
        columns: axes.filter(|(span, _)| !span.free).collect(),
        scale,
    }
}

/// Whether the fields of these spans lie apart, inside a number of `slot_bits`.
pub fn are_apart(spans: &[Span], slot_bits: u32) -> bool {
    let mut taken = 0u32;
    spans.iter().all(|span| {
        if span.shift > slot_bits || span.width > slot_bits - span.shift {
            return false;
        }
        let field = ((1 << span.width) - 1) << span.shift;
        let is_apart = taken & field == 0;
        taken |= field;
        is_apart
    })
}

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

/// The plaintext with these values in evenly spaced coefficients. Their number is a power of two.
pub(crate) fn encode_packed(
    engine: &Engine,
    values: impl Iterator<Item = f64>,
    count: usize,
    scale: f64,
) -> Result<Plaintext> {
    let degree = engine.params().degree();
    let mut coefficients = Zeroizing::new(vec![0.0; degree]);
    coefficients
        .iter_mut()
        .step_by(degree / count)
        .zip(values)
        .for_each(|(own, value)| *own = value);
    engine.wrap(&mut coefficients);
    engine.encode_coefficients(&coefficients, scale)
}

/// The plaintexts of one block of rows. Spare rows repeat the last one, so that their results are copies.
/// With zeros, they would show what the formula makes of a row of zeros.
pub fn encode(
    engine: &Engine,
    copy: &TensorCopy,
    is_packed: bool,
    block: ArrayView2<f64>,
    scale: f64,
) -> Result<Vec<Plaintext>> {
    let count = if is_packed {
        copy.slots()
    } else {
        engine.hypercube().slots()
    };
    let one = |index: usize| {
        let value = |(row, column): (usize, usize)| block[(row.min(block.nrows() - 1), column)];
        let values = copy
            .entries(index, copy.rows.room(), count)
            .map(|entry| entry.map_or(0.0, value));
        if is_packed {
            encode_packed(engine, values, count, scale)
        } else {
            encode_slots(engine, values, scale)
        }
    };
    parallel::try_map(0..copy.count(), one)
}

/// Sets those entries of a block that plaintext number `index` holds.
pub fn decode(
    copy: &TensorCopy,
    is_packed: bool,
    (index, plain): (usize, &Plaintext),
    mut block: ArrayViewMut2<f64>,
) {
    let values = Zeroizing::new(if is_packed {
        plain.coefficients()
    } else {
        plain.coordinates()
    });
    let stride = if is_packed {
        values.len() / copy.slots()
    } else {
        stride(plain.engine())
    };
    let entries = copy.entries(index, block.nrows(), copy.slots());
    for (entry, &value) in entries.zip(values.iter().step_by(stride)) {
        entry.into_iter().for_each(|entry| block[entry] = value);
    }
}
