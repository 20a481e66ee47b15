//! Estimated seconds on a nominal core and link. They only rank candidates, and they are fixed,
//! so that a job gets the same plan on every machine.

use cipherblas_rlwe::{Params, PublicKey};

use crate::Result;
use crate::problem::Problem;
use crate::schedule::{Blocks, Key, Schedule};

/// One byte at 1 Gbit/s.
const BYTE: f64 = 8e-9;
/// One multiply-add inside a GEMM, at 40 GFLOP/s.
const MULTIPLY_ADD: f64 = 5e-11;
/// Expanding, converting, reducing or packing one 64-bit coefficient.
const COEFFICIENT: f64 = 1.5e-9;
/// One coefficient through one stage of a transform and of its inverse.
const TRANSFORM_STAGE: f64 = 4e-10;
/// Bits of a coefficient that one transform carries, roughly.
const TRANSFORM_BITS: u32 = 37;
/// Keys are made and sent once for many evaluations.
const SETUP_SHARE: f64 = 0.01;

fn coefficient(params: Params) -> f64 {
    if params.is_wide() { 3.0 * COEFFICIENT } else { COEFFICIENT }
}

/// A product of digits with this many rows in all.
pub(crate) fn modular_gemm(params: Params, rows: f64, inner: f64, outputs: f64) -> f64 {
    rows * (inner * outputs * MULTIPLY_ADD + (inner + outputs) * coefficient(params))
}

/// Multiplying one polynomial of `bits` bits by a ternary one, with the conversions around it.
fn ring_product(params: Params, bits: u32) -> f64 {
    let transform = f64::from(params.degree().ilog2()) * TRANSFORM_STAGE;
    params.degree() as f64
        * f64::from(bits.div_ceil(TRANSFORM_BITS))
        * (transform + 2.0 * coefficient(params))
}

/// Encrypting, sending, returning and decrypting, plus a share of the keys.
pub(crate) fn around_the_steps(problem: &Problem, schedule: &Schedule) -> Result<f64> {
    let params = schedule.parameters.checked()?;
    let handle = |blocks: Blocks, each: f64| -> Result<f64> {
        Ok((blocks.count() * blocks.format.count()) as f64 * each + blocks.bytes()? as f64 * BYTE)
    };
    let fresh = ring_product(params, params.log_q());
    let mut seconds = handle(
        schedule.result_blocks(problem, params)?,
        ring_product(params, schedule.result.kept_bits[0]),
    )?;
    for blocks in schedule.input_blocks(problem, params)? {
        seconds += handle(blocks, if blocks.format.is_seeded() { fresh } else { 2.0 * fresh })?;
    }
    for Key::Encryption in &schedule.keys {
        seconds += SETUP_SHARE * (fresh + PublicKey::size(params)? as f64 * BYTE);
    }
    Ok(seconds)
}
