//! The error of a tiled map on fresh inputs, for all data inside stated bounds.
//!
//! `docs/error-bound.md` derives these terms. Only IEEE 754 operations are used, so that every
//! platform computes the same bound.

use cipherblas_rlwe::readout::{Noise, Readout};
use cipherblas_rlwe::slots::noise::{Model, in_squares};

use super::{Hoisting, Steps, Tiling};
use crate::Bounds;
use crate::bounds::{RESULT_SHARE, leaving_room, stored_bound};

/// The noise of one tiled map, with a bias added and the result shrunk.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    model: Model,
    bounds: Bounds,
    /// The deviation in a baby step, which the weights multiply.
    baby_noise: f64,
    /// The deviation that giant steps and folds add after that.
    giant_noise: f64,
    /// The terms in one output, padding included.
    terms: f64,
    /// How much larger than one lane a slot can be.
    lane_factor: f64,
}

impl Estimate {
    /// `model` is that of the top level.
    pub fn new(
        model: Model,
        bounds: &Bounds,
        tiling: &Tiling,
        steps: Steps,
        hoisting: Hoisting,
    ) -> Self {
        let [_, lanes, _, _, runs] = tiling.counts();
        let baby_noise =
            steps.baby_noise(&model, model.encryption(bounds.public_encryption), hoisting);
        let giant_noise = steps.giant_noise(&model, runs);
        let terms = bounds.inner.next_multiple_of(tiling.inputs()) as f64;
        Self {
            model,
            bounds: *bounds,
            baby_noise,
            giant_noise,
            terms,
            lane_factor: (lanes as f64).sqrt(),
        }
    }

    /// The scales of the input and of the weights under CKKS that leave the least error.
    pub fn scales(&self) -> [f64; 2] {
        leaving_room(
            self.lane_factor * self.bounds.largest_result(),
            |largest| self.scales_for(largest),
            |&scales| self.real_noise(scales),
        )
    }

    fn scales_for(&self, largest: f64) -> [f64; 2] {
        let Bounds {
            input_norm,
            weight_norm,
            ..
        } = self.bounds;
        let result_scale = RESULT_SHARE * self.model.modulus() / largest;
        // The error is input_error/A + weight_error/B. For a fixed A·B it is least when the two are equal.
        let input_noise = self.baby_noise * self.model.blur_gain();
        let input_error = self.model.slot_bound(input_noise) * self.lane_factor * weight_norm;
        let weight_error = self.model.encoding_norm(self.terms) * input_norm;
        let mean_scale = result_scale.sqrt();
        let tilt = (input_error / weight_error).sqrt();
        [mean_scale * tilt, mean_scale / tilt]
    }

    /// Whether the input and the result fit the modulus under CKKS, if they have no noise.
    fn values_fit(&self, [input_scale, weight_scale]: [f64; 2]) -> bool {
        let scale = input_scale * weight_scale;
        let is_usable = |scale: f64| scale.is_normal() && scale > 0.0;
        let largest_result = self.lane_factor * self.bounds.largest_result() * scale;
        // Rounding into the ring adds up to 1 to a coefficient.
        let largest_input = self.bounds.input_norm * input_scale + 1.0;
        [input_scale, weight_scale, scale]
            .into_iter()
            .all(is_usable)
            && self.model.holds(largest_result)
            && self.model.holds(largest_input)
    }

    /// The noise of the result under CKKS, and how that is decrypted. `None` means that a value
    /// would wrap around even with no noise.
    #[doc(hidden)]
    pub fn real_noise(&self, scales: [f64; 2]) -> Option<(Readout, Noise)> {
        let model = self.model;
        let [input_scale, weight_scale] = scales;
        let scale = input_scale * weight_scale;
        let Bounds {
            inner, input_norm, ..
        } = self.bounds;
        let weight_norm = self.lane_factor * self.bounds.weight_norm;
        let largest = self.lane_factor * self.bounds.largest_result();

        // The input's noise meets the weights together with their rounding.
        let rounding = model.encoding_norm(self.terms);
        let deviation = in_squares([
            self.baby_noise * (weight_scale * weight_norm + rounding),
            self.giant_noise + model.encoding(),
        ]);
        // The error of each factor's FFT meets the other's 1-norm.
        let floats = 2.0 * model.float_share() * (inner as f64).sqrt() * input_norm * weight_norm;
        let drift = input_norm * rounding / weight_scale + floats;
        let mut noise = Noise::new(deviation / scale, drift, largest);
        // Spare outputs are zeros and spare slots copies, if spare vectors repeat one that is shown.
        noise.junk = 0.0;
        self.values_fit(scales)
            .then_some((Readout::RealSlots { model, scale }, noise))
    }

    /// The noise of the result under BFV, and how that is decrypted. The weights must be integers.
    #[doc(hidden)]
    pub fn exact_noise(&self, plain_modulus: u64) -> Option<(Readout, Noise)> {
        let model = self.model;
        let readout = Readout::ExactSlots {
            model,
            plain_modulus,
        };
        // The weights can line up the noise of all terms, and the roundings of the input.
        let products = self.terms * model.bfv_plain_product(self.baby_noise, plain_modulus);
        // An input errs by 1/2 in each of N coefficients, and those of the weights are below p/2.
        // Rounding the bias adds less than 1.
        let roundings = self.terms * model.degree() * plain_modulus as f64 / 4.0 + 1.0;
        let largest = self
            .bounds
            .largest_result()
            .max(self.bounds.input_norm)
            .max(self.bounds.weight_norm);
        let step = readout.scale();
        let noise = Noise::new(
            (products + self.giant_noise) / step,
            roundings / step,
            largest,
        );
        self.bounds.integer_weights.then_some((readout, noise))
    }

    /// The largest error under CKKS. It holds for all entries at once, except with probability
    /// 2^-40. `None` means that a value could wrap around.
    pub fn real_bound(&self, scales: [f64; 2], kept_bits: [u32; 2]) -> Option<f64> {
        stored_bound(self.real_noise(scales), kept_bits)
    }

    /// Whether every result under BFV is right, except with probability 2^-40.
    pub fn is_exact(&self, plain_modulus: u64, kept_bits: [u32; 2]) -> bool {
        stored_bound(self.exact_noise(plain_modulus), kept_bits).is_some()
    }
}
