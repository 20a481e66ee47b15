//! The error of one product in coefficient encoding, for all data inside stated bounds.
//!
//! `docs/error-bound.md` derives these terms. Only IEEE 754 operations are used, so that every
//! platform computes the same bound.

use std::f64::consts::SQRT_2;

use cipherblas_kernels::pow2;
use cipherblas_rlwe::noise::TAIL;
use cipherblas_rlwe::readout::{Noise, Readout};
use cipherblas_rlwe::slots::noise::{Model, PEAK, in_squares};

use super::{Packed, Rgsw, Transposition};
use crate::FactorBounds;
use crate::bounds::{RESULT_SHARE, leaving_room};

/// The deviation of rounding a coefficient at random. A fraction f has variance f·(1 - f) ≤ 1/4.
const ROUNDING: f64 = 0.5;

/// What `f64` adds, as a share of the largest result. Scaling both factors and the bias, and
/// decoding, take fewer than 32 roundings, and 32·2^-53 = 2^-48.
const FLOAT_SHARE: f64 = pow2(-48);

/// The noise of one product of fresh inputs, with a bias added and the result shrunk. Deviations
/// are those of one coefficient.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    model: Model,
    factors: [FactorBounds; 2],
    /// The deviation of each factor's noise, as it meets one line of the other factor.
    noises: [f64; 2],
    /// The deviation of one product of two noises.
    noise_product: f64,
    /// The number of such products in an entry.
    terms: f64,
    /// The 2-norm that rounding may add to a line of a plain factor, before its scale divides it.
    roundings: [f64; 2],
    /// Whether the result is rounded to integers when it is decrypted.
    exact: bool,
    /// The deviation that key switches add.
    switch_noise: f64,
    /// Whether one ciphertext is both factors, so that their noises are the same.
    twins: bool,
    /// The most that decoding multiplies the deviation of a coefficient by, and what it multiplies
    /// that of independent ones by.
    gain: f64,
    spread: f64,
    /// Whether the result is multiplied by spare primes, so that its scale is no power of two.
    is_lifted: bool,
    /// What `f64` adds to the result, as a share of the largest.
    float_share: f64,
    /// The largest magnitude that is added.
    bias: f64,
}

impl Estimate {
    /// Exact results from this size on have scales that are powers of two, and are decoded in two steps.
    #[doc(hidden)]
    pub const WIDE_INTEGER: f64 = pow2(46);

    /// The estimate for [`Packed`] tiles. `model` is that of the top level, and `bias` the largest
    /// magnitude that is added.
    pub fn packed(model: Model, packed: Packed, factors: [FactorBounds; 2], bias: f64) -> Self {
        let [rows, inner, columns] = packed.tile;
        let own = factors.map(|factor| fresh_deviation(&model, factor));
        // Encryption noise fills every coefficient, so it meets all lines in a tile of the other.
        let lines = |side: usize| {
            if factors[side].encrypted {
                [columns, rows][side] as f64
            } else {
                1.0
            }
        };
        let terms = factors[0].len.div_ceil(inner) as f64 * model.degree();
        Self {
            model,
            factors,
            noises: [0, 1].map(|side| own[side] * lines(side).sqrt()),
            noise_product: own[0] * own[1],
            terms,
            roundings: factors.map(coefficient_rounding),
            exact: false,
            switch_noise: in_squares([
                relinearisation_noise(&model, factors),
                packed.merge_variance(&model).sqrt(),
            ]),
            twins: false,
            gain: 1.0,
            spread: 1.0,
            is_lifted: false,
            float_share: FLOAT_SHARE,
            bias,
        }
    }

    /// The estimate for [`cc_mm`](super::cc_mm). The factors are `twins` if they are the same
    /// ciphertexts, as in xᵀ·x.
    pub fn cc_mm(
        model: Model,
        transposition: Transposition,
        (factors, twins): ([FactorBounds; 2], bool),
        bias: f64,
    ) -> Self {
        let noises = factors.map(|factor| fresh_deviation(&model, factor));
        // One transposition's noise is multiplied by the secret.
        let switch_variance = transposition.variance(&model) * (model.secret_square() + 1.0)
            + model.switch_variance();
        Self {
            model: if transposition == Transposition::Lightweight {
                model.below_last_prime()
            } else {
                model
            },
            factors,
            noises,
            noise_product: noises[0] * noises[1],
            terms: factors[0].len as f64,
            roundings: [0.0; 2],
            exact: false,
            switch_noise: switch_variance.sqrt(),
            twins,
            gain: 1.0,
            spread: 1.0,
            is_lifted: transposition == Transposition::Lightweight,
            float_share: FLOAT_SHARE,
            bias,
        }
    }

    /// The estimate for an [`Rgsw`] matrix, whose P is the last one or two `primes`, times vectors.
    pub fn rgsw(model: Model, primes: usize, factors: [FactorBounds; 2], bias: f64) -> Self {
        let lower = (0..primes.min(2)).fold(model, |model, _| model.below_last_prime());
        let [own, fresh] = factors.map(|factor| fresh_deviation(&model, factor));
        // Q/P, where the vectors have the modulus Q and the matrix has Q·P.
        let ratio = lower.modulus() / (model.modulus() / lower.modulus());
        let blocks = (factors[0].len as f64 / model.degree()).ceil();
        Self {
            model: lower,
            factors,
            noises: [ROUNDING, fresh],
            noise_product: ROUNDING * fresh,
            terms: factors[0].len as f64,
            roundings: [0.0; 2],
            exact: false,
            switch_noise: (blocks * Rgsw::variance(&model, own * own, ratio)).sqrt(),
            twins: false,
            gain: 1.0,
            spread: 1.0,
            is_lifted: true,
            float_share: FLOAT_SHARE,
            bias,
        }
    }

    /// The estimate for a [`Batched`](super::Batched) product with this many rows.
    pub fn batched(model: Model, rows: usize, factors: [FactorBounds; 2], bias: f64) -> Self {
        // Values are in the slots of a subring, so even integers are rounded, after an FFT.
        let factors = factors.map(|factor| FactorBounds {
            integer: false,
            error: factor.error + model.float_share() * factor.norm,
            ..factor
        });
        let own = factors.map(|factor| fresh_deviation(&model, factor));
        // A slot of the subring sums N/rows coefficients.
        let slot_gain = (model.degree() / rows as f64).sqrt();
        // The noise of an encrypted right factor is outside the subring, so it meets every row.
        let lines = if factors[1].encrypted {
            rows as f64
        } else {
            1.0
        };
        let terms = factors[0].len as f64;
        let rounding = model.encoding_norm(terms) / (rows as f64).sqrt();
        Self {
            model,
            factors,
            noises: [own[0] * slot_gain, own[1] * slot_gain * lines.sqrt()],
            noise_product: own[0] * own[1] * slot_gain * slot_gain * (rows as f64).sqrt(),
            terms,
            roundings: factors.map(|factor| if factor.encrypted { 0.0 } else { rounding }),
            exact: false,
            switch_noise: relinearisation_noise(&model, factors),
            twins: false,
            gain: slot_gain * PEAK.sqrt(),
            // An entry is the real part of a slot.
            spread: slot_gain / SQRT_2,
            is_lifted: false,
            float_share: 2.0 * model.float_share(),
            bias,
        }
    }

    /// Marks this as a product of integers, whose result is rounded to integers when it is decrypted.
    ///
    /// Such a result holds no trace of how a plain factor was rounded. So no later input can line
    /// up with that rounding, which then counts as random.
    #[must_use]
    pub fn exact(self) -> Self {
        Self {
            roundings: [0.0; 2],
            exact: true,
            ..self
        }
    }

    fn largest_result(&self) -> f64 {
        self.factors[0].norm * self.factors[1].norm + self.bias
    }

    /// The scales of the two factors that leave the least error. Plain integers need none.
    pub fn scales(&self) -> [f64; 2] {
        leaving_room(
            self.largest_result(),
            |largest| self.scales_for(largest),
            |&scales| self.noise(scales),
        )
    }

    /// Whether the noise under the integers of the result is hidden.
    fn hides_noise(&self) -> bool {
        self.model.is_flooded() || self.exact && self.model.defences().sanitising.is_some()
    }

    /// Whether the integers of the result are too large for `f64` to scale and decode them.
    fn is_wide(&self) -> bool {
        self.exact && self.largest_result() >= Self::WIDE_INTEGER
    }

    fn scales_for(&self, largest: f64) -> [f64; 2] {
        let product = RESULT_SHARE * self.model.modulus() / largest;
        // Each factor adds this relative error, divided by its scale. For a fixed product of the
        // scales, the sum is least when the two are equal.
        let [left, right] = [0, 1].map(|side| {
            let factor = self.factors[side];
            let gain = if factor.encrypted {
                self.model.blur_gain()
            } else {
                1.0
            };
            (gain * self.noises[side] + self.roundings[side] / TAIL) / factor.norm
        });
        let scales = match self.noises {
            [0.0, _] => [1.0, product],
            [_, 0.0] => [product, 1.0],
            _ => [left / right, right / left].map(|ratio| product.sqrt() * ratio.sqrt()),
        };
        if self.hides_noise() || self.is_wide() {
            scales.map(power_of_two_below)
        } else {
            scales
        }
    }

    /// The deviation of the random noise in an entry of the result.
    pub fn deviation(&self, scales: [f64; 2], kept_bits: [u32; 2]) -> f64 {
        self.deviation_with(scales, self.model.shrinking_deviation(kept_bits))
    }

    /// The deviation that each factor's noise gives, as it meets the other factor.
    fn first_order(&self, scales: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|side| {
            let other = self.factors[1 - side];
            self.noises[side] / scales[side]
                * (other.norm + other.error * (other.len as f64).sqrt())
        })
    }

    fn deviation_with(&self, scales: [f64; 2], shrinking: f64) -> f64 {
        let scale = scales[0] * scales[1];
        // Rounding the bias into the ring and shrinking come after the product.
        let after_product = self.gain * in_squares([ROUNDING, shrinking]) / scale;
        in_squares([
            self.of_product(scales, self.first_order(scales)),
            after_product,
        ])
    }

    /// The deviation of the product with its key switches, from the terms of the first order.
    fn of_product(&self, scales: [f64; 2], [left, right]: [f64; 2]) -> f64 {
        let first_order = if self.twins {
            left + right
        } else {
            in_squares([left, right])
        };
        let scale = scales[0] * scales[1];
        let second_order = self.second_order(left, self.noise_product / scale);
        in_squares([
            first_order,
            second_order,
            self.gain * self.switch_noise / scale,
        ])
    }

    /// What the product of the two noises adds in squares, where the left noise alone gives the
    /// deviation `left` and one such product has the deviation `each`.
    fn second_order(&self, left: f64, each: f64) -> f64 {
        // In a subring each value is the real part of a slot, which has half the variance that is
        // counted. The other half covers the terms that share noise.
        if self.gain > 1.0 {
            return each * (PEAK * self.terms).sqrt();
        }
        // The left noise multiplies w + e, for a line w of the right factor and its noise e of
        // deviation β. Then |w + e|² ≤ |w|² + 2·|w|·TAIL·β + β²·(√terms + TAIL)².
        let shared = (2.0 * TAIL * left).sqrt() * each.sqrt();
        in_squares([shared, each * (self.terms.sqrt() + TAIL)])
    }

    /// Whether the factors and the result fit the modulus at these scales, if they have no noise.
    fn values_fit(&self, scales: [f64; 2]) -> bool {
        let admits = |side: usize| {
            let factor = self.factors[side];
            let scale = scales[side];
            // Plain integers count as free of error, which they are only at the scale 1.
            let is_covered = self.noises[side] > 0.0 || scale == 1.0;
            // Any other scale would round the values, and leave a trace too large to flood.
            let is_clean = factor.integer && scale == power_of_two_below(scale);
            is_covered
                && (is_clean || !self.model.is_flooded())
                && scale.is_normal()
                && scale > 0.0
                && self
                    .model
                    .holds((factor.norm + factor.error + factor.offset) * scale + 1.0)
        };
        let scale = scales[0] * scales[1];
        admits(0)
            && admits(1)
            && scale.is_normal()
            && self.model.holds(self.largest_result() * scale)
    }

    /// The noise of the result, and how that is decrypted. `None` means that a value would wrap
    /// around even with no noise.
    pub fn noise(&self, scales: [f64; 2]) -> Option<(Readout, Noise)> {
        let [left, right] = self.factors;
        let scale = scales[0] * scales[1];
        let inner = left.len as f64;
        // The squares of one noise have a mean, and the chi-square tail adds to it.
        let squares = if self.twins {
            self.noises[0] * self.noises[1] * (2.0 * inner + 3.0 * PEAK)
        } else {
            0.0
        };
        // Each factor's own error meets the other's 1-norm, and then the other's error.
        let inherited = inner.sqrt() * (left.error * right.norm + right.error * left.norm)
            + inner * left.error * right.error;
        let rounding =
            self.roundings[0] / scales[0] * right.norm + self.roundings[1] / scales[1] * left.norm;
        let mut drift = inherited + rounding + squares / scale;
        // Scaling an integer by anything but a power of two rounds it, and that must be hidden too.
        let is_clean = !self.is_lifted && scales == scales.map(power_of_two_below);
        if self.hides_noise() && !is_clean {
            drift += FLOAT_SHARE * self.largest_result();
        }
        // An input and its offset are scaled apart, and may both be far larger than their sum.
        if !(self.exact && is_clean) {
            drift +=
                FLOAT_SHARE * inner.sqrt() * (left.offset * right.norm + right.offset * left.norm);
        }
        // Only a subring's slots are decoded by an FFT.
        let is_decoded_exactly = self.is_wide() && is_clean && self.gain == 1.0;
        let mut noise = Noise::new(
            self.deviation_with(scales, 0.0),
            drift,
            self.largest_result(),
        );
        // The server knows how it has rounded a plain factor.
        let [of_left, of_right] = self.first_order(scales);
        let secret_parts = [
            of_left * f64::from(left.encrypted),
            of_right * f64::from(right.encrypted),
        ];
        noise.keyed = self.of_product(scales, secret_parts) + squares / scale;
        // Spare rows and matrices of a batch are zeros, so they give the bias alone.
        noise.junk = self.bias;
        let readout = Readout::Coefficients {
            model: self.model,
            scale,
            gain: self.gain,
            spread: self.spread,
            float_share: if is_decoded_exactly {
                0.0
            } else {
                self.float_share
            },
            exact: self.exact,
        };
        self.values_fit(scales).then_some((readout, noise))
    }

    /// The largest error. It holds for all entries at once, except with probability 2^-40. `None`
    /// means that a value could wrap around. Under a flooded model, it only tells whether integers
    /// are exact, which they are below 1/2.
    pub fn bound(&self, scales: [f64; 2], kept_bits: [u32; 2]) -> Option<f64> {
        let estimate = Self {
            exact: self.exact || self.model.is_flooded(),
            ..*self
        };
        let (readout, noise) = estimate.noise(scales)?;
        readout.error(readout.stored(noise, kept_bits)?)
    }
}

/// The 2-norm that rounding adds to a line of plain reals in the coefficients, at worst.
///
/// They are rounded once for many products, so an input can line up with the errors. Rounding to
/// the nearest adds up to √k/2. An engine's encoder rounds at random, which adds up to √k, and
/// passes (√k + TAIL)/2 only with the probability of any other tail.
fn coefficient_rounding(factor: FactorBounds) -> f64 {
    let root = (factor.len as f64).sqrt();
    if factor.encrypted || factor.integer {
        0.0
    } else {
        root.min((root + TAIL) / 2.0)
    }
}

/// Clears the 52 bits of the mantissa.
fn power_of_two_below(value: f64) -> f64 {
    f64::from_bits(value.to_bits() >> 52 << 52)
}

/// The deviation in one coefficient of a factor that has just been encrypted or encoded.
fn fresh_deviation(model: &Model, factor: FactorBounds) -> f64 {
    if !factor.encrypted {
        return if factor.integer { 0.0 } else { ROUNDING };
    }
    let in_slots = if factor.public_encryption {
        model.public_encryption()
    } else {
        model.secret_encryption()
    };
    let fresh = in_slots / model.degree().sqrt();
    // An offset is rounded at random, and anew for each product.
    if factor.offset > 0.0 {
        in_squares([fresh, ROUNDING])
    } else {
        fresh
    }
}

/// The deviation that relinearising adds, which only a product of two encrypted factors needs.
fn relinearisation_noise(model: &Model, factors: [FactorBounds; 2]) -> f64 {
    if factors.iter().all(|factor| factor.encrypted) {
        model.switch_variance().sqrt()
    } else {
        0.0
    }
}
