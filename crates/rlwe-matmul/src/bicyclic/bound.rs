//! The error of a chain of products on fresh inputs, for all data inside stated bounds.
//!
//! `docs/error-bound.md` derives these terms. Only IEEE 754 operations are used, so that every
//! platform computes the same bound.

use std::f64::consts::SQRT_2;

use cipherblas_base::{Error, Result};
use cipherblas_kernels::pow2;
use cipherblas_rlwe::readout::{Noise, Readout};
use cipherblas_rlwe::slots::noise::{Model, PEAK, in_squares};

use super::Chain;
use crate::FactorBounds;
use crate::bounds::{RESULT_SHARE, leaving_room, stored_bound};

/// The search for the scales starts with a ratio of 2^1000 between its ends, and each step takes
/// the square root of that ratio. These steps leave 2^(1000/2^24) < 1.0001.
const SEARCH_STEPS: usize = 24;

/// The noise of one [`Chain`] that is not rescaled, with a bias added and the result shrunk.
///
/// Product i multiplies the product so far, which for i = 0 is factor 0, by factor i + 1. A *line*
/// is what one slot of a product reads: a row of its left side, or a column of its right side.
/// A slot has two lanes, so a bound on one entry counts √2 times for a slot.
#[derive(Clone, Debug)]
pub struct Estimate {
    model: Model,
    factors: Vec<Factor>,
    products: Vec<Product>,
    /// The largest slot of the bias.
    bias: f64,
    /// Whether the key's holder has every factor.
    are_factors_known: bool,
}

/// One factor, as the product that reads it sees it.
#[derive(Clone, Copy, Debug)]
struct Factor {
    /// The 2-norm of a line, with both lanes.
    norm: f64,
    /// The slots in a line, padding included.
    terms: f64,
    /// The largest error that a slot has before it is encoded.
    error: f64,
    /// The deviation in a slot once it has been rotated. It is 0 for a plain factor.
    noise: f64,
    /// The 2-norm that rounding adds to a line, times the scale. It is 0 for an encrypted factor.
    rounding: f64,
    encrypted: bool,
}

/// One product of the chain.
#[derive(Clone, Copy, Debug)]
struct Product {
    /// The terms in one entry, padding included.
    terms: f64,
    /// From the bound on the left side to the 2-norm of its row. Factor 0 is bounded by rows, which
    /// makes this 1. An earlier product is bounded by entries, which makes it √k for k in a row.
    row_gain: f64,
    /// [`row_gain`](Self::row_gain) for a row with its padding.
    padded_row_gain: f64,
    /// The deviation that rotating an earlier product adds. Factor 0 counts its own rotations.
    rotation_noise: f64,
    /// The deviation that relinearisations, giant steps and the fold add.
    switch_noise: f64,
}

/// The largest slots of the result, without the bias.
struct Peaks {
    /// How many times as large as an entry a slot of junk can be. So can its error.
    junk_gain: f64,
    /// Among all, the junk after the entries included.
    any: f64,
}

/// What is known about the product so far under CKKS. All but the scale is in the units of the
/// values.
struct Partial {
    scale: f64,
    /// The 2-norm of a row of factor 0, and after that the largest entry.
    size: f64,
    /// The deviation of the random error in a slot.
    noise: f64,
    /// A bound on the other errors, as their root mean square along a line.
    drift: f64,
}

/// The terms in one entry of this `product`, padding included.
fn padded_terms(chain: &Chain, bounds: &[FactorBounds], product: usize) -> f64 {
    let tile_rows = chain.tiles()[product + 1].span()[0];
    bounds[product + 1].len.next_multiple_of(tile_rows) as f64
}

/// The deviation that this `product` adds to its left (0) or right (1) `side` by rotating it.
fn rotation_noise(model: &Model, chain: &Chain, product: usize, side: usize) -> f64 {
    let rotations = chain.shifts(product).of_factor(side);
    if rotations.iter().any(|&steps| steps != 0) {
        model.key_switch()
    } else {
        0.0
    }
}

impl Factor {
    fn new(model: &Model, chain: &Chain, bounds: &[FactorBounds], index: usize) -> Self {
        let own = bounds[index];
        // Factor 0 is the left side of product 0. Any other is the right side of the one before it.
        let side = usize::from(index > 0);
        let product = index - side;
        let has_two_lines = chain.tiles()[index].lanes().axis() == Some(side);
        let mut factor = Self {
            norm: if has_two_lines {
                SQRT_2 * own.norm
            } else {
                own.norm
            },
            terms: padded_terms(chain, bounds, product),
            error: SQRT_2 * own.error,
            noise: 0.0,
            rounding: 0.0,
            encrypted: own.encrypted,
        };
        if own.encrypted {
            let fresh = if own.public_encryption {
                model.public_encryption()
            } else {
                model.secret_encryption()
            };
            factor.noise = in_squares([fresh, rotation_noise(model, chain, product, side)]);
        } else {
            factor.rounding = model.encoding_norm(factor.terms);
        }
        factor
    }

    /// The [drift](Partial::drift) once it is encoded at this scale: its own error, that of the
    /// FFT in `f64`, and that of rounding into the ring.
    fn drift(&self, model: &Model, scale: f64) -> f64 {
        let floats = SQRT_2 * model.float_share() * self.norm;
        self.error + floats + self.rounding / self.terms.sqrt() / scale
    }

    /// Its deviation under BFV, if it is encrypted. Rounding a message into the ring is not random
    /// there, so it counts at its worst: 1/2 in each of N coefficients.
    fn bfv_noise(&self, model: &Model) -> Option<f64> {
        self.encrypted.then_some(self.noise + model.bfv_encoding())
    }
}

impl Product {
    fn new(model: &Model, chain: &Chain, bounds: &[FactorBounds], index: usize) -> Self {
        let right = bounds[index + 1];
        let left_is_encrypted = bounds[..=index].iter().any(|factor| factor.encrypted);
        let switches = chain
            .shifts(index)
            .late_switches(left_is_encrypted && right.encrypted);
        let mut product = Self {
            terms: padded_terms(chain, bounds, index),
            row_gain: 1.0,
            padded_row_gain: 1.0,
            rotation_noise: 0.0,
            switch_noise: 0.0,
        };
        if index > 0 {
            product.row_gain = (right.len as f64).sqrt();
            product.padded_row_gain = product.terms.sqrt();
            product.rotation_noise = rotation_noise(model, chain, index, 0);
        }
        if switches > 0 {
            product.switch_noise = switches as f64 * model.key_switch();
        }
        product
    }

    /// Multiplies `left` by the factor `right`, which is encoded at `right_scale`.
    fn apply(&self, model: &Model, left: Partial, right: &Factor, right_scale: f64) -> Partial {
        // From a root mean square along a line to the line's 2-norm.
        let root_terms = self.terms.sqrt();
        let right_drift = right.drift(model, right_scale);
        let left_norm = self.row_gain * left.size + root_terms * left.drift;
        let right_norm = right.norm + root_terms * right_drift;
        let left_noise = in_squares([left.noise, self.rotation_noise / left.scale]);
        let scale = left.scale * right_scale;

        // The entries in a row of an earlier product share noise, so theirs can line up.
        let from_left = left_noise * right_norm * self.padded_row_gain;
        // The right noise meets the left values together with their noise, taken at its peak.
        let noisy_left_norm = left_norm + root_terms * PEAK.sqrt() * left_noise;
        let from_right = right.noise / right_scale * noisy_left_norm;
        Partial {
            scale,
            size: left.size * (self.row_gain * right.norm),
            noise: in_squares([from_left, from_right, self.switch_noise / scale]),
            drift: root_terms * (left.drift * right_norm + right_drift * left_norm),
        }
    }
}

impl Estimate {
    /// `model` is that of the top level, and `bias` the largest magnitude that is added.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] unless `bounds` has one entry for each factor of the chain.
    pub fn new(model: Model, chain: &Chain, bounds: &[FactorBounds], bias: f64) -> Result<Self> {
        if bounds.len() != chain.tiles().len() {
            return Err(Error::Invalid(
                "each factor of a chain needs its bounds".into(),
            ));
        }
        let factor = |index| Factor::new(&model, chain, bounds, index);
        let product = |index| Product::new(&model, chain, bounds, index);
        Ok(Self {
            model,
            factors: (0..bounds.len()).map(factor).collect(),
            products: (0..bounds.len() - 1).map(product).collect(),
            bias: SQRT_2 * bias,
            are_factors_known: bounds
                .iter()
                .all(|own| own.encrypted && !own.public_encryption),
        })
    }

    /// Each product in turn, with its right factor.
    fn steps(&self) -> impl Iterator<Item = (&Product, &Factor)> {
        self.products.iter().zip(&self.factors[1..])
    }

    /// By the Cauchy–Schwarz inequality. A junk slot's rotations wrap around, so it reads parts of
    /// two lines of each factor, which makes each norm up to √2 times as large.
    fn peaks(&self) -> Peaks {
        let mut junk_gain = SQRT_2;
        let mut any = SQRT_2 * self.factors[0].norm;
        for (product, right) in self.steps() {
            junk_gain *= SQRT_2 * product.padded_row_gain / product.row_gain;
            any = any * product.padded_row_gain * SQRT_2 * right.norm;
        }
        Peaks { junk_gain, any }
    }

    /// The scale of each factor under CKKS, such that all add the same error.
    pub fn scales(&self) -> Vec<f64> {
        leaving_room(
            self.peaks().any + self.bias,
            |largest| self.scales_for(largest),
            |scales| self.real_noise(scales),
        )
    }

    fn scales_for(&self, largest: f64) -> Vec<f64> {
        let result_scale = RESULT_SHARE * self.model.modulus() / largest;
        // A factor adds this relative error, divided by its scale. So the scales are one multiple
        // of these: the largest for which their product stays within that of the result.
        let relative_error = |factor: &Factor| {
            let noise = factor.noise * self.model.blur_gain();
            (self.model.slot_bound(noise) + factor.rounding) / factor.norm
        };
        let scales = |multiple: f64| {
            self.factors
                .iter()
                .map(move |factor| relative_error(factor) * multiple)
        };
        // The multiple is a k-th root for k factors. IEEE 754 fixes the bits of square roots alone,
        // so it is found by bisecting its logarithm.
        let mut low = pow2(-500);
        let mut high = pow2(500);
        for _ in 0..SEARCH_STEPS {
            let middle = (low * high).sqrt();
            if scales(middle).product::<f64>() > result_scale {
                high = middle;
            } else {
                low = middle;
            }
        }
        scales(low).collect()
    }

    /// Whether the factors and the result fit the modulus under CKKS, if they have no noise.
    fn values_fit(&self, scales: &[f64]) -> bool {
        // Rounding into the ring adds up to 1 to a coefficient.
        let factor_fits = |(factor, &scale): (&Factor, &f64)| {
            scale.is_normal()
                && scale > 0.0
                && self.model.holds((factor.norm + factor.error) * scale + 1.0)
        };
        let result_scale: f64 = scales.iter().product();
        scales.len() == self.factors.len()
            && self.factors.iter().zip(scales).all(factor_fits)
            && result_scale.is_normal()
            && self
                .model
                .holds((self.peaks().any + self.bias) * result_scale)
    }

    /// The noise of the result under CKKS, and how that is decrypted. `None` means that a value
    /// would wrap around even with no noise.
    #[doc(hidden)]
    pub fn real_noise(&self, scales: &[f64]) -> Option<(Readout, Noise)> {
        if !self.values_fit(scales) {
            return None;
        }
        let model = &self.model;
        let first = &self.factors[0];
        let mut result = Partial {
            scale: scales[0],
            size: first.norm,
            noise: first.noise / scales[0],
            drift: first.drift(model, scales[0]),
        };
        for ((product, right), &right_scale) in self.steps().zip(&scales[1..]) {
            result = product.apply(model, result, right, right_scale);
        }

        // The bias is rounded into the ring.
        let deviation = in_squares([result.noise, model.encoding() / result.scale]);
        let peaks = self.peaks();
        let mut noise = Noise::new(deviation, result.drift, peaks.any + self.bias);
        noise.junk_gain = peaks.junk_gain;
        if self.are_factors_known {
            noise.junk = self.bias;
        }
        let readout = Readout::RealSlots {
            model: self.model,
            scale: result.scale,
        };
        Some((readout, noise))
    }

    /// The noise of the result under BFV, and how that is decrypted. Its peak is 0, because slots
    /// are right modulo p however large they are.
    #[doc(hidden)]
    pub fn exact_noise(&self, plain_modulus: u64) -> Option<(Readout, Noise)> {
        let readout = Readout::ExactSlots {
            model: self.model,
            plain_modulus,
        };
        let step = readout.scale();
        // Rounding the bias into the ring adds less than 1.
        let noise = Noise::new(self.bfv_noise(plain_modulus)? / step, 1.0 / step, 0.0);
        Some((readout, noise))
    }

    /// The largest error under CKKS. It holds for all entries at once, except with probability
    /// 2^-40. `None` means that a value could wrap around.
    pub fn real_bound(&self, scales: &[f64], kept_bits: [u32; 2]) -> Option<f64> {
        stored_bound(self.real_noise(scales), kept_bits)
    }

    /// Whether the noise under BFV leaves every slot right modulo p, except with probability 2^-40.
    pub fn is_exact(&self, plain_modulus: u64, kept_bits: [u32; 2]) -> bool {
        stored_bound(self.exact_noise(plain_modulus), kept_bits).is_some()
    }

    /// The deviation of the result under BFV, unless a product has two plain sides.
    fn bfv_noise(&self, plain_modulus: u64) -> Option<f64> {
        let model = &self.model;
        let mut noise = self.factors[0].bfv_noise(model);
        for (index, (product, right)) in self.steps().enumerate() {
            // A plaintext's values have a bounded mean square, which suffices for the last
            // product. An earlier one needs their peak, which is up to √N times the root of that.
            let is_last = index + 1 == self.products.len();
            let peak = if is_last { 1.0 } else { model.degree().sqrt() };
            let left = noise.map(|noise| noise + product.rotation_noise);
            let term = match (left, right.bfv_noise(model)) {
                (Some(left), Some(right)) => model.bfv_product(left, right, plain_modulus),
                (Some(only), None) | (None, Some(only)) => {
                    peak * model.bfv_plain_product(only, plain_modulus)
                }
                (None, None) => return None,
            };
            // The values can line up the noise of all terms, so those add without squares.
            noise = Some(product.terms * term + product.switch_noise);
        }
        noise
    }
}
