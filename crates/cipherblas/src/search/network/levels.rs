//! The precision of each level of a polynomial.
//!
//! An error in T_g grows by (k/g)² on its way to T_k, and counts by the coefficients from g on. So each level needs about
//! two bits fewer than the one before it. The pieces that the powers multiply follow the same steps, from a higher scale.

use cipherblas_circuits::ckks::chebyshev::levels_of;
use cipherblas_ir::WIDEST_PRIME;
use cipherblas_program::network::Polynomial;

use crate::search::tables::bits;

/// A second prime for a level is dear, so one that is up to this many bits too narrow stands in for both.
pub(super) const NARROW_MISS: i32 = 3;
/// Each level's scale is at most this many bits below the last one's.
const STEEPEST_STEP: i32 = 3;

/// Parts of the `polynomial` below this degree are plain sums.
pub(super) fn babies(polynomial: &Polynomial) -> usize {
    let terms = polynomial
        .coefficients
        .iter()
        .filter(|&&own| own != 0.0)
        .count();
    // Where half of the terms are zero, twice as many baby steps cost the same.
    let is_sparse = 3 * terms < 2 * polynomial.degree();
    1 << ((levels_of(polynomial.degree()) + usize::from(is_sparse)) / 2)
}

/// The bits by which an error in the power after this many levels grows, as a share of the result's size.
fn growth(polynomial: &Polynomial, depth: usize) -> i32 {
    let magnitudes = || polynomial.coefficients.iter().map(|own| own.abs());
    let power = 1 << depth;
    let grown = |(degree, magnitude): (usize, f64)| {
        magnitude * (degree * degree) as f64 / (power * power) as f64
    };
    let share =
        magnitudes().enumerate().skip(power).map(grown).sum::<f64>() / magnitudes().sum::<f64>();
    bits(share.max(f64::EPSILON))
}

/// The scales of one polynomial, in bits for a value of magnitude 1.
pub(super) struct Profile {
    pub(super) argument: i32,
    /// What each level divides by.
    pub(super) divisors: Vec<u32>,
    /// The scale that a power would have after the last level, and that of the result.
    pub(super) last_power: i32,
    pub(super) result: i32,
}

impl Profile {
    /// The argument and each piece get this `size`, and no power gets fewer than the `least` bits.
    pub(super) fn new(polynomial: &Polynomial, size: i32, least: i32) -> Self {
        let levels = levels_of(polynomial.degree());
        // An error in the argument counts only by the curve's slope, as one in the result would.
        let mut scales = vec![size];
        for depth in 1..=levels {
            let by_step = if depth == 1 {
                size - STEEPEST_STEP
            } else {
                scales[depth - 1] - STEEPEST_STEP
            };
            scales.push((size + growth(polynomial, depth)).max(by_step).max(least));
        }
        // Each level brings a square down from one scale to the next.
        let widest = WIDEST_PRIME as i32;
        let divisor = |ends: &[i32]| match 2 * ends[0] - ends[1] {
            own if (widest..=widest + NARROW_MISS).contains(&own) => WIDEST_PRIME,
            own => own.max(0) as u32,
        };
        // The last level also multiplies by the least giant step, whose larger scale leaves its piece a smaller one.
        let least_giant = (babies(polynomial).ilog2() as usize).clamp(1, levels);
        let result = size + (scales[least_giant] - scales[levels - 1]).max(0);
        Self {
            argument: size,
            divisors: scales.windows(2).map(divisor).collect(),
            last_power: scales[levels],
            result,
        }
    }
}
