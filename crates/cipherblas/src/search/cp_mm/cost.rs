//! Estimated seconds for RLWE in coefficient encoding.

use cipherblas_base::Result;
use cipherblas_ir::{self as ir, Key};
use cipherblas_program::family::Family;
use cipherblas_program::family::rlwe::Rlwe;
use cipherblas_rlwe::Params;

use crate::search::ops::ProductTask;
use crate::search::rates::{MULTIPLY_ADD, SETUP_SHARE};

/// Expanding, converting, reducing or packing one 64-bit coefficient.
const COEFFICIENT: f64 = 1.8e-9;

/// One coefficient through one stage of a transform and of its inverse.
const TRANSFORM_STAGE: f64 = 1.9e-10;

/// Bits of a coefficient that one transform carries, roughly.
const TRANSFORM_BITS: u32 = 32;

fn coefficient(params: Params) -> f64 {
    if params.is_wide() {
        3.0 * COEFFICIENT
    } else {
        COEFFICIENT
    }
}

/// Checking, rounding and reordering one weight.
pub(super) const WEIGHT: f64 = 1e-8;

/// Adding this many entries of inputs, each times a weight from a diagonal.
pub(super) fn diagonal_terms(params: Params, entries: f64) -> f64 {
    entries * coefficient(params)
}

/// A product of digits with this many rows in all.
pub(super) fn modular_gemm(params: Params, rows: f64, inner: f64, outputs: f64) -> f64 {
    rows * (inner * outputs * MULTIPLY_ADD + (inner + outputs) * coefficient(params))
}

/// Multiplying one polynomial of `bits` bits by a ternary one, with the conversions around it.
fn ring_product(params: Params, bits: u32) -> f64 {
    let transform = f64::from(params.degree().ilog2()) * TRANSFORM_STAGE;
    params.degree() as f64
        * f64::from(bits.div_ceil(TRANSFORM_BITS))
        * (transform + 2.0 * coefficient(params))
}

/// The seconds to encrypt and decrypt, and the bytes that are sent, each with a share of the keys.
/// The result keeps `mask_bits` of each mask.
pub(super) fn around_the_product(
    task: ProductTask,
    body: &ir::Body,
    params: Params,
    mask_bits: u32,
) -> Result<[f64; 2]> {
    let family = Rlwe::unplanned(params);
    let fresh = ring_product(params, params.log_q());
    let inputs = task.placed_inputs(body, &family).into_iter();
    let inputs = inputs.map(|input| (input, if input.seeded { fresh } else { 2.0 * fresh }));
    let sanitising = task.task.defences().sanitising;
    let sanitiser = sanitising.map_or(0.0, |_| 2.0 * fresh);
    let result = (
        task.placed_result(body),
        ring_product(params, mask_bits) + sanitiser,
    );
    let needs_key = task.product().public_encryption
        || sanitising.is_some() && !body.inputs[0].layout.secrets().has_zero_keys();
    let keys = Vec::from_iter(needs_key.then_some(Key::Encryption));
    let mut seconds = SETUP_SHARE * keys.len() as f64 * fresh;
    let mut traffic = SETUP_SHARE * family.public_bytes(&keys)? as f64;
    for (matrix, each) in inputs.chain([result]) {
        let (format, line_len) = family.format(matrix)?;
        let (_, bytes) = family.blocks(matrix)?;
        seconds += line_len.div_ceil(params.degree()) as f64 * format.count() as f64 * each;
        traffic += bytes as f64;
    }
    Ok([seconds, traffic])
}
