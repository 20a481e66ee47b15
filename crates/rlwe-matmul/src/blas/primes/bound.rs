//! The error of one product in coefficient encoding, for all data inside stated bounds.
//!
//! `docs/error-bound.md` derives these terms. Only IEEE 754 operations are used, so that every
//! platform computes the same bound.

use cipherblas_kernels::pow2;
use cipherblas_rlwe::noise::TAIL;
use cipherblas_rlwe::slots::noise::{Model, PEAK, in_squares};

use super::{Packed, Rgsw, Transposition};
use crate::FactorBounds;

/// The deviation of rounding a coefficient at random.
const ROUNDING: f64 = 0.5;

/// Scaling both factors and the bias, and decoding, take fewer than 32 roundings of `f64`.
const FLOATS: f64 = pow2(-48);

/// The noise of one product of fresh inputs, with a bias added and the result shrunk. Deviations
/// are those of one coefficient.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    model: Model,
    factors: [FactorBounds; 2],
    /// The deviation of each factor's noise, as it meets one line of the other factor.
    noises: [f64; 2],
    /// The deviation of the sum of products of two noises.
    second_order: f64,
    /// The deviation that key switches add.
    late: f64,
    /// Whether one ciphertext is both factors, so that their noises are the same.
    twins: bool,
    /// What decoding multiplies the deviation of a coefficient by, and what `f64` adds to the result
    /// as a share of the largest.
    gain: f64,
    floats: f64,
    bias: f64,
}

impl Estimate {
    /// For [`Packed`] tiles. `model` is that of the top level, and `bias` the largest magnitude
    /// that is added.
    pub fn packed(model: Model, packed: Packed, factors: [FactorBounds; 2], bias: f64) -> Self {
        let [left, _, result] = packed.placements().map(|placement| placement.span());
        let own = factors.map(|factor| deviation(&model, factor));
        // Encryption noise fills every coefficient, so it meets all lines in a tile of the other.
        let lines =
            |side: usize| if factors[side].encrypted { result[1 - side] as f64 } else { 1.0 };
        let terms = factors[0].len.div_ceil(left[1]) as f64 * model.degree();
        let both = factors.iter().all(|factor| factor.encrypted);
        Self {
            model,
            factors,
            noises: [0, 1].map(|side| own[side] * lines(side).sqrt()),
            second_order: own[0] * own[1] * (PEAK * terms).sqrt(),
            late: if both { model.switch_variance().sqrt() } else { 0.0 },
            twins: false,
            gain: 1.0,
            floats: FLOATS,
            bias,
        }
    }

    /// The same for [`cc_mm`](super::cc_mm). The factors are `twins` if they are the same
    /// ciphertexts, as in xᵀ·x.
    pub fn cc_mm(
        model: Model,
        transposition: Transposition,
        (factors, twins): ([FactorBounds; 2], bool),
        bias: f64,
    ) -> Self {
        let noises = factors.map(|factor| deviation(&model, factor));
        // One transposition's noise is multiplied by the secret.
        let late = transposition.variance(&model) * (model.secret_square() + 1.0)
            + model.switch_variance();
        Self {
            model: if transposition == Transposition::Lightweight {
                model.below_last_prime()
            } else {
                model
            },
            factors,
            noises,
            second_order: noises[0] * noises[1] * (PEAK * factors[0].len as f64).sqrt(),
            late: late.sqrt(),
            twins,
            gain: 1.0,
            floats: FLOATS,
            bias,
        }
    }

    /// The same for an [`Rgsw`] matrix, whose P is the last one or two `primes`, times vectors.
    pub fn rgsw(model: Model, primes: usize, factors: [FactorBounds; 2], bias: f64) -> Self {
        let lower = (0..primes.min(2)).fold(model, |model, _| model.below_last_prime());
        let [own, fresh] = factors.map(|factor| deviation(&model, factor));
        let ratio = lower.modulus() / (model.modulus() / lower.modulus());
        let blocks = (factors[0].len as f64 / model.degree()).ceil();
        Self {
            model: lower,
            factors,
            noises: [ROUNDING, fresh],
            second_order: ROUNDING * fresh * (PEAK * factors[0].len as f64).sqrt(),
            late: (blocks * Rgsw::variance(&model, own * own, ratio)).sqrt(),
            twins: false,
            gain: 1.0,
            floats: FLOATS,
            bias,
        }
    }

    /// The same for a [`Batched`](super::Batched) product with this many rows.
    pub fn batched(model: Model, rows: usize, factors: [FactorBounds; 2], bias: f64) -> Self {
        // Values are in the slots of a subring, so even integers are rounded, after an FFT.
        let factors = factors.map(|factor| FactorBounds {
            integer: false,
            error: factor.error + model.float_share() * factor.norm,
            ..factor
        });
        let (own, slot) = (
            factors.map(|factor| deviation(&model, factor)),
            (model.degree() / rows as f64).sqrt(),
        );
        // The noise of an encrypted right factor is outside the subring, so it meets every row.
        let lines = if factors[1].encrypted { rows as f64 } else { 1.0 };
        let both = factors.iter().all(|factor| factor.encrypted);
        Self {
            model,
            factors,
            noises: [own[0] * slot, own[1] * slot * lines.sqrt()],
            second_order: own[0] * own[1] * (factors[0].len as f64 * model.degree()).sqrt(),
            late: if both { model.switch_variance().sqrt() } else { 0.0 },
            twins: false,
            gain: slot * PEAK.sqrt(),
            floats: 2.0 * model.float_share(),
            bias,
        }
    }

    fn largest_result(&self) -> f64 {
        self.factors[0].norm * self.factors[1].norm + self.bias
    }

    /// The scales of the two factors that leave the least error. Plain integers need none.
    pub fn scales(&self) -> [f64; 2] {
        // The rest of the modulus holds the noise, whose bound is checked afterwards.
        let product = 0.46 * self.model.modulus() / self.largest_result();
        let [left, right] = [0, 1].map(|side| self.noises[side] / self.factors[side].norm);
        let scales = match self.noises {
            [0.0, _] => [1.0, product],
            [_, 0.0] => [product, 1.0],
            _ => [left / right, right / left].map(|ratio| product.sqrt() * ratio.sqrt()),
        };
        if self.model.is_flooded() { scales.map(power_of_two_below) } else { scales }
    }

    /// The deviation of the random noise in an entry of the result.
    pub fn deviation(&self, scales: [f64; 2], kept_bits: [u32; 2]) -> f64 {
        self.deviation_with(scales, self.model.shrinking_deviation(kept_bits))
    }

    fn deviation_with(&self, scales: [f64; 2], shrinking: f64) -> f64 {
        let [left, right] = [0, 1].map(|side| {
            let other = self.factors[1 - side];
            self.noises[side] / scales[side]
                * (other.norm + other.error * (other.len as f64).sqrt())
        });
        let first_order = if self.twins { left + right } else { in_squares([left, right]) };
        let late = [self.second_order, self.late, ROUNDING, shrinking];
        in_squares([first_order, self.gain * in_squares(late) / (scales[0] * scales[1])])
    }

    /// The largest error. It holds for all entries at once, except with probability 2^-40. `None`
    /// means that a value could wrap around. Under a flooded model, it only tells whether integers
    /// are exact, which they are below 1/2.
    pub fn bound(&self, scales: [f64; 2], kept_bits: [u32; 2]) -> Option<f64> {
        let ([left, right], scale) = (self.factors, scales[0] * scales[1]);
        let (room, inner) = (self.model.modulus() / 2.0 * (1.0 - pow2(-20)), left.len as f64);
        let admits = |side: usize| {
            let (factor, scale) = (self.factors[side], scales[side]);
            let whole = self.noises[side] > 0.0 || scale == 1.0;
            // Any other scale would round the values, and leave a trace too large to flood.
            let is_clean = factor.integer && scale == power_of_two_below(scale);
            whole
                && (is_clean || !self.model.is_flooded())
                && scale.is_normal()
                && scale > 0.0
                && (factor.norm + factor.error) * scale + 1.0 < room
        };
        // The squares of one noise have a mean, and the chi-square tail adds to it.
        let squares = if self.twins {
            self.noises[0] * self.noises[1] * (2.0 * inner + 3.0 * PEAK)
        } else {
            0.0
        };
        let floats = self.floats * self.largest_result();
        let drift = inner.sqrt() * (left.error * right.norm + right.error * left.norm)
            + inner * left.error * right.error;
        let error = if self.model.is_flooded() {
            let noise = (TAIL * self.deviation_with(scales, 0.0) + drift) * scale + squares;
            let later = TAIL * self.model.shrinking_deviation(kept_bits) + floats * scale;
            self.model.half_step(noise, later) / scale
        } else {
            TAIL * self.deviation(scales, kept_bits) + squares / scale + drift + floats
        };
        let fits = admits(0)
            && admits(1)
            && scale.is_normal()
            && (self.largest_result() + error) * scale < room;
        fits.then_some(error)
    }
}

fn power_of_two_below(value: f64) -> f64 {
    f64::from_bits(value.to_bits() >> 52 << 52)
}

fn deviation(model: &Model, factor: FactorBounds) -> f64 {
    let in_slots = match factor {
        FactorBounds { encrypted: false, integer, .. } => {
            return if integer { 0.0 } else { ROUNDING };
        }
        FactorBounds { public_encryption: true, .. } => model.public_encryption(),
        _ => model.secret_encryption(),
    };
    in_slots / model.degree().sqrt()
}
