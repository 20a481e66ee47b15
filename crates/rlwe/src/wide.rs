//! Random polynomials whose coefficients may be wider than any one prime.

use cipherblas_base::Keystream;
use cipherblas_kernels::pow2;
use cipherblas_ring::rns::{Basis, Coefficients, Poly, Rns};
use cipherblas_ring::sample::{Sampler, fine_bits};

use crate::numbers::Numbers;

/// The bits of a wide random number that are drawn at once.
const DIGIT_BITS: u32 = 48;

/// Uniform integers below 2^`bits` in the `chosen` coefficients, and zeros in the others.
pub(crate) fn wide_uniform(
    ring: &Rns,
    basis: Basis,
    bits: u32,
    chosen: impl Fn(usize) -> bool,
    stream: &mut Keystream,
) -> Poly<Coefficients> {
    let mut sampler = Sampler::new(ring.degree());
    let mut sum = Poly::zero(ring, basis).with_secrecy(true);
    for done in (0..bits).step_by(DIGIT_BITS as usize) {
        let width = DIGIT_BITS.min(bits - done);
        let mut digit = sampler.below(stream, 1 << width);
        for (at, value) in digit.iter_mut().enumerate() {
            *value *= f64::from(chosen(at));
        }
        let digit = Poly::from_integers(ring, basis, &digit, width).with_secrecy(true);
        sum.scale(|prime| (1 << width) % prime.value());
        sum.add(1.0, &digit);
    }
    sum
}

/// Gaussian integers with the deviation `width`, which is below 2^1000.
pub(crate) fn gaussian(
    ring: &Rns,
    basis: Basis,
    width: f64,
    stream: &mut Keystream,
) -> Poly<Coefficients> {
    let degree = ring.degree();
    let fine = fine_bits(width);
    let fine_mean = (pow2(fine as i32) - 1.0) / 2.0;
    let mut sampler = Sampler::new(degree);
    let normals = sampler.normals(stream, degree).iter();
    let coarse = normals.map(|normal| (normal * width - fine_mean).round_ties_even());
    let coarse = Numbers::new(coarse.collect());
    // No normal number reaches 2^4.
    let bits = width.max(1.0).log2() as u32 + 5;
    let mut sum = Poly::from_integers(ring, basis, &coarse, bits).with_secrecy(true);
    if fine > 0 {
        sum.add(1.0, &wide_uniform(ring, basis, fine, |_| true, stream));
    }
    sum
}
