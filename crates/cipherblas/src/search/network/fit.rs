//! Finds a polynomial for a curve.

use std::f64::consts::PI;

use cipherblas_formula::curve::Curve;
use cipherblas_program::network::Polynomial;

/// A coefficient under this share of the largest is a rounding of zero, as half are for an even or an odd curve.
const NEGLIGIBLE: f64 = 1e-14;
/// The nodes for each coefficient. Few would fold the higher terms onto those that are kept.
const NODES: usize = 4;

/// The start of the curve's Chebyshev series. It has the least squared error, which a measured tolerance gains by.
pub(super) fn fit(curve: Curve, range: [f64; 2], degree: usize) -> Polynomial {
    let mut polynomial = Polynomial {
        range,
        coefficients: Vec::new(),
    };
    let nodes = NODES * (degree + 1);
    // Node j has the angle π·(2j + 1)/2n, so each cosine below is one of these.
    let cosines =
        Vec::from_iter((0..4 * nodes).map(|step| libm::cos(PI * step as f64 / (2 * nodes) as f64)));
    let at = |unit: f64| curve.at_or_near(polynomial.centre() + polynomial.radius() * unit);
    // The nodes come in opposite pairs, whose sum gives the even terms and whose difference gives the odd ones.
    let parts = [1.0, -1.0].map(|sign| {
        Vec::from_iter(
            (0..nodes / 2)
                .map(|node| at(cosines[2 * node + 1]) + sign * at(-cosines[2 * node + 1])),
        )
    });
    let coefficient = |term: usize| {
        let products = parts[term % 2]
            .iter()
            .enumerate()
            .map(|(node, value)| value * cosines[term * (2 * node + 1) % (4 * nodes)]);
        products.sum::<f64>() * if term == 0 { 1.0 } else { 2.0 } / nodes as f64
    };
    let mut coefficients = Vec::from_iter((0..=degree).map(coefficient));
    let largest = coefficients
        .iter()
        .fold(0.0, |most, own| own.abs().max(most));
    coefficients
        .iter_mut()
        .filter(|own| own.abs() < NEGLIGIBLE * largest)
        .for_each(|own| *own = 0.0);
    polynomial.coefficients = coefficients;
    polynomial
}
