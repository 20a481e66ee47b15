//! The noise of a result, what shrinking adds to it, and the bound that follows.

use std::f64::consts::FRAC_1_SQRT_2;

use cipherblas_kernels::pow2;

use crate::model::{MARGIN, Model, in_squares};
use crate::noise::{self, TAIL};
use crate::{Encoding, Params};

/// The deviations that an exact result in the coefficients allows for. It has no plain reals, whose
/// rounding could fail its bound. That leaves each of 2^32 entries 2·exp(-10.15²/2) < 2^-73.3, and
/// the whole under 2^-40.
const EXACT_TAIL: f64 = 10.15;

/// What `f64` adds modulo a power of two, as a share of the largest result. Scaling the input and
/// the bias and decoding the phase take fewer than 16 roundings, and 16·2^-53 = 2^-49.
const POWER_OF_TWO_FLOAT_SHARE: f64 = pow2(-49);

/// What is known of the error in every entry of an encrypted value, in the units of its entries.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Noise {
    /// The deviation of the random part.
    pub deviation: f64,
    /// A bound on the part that is not random.
    pub drift: f64,
    /// The largest number in any slot or coefficient, whether or not that holds an entry.
    pub peak: f64,
    /// How many times as large the error may be where there is no entry.
    pub junk_gain: f64,
    /// The most that a slot with no entry differs from what the key's holder can work out from the
    /// entries and its own operands, errors aside.
    pub junk: f64,
    /// What a cover of those slots adds to a coefficient.
    pub cover: f64,
    /// The root mean square of all error that depends on the secret or on the errors of keys and
    /// inputs, but for [`stretched`](Self::stretched).
    pub keyed: f64,
    /// The deviation of an input's errors, times the most that the computation stretches any vector
    /// of them. It is 0 if they count as [`keyed`](Self::keyed).
    pub stretched: f64,
}

impl Noise {
    /// The noise of a value whose other slots or coefficients err no more than its entries.
    pub fn new(deviation: f64, drift: f64, peak: f64) -> Self {
        Self {
            deviation,
            drift,
            peak,
            junk_gain: 1.0,
            junk: peak,
            cover: 0.0,
            keyed: deviation,
            stretched: 0.0,
        }
    }

    pub(super) fn with_random(self, deviation: f64) -> Self {
        Self {
            deviation: in_squares([self.deviation, deviation]),
            ..self
        }
    }

    /// Counts a part of the random noise as [`keyed`](Self::keyed) too.
    pub(super) fn with_keyed(self, deviation: f64) -> Self {
        Self {
            keyed: in_squares([self.keyed, deviation]),
            ..self
        }
    }

    pub(super) fn with_drift(self, drift: f64) -> Self {
        Self {
            drift: self.drift + drift,
            ..self
        }
    }
}

/// How decrypting turns a phase into entries.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Readout {
    /// Each entry is a coefficient modulo a power of two.
    PowerOfTwo {
        /// The ring and the modulus.
        params: Params,
        /// That of the result.
        encoding: Encoding,
    },
    /// Each entry is the real or the imaginary part of a slot under CKKS.
    RealSlots {
        /// That of the result's level.
        model: Model,
        /// What the entries are multiplied by in the ring.
        scale: f64,
    },
    /// Each entry is a slot under BFV.
    ExactSlots {
        /// That of the result's level.
        model: Model,
        /// The prime p.
        plain_modulus: u64,
    },
    /// Each entry is a coefficient modulo primes, or a slot of a subring.
    Coefficients {
        /// That of the result's level.
        model: Model,
        /// What the entries are multiplied by in the ring.
        scale: f64,
        /// The most that decoding multiplies the deviation of a coefficient by.
        gain: f64,
        /// What it multiplies that of independent coefficients by.
        spread: f64,
        /// What `f64` adds to an entry, as a share of the largest.
        float_share: f64,
        /// Whether the entries are rounded to integers.
        exact: bool,
    },
}

impl Readout {
    /// Whether the entries are rounded to integers.
    pub fn is_exact(&self) -> bool {
        match *self {
            Self::PowerOfTwo { encoding, .. } => encoding.integer_bits().is_some(),
            Self::RealSlots { .. } => false,
            Self::ExactSlots { .. } => true,
            Self::Coefficients { exact, .. } => exact,
        }
    }

    /// What an entry of 1 is in the ring. Modulo a power of two, that is a fraction of the modulus.
    pub fn scale(&self) -> f64 {
        match *self {
            Self::PowerOfTwo { encoding, .. } => encoding.scale(),
            Self::RealSlots { scale, .. } | Self::Coefficients { scale, .. } => scale,
            Self::ExactSlots {
                model,
                plain_modulus,
            } => model.modulus() / plain_modulus as f64,
        }
    }

    /// The [deviation](Noise::deviation) of independent coefficients, over their own.
    pub(super) fn spread(&self) -> f64 {
        match *self {
            Self::PowerOfTwo { .. } => 1.0,
            Self::RealSlots { model, .. } | Self::ExactSlots { model, .. } => model.degree().sqrt(),
            Self::Coefficients { spread, .. } => spread,
        }
    }

    /// A bound on the error in every entry, before `f64` adds to it.
    pub fn worst(&self, noise: Noise) -> f64 {
        let tail = match *self {
            Self::RealSlots { .. } => TAIL * FRAC_1_SQRT_2,
            Self::ExactSlots { model, .. } => model.coefficient_bound(1.0),
            Self::Coefficients { exact: true, .. } => EXACT_TAIL,
            Self::PowerOfTwo { .. } | Self::Coefficients { .. } => TAIL,
        };
        tail * noise.deviation + noise.drift
    }

    /// The noise once only the top bits of each mask and body are kept. `None` means that no format
    /// keeps these bits.
    pub fn shrunk(&self, noise: Noise, kept_bits: [u32; 2]) -> Option<Noise> {
        let scale = self.scale();
        Some(match *self {
            Self::PowerOfTwo { params, encoding } => {
                let widths = encoding.integer_bits().unwrap_or(1)..=params.log_q();
                if !kept_bits.iter().all(|bits| widths.contains(bits)) {
                    return None;
                }
                let of_masks = noise::shrinking(params, [kept_bits[0], params.log_q()]);
                noise
                    .with_random(noise::shrinking(params, kept_bits).sqrt() / scale)
                    .with_keyed(of_masks.sqrt() / scale)
            }
            Self::RealSlots { model, .. } => noise
                .with_random(model.shrinking(kept_bits) / scale)
                .with_keyed(self.spread() * model.mask_rounding(kept_bits) / scale),
            // A body is rounded to the nearest here, which is not independent of its noise.
            Self::ExactSlots { model, .. } => {
                noise.with_drift(model.exact_shrinking(kept_bits) / scale)
            }
            Self::Coefficients { model, gain, .. } => noise
                .with_random(gain * model.shrinking_deviation(kept_bits) / scale)
                .with_keyed(self.spread() * model.mask_rounding(kept_bits) / scale),
        })
    }

    /// The largest error before any rounding to integers. It holds for all entries at once, except
    /// with probability 2^-40. `None` means that a value could wrap around.
    pub fn error(&self, noise: Noise) -> Option<f64> {
        let float_share = match *self {
            Self::PowerOfTwo { .. } if !self.is_exact() => POWER_OF_TWO_FLOAT_SHARE,
            Self::PowerOfTwo { .. } | Self::ExactSlots { .. } => 0.0,
            // A plain term is encoded, and the result decoded, by an FFT over all slots.
            Self::RealSlots { model, .. } => 2.0 * model.float_share(),
            Self::Coefficients { float_share, .. } => float_share,
        };
        let error = self.worst(noise) + float_share * noise.peak;
        let largest = match self {
            // These integers are right modulo their range, so their noise may wrap around.
            Self::PowerOfTwo { .. } | Self::ExactSlots { .. } if self.is_exact() => noise.peak,
            _ => noise.peak + noise.cover + noise.junk_gain * error,
        };
        (error.is_finite() && self.holds(largest)).then_some(error)
    }

    /// Whether entries up to this magnitude decrypt without wrapping around.
    pub fn holds(&self, magnitude: f64) -> bool {
        match *self {
            Self::PowerOfTwo { .. } => magnitude * self.scale() < 0.5,
            Self::ExactSlots { plain_modulus, .. } => 2.0 * magnitude < plain_modulus as f64,
            Self::RealSlots { model, scale } | Self::Coefficients { model, scale, .. } => {
                model.holds(magnitude * scale)
            }
        }
    }

    /// The bound on the decrypted entries, which is 0 for integers. `None` means that nothing can
    /// be promised: a value could wrap around, or an integer could be wrong.
    pub fn bound(&self, noise: Noise) -> Option<f64> {
        let error = self.error(noise)?;
        if self.is_exact() {
            (error * (1.0 + MARGIN) < 0.5).then_some(0.0)
        } else {
            Some(error)
        }
    }

    /// A bound that holds even if the noise wraps around. A coefficient decrypts to at most Q/2, so
    /// an entry is at most N·Q/2 over the scale, and so is the right one if it fits.
    pub fn bound_of_any_value(&self, noise: Noise) -> Option<f64> {
        let (Self::RealSlots { model, scale } | Self::Coefficients { model, scale, .. }) = *self
        else {
            return None;
        };
        (!self.is_exact() && self.holds(noise.peak))
            .then(|| model.degree() * (model.modulus() / scale))
    }
}
