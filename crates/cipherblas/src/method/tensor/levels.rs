//! Scales and levels. Under CKKS, each factor is a chosen number of bits larger than its noise, and
//! a value is rescaled only when it is about to be multiplied. Under BFV every scale is 1.
//!
//! Only IEEE 754 operations are used, so that every platform makes the same choices.

use std::collections::HashMap;

use cipherblas_rlwe::slots::noise::Model;

use super::program::{Instruction, Kind};
use crate::graph::View;
use crate::method::primes::WIDEST_PRIME;
use crate::problem::Problem;
use crate::scales::{exponent_of, power_of_two};

/// About log2. Bounds are often powers of two or their roots, so its steps keep clear of those,
/// and primes near a power of two decide as that power does.
pub(super) fn bits(size: f64) -> i32 {
    exponent_of(size * 1.23)
}

/// The power of two that brings `size` to about `target`.
fn scale_for(size: f64, target: f64) -> f64 {
    power_of_two((bits(target) - bits(size)).clamp(-1000, 1000))
}

/// What stands for a prime of this width before one is chosen. No two are in a simple ratio.
pub(super) fn nominal_prime(width: i32, place: usize) -> f64 {
    power_of_two(width) * (1.0 - 1e-3 / (1.7 + place as f64))
}

pub(super) struct Levels {
    pub(super) instructions: Vec<Instruction>,
    /// From the top of the chain.
    pub(super) primes: Vec<f64>,
    /// Whether primes are made up as they are needed.
    open: bool,
    exact: bool,
    public_encryption: bool,
    precision: i32,
    model: Model,
    /// What each value became when it was made a factor.
    factors: HashMap<usize, usize>,
}

impl Levels {
    pub(super) fn open(problem: &Problem, degree: usize, precision: i32) -> Self {
        Self {
            instructions: Vec::new(),
            primes: Vec::new(),
            open: true,
            exact: problem.tolerance().is_none(),
            public_encryption: problem.statement.public_encryption,
            precision,
            model: Model::of_sizes(degree, [].into_iter(), 1.0),
            factors: HashMap::new(),
        }
    }

    pub(super) fn given(problem: &Problem, degree: usize, precision: i32, chain: &[u64]) -> Self {
        let primes = chain.iter().rev().map(|&prime| prime as f64).collect();
        Self {
            primes,
            open: false,
            ..Self::open(problem, degree, precision)
        }
    }

    pub(super) fn push(&mut self, instruction: Instruction) -> usize {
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

    pub(super) fn input_scale(&self, magnitude: f64) -> f64 {
        let model = &self.model;
        let public = self.public_encryption;
        self.scale(
            magnitude,
            if public {
                model.public_encryption()
            } else {
                model.secret_encryption()
            },
        )
    }

    /// Whether integers up to this magnitude multiply a ciphertext as they are.
    pub(super) fn takes_integers(&self, magnitude: f64) -> bool {
        self.exact || magnitude <= power_of_two(self.precision)
    }

    /// For a plain factor whose lines have this norm.
    pub(super) fn plain_scale(&self, norm: f64, is_scalar: bool) -> f64 {
        self.scale(
            norm,
            if is_scalar {
                1.0
            } else {
                self.model.encoding()
            },
        )
    }

    /// The same value, with `change` made to how it is held.
    fn derived(&mut self, at: usize, change: impl FnOnce(View, &mut Instruction)) -> usize {
        let from = &self.instructions[at];
        let (spans, lens) = (
            from.spans[..from.rank].to_vec(),
            from.lens[..from.rank].to_vec(),
        );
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
        let (by, drift) = (
            ratio.round(),
            (ratio.round() / ratio - 1.0).abs() + 2.0 * f64::EPSILON,
        );
        self.derived(at, |from, raised| {
            (raised.kind, raised.scale) = (
                Kind::Multiply {
                    from,
                    by,
                    gain: 1.0,
                    drift,
                },
                scale,
            )
        })
    }

    fn lifted(&mut self, at: usize, bits: i32) -> usize {
        let by = power_of_two(bits.clamp(0, 1000));
        if bits <= 0 {
            at
        } else {
            self.raised(at, by, self.instructions[at].scale * by)
        }
    }

    /// The bits that a value has beyond its precision over a rounding.
    fn spare(&self, at: usize) -> i32 {
        bits(self.instructions[at].size()) - bits(self.model.rounding()) - self.precision
    }

    /// Rescales as often as leaves the precision.
    pub(super) fn factor(&mut self, at: usize) -> usize {
        let (depth, spare) = (self.instructions[at].depth, self.spare(at));
        // Narrower primes of the right form are rare.
        let narrowest = bits(self.model.degree()) + 8;
        if self.exact || spare < narrowest - 2 || !self.open && depth + 1 == self.primes.len() {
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
        let rescaled = self.derived(lifted, |from, of| {
            (of.kind, of.depth, of.scale) = (Kind::Rescale(from), depth + 1, of.scale / prime)
        });
        let factor = self.factor(rescaled);
        self.factors.insert(at, factor);
        factor
    }

    /// Makes a factor large enough for the noise of baby steps, which is that of several roundings.
    pub(super) fn rotatable(&mut self, at: usize) -> usize {
        if self.exact {
            at
        } else {
            self.lifted(at, 2 - self.spare(at))
        }
    }

    /// Brings two terms to one scale.
    pub(super) fn matched(&mut self, mut terms: [usize; 2]) -> [usize; 2] {
        for own in 0..2 {
            let depths = terms.map(|at| self.instructions[at].depth);
            let factor = self.factors.get(&terms[own]).copied();
            // A term that is a factor elsewhere has been rescaled already.
            if let Some(factor) =
                factor.filter(|&of| self.instructions[of].depth <= depths[1 - own])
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

    /// Makes the result fill its modulus, so that its top bits are those worth keeping. Returns it,
    /// and drops the primes that nothing was divided by.
    pub(super) fn finish(&mut self, at: usize) -> usize {
        let result = &self.instructions[at];
        let modulus: f64 = self.primes.split_off(result.depth).iter().product();
        let by = (0.48 * modulus / result.size()).floor();
        if self.open || self.exact || by < 2.0 {
            at
        } else {
            self.raised(at, by, result.scale * by)
        }
    }
}
