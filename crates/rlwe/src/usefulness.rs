//! When an error is too large for a result to be of use, and how bounds are made coarse before they are shown.

use cipherblas_kernels::pow2;

/// With no tolerance, an error may be this share of the largest value.
const USEFUL_SHARE: f64 = 0.01;

/// With no tolerance, this error is accepted even in a result of zeros, unless the inputs are as small.
const USEFUL_ERROR: f64 = 1e-3;

/// The error that is accepted with no tolerance, in values up to `largest` that come from inputs up to `limit`.
pub(crate) fn useful_error(largest: f64, limit: f64) -> f64 {
    (USEFUL_SHARE * largest).max(USEFUL_ERROR.min(USEFUL_SHARE * limit))
}

/// The whole bits by which `needed` is above `available`, and at least 1.
pub(crate) fn lacking_bits(needed: f64, available: f64) -> f64 {
    (needed / available).log2().ceil().max(1.0)
}

/// The least power of two that is at least this `magnitude`, or 0 for 0. A reply shows its bounds, so those that
/// come from a server's data are rounded like this.
pub fn coarse(magnitude: f64) -> f64 {
    if magnitude == 0.0 || !magnitude.is_finite() {
        return magnitude;
    }
    let exponent = (magnitude.next_down().to_bits() >> 52) as i32 - 1022;
    if exponent > 1023 {
        f64::INFINITY
    } else {
        pow2(exponent)
    }
}
