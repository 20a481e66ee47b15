//! The canonical embedding, by the FFT whose stages follow the powers of 5.
//!
//! With n = N/2 and w_k = a_k + i·a_(k+n), slot j is Σ_k w_k·ζ^(5^j·k). That is a bit reversal and
//! then butterflies in blocks of 2, 4, …, n slots.

use std::f64::consts::PI;

use crate::numbers::{Numbers, zeros};

#[derive(Debug)]
pub(crate) struct Embedding {
    /// The twiddles of the stage with blocks of 2h slots are entries h to 2h - 1.
    cosines: Vec<f64>,
    sines: Vec<f64>,
}

impl Embedding {
    /// For N/2 complex `slots`.
    pub(crate) fn new(slots: usize) -> Self {
        let powers = std::iter::successors(Some(1), |power| Some(power * 5 % (4 * slots)));
        let exponents: Vec<usize> = powers.take(slots).collect();
        let angle = |entry: usize| {
            let half = 1 << entry.ilog2();
            PI * (exponents[entry - half] % (8 * half)) as f64 / (4 * half) as f64
        };
        let (sines, cosines) = (0..slots)
            .map(|entry| angle(entry.max(1)).sin_cos())
            .unzip();
        Self { cosines, sines }
    }

    fn reversed(&self, index: usize) -> usize {
        index.reverse_bits() >> (usize::BITS - self.sines.len().ilog2())
    }

    /// Applies `butterfly` to the parts of each pair of slots `half` apart, and their twiddle.
    fn stage(&self, parts: &mut [f64], half: usize, butterfly: impl Fn([f64; 6]) -> [f64; 4]) {
        let (real, imaginary) = parts.split_at_mut(self.sines.len());
        let (cosines, sines) = (&self.cosines[half..][..half], &self.sines[half..][..half]);
        for (re, im) in real
            .chunks_exact_mut(2 * half)
            .zip(imaginary.chunks_exact_mut(2 * half))
        {
            let (a, c) = re.split_at_mut(half);
            let (b, d) = im.split_at_mut(half);
            for j in 0..half {
                [a[j], b[j], c[j], d[j]] =
                    butterfly([a[j], b[j], c[j], d[j], cosines[j], sines[j]]);
            }
        }
    }

    pub(crate) fn to_coordinates(&self, coefficients: &[f64]) -> Numbers {
        let slots = self.sines.len();
        let mut parts = zeros(coefficients.len());
        for slot in 0..slots {
            let from = self.reversed(slot);
            (parts[slot], parts[slots + slot]) = (coefficients[from], coefficients[slots + from]);
        }
        for half in (0..slots.ilog2()).map(|stage| 1 << stage) {
            self.stage(&mut parts, half, |[a, b, c, d, cos, sin]| {
                let (c, d) = (c * cos - d * sin, c * sin + d * cos);
                [a + c, b + d, a - c, b - d]
            });
        }
        (0..2 * slots)
            .map(|at| parts[at % 2 * slots + at / 2])
            .collect::<Vec<_>>()
            .into()
    }

    pub(crate) fn to_coefficients(&self, coordinates: &[f64]) -> Numbers {
        let slots = self.sines.len();
        let mut parts = zeros(coordinates.len());
        let share = 1.0 / slots as f64;
        for (slot, [real, imaginary]) in coordinates.as_chunks().0.iter().enumerate() {
            (parts[slot], parts[slots + slot]) = (real * share, imaginary * share);
        }
        for half in (0..slots.ilog2()).rev().map(|stage| 1 << stage) {
            self.stage(&mut parts, half, |[a, b, c, d, cos, sin]| {
                let (re, im) = (a - c, b - d);
                [a + c, b + d, re * cos + im * sin, im * cos - re * sin]
            });
        }
        for (slot, other) in (0..slots).map(|slot| (slot, self.reversed(slot))) {
            if slot < other {
                parts.swap(slot, other);
                parts.swap(slots + slot, slots + other);
            }
        }
        parts
    }
}
