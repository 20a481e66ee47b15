//! The widths of each [defence](crate::defence), and the noise that it adds.

use std::f64::consts::SQRT_2;

use cipherblas_kernels::pow2;

use super::bound::{Noise, Readout};
use crate::defence::{
    Budget, COVER_GAIN, Defences, REQUEST_REPLIES, Sanitising, hint_width, zero_variance,
};
use crate::model::{MARGIN, in_squares};
use crate::noise::{self, TAIL, flood_width};

/// A flood takes at most this share of the step between two integers.
const FLOOD_SHARE: f64 = 0.25;

/// The widths that refresh one result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Refresh {
    /// The deviation of the error in each integer coefficient of the body.
    pub error_width: f64,
    /// That of the cover in each coordinate that is no entry, in the units of the entries. It is 0
    /// where such coordinates are erased.
    pub cover_width: f64,
}

impl Readout {
    fn degree(&self) -> f64 {
        match *self {
            Self::PowerOfTwo { params, .. } => params.degree() as f64,
            Self::RealSlots { model, .. }
            | Self::ExactSlots { model, .. }
            | Self::Coefficients { model, .. } => model.degree(),
        }
    }

    /// What an entry of 1 is as an integer in the ring.
    fn integer_scale(&self) -> f64 {
        match *self {
            Self::PowerOfTwo { params, .. } => self.scale() * pow2(params.log_q() as i32),
            _ => self.scale(),
        }
    }

    /// The noise once a fresh encryption of zero and a flood have been added. `None` means that
    /// the flood would not hide the old noise in this many `values`. Only integers can be flooded.
    pub fn flooded(&self, noise: Noise, values: u64) -> Option<Noise> {
        let scale = self.scale();
        let values = values as f64;
        let (noise, hides) = match *self {
            Self::PowerOfTwo { params, .. } => {
                let noise = noise.with_random(noise::public_encryption(params).sqrt() / scale);
                let needed = flood_width(noise.deviation, values, params.log_q());
                (noise, needed < FLOOD_SHARE)
            }
            Self::RealSlots { .. } => return None,
            Self::ExactSlots { model, .. } | Self::Coefficients { model, .. } => {
                let drift = self.worst(noise) + model.clearing() / scale;
                let needed = flood_width(drift, values, model.modulus_bits());
                let noise = Noise {
                    deviation: 0.0,
                    drift,
                    ..noise
                };
                // The flood's width is a power of two, so it may be only half of its share.
                (noise, needed * (1.0 + MARGIN) < FLOOD_SHARE / 2.0)
            }
        };
        (hides && self.is_exact()).then(|| noise.with_drift(FLOOD_SHARE))
    }

    /// The noise once the coordinates with no entry are covered, and the width of that cover.
    fn covered(&self, mut noise: Noise) -> (Noise, f64) {
        // One coefficient of a cover has its deviation over this.
        let (model, dilution) = match *self {
            Self::RealSlots { model, .. } => (model, self.spread() / SQRT_2),
            Self::Coefficients { model, spread, .. } if spread > 1.0 => (model, spread),
            // Uniform values erase the rest, and their encoding rounds twice.
            Self::ExactSlots { .. } => return (noise.with_drift(1.0 / self.scale()), 0.0),
            _ => return (noise, 0.0),
        };
        // A copy differs from its entry by the errors of both.
        let error = self.worst(noise) + 2.0 * model.float_share() * noise.peak;
        let width = COVER_GAIN * (noise.junk + 2.0 * noise.junk_gain * error);
        noise.cover = TAIL * width / dilution;
        // An FFT errs in proportion to the root mean square of its slots, which for a cover is under
        // twice its width. The server does one, and the client another.
        let floats = 2.0 * model.float_share() * 2.0 * width;
        let rounding = self.spread() / 2.0 / self.scale();
        (noise.with_drift(floats).with_random(rounding), width)
    }

    /// The noise once a result has been cleared and given a fresh mask, which this many `secrets`
    /// share, and the widths to do that with.
    pub fn refreshed(&self, noise: Noise, secrets: usize) -> (Noise, Refresh) {
        let (noise, cover_width) = self.covered(noise);
        let unit = self.integer_scale().recip();
        let per_coefficient = self.spread() * unit;

        // The noise under an integer is no part of the result, so it is covered too.
        let old_noise = match self {
            _ if !self.is_exact() => 0.0,
            Self::ExactSlots { .. } => noise.deviation / per_coefficient + noise.drift / unit,
            _ => (noise.deviation + noise.drift) / per_coefficient,
        };
        let error_width = hint_width(self.degree(), secrets).max(COVER_GAIN * old_noise);
        let zero = match *self {
            Self::PowerOfTwo { params, .. } => {
                noise::public_encryption(params).sqrt() / self.scale()
            }
            Self::RealSlots { model, .. } | Self::ExactSlots { model, .. } => {
                model.public_encryption() * unit
            }
            Self::Coefficients { model, gain, .. } => gain * model.zero_variance().sqrt() * unit,
        };
        // Rounding the Gaussian error adds less than 1 to its width. The server knows u and e1, so to
        // it the rest is a function of the key.
        let refreshed = noise
            .with_random(in_squares([zero, (error_width + 1.0) * per_coefficient]))
            .with_keyed(zero_variance(self.degree()).sqrt() * per_coefficient);
        let widths = Refresh {
            error_width,
            cover_width,
        };
        (refreshed, widths)
    }

    /// The noise once decrypting has added a blur for this `budget`, and the deviation of that blur in
    /// each integer coefficient.
    pub fn blurred(&self, noise: Noise, budget: Budget) -> (Noise, f64) {
        let gain = budget.gain(self.degree());
        // All replies to a request together then halve the variance of its errors at most.
        let input_gain = match budget {
            Budget::Request { .. } => REQUEST_REPLIES.sqrt(),
            Budget::Key | Budget::Counted(_) => gain,
        };
        let deviation = in_squares([gain * noise.keyed, input_gain * noise.stretched]);
        let per_coefficient = self.spread() / self.integer_scale();
        // Rounding a narrower Gaussian to integers would leave mostly zeros.
        let width = (deviation / per_coefficient).max(4.0);
        (noise.with_random((width + 1.0) * per_coefficient), width)
    }

    /// The noise of a result that is sanitised, shrunk to these bits and then blurred, as far as its
    /// `defences` say.
    pub fn defended(&self, noise: Noise, defences: Defences, kept_bits: [u32; 2]) -> Option<Noise> {
        let noise = match defences.sanitising {
            None => noise,
            Some(Sanitising::Refresh { secrets }) => self.refreshed(noise, secrets).0,
            Some(Sanitising::Flood { values }) => self.flooded(noise, values)?,
        };
        let noise = self.shrunk(noise, kept_bits)?;
        let blurred = |budget| self.blurred(noise, budget).0;
        Some(defences.budget.map_or(noise, blurred))
    }

    /// The [defences](crate::slots::noise::Model::defences) of its model, if it has one.
    fn defences(&self) -> Defences {
        match self {
            Self::PowerOfTwo { .. } => Defences::default(),
            Self::RealSlots { model, .. }
            | Self::ExactSlots { model, .. }
            | Self::Coefficients { model, .. } => model.defences(),
        }
    }

    /// The noise of a result with the defences of its model, shrunk to these bits.
    pub fn stored(&self, noise: Noise, kept_bits: [u32; 2]) -> Option<Noise> {
        self.defended(noise, self.defences(), kept_bits)
    }

    /// The largest number that the modulus must hold under those defences, errors aside.
    pub fn covered_peak(&self, noise: Noise) -> f64 {
        match self.defences().sanitising {
            Some(Sanitising::Refresh { .. }) => noise.peak + self.covered(noise).0.cover,
            _ => noise.peak,
        }
    }
}
