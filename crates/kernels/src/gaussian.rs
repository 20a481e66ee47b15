//! Standard normal numbers by the Box–Muller transform, in constant time.
//!
//! It has no branch, table, division or square root, since the time of each can depend on its
//! argument. It uses no fused multiply-add either, so every instruction set gives the same bits.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2};

use crate::isa::dispatch;
use crate::{Isa, pow2};

const MANTISSA: u64 = (1 << 52) - 1;

/// The top 51 bits of a word, as a number strictly between 0 and 1.
#[inline(always)]
fn unit_interval(random: u64) -> f64 {
    f64::from_bits(1f64.to_bits() | random >> 12 | 1) - 1.0
}

/// The polynomial with these coefficients, from the constant one up. Its even and its odd terms are summed apart,
/// which halves the chain of dependent operations.
#[inline(always)]
fn horner<const COUNT: usize>(coefficients: [f64; COUNT], at: f64) -> f64 {
    let square = at * at;
    let mut sums = coefficients;
    for index in (0..COUNT - 2).rev() {
        sums[index] += sums[index + 2] * square;
    }
    sums[0] + sums[1] * at
}

/// The natural logarithm of a positive normal number.
#[inline(always)]
fn logarithm(value: f64) -> f64 {
    // value = m·2^e, for m from 1/√2 to √2.
    let shifted = value.to_bits() + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let exponent = f64::from_bits(pow2(52).to_bits() | shifted >> 52) - (pow2(52) + 1023.0);
    let mantissa = f64::from_bits((shifted & MANTISSA) + FRAC_1_SQRT_2.to_bits());

    // The line is within 2% of 1/(m + 1), and each of Newton's steps squares that.
    let sum = mantissa + 1.0;
    let mut reciprocal = 0.9851 - 0.2391 * sum;
    for _ in 0..3 {
        reciprocal *= 2.0 - sum * reciprocal;
    }
    // ln m = 2·artanh s, for s = (m − 1)/(m + 1), which is under 0.172 in magnitude.
    let ratio = (mantissa - 1.0) * reciprocal;
    const SERIES: [f64; 9] = [
        2.0,
        2.0 / 3.0,
        2.0 / 5.0,
        2.0 / 7.0,
        2.0 / 9.0,
        2.0 / 11.0,
        2.0 / 13.0,
        2.0 / 15.0,
        2.0 / 17.0,
    ];
    exponent * LN_2 + ratio * horner(SERIES, ratio * ratio)
}

/// The square root of a positive normal number.
#[inline(always)]
fn square_root(value: f64) -> f64 {
    // Halving and negating the bits does so to the exponent, which gives 1/√value within 4%.
    let mut inverse = f64::from_bits(0x5fe6_eb00_0000_0000 - (value.to_bits() >> 1));
    for _ in 0..4 {
        inverse *= 1.5 - 0.5 * value * inverse * inverse;
    }
    value * inverse
}

/// The cosine and the sine of twice an angle of at most π/4, by Taylor's series.
#[inline(always)]
fn on_the_circle(half_angle: f64) -> [f64; 2] {
    const COSINE: [f64; 8] = [
        1.0,
        -1.0 / 2.0,
        1.0 / 24.0,
        -1.0 / 720.0,
        1.0 / 40_320.0,
        -1.0 / 3_628_800.0,
        1.0 / 479_001_600.0,
        -1.0 / 87_178_291_200.0,
    ];
    const SINE: [f64; 7] = [
        1.0,
        -1.0 / 6.0,
        1.0 / 120.0,
        -1.0 / 5_040.0,
        1.0 / 362_880.0,
        -1.0 / 39_916_800.0,
        1.0 / 6_227_020_800.0,
    ];
    let square = half_angle * half_angle;
    let cosine = horner(COSINE, square);
    let sine = half_angle * horner(SINE, square);
    [(cosine - sine) * (cosine + sine), 2.0 * sine * cosine]
}

impl Isa {
    /// Turns an even number of random words into as many standard normal numbers. Word i gives a
    /// radius, and word i of the second half an angle. No number passes 8.5 in magnitude.
    pub fn gaussians(self, random: &[u64], out: &mut [f64]) {
        assert!(random.len() == out.len() && out.len().is_multiple_of(2));
        let (radii, angles) = random.split_at(out.len() / 2);
        let (firsts, seconds) = out.split_at_mut(radii.len());
        dispatch!(self, {
            // Each step is one long chain of operations. In a loop of its own, several of its turns overlap.
            for (square, &random) in firsts.iter_mut().zip(radii) {
                *square = -2.0 * logarithm(unit_interval(random));
            }
            for radius in &mut *firsts {
                *radius = square_root(*radius);
            }
            for index in 0..radii.len() {
                let radius = firsts[index];
                let half_angle = (unit_interval(angles[index]) - 0.5) * FRAC_PI_2;
                let [cosine, sine] = on_the_circle(half_angle);
                // Those angles fill the right half of the circle, and the lowest bit mirrors it.
                firsts[index] = f64::from_bits((radius * cosine).to_bits() ^ angles[index] << 63);
                seconds[index] = radius * sine;
            }
        })
    }
}
