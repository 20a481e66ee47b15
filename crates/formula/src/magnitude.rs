//! Powers of two, and the slack and the limits that all bounds share.

use cipherblas_base::limits;

/// 2^exponent, for an exponent from -1022 to 1023.
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// The exponent of the largest power of two that is at most `value`, which is normal.
pub fn exponent_of(value: f64) -> i32 {
    (value.abs().to_bits() >> 52) as i32 - 1023
}

/// The exponent of the least power of two that is at least `value` and at least [`SMALLEST_BOUND`].
pub fn exponent_above(value: f64) -> i32 {
    exponent_of(value.max(SMALLEST_BOUND).next_down()) + 1
}

/// Data may pass a norm by this factor, so that vectors normalised in `f32` count as unit vectors.
pub const NORM_SLACK: f64 = 1.0 + 1.0 / (1 << 20) as f64;

/// Bounds below this are planned as this, so that no scale overflows.
pub const SMALLEST_BOUND: f64 = 1.0 / limits::REAL_MAGNITUDE;

pub fn magnitude_limit(integer: bool) -> (f64, &'static str) {
    if integer {
        (limits::INTEGER_MAGNITUDE, "±(2^53 - 1) for integers")
    } else {
        (limits::REAL_MAGNITUDE, "±1e100")
    }
}
