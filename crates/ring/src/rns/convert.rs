//! Leaving a basis. Every conversion goes through the mixed-radix digits of Garner's algorithm.
//!
//! With signed digits, x = a_0 + a_1·q_0 + a_2·q_0·q_1 + … is the integer of least magnitude that
//! has the given residues. So an extension is exact, and a division rounds to the nearest.

use cipherblas_kernels::{Combined, Modulus, Word};

use super::{Basis, Coefficients, Permutation, Poly, Values};

/// The coefficients that go through all steps together, and stay in the cache.
const RUN: usize = 4096;

/// The form in which limb i holds digit i of each coefficient.
#[derive(Debug)]
pub enum MixedRadix {}

impl Poly<Coefficients> {
    /// Converts in place.
    pub fn into_mixed_radix(mut self) -> Poly<MixedRadix> {
        let ring = self.ring.clone();
        let basis = self.basis();
        let degree = self.ring.degree();
        // Subtract the earlier digits, and divide by their primes.
        let weights_of = |index: usize| {
            let earlier = basis.below(index);
            let weight = |digit| {
                ring.prime(index)
                    .negate(ring.inverse_product(earlier - earlier.below(digit), index))
            };
            (
                ring.inverse_product(earlier, index),
                Vec::from_iter(earlier.iter().map(weight)),
            )
        };
        let weights = Vec::from_iter(basis.iter().map(weights_of));
        for start in (0..degree).step_by(RUN) {
            let run = start..degree.min(start + RUN);
            for (place, (index, (own, earlier))) in basis.iter().zip(&weights).enumerate().skip(1) {
                let (digits, rest) = self.buffer.split_at_mut(place * degree);
                let digits = digits.chunks_exact(degree).map(|digit| &digit[run.clone()]);
                ring.0.isa.combine(
                    ring.prime(index),
                    *own,
                    digits.zip(earlier.iter().copied()),
                    &mut rest[run.clone()],
                );
            }
        }
        self.into_form()
    }
}

impl Poly<MixedRadix> {
    /// Sets `out` to the coefficients, reduced by any modulus.
    pub fn reduce(&self, modulus: Modulus, out: &mut [f64]) {
        let basis = self.basis();
        if basis.len() == 1 {
            return self
                .isa()
                .reduce(modulus, &self.buffer, Modulus::MOST_BITS, out);
        }
        let term = |index| {
            (
                self.limb(index),
                self.ring.product(basis.below(index), modulus),
            )
        };
        self.isa().combine(modulus, 0, basis.iter().map(term), out);
    }

    /// Sets some `limbs` to the coefficients, each modulo the ring's prime with its number. It reads the digits once for all.
    pub(super) fn reduce_all<'a>(&self, limbs: impl Iterator<Item = (usize, &'a mut [f64])>) {
        let basis = self.basis();
        if basis.len() == 1 {
            return limbs.for_each(|(index, limb)| self.reduce(self.ring.prime(index), limb));
        }
        let combined = |(index, out)| {
            let modulus = self.ring.prime(index);
            let next_radix = |radix: &mut u64, digit: usize| {
                let own = modulus.centre(*radix);
                *radix = modulus.mul(*radix, self.ring.prime(digit).value());
                Some(own)
            };
            Combined {
                modulus,
                constants: basis.iter().scan(1, next_radix).collect(),
                out,
            }
        };
        let digits = Vec::from_iter(basis.iter().map(|index| self.limb(index)));
        self.isa()
            .combine_all(&digits, &mut Vec::from_iter(limbs.map(combined)));
    }

    /// Sets `out` to the coefficients, rounded at most twice for each prime.
    pub fn to_floats(&self, out: &mut [f64]) {
        out.fill(0.0);
        for index in self.basis().iter().rev() {
            let radix = self.ring.prime(index).value() as f64;
            out.iter_mut()
                .zip(self.limb(index))
                .for_each(|(sum, digit)| *sum = *sum * radix + digit);
        }
    }

    /// The coefficients modulo the size of a word.
    pub(super) fn to_words<W: Word>(&self) -> Vec<W> {
        let mut words = vec![W::default(); self.ring.degree()];
        let spare = W::BITS - u64::BITS;
        for index in self.basis().iter().rev() {
            let radix = W::from(self.ring.prime(index).value());
            for (sum, &digit) in words.iter_mut().zip(self.limb(index)) {
                let digit = (W::from(digit as i64 as u64) << spare).signed_shr(spare);
                *sum = sum.wrapping_mul(radix).wrapping_add(digit);
            }
        }
        words
    }
}

impl Poly<Values> {
    pub(super) fn digits(&self, basis: Basis) -> Poly<MixedRadix> {
        self.restricted(basis)
            .into_coefficients()
            .into_mixed_radix()
    }

    /// The smallest polynomial that equals this one modulo the primes `from`, over the basis `to`.
    pub fn extended(&self, from: Basis, to: Basis) -> Self {
        let digits = self.digits(from);
        let mut extended = self.derived(to);
        self.ring.for_each_group(extended.limbs_mut(), |limbs| {
            let new = limbs
                .iter_mut()
                .filter(|(index, ..)| !from.contains(*index));
            digits.reduce_all(new.map(|(index, _, limb)| (*index, &mut **limb)));
            for (index, _, limb) in limbs {
                if from.contains(*index) {
                    limb.copy_from_slice(self.limb(*index));
                } else {
                    self.ring.ntt(*index).forward(self.isa(), limb);
                }
            }
        });
        extended
    }

    /// The quotient by the primes `by`, rounded to the nearest, over the other primes.
    pub fn divided_by_primes(&self, by: Basis) -> Self {
        self.divided_and_permuted(by, None)
    }

    /// The image of that [quotient](Self::divided_by_primes) under an automorphism, if one is given.
    pub fn divided_and_permuted(&self, by: Basis, permutation: Option<&Permutation>) -> Self {
        let remainder = self.digits(by);
        let mut quotient = self.derived(self.basis() - by);
        self.ring.for_each_group(quotient.limbs_mut(), |limbs| {
            remainder.reduce_all(
                limbs
                    .iter_mut()
                    .map(|(index, _, limb)| (*index, &mut **limb)),
            );
            for (index, prime, limb) in limbs {
                self.ring.ntt(*index).forward(self.isa(), limb);
                let inverse = self.ring.inverse_product(by, *index);
                let dividend = [(self.limb(*index), inverse)];
                self.isa()
                    .combine(*prime, prime.negate(inverse), dividend, limb);
                if let Some(permutation) = permutation {
                    let mut source: Self = self.derived(Basis::of(0..1));
                    source.buffer.copy_from_slice(limb);
                    permutation.apply(&source.buffer, limb);
                }
            }
        });
        quotient
    }
}
