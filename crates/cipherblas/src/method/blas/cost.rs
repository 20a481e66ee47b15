//! Estimated seconds for RLWE in coefficient encoding.

use cipherblas_rlwe::Params;

use crate::Result;
use crate::family::rlwe::Rlwe;
use crate::family::{Family, Placed};
use crate::planner::{BYTE, MULTIPLY_ADD, SETUP_SHARE};
use crate::problem::Problem;
use crate::schedule::Schedule;

/// Expanding, converting, reducing or packing one 64-bit coefficient.
const COEFFICIENT: f64 = 1.5e-9;
/// One coefficient through one stage of a transform and of its inverse.
const TRANSFORM_STAGE: f64 = 4e-10;
/// Bits of a coefficient that one transform carries, roughly.
const TRANSFORM_BITS: u32 = 37;

fn coefficient(params: Params) -> f64 {
    if params.is_wide() { 3.0 * COEFFICIENT } else { COEFFICIENT }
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

/// Encrypting, sending, returning and decrypting, plus a share of the keys. The result keeps
/// `mask_bits` of each mask.
pub(super) fn around_the_product(
    problem: &Problem,
    schedule: &Schedule,
    params: Params,
    mask_bits: u32,
) -> Result<f64> {
    let family = Rlwe(params);
    let handle = |matrix: Placed, each: f64| -> Result<f64> {
        let (blocks, bytes) = family.blocks(matrix)?;
        Ok(blocks as f64 * family.format(matrix)?.0.count() as f64 * each + bytes as f64 * BYTE)
    };
    let fresh = ring_product(params, params.log_q());
    let mut seconds = handle(schedule.placed_result(problem), ring_product(params, mask_bits))?;
    for input in schedule.placed_inputs(problem, &family) {
        seconds += handle(input, if input.seeded { fresh } else { 2.0 * fresh })?;
    }
    let keys =
        schedule.keys.len() as f64 * fresh + family.public_bytes(&schedule.keys)? as f64 * BYTE;
    Ok(seconds + SETUP_SHARE * keys)
}
