//! Chooses the scale of each value, and where to rescale.
//!
//! Under CKKS, a ciphertext holds its values times a *scale*, and a product multiplies the scales.
//! *Rescaling* divides a ciphertext by the top prime of its modulus, which makes the scale small
//! again and uses that prime up. A value's *depth* is the number of primes that it has used up.
//!
//! The *precision* is the number of bits by which each factor is larger than its noise. A value is
//! rescaled only when it is about to be multiplied. Under BFV every scale is 1, and nothing is
//! rescaled.
//!
//! Only IEEE 754 operations are used, so that every platform makes the same choices.

use std::collections::HashMap;

use cipherblas_formula::graph::View;
use cipherblas_formula::magnitude::{exponent_of, power_of_two};

use super::instruction::{Instruction, Kind};
use crate::problem::Problem;

/// [`bits`] steps up at 2^(k − 0.3), since 1.23 ≈ 2^0.3. Bounds are often powers of two or their
/// square roots, and primes lie just under a power of two. None of those is near a step, so a small
/// rounding never changes a choice.
const STEP_OFFSET: f64 = 1.23;
/// The result fills this share of its modulus. It must stay under 1/2 with its noise.
const RESULT_SHARE: f64 = 0.48;
/// A prime has at least this many bits more than the ring degree. Narrower ones that are 1 modulo
/// 2N are rare.
const NARROWEST_MARGIN: i32 = 8;

/// The variance of an encryption's error, and the largest of rounding a number at random.
const ERROR_VARIANCE: f64 = 10.5;
const RANDOM_VARIANCE: f64 = 0.25;
/// How far a key's squared value at one root may pass its mean.
const PEAK: f64 = 52.0;

/// The deviations in a slot that scales were chosen from. They bound nothing here.
struct Deviations {
    encryption: f64,
    encoding: f64,
    rescaling: f64,
}

impl Deviations {
    fn new(degree: f64, public_encryption: bool) -> Self {
        let of_variance = |variance: f64| (degree * variance).sqrt();
        let secret_square = PEAK * degree * 2.0 / 3.0;
        let errors = if public_encryption {
            2.0 * secret_square + 1.0
        } else {
            1.0
        };
        Self {
            encryption: of_variance(ERROR_VARIANCE * errors + RANDOM_VARIANCE),
            encoding: of_variance(RANDOM_VARIANCE),
            rescaling: of_variance((secret_square + 1.0) / 12.0),
        }
    }
}

/// The base-2 logarithm of `size`, rounded to an integer near it.
pub fn bits(size: f64) -> i32 {
    exponent_of(size * STEP_OFFSET)
}

/// The power of two that brings `size` to about `target`.
fn scale_for(size: f64, target: f64) -> f64 {
    power_of_two((bits(target) - bits(size)).clamp(-1000, 1000))
}

/// The instructions of a program so far, and the primes that they rescale by.
pub struct Levels {
    pub instructions: Vec<Instruction>,
    /// From the top of the chain.
    pub primes: Vec<f64>,
    exact: bool,
    degree: f64,
    precision: i32,
    deviations: Deviations,
    /// For each value that has been rescaled to be a factor, the instruction that holds the outcome.
    factors: HashMap<usize, usize>,
}

impl Levels {
    pub fn new(problem: &Problem, degree: usize, precision: i32, chain: &[u64]) -> Self {
        let degree = degree as f64;
        Self {
            instructions: Vec::new(),
            primes: chain.iter().rev().map(|&prime| prime as f64).collect(),
            exact: problem.is_exact(),
            degree,
            precision,
            deviations: Deviations::new(degree, problem.statement.public_encryption),
            factors: HashMap::new(),
        }
    }

    pub fn push(&mut self, instruction: Instruction) -> usize {
        self.instructions.push(instruction);
        self.instructions.len() - 1
    }

    /// The scale for values of this magnitude, beside a noise of this deviation.
    fn scale(&self, magnitude: f64, noise: f64) -> f64 {
        if self.exact {
            1.0
        } else {
            scale_for(magnitude, power_of_two(self.precision) * noise)
        }
    }

    pub(crate) fn input_scale(&self, magnitude: f64) -> f64 {
        self.scale(magnitude, self.deviations.encryption)
    }

    /// Whether integers up to this magnitude multiply a ciphertext as they are.
    pub(crate) fn takes_integers(&self, magnitude: f64) -> bool {
        self.exact || magnitude <= power_of_two(self.precision)
    }

    /// For a plain factor whose lines have this norm.
    pub(crate) fn plain_scale(&self, norm: f64, is_scalar: bool) -> f64 {
        self.scale(
            norm,
            if is_scalar {
                1.0
            } else {
                self.deviations.encoding
            },
        )
    }

    /// Adds an instruction that has the value of the one `at` this index. `change` sets its kind,
    /// and its scale or its depth.
    fn derived(&mut self, at: usize, change: impl FnOnce(View, &mut Instruction)) -> usize {
        let from = &self.instructions[at];
        let spans = from.spans[..from.rank].to_vec();
        let lens = from.lens[..from.rank].to_vec();
        let mut derived = Instruction {
            kind: Kind::Input,
            spans,
            lens,
            ..*from
        };
        change(View::whole(at, from.rank), &mut derived);
        self.push(derived)
    }

    /// Multiplies by the nearest integer to `ratio`, and gives the product this `scale`.
    fn raised(&mut self, at: usize, ratio: f64, scale: f64) -> usize {
        self.derived(at, |from, raised| {
            raised.kind = Kind::Multiply(from, ratio.round());
            raised.scale = scale;
        })
    }

    /// Multiplies a ciphertext and its scale by 2^`bits`, if `bits` is positive.
    fn lifted(&mut self, at: usize, bits: i32) -> usize {
        let by = power_of_two(bits.clamp(0, 1000));
        if bits <= 0 {
            at
        } else {
            self.raised(at, by, self.instructions[at].scale * by)
        }
    }

    /// The bits that a value can lose to a rescaling, and still be larger than the rescaling's noise
    /// by the precision.
    fn spare(&self, at: usize) -> i32 {
        bits(self.instructions[at].size()) - bits(self.deviations.rescaling) - self.precision
    }

    /// Makes a value ready to be multiplied, by rescaling it as often as keeps the precision.
    pub fn factor(&mut self, at: usize) -> usize {
        let depth = self.instructions[at].depth;
        let spare = self.spare(at);
        let narrowest = bits(self.degree) + NARROWEST_MARGIN;
        if self.exact || spare < narrowest - 2 || depth + 1 == self.primes.len() {
            return at;
        }
        if let Some(&known) = self.factors.get(&at) {
            return known;
        }
        let prime = self.primes[depth];
        let lifted = self.lifted(at, bits(prime) - spare);
        let rescaled = self.derived(lifted, |from, instruction| {
            instruction.kind = Kind::Rescale(from);
            instruction.depth = depth + 1;
            instruction.scale /= prime;
        });
        let factor = self.factor(rescaled);
        self.factors.insert(at, factor);
        factor
    }

    /// Makes a factor large enough for the noise of baby steps, which is that of several roundings.
    pub(crate) fn rotatable(&mut self, at: usize) -> usize {
        if self.exact {
            at
        } else {
            self.lifted(at, 2 - self.spare(at))
        }
    }

    /// Brings two terms to one scale.
    pub(crate) fn matched(&mut self, mut terms: [usize; 2]) -> [usize; 2] {
        for own in 0..2 {
            let depths = terms.map(|at| self.instructions[at].depth);
            let factor = self.factors.get(&terms[own]).copied();
            // A term that is a factor elsewhere has been rescaled already.
            if let Some(factor) =
                factor.filter(|&factor| self.instructions[factor].depth <= depths[1 - own])
            {
                terms[own] = factor;
            }
        }
        let scales = terms.map(|at| self.instructions[at].scale);
        let (high, low) = if scales[0] < scales[1] {
            (1, 0)
        } else {
            (0, 1)
        };
        let ratio = scales[high] / scales[low];
        if (ratio.round() / ratio - 1.0).abs() > power_of_two(-self.precision) {
            terms[high] = self.lifted(terms[high], self.precision - bits(ratio));
        }
        let scale = self.instructions[terms[high]].scale;
        if scale != scales[low] {
            terms[low] = self.raised(terms[low], scale / scales[low], scale);
        }
        terms
    }

    /// Makes the result fill its modulus, so that its top bits are those worth keeping.
    pub fn finish(&mut self, at: usize) -> usize {
        let result = &self.instructions[at];
        let modulus: f64 = self.primes[result.depth..].iter().product();
        let by = (RESULT_SHARE * modulus / result.size()).floor();
        if self.exact || by < 2.0 {
            at
        } else {
            self.raised(at, by, result.scale * by)
        }
    }
}
