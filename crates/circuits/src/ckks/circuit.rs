//! Straight-line programs on one ciphertext, with the scale and the error of each value.

#![allow(missing_docs, reason = "the module is internal")]

use cipherblas_base::Result;
use cipherblas_rlwe::levelled::noise::PRODUCT_TAIL;

use super::chain::{Chain, require};

/// Step i gives value i + 1, and value 0 is the argument.
#[derive(Clone, Debug, Default)]
pub struct Circuit {
    pub steps: Vec<Step>,
}

/// A sum with whole numbers, which is relinearised and then divided by some primes.
#[derive(Clone, Debug)]
pub struct Step {
    pub products: Vec<[usize; 2]>,
    /// What each product is multiplied by.
    pub multiplier: f64,
    pub terms: Vec<(usize, f64)>,
    pub constant: f64,
    pub limbs: usize,
    pub drops: usize,
    /// The deviation of the noise that this adds.
    pub noise: f64,
}

impl Step {
    pub fn reads(&self) -> impl Iterator<Item = usize> {
        self.products
            .iter()
            .flatten()
            .copied()
            .chain(self.terms.iter().map(|&(term, _)| term))
    }
}

/// What is known of one value. Its errors are those that the circuit itself has added.
#[derive(Clone, Copy, Debug)]
pub struct Known {
    pub limbs: usize,
    pub scale: f64,
    pub magnitude: f64,
    pub error: f64,
}

/// A sum of values, in real numbers.
#[derive(Default)]
pub(super) struct Sum {
    /// The scales of each pair multiply to the same number.
    pub(super) products: Vec<[usize; 2]>,
    pub(super) factor: f64,
    pub(super) terms: Vec<(usize, f64)>,
    pub(super) constant: f64,
    /// A bound on its value, if one is known that is better than that of its parts.
    pub(super) magnitude: Option<f64>,
}

#[derive(Debug)]
pub struct Builder<'a> {
    pub(super) chain: &'a Chain,
    pub circuit: Circuit,
    pub known: Vec<Known>,
    /// For each step, the values that it reads, each with the most that it magnifies an error there.
    slopes: Vec<Vec<(usize, f64)>>,
}

impl<'a> Builder<'a> {
    /// Starts with value 1 as an argument at this `scale`, with its `range` mapped onto ±1. That takes no level.
    pub fn new(chain: &'a Chain, limbs: usize, scale: f64, range: [f64; 2]) -> Result<Self> {
        let radius = (range[1] - range[0]) / 2.0;
        let centre = range[0].midpoint(range[1]) / radius;
        let argument = Known {
            limbs,
            scale: scale * radius,
            magnitude: 1.0 + centre.abs(),
            error: 0.0,
        };
        let mut builder = Self {
            chain,
            circuit: Circuit::default(),
            known: vec![argument],
            slopes: Vec::new(),
        };
        let centred = Sum {
            terms: vec![(0, 1.0)],
            constant: -centre,
            magnitude: Some(1.0),
            ..Sum::default()
        };
        builder.push(centred, argument.scale, limbs, 0)?;
        Ok(builder)
    }

    /// Computes a `sum` at this `scale` and under this many `limbs`, and divides it by the last `drops` of those.
    pub(super) fn push(
        &mut self,
        sum: Sum,
        scale: f64,
        limbs: usize,
        drops: usize,
    ) -> Result<usize> {
        require(drops < limbs && scale.is_normal() && scale > 0.0)?;
        let mut magnitude = sum.constant.abs();
        let mut error = f64::from(sum.constant != 0.0) * 0.5 / scale;
        let mut slopes = Vec::new();
        let mut multiplier = 0.0;
        for pair in &sum.products {
            let [one, other] = pair.map(|value| self.known[value]);
            multiplier = (sum.factor * scale / (one.scale * other.scale)).round();
            magnitude += sum.factor * one.magnitude * other.magnitude;
            error += sum.factor
                * (one.magnitude * other.error
                    + other.magnitude * one.error
                    + one.error * other.error);
            slopes.push((pair[0], sum.factor * (other.magnitude + other.error)));
            slopes.push((pair[1], sum.factor * (one.magnitude + one.error)));
        }
        let mut terms = Vec::new();
        for &(value, coefficient) in &sum.terms {
            let own = self.known[value];
            let rounding = if scale == own.scale && coefficient == 1.0 {
                0.0
            } else {
                0.5 * own.scale / scale
            };
            terms.push((value, (coefficient * scale / own.scale).round()));
            magnitude += coefficient.abs() * own.magnitude;
            error += (coefficient.abs() + rounding) * own.error + rounding * own.magnitude;
            slopes.push((value, coefficient.abs() + rounding));
        }

        let noise = self.chain.lowering(limbs, drops, !sum.products.is_empty());
        let lowered = scale / self.chain.divisor(limbs, drops);
        let step = Step {
            products: sum.products,
            multiplier,
            terms,
            constant: (sum.constant * scale).round(),
            limbs,
            drops,
            noise,
        };
        let known = Known {
            limbs: limbs - drops,
            scale: lowered,
            magnitude: sum.magnitude.unwrap_or(magnitude),
            // The scales and the coefficients have been rounded by `f64`.
            error: error + PRODUCT_TAIL * noise / lowered + 16.0 * f64::EPSILON * magnitude,
        };
        let numbers =
            step.terms
                .iter()
                .map(|&(_, by)| by)
                .chain([multiplier, step.constant, known.error]);
        require(
            step.reads().all(|read| self.known[read].limbs >= limbs)
                && numbers.sum::<f64>().is_finite(),
        )?;
        self.circuit.steps.push(step);
        self.known.push(known);
        self.slopes.push(slopes);
        Ok(self.known.len() - 1)
    }

    /// The deviation of the part of a `value`'s error that depends on secrets.
    ///
    /// Divisions by different primes round independently, so their noises add in squares. Two steps at one level could
    /// have equal sums, so theirs add as they are.
    pub fn keyed(&self, value: usize) -> f64 {
        let mut growth = vec![0.0; value + 1];
        growth[value] = 1.0;
        let mut by_limbs = vec![0.0; self.known[0].limbs + 1];
        for own in (1..=value).rev() {
            let Known { limbs, scale, .. } = self.known[own];
            by_limbs[limbs] += growth[own] * self.circuit.steps[own - 1].noise / scale;
            for &(read, slope) in &self.slopes[own - 1] {
                growth[read] += growth[own] * slope;
            }
        }
        by_limbs.iter().map(|own| own * own).sum::<f64>().sqrt()
    }

    /// T_(a + b) = 2·T_a·T_b - T_(a - b), from the `factors` and from that `difference` unless it is T_0. It is lifted by a
    /// whole number, to end as near to the `wanted` scale as it can from below.
    pub fn push_chebyshev(
        &mut self,
        factors: [usize; 2],
        difference: Option<usize>,
        wanted: f64,
        [limbs, drops]: [usize; 2],
    ) -> Result<usize> {
        require(drops < limbs)?;
        let product = self.known[factors[0]].scale * self.known[factors[1]].scale;
        let lift = (wanted * self.chain.divisor(limbs, drops) / product)
            .floor()
            .max(1.0);
        let sum = Sum {
            products: vec![factors],
            factor: 2.0,
            terms: Vec::from_iter(difference.map(|value| (value, -1.0))),
            constant: if difference.is_none() { -1.0 } else { 0.0 },
            magnitude: Some(1.0),
        };
        self.push(sum, lift * product, limbs, drops)
    }
}
