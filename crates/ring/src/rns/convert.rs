//! Leaving a basis. Every conversion goes through the mixed-radix digits of Garner's algorithm.
//!
//! With signed digits, x = a_0 + a_1·q_0 + a_2·q_0·q_1 + … is the integer of least magnitude that
//! has the given residues. So an extension is exact, and a division rounds to the nearest.

use cipherblas_kernels::Modulus;
use cipherblas_kernels::Word;

use super::{Basis, Coefficients, Poly, Values};

/// The form in which limb i holds digit i of each coefficient.
#[derive(Debug)]
pub enum MixedRadix {}

impl Poly<Coefficients> {
    /// Converts in place.
    pub fn into_mixed_radix(mut self) -> Poly<MixedRadix> {
        let ring = self.ring.clone();
        let basis = self.basis();
        let degree = self.ring.degree();
        for (place, index) in basis.iter().enumerate().skip(1) {
            let (digits, rest) = self.buffer.split_at_mut(place * degree);
            let prime = ring.prime(index);
            let earlier = basis.below(index);
            // Subtract the earlier digits, and divide by their primes.
            let weights = earlier.iter().map(|digit| {
                prime.negate(ring.inverse_product(earlier - earlier.below(digit), index))
            });
            let own = ring.inverse_product(earlier, index);
            ring.0.isa.combine(
                prime,
                own,
                digits.chunks_exact(degree).zip(weights),
                &mut rest[..degree],
            );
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
    fn digits(&self, basis: Basis) -> Poly<MixedRadix> {
        self.restricted(basis)
            .into_coefficients()
            .into_mixed_radix()
    }

    /// The smallest polynomial that equals this one modulo the primes `from`, over the basis `to`.
    pub fn extended(&self, from: Basis, to: Basis) -> Self {
        let digits = self.digits(from);
        let mut extended = self.derived(to);
        for (index, prime, limb) in extended.limbs_mut() {
            if from.contains(index) {
                limb.copy_from_slice(self.limb(index));
            } else {
                digits.reduce(prime, limb);
                self.ring.ntt(index).forward(self.isa(), limb);
            }
        }
        extended
    }

    /// The quotient by the primes `by`, rounded to the nearest, over the other primes.
    pub fn divided_by_primes(&self, by: Basis) -> Self {
        let mut quotient = self.extended(by, self.basis() - by);
        for (index, prime, limb) in quotient.limbs_mut() {
            let inverse = self.ring.inverse_product(by, index);
            self.isa().combine(
                prime,
                prime.negate(inverse),
                [(self.limb(index), inverse)],
                limb,
            );
        }
        quotient
    }
}
