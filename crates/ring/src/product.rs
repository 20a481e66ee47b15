//! Exact products with a ternary polynomial, which is all that keys and encryption need.
//!
//! A power-of-two modulus has no transform of its own. So the large factor is cut into digits, which are
//! narrow enough for a floating-point transform to give each one's product as exact integers.

use std::fmt;
use std::sync::Arc;

use cipherblas_base::Keystream;
use cipherblas_kernels::{Digit, Fft, Isa, Word};
use zeroize::Zeroizing;

use crate::sample::Sampler;

/// The tables for one ring degree. Clones share them.
#[derive(Clone, Debug)]
pub struct Ring {
    degree: usize,
    isa: Isa,
    fft: Arc<Fft>,
}

/// A secret polynomial with coefficients -1, 0 and 1, transformed. It is wiped on drop.
pub struct Ternary(Zeroizing<Vec<f64>>);

impl fmt::Debug for Ternary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Ternary(..)")
    }
}

/// A public polynomial, cut into digits and transformed.
#[derive(Debug, Default)]
pub struct Transformed {
    digits: Vec<Digit>,
    values: Vec<f64>,
}

impl Ring {
    /// `degree` is a power of two from 32 to 2^16.
    pub fn new(degree: usize) -> Self {
        Self {
            degree,
            isa: Isa::best(),
            fft: Arc::new(Fft::new(degree)),
        }
    }

    /// The digits of a polynomial with this many `bits`, in a ring of this `degree`.
    pub fn digits(degree: usize, bits: u32) -> u32 {
        bits.div_ceil(Fft::exact_bits(degree))
    }

    /// What a coefficient of 1 is in a [`Ternary`]. It undoes the factor that a product leaves.
    fn unit(&self) -> f64 {
        2.0 / self.degree as f64
    }

    /// Overwrites `out` with the transform of `coefficients`.
    pub fn set_ternary(&self, coefficients: &[i8], out: &mut Ternary) {
        let unit = self.unit();
        for (value, &coefficient) in out.0.iter_mut().zip(coefficients) {
            *value = f64::from(coefficient) * unit;
        }
        self.fft.forward(self.isa, &mut out.0);
    }

    /// Overwrites `out` with a new random polynomial, for one encryption.
    pub fn draw_ternary(&self, sampler: &mut Sampler, stream: &mut Keystream, out: &mut Ternary) {
        sampler.trits(stream, self.unit(), &mut out.0);
        self.fft.forward(self.isa, &mut out.0);
    }

    /// The zero polynomial, as room for [`set_ternary`](Self::set_ternary).
    pub fn zero_ternary(&self) -> Ternary {
        Ternary(Zeroizing::new(vec![0.0; self.degree]))
    }

    /// Transforms a polynomial whose coefficients have only their top `bits` set.
    pub fn transform<W: Word>(&self, poly: &[W], bits: u32, out: &mut Transformed) {
        let width = Fft::exact_bits(self.degree);
        let skips = (0..bits).step_by(width as usize);
        out.digits.clear();
        out.digits.extend(skips.map(|skip| Digit {
            skip,
            width: width.min(bits - skip),
        }));
        out.values.resize(out.digits.len() * self.degree, 0.0);
        for (values, &digit) in out.values.chunks_exact_mut(self.degree).zip(&out.digits) {
            self.isa.digits(poly, digit, 1.0, values);
            self.fft.forward(self.isa, values);
        }
    }

    /// Adds `sign` (1 or -1) times `large` times `small` to the leading coefficients in `sum`.
    /// `scratch` has one value for each coefficient of the ring, and is left holding secrets.
    pub fn add_product<W: Word>(
        &self,
        sign: f64,
        large: &Transformed,
        small: &Ternary,
        scratch: &mut [f64],
        sum: &mut [W],
    ) {
        for (values, digit) in large.values.chunks_exact(self.degree).zip(&large.digits) {
            self.fft.product(self.isa, values, &small.0, scratch);
            self.isa
                .add_integers(&scratch[..sum.len()], *digit, sign < 0.0, sum);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_matches_schoolbook(large: &[u128], bits: u32, small: &[i8]) {
        let degree = large.len();
        let mut expected = vec![0u128; degree];
        for (i, a) in large.iter().enumerate() {
            for (j, &s) in small.iter().enumerate() {
                let sign = if i + j < degree { s } else { -s };
                let sum = &mut expected[(i + j) & (degree - 1)];
                *sum = sum.wrapping_add(a.wrapping_mul(sign as u128));
            }
        }
        let ring = Ring::new(degree);
        let mut transformed = Transformed::default();
        let mut ternary = ring.zero_ternary();
        ring.transform(large, bits, &mut transformed);
        ring.set_ternary(small, &mut ternary);
        let mut product = vec![0u128; degree];
        ring.add_product(
            1.0,
            &transformed,
            &ternary,
            &mut vec![0.0; degree],
            &mut product,
        );
        assert!(product == expected, "degree {degree}, {bits} bits");
    }

    #[test]
    fn random_products_are_exact() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (degree, bits) in [(32, 128), (64, 64), (1024, 26), (2048, 53), (4096, 106)] {
            let large: Vec<u128> = (0..degree).map(|_| rng.u128(..) << (128 - bits)).collect();
            let small: Vec<i8> = (0..degree).map(|_| rng.i8(-1..=1)).collect();
            assert_matches_schoolbook(&large, bits, &small);
        }
    }

    #[test]
    fn the_largest_digit_sums_are_exact() {
        assert_matches_schoolbook(&vec![1 << 127; 8192], 128, &[1; 8192]);
        assert_matches_schoolbook(&vec![u128::MAX >> 1; 2048], 128, &[-1; 2048]);
    }
}
