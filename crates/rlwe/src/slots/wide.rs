//! Random polynomials whose coefficients may be wider than any one prime.

use cipherblas_base::Keystream;
use cipherblas_kernels::pow2;
use cipherblas_ring::rns::{Basis, Coefficients, Poly};
use cipherblas_ring::sample::{Sampler, fine_bits};

use super::Engine;
use super::numbers::Numbers;

/// The bits of a wide random number that are drawn at once.
const DIGIT_BITS: u32 = 48;

impl Engine {
    /// Uniform integers below 2^`bits` in the `chosen` coefficients, and zeros in the others.
    pub(super) fn wide_uniform(
        &self,
        basis: Basis,
        bits: u32,
        chosen: impl Fn(usize) -> bool,
        stream: &mut Keystream,
    ) -> Poly<Coefficients> {
        let mut sampler = Sampler::new(self.params().degree());
        let mut sum = Poly::zero(self.ring(), basis).with_secrecy(true);
        for done in (0..bits).step_by(DIGIT_BITS as usize) {
            let width = DIGIT_BITS.min(bits - done);
            let mut digit = sampler.below(stream, 1 << width);
            for (at, value) in digit.iter_mut().enumerate() {
                *value *= f64::from(chosen(at));
            }
            let digit = Poly::from_integers(self.ring(), basis, &digit, width).with_secrecy(true);
            sum.scale(|prime| (1 << width) % prime.value());
            sum.add(1.0, &digit);
        }
        sum
    }

    /// Gaussian integers with the deviation `width`, which is below 2^1000.
    pub(super) fn gaussian(
        &self,
        basis: Basis,
        width: f64,
        stream: &mut Keystream,
    ) -> Poly<Coefficients> {
        let degree = self.params().degree();
        let fine = fine_bits(width);
        let fine_mean = (pow2(fine as i32) - 1.0) / 2.0;
        let mut sampler = Sampler::new(degree);
        let normals = sampler.normals(stream, degree).iter();
        let coarse = normals.map(|normal| (normal * width - fine_mean).round_ties_even());
        let coarse = Numbers::new(coarse.collect());
        // No normal number reaches 2^4.
        let bits = width.max(1.0).log2() as u32 + 5;
        let mut sum = Poly::from_integers(self.ring(), basis, &coarse, bits).with_secrecy(true);
        if fine > 0 {
            sum.add(1.0, &self.wide_uniform(basis, fine, |_| true, stream));
        }
        sum
    }
}
