//! Sums of cosines on an even grid of angles. They use only IEEE 754 operations, so every platform gets the same numbers.

use std::f64::consts::PI;

use num_complex::Complex64;

/// Σ c_k·cos(π·j·k/n), for each j from 0 to n. The number n of `angles` is a power of two, and at least the degree.
///
/// Each sum errs by less than `rounding_share` times Σ|c_k|.
pub fn cosine_sums(coefficients: &[f64], angles: usize) -> Vec<f64> {
    let len = 2 * angles;
    let roots = Vec::from_iter((0..angles).map(|step| {
        let (sine, cosine) = libm::sincos(PI * step as f64 / angles as f64);
        Complex64::new(cosine, sine)
    }));
    // Cooley and Tukey's transform, from the order of reversed bits.
    let mut values = vec![Complex64::ZERO; len];
    for (degree, &coefficient) in coefficients.iter().enumerate() {
        values[degree.reverse_bits() >> (usize::BITS - len.ilog2())].re = coefficient;
    }
    for half in (0..len.ilog2()).map(|bit| 1 << bit) {
        for block in values.chunks_exact_mut(2 * half) {
            let (low, high) = block.split_at_mut(half);
            for ((low, high), root) in low
                .iter_mut()
                .zip(high)
                .zip(roots.iter().step_by(angles / half))
            {
                let turned = *high * root;
                *high = *low - turned;
                *low += turned;
            }
        }
    }
    values[..=angles].iter().map(|value| value.re).collect()
}

/// Each stage of the transform has one product with a rounded root and one sum, which add under 8 roundings.
pub(super) fn rounding_share(angles: usize) -> f64 {
    8.0 * f64::from(angles.ilog2() + 1) * f64::EPSILON
}

/// cos(π·j/n), for each j from 0 to the number n of `angles`. Opposite ones are exactly opposite.
pub fn cosines(angles: usize) -> Vec<f64> {
    let from_the_middle =
        |angle: usize| libm::sin(PI * (angles as f64 / 2.0 - angle as f64) / angles as f64);
    (0..=angles).map(from_the_middle).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sums_are_those_of_the_definition() {
        let coefficients =
            Vec::from_iter((0..65).map(|degree| f64::from(degree * degree % 17) - 8.0));
        let size: f64 = coefficients.iter().map(|own| own.abs()).sum();
        for angles in [64, 1024] {
            for (angle, got) in cosine_sums(&coefficients, angles).into_iter().enumerate() {
                let cosine = |degree: usize| {
                    (PI * (degree * angle % (2 * angles)) as f64 / angles as f64).cos()
                };
                let want: f64 = coefficients
                    .iter()
                    .enumerate()
                    .map(|(degree, own)| own * cosine(degree))
                    .sum();
                assert!(
                    (got - want).abs() <= rounding_share(angles) * size,
                    "{angle} of {angles}"
                );
            }
        }
    }
}
