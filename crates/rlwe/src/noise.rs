//! Bounds on the noise in a phase. Variances are of fractions of the modulus.
//!
//! Every source of noise is taken as independent and sub-Gaussian with the variance given here,
//! so a sum of them exceeds [`TAIL`] deviations with probability below 2·exp(-TAIL²/2) < 2^-74.
//! That is 2^-42 over the 2^32 entries that a result may have. The bounds on the 16 secrets and
//! on the public key each fail with probability 2^-47, and so the whole stays under 2^-40.
//!
//! Only IEEE 754 operations are used, so that every platform computes the same bound.

use std::f64::consts::LN_2;

use cipherblas_kernels::pow2;
use cipherblas_ring::sample::ERROR_VARIANCE;

use crate::Params;

/// Standard deviations in a promised bound. It makes 2·exp(-TAIL²/2) < 2^-74.
pub const TAIL: f64 = 10.2;

/// A flood leaves a statistical distance of 2 to minus this power.
pub const HIDING_BITS: i32 = 40;

/// The width that each of a flood's two uniform draws needs, modulo a q of `log_q` bits, to hide a
/// noise with this root mean square in that many `coefficients`.
///
/// The difference of two draws below M has a triangular density f. Moving it by 1 moves √f by
/// h ≤ √(2 + (1 + ln M)/2)/M in the 2-norm, and moving it by e moves √f by at most |e|·h. Those
/// add in squares over independent floods, and bound the statistical distance.
pub fn flood_width(noise: f64, coefficients: f64, log_q: u32) -> f64 {
    let per_unit = (2.0 + (1.0 + f64::from(log_q) * LN_2) / 2.0).sqrt();
    pow2(HIDING_BITS) * per_unit * noise * coefficients.sqrt()
}

/// -ln of the probability 2^-47 with which a key breaks one of its bounds.
const KEY_SURPRISE: f64 = 47.0 * LN_2;

/// A bound on the number of non-zero coefficients of a secret, by Hoeffding's inequality.
/// Noise in a mask reaches the phase with this many times its variance.
pub fn secret_weight(params: Params) -> f64 {
    secret_weight_at(params.degree() as f64)
}

/// Two in three coefficients are not zero, and N of them pass that mean by t with probability at
/// most exp(-2t²/N).
pub(crate) fn secret_weight_at(degree: f64) -> f64 {
    2.0 / 3.0 * degree + (degree * KEY_SURPRISE / 2.0).sqrt()
}

/// The variance of a fresh secret-key ciphertext.
pub fn secret_encryption(params: Params) -> f64 {
    ERROR_VARIANCE * pow2(-2 * params.log_q() as i32)
}

/// The variance of a fresh public-key ciphertext, whose noise is `e·v + e1·s + e2`.
pub fn public_encryption(params: Params) -> f64 {
    // The key's error e is fixed, so its squared norm takes a chi-square tail bound: it passes
    // N + 2·√(N·x) + 2x variances with probability at most exp(-x), by Laurent and Massart.
    let degree = params.degree() as f64;
    let key_error = degree + 2.0 * (degree * KEY_SURPRISE).sqrt() + 2.0 * KEY_SURPRISE;
    // A coefficient of the ternary v has the variance 2/3.
    secret_encryption(params) * (2.0 / 3.0 * key_error + secret_weight(params) + 1.0)
}

/// The variance that is added by keeping only the top bits of the mask and of the body.
pub fn shrinking(params: Params, [mask_bits, body_bits]: [u32; 2]) -> f64 {
    // Rounding usually has variance 1/12 of a squared step. It has 1/8 when only one of the
    // dropped bits varies, and the weights can bring that about.
    let rounding = |bits: u32| {
        if bits < params.log_q() {
            pow2(-2 * bits as i32) / 8.0
        } else {
            0.0
        }
    };
    secret_weight(params) * rounding(mask_bits) + rounding(body_bits)
}
