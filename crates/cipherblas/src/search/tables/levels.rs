//! Chooses the scale of each value, and where to rescale.
//!
//! Under CKKS, a ciphertext holds its values times a *scale*, and a product multiplies the scales.
//! *Rescaling* divides a ciphertext by the top prime of its modulus, which makes the scale small
//! again and uses that prime up. A value's *depth* is the number of primes that it has used up.
//!
//! The *precision* is the number of bits by which each factor is larger than its noise. A noise
//! that depends on the secret counts as wide as the blur that will hide it. A value is
//! rescaled only when it is about to be multiplied. Under BFV every scale is 1, and nothing is
//! rescaled.
//!
//! Only IEEE 754 operations are used, so that a job gets the same plan on every platform.

use std::collections::HashMap;

use cipherblas_formula::graph::View;
use cipherblas_formula::magnitude::{exponent_of, power_of_two};
use cipherblas_ir::WIDEST_PRIME;
use cipherblas_rlwe::defence::{COVER_GAIN, Sanitising};
use cipherblas_rlwe::noise::TAIL;
use cipherblas_rlwe::slots::noise::{Model, PEAK};

use super::instruction::{Instruction, Kind};
use crate::search::rings::Budget;

/// [`bits`] steps up at 2^(k − 0.3), since 1.23 ≈ 2^0.3. Bounds are often powers of two or their
/// square roots, and primes lie just under a power of two. None of those is near a step, so a small
/// rounding never changes a choice.
const STEP_OFFSET: f64 = 1.23;
/// The result fills this share of its modulus. It must stay under 1/2 with its noise.
pub const RESULT_SHARE: f64 = 0.48;
/// The FFTs of a cover may take this share of the tolerance.
const FLOATS_SHARE: f64 = 0.125;
/// A prime has at least this many bits more than the ring degree. Narrower ones that are 1 modulo
/// 2N are rare.
const NARROWEST_MARGIN: i32 = 8;

/// The base-2 logarithm of `size`, rounded to an integer near it.
pub fn bits(size: f64) -> i32 {
    exponent_of(size * STEP_OFFSET)
}

/// The power of two that brings `size` to about `target`.
fn scale_for(size: f64, target: f64) -> f64 {
    power_of_two((bits(target) - bits(size)).clamp(-1000, 1000))
}

/// A stand-in for the prime of this width at this place in the chain, before real primes are chosen.
/// Each lies under its power of two by a different small share, as real primes do, so that no two
/// scales match by accident.
pub fn nominal_prime(width: i32, place: usize) -> f64 {
    power_of_two(width) * (1.0 - 1e-3 / (1.7 + place as f64))
}

/// The instructions of a program so far, and the primes that they rescale by.
pub struct Levels {
    pub instructions: Vec<Instruction>,
    /// From the top of the chain.
    pub primes: Vec<f64>,
    /// Whether a stand-in is added whenever a rescaling needs another prime.
    invents_primes: bool,
    exact: bool,
    public_encryption: bool,
    precision: i32,
    /// The error that a result may have.
    tolerance: f64,
    model: Model,
    /// For each value that has been rescaled to be a factor, the instruction that holds the outcome.
    factors: HashMap<usize, usize>,
}

impl Levels {
    /// For the search, which lowers a formula before it has chosen any primes.
    pub fn without_primes(budget: &Budget, precision: i32) -> Self {
        let source = &budget.task.problem.source;
        Self {
            instructions: Vec::new(),
            primes: Vec::new(),
            invents_primes: true,
            exact: source.computes_integers(),
            public_encryption: source.statement.public_encryption,
            precision,
            tolerance: budget.tolerance(),
            model: Model::of_sizes(budget.degree, &[], &[]).defended(budget.task.defences()),
            factors: HashMap::new(),
        }
    }

    /// For real primes.
    pub fn with_primes(budget: &Budget, precision: i32, chain: &[u64]) -> Self {
        let primes = chain.iter().rev().map(|&prime| prime as f64).collect();
        Self {
            primes,
            invents_primes: false,
            ..Self::without_primes(budget, precision)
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

    pub fn input_scale(&self, magnitude: f64) -> f64 {
        let fresh = if self.public_encryption {
            self.model.public_encryption()
        } else {
            self.model.secret_encryption()
        };
        self.scale(magnitude, fresh * self.model.blur_gain())
    }

    /// Whether integers up to this magnitude multiply a ciphertext as they are.
    pub fn takes_integers(&self, magnitude: f64) -> bool {
        self.exact || magnitude <= power_of_two(self.precision)
    }

    /// For a plain factor whose lines have this norm.
    pub fn plain_scale(&self, norm: f64, is_scalar: bool) -> f64 {
        self.scale(
            norm,
            if is_scalar {
                1.0
            } else {
                self.model.encoding()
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
        let rounding = self.model.rounding() * self.model.blur_gain();
        bits(self.instructions[at].size()) - bits(rounding) - self.precision
    }

    /// Makes a value ready to be multiplied, by rescaling it as often as keeps the precision.
    pub fn factor(&mut self, at: usize) -> usize {
        let depth = self.instructions[at].depth;
        let spare = self.spare(at);
        let narrowest = bits(self.model.degree()) + NARROWEST_MARGIN;
        if self.exact
            || spare < narrowest - 2
            || !self.invents_primes && depth + 1 == self.primes.len()
        {
            return at;
        }
        if let Some(&known) = self.factors.get(&at) {
            return known;
        }
        if depth == self.primes.len() {
            self.primes.push(nominal_prime(
                spare.clamp(narrowest, WIDEST_PRIME as i32),
                depth,
            ));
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
    pub fn rotatable(&mut self, at: usize) -> usize {
        if self.exact {
            at
        } else {
            self.lifted(at, 2 - self.spare(at))
        }
    }

    /// Brings two terms to one scale.
    pub fn matched(&mut self, mut terms: [usize; 2]) -> [usize; 2] {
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

    /// Whether the slots of a result that hold no entry get a cover.
    pub fn covers(&self) -> bool {
        let sanitising = self.model.defences().sanitising;
        !self.exact && matches!(sanitising, Some(Sanitising::Refresh { .. }))
    }

    /// Whether padding of this magnitude can be covered as it is. The FFT of a wider cover would err
    /// too much, so the padding must then be set to zero.
    pub fn can_cover(&self, junk: f64) -> bool {
        4.0 * self.model.float_share() * COVER_GAIN * junk <= FLOATS_SHARE * self.tolerance
    }

    /// Makes a result fill its modulus, so that its top bits are those worth keeping. Its padding holds
    /// up to this `junk`.
    pub fn finish(&mut self, mut at: usize, junk: f64) -> usize {
        if self.covers() {
            // The fresh encryption of zero has more noise than an input or a rescaling.
            let zero = self.model.public_encryption() * self.model.blur_gain() / PEAK.sqrt();
            let lacking = bits(zero) + self.precision - bits(self.instructions[at].size());
            at = self.lifted(at, lacking);
            let error = self.tolerance.min(self.instructions[at].magnitude);
            let cover = COVER_GAIN * (junk + 2.0 * error);
            self.instructions[at].headroom = TAIL * cover / (self.model.degree() / 2.0).sqrt();
        }
        let result = &self.instructions[at];
        let modulus: f64 = self.primes[result.depth..].iter().product();
        let by = (RESULT_SHARE * modulus / result.room()).floor();
        if self.invents_primes || self.exact || by < 2.0 {
            at
        } else {
            self.raised(at, by, result.scale * by)
        }
    }
}
