//! The error of a chain of products on fresh inputs, for all data inside stated bounds.
//!
//! `docs/error-bound.md` derives these terms. Only IEEE 754 operations are used, so that every
//! platform computes the same bound.

use std::f64::consts::SQRT_2;

use cipherblas_base::{Error, Result};
use cipherblas_kernels::pow2;
use cipherblas_rlwe::slots::noise::{Model, PEAK, in_squares};

use super::Chain;
use crate::FactorBounds;

/// The noise of one [`Chain`] that is not rescaled, with a bias added and the result shrunk.
#[derive(Clone, Debug)]
pub struct Estimate {
    model: Model,
    factors: Vec<Factor>,
    products: Vec<Product>,
    bias: f64,
}

#[derive(Clone, Copy, Debug)]
struct Factor {
    /// The 2-norm of the slots that one slot of a product reads, with both lanes.
    norm: f64,
    error: f64,
    /// The deviation in a slot once it has been rotated.
    noise: f64,
    /// What rounding adds to the slots that one slot of a product reads, as a 2-norm. Only a plain
    /// factor has it, and then it has no noise.
    rounding: f64,
    encrypted: bool,
}

#[derive(Clone, Copy, Debug)]
struct Product {
    inner: f64,
    /// The terms in one entry, padding included.
    terms: f64,
    /// The deviation that rotating the product so far adds, if that is the left factor.
    early: f64,
    /// The deviation that relinearisations, giant steps and the fold add.
    late: f64,
}

impl Estimate {
    /// `model` is that of the top level, and `bias` the largest magnitude that is added.
    pub fn new(model: Model, chain: &Chain, bounds: &[FactorBounds], bias: f64) -> Result<Self> {
        if bounds.len() != chain.tiles().len() {
            return Err(Error::Invalid(
                "each factor of a chain needs its bounds".into(),
            ));
        }
        let rotation = |product: usize, side: usize| {
            let moves = chain
                .shifts(product)
                .of_factor(side)
                .iter()
                .any(|&steps| steps != 0);
            if moves { model.key_switch() } else { 0.0 }
        };
        let terms = |product: usize| {
            bounds[product + 1]
                .len
                .next_multiple_of(chain.tiles()[product + 1].span()[0]) as f64
        };
        let factor = |(at, of): (usize, &FactorBounds)| {
            let side = usize::from(at > 0);
            let fresh = match of.public_encryption {
                true => model.public_encryption(),
                false => model.secret_encryption(),
            };
            let secret = in_squares([fresh, rotation(at - side, side)]);
            let two_lines = chain.tiles()[at].lanes().axis() == Some(side);
            Factor {
                norm: if two_lines { SQRT_2 * of.norm } else { of.norm },
                error: SQRT_2 * of.error,
                noise: if of.encrypted { secret } else { 0.0 },
                rounding: if of.encrypted {
                    0.0
                } else {
                    model.encoding_norm(terms(at - side))
                },
                encrypted: of.encrypted,
            }
        };
        let product = |(at, right): (usize, &FactorBounds)| {
            let relinearised = right.encrypted && bounds[..=at].iter().any(|of| of.encrypted);
            let switches = chain.shifts(at).late_switches(relinearised);
            Product {
                inner: right.len as f64,
                terms: terms(at),
                early: if at == 0 { 0.0 } else { rotation(at, 0) },
                late: if switches == 0 {
                    0.0
                } else {
                    switches as f64 * model.key_switch()
                },
            }
        };
        Ok(Self {
            model,
            factors: bounds.iter().enumerate().map(factor).collect(),
            products: bounds[1..].iter().enumerate().map(product).collect(),
            bias: SQRT_2 * bias,
        })
    }

    fn steps(&self) -> impl Iterator<Item = (usize, (&Product, &Factor))> {
        self.products.iter().zip(&self.factors[1..]).enumerate()
    }

    /// The largest slot of the product that is valid, and the largest of all.
    fn peaks(&self) -> [f64; 2] {
        // A slot whose rotations wrap around reads parts of two rows and of two columns.
        let first = self.factors[0].norm;
        self.steps().fold(
            [first, SQRT_2 * first],
            |[valid, any], (at, (product, right))| {
                let lens = if at == 0 {
                    [1.0; 2]
                } else {
                    [product.inner, product.terms].map(f64::sqrt)
                };
                [
                    valid * lens[0] * right.norm,
                    any * lens[1] * SQRT_2 * right.norm,
                ]
            },
        )
    }

    /// The scale of each factor under CKKS, such that all add the same error.
    pub fn scales(&self) -> Vec<f64> {
        // The rest of the modulus holds the noise, whose bound is checked afterwards.
        let product = 0.46 * self.model.modulus() / (self.peaks()[1] + self.bias);
        let error = |factor: &Factor| self.model.slot_bound(factor.noise) + factor.rounding;
        let units = self
            .factors
            .iter()
            .map(|factor| error(factor) / factor.norm);
        let (mut low, mut high) = (pow2(-500), pow2(500));
        for _ in 0..24 {
            let middle = (low * high).sqrt();
            let scale: f64 = units.clone().map(|unit| unit * middle).product();
            *(if scale > product { &mut high } else { &mut low }) = middle;
        }
        units.map(|unit| unit * low).collect()
    }

    /// Whether the factors and the result fit the modulus under CKKS, if they have no noise.
    pub fn values_fit(&self, scales: &[f64]) -> bool {
        let admits = |(factor, &scale): (&Factor, &f64)| {
            scale.is_normal()
                && scale > 0.0
                && self.model.holds((factor.norm + factor.error) * scale + 1.0)
        };
        let scale: f64 = scales.iter().product();
        scales.len() == self.factors.len()
            && self.factors.iter().zip(scales).all(admits)
            && scale.is_normal()
            && self.model.holds((self.peaks()[1] + self.bias) * scale)
    }

    /// The largest error under CKKS. It holds for all entries at once, except with probability
    /// 2^-40. `None` means that a value could wrap around.
    pub fn real_bound(&self, scales: &[f64], kept_bits: [u32; 2]) -> Option<f64> {
        if !self.values_fit(scales) {
            return None;
        }
        let model = &self.model;
        let first = self.factors[0];
        // Errors are in the units of the values. `noise` is a deviation, and `drift` is a worst
        // case for the root mean square along a line.
        let encoded = |index: usize| {
            let factor = self.factors[index];
            let width = self.products[index.saturating_sub(1)].terms.sqrt();
            let floats = SQRT_2 * model.float_share() * factor.norm;
            factor.error + floats + factor.rounding / width / scales[index]
        };
        let mut scale = scales[0];
        let mut size = first.norm;
        let mut noise = first.noise / scale;
        let mut drift = encoded(0);
        for (at, (product, right)) in self.steps() {
            // The entries in a row of an earlier product share noise, so theirs can line up.
            let (width, row) = (
                product.terms.sqrt(),
                if at == 0 { 1.0 } else { product.inner.sqrt() },
            );
            let (left_noise, right_drift) =
                (in_squares([noise, product.early / scale]), encoded(at + 1));
            let (left_norm, right_norm) =
                (row * size + width * drift, right.norm + width * right_drift);
            scale *= scales[at + 1];
            noise = in_squares([
                left_noise * right_norm * if at == 0 { 1.0 } else { width },
                right.noise / scales[at + 1] * (left_norm + width * PEAK.sqrt() * left_noise),
                product.late / scale,
            ]);
            drift = width * (drift * right_norm + right_drift * left_norm);
            size *= row * right.norm;
        }
        let last = in_squares([model.encoding(), model.shrinking(kept_bits)]) / scale;
        let [valid, any] = self.peaks();
        // The bias is encoded, and the result decoded, by an FFT over all slots.
        let floats = 2.0 * model.float_share() * (any + self.bias);
        let error = model.slot_bound(in_squares([noise, last])) + drift + floats;
        // The slots past the result have errors in proportion to their values.
        let largest = any + self.bias + error * (any / valid);
        model.holds(largest * scale).then_some(error)
    }

    /// Whether the noise under BFV leaves every slot right modulo p, except with probability 2^-40.
    pub fn is_exact(&self, plain_modulus: u64, kept_bits: [u32; 2]) -> bool {
        let model = &self.model;
        // Rounding a message into the ring is not random, so it counts at its worst.
        let fresh = |factor: &Factor| {
            factor
                .encrypted
                .then_some(factor.noise + model.degree() / 2.0)
        };
        let noise =
            self.steps()
                .try_fold(fresh(&self.factors[0]), |left, (at, (product, right))| {
                    // A plaintext's values have a bounded mean square, which suffices for the last product.
                    let peak = if at + 1 == self.products.len() {
                        1.0
                    } else {
                        model.degree().sqrt()
                    };
                    let term = match (left.map(|noise| noise + product.early), fresh(right)) {
                        (Some(left), Some(right)) => model.bfv_product(left, right, plain_modulus),
                        (left, right) => {
                            peak * model.bfv_plain_product(left.or(right)?, plain_modulus)
                        }
                    };
                    Some(Some(product.terms * term + product.late))
                });
        noise.flatten().is_some_and(|noise| {
            model.is_exact(
                model.coefficient_bound(noise) + 1.0,
                kept_bits,
                plain_modulus,
            )
        })
    }
}
