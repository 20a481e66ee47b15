//! Finds a polynomial for a curve.

use cipherblas_formula::curve::Curve;
use cipherblas_program::network::{Polynomial, cosine_sums, cosines};

/// A coefficient under this share of the largest is a rounding of zero, as half are for an even or an odd curve.
const NEGLIGIBLE: f64 = 1e-14;
/// The angles for each coefficient. Few would fold the higher terms onto those that are kept, and miss the error's peaks.
const ANGLES: usize = 32;
const MOST_EXCHANGES: usize = 8;
/// The exchanges end once the largest error is within this factor of the least that can be had.
const NEAR_BEST: f64 = 1.01;

/// The start of the curve's Chebyshev series. It has the least squared error, which a measured tolerance gains by.
pub(super) fn series(curve: Curve, range: [f64; 2], degree: usize) -> Polynomial {
    let mut coefficients = interpolated(&on_grid(curve, range, ANGLES * (degree + 1)), degree);
    let largest = largest(&coefficients);
    coefficients
        .iter_mut()
        .filter(|own| own.abs() < NEGLIGIBLE * largest)
        .for_each(|own| *own = 0.0);
    Polynomial {
        range,
        coefficients,
    }
}

/// A polynomial with about the least error at its worst point, which a promise gains by. At a corner, that is under half
/// of the series' error. Elsewhere the series is nearly as good, and is kept.
///
/// This is Remez's exchange, with the barycentric formulas of Pachón and Trefethen, *Barycentric-Remez algorithms for best
/// polynomial approximation in the chebfun system*.
pub(super) fn minimax(curve: Curve, range: [f64; 2], degree: usize) -> Polynomial {
    let mut best = series(curve, range, degree);
    if curve.corner().is_none() || range[0] >= 0.0 || range[1] <= 0.0 {
        return best;
    }
    let angles = ANGLES * (degree + 1);
    let points = cosines(angles);
    let wanted = on_grid(curve, range, angles);
    // The error's ripples crowd together at the ends. At full height they would be steep, and so magnify noise.
    let sine = |cosine: f64| (1.0 - cosine * cosine).sqrt().max((degree as f64).recip());
    let at_corner = sine(best.centre() / best.radius());
    let heights = Vec::from_iter(
        points
            .iter()
            .map(|&point| (sine(point) / at_corner).min(1.0)),
    );
    let errors_of = |coefficients: &[f64]| {
        let all = wanted
            .iter()
            .zip(cosine_sums(coefficients, angles))
            .zip(&heights);
        Vec::from_iter(all.map(|((wanted, own), height)| (wanted - own) / height))
    };
    // Solving for the series' own error leaves the terms that it lacks at zero.
    let start = best.coefficients.clone();
    let residue = errors_of(&start);
    let has_parity = [0, 1].map(|parity| start[degree - 1 + parity] != 0.0);
    let mut least = largest(&residue);
    let mut reference = Vec::from_iter((0..=angles).step_by(ANGLES));
    for _ in 0..MOST_EXCHANGES {
        let [nodes, errors, heights] = [&points, &residue, &heights]
            .map(|all| Vec::from_iter(reference.iter().map(|&place| all[place])));
        let (correction, level) = levelled(&nodes, &errors, &heights);
        let corrected = |(term, own): (usize, &f64)| {
            if has_parity[term % 2] {
                own + correction[term]
            } else {
                *own
            }
        };
        let coefficients = Vec::from_iter(start.iter().enumerate().map(corrected));
        let errors = errors_of(&coefficients);
        let worst = largest(&errors);
        if worst < least {
            least = worst;
            best.coefficients = coefficients;
        }
        reference = extremes(&errors, degree + 2);
        if worst <= NEAR_BEST * level.abs() || reference.len() < degree + 2 {
            break;
        }
    }
    best
}

/// It is infinite if one of the `values` is not a number.
fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, own| {
        if own.is_nan() {
            f64::INFINITY
        } else {
            own.abs().max(most)
        }
    })
}

/// The curve at the cosines of this many `angles`, with its `range` mapped onto ±1.
fn on_grid(curve: Curve, [low, high]: [f64; 2], angles: usize) -> Vec<f64> {
    let at = |unit: f64| curve.at_or_near(low.midpoint(high) + (high - low) / 2.0 * unit);
    cosines(angles).into_iter().map(at).collect()
}

/// The terms up to this `degree` of the polynomial through some `values` on a grid of angles.
fn interpolated(values: &[f64], degree: usize) -> Vec<f64> {
    let angles = values.len() - 1;
    let mut weighted = Vec::from_iter(values.iter().map(|value| 2.0 * value / angles as f64));
    weighted[0] /= 2.0;
    weighted[angles] /= 2.0;
    let mut coefficients = cosine_sums(&weighted, angles);
    coefficients.truncate(degree + 1);
    coefficients[0] /= 2.0;
    coefficients
}

/// The weight of each of the `nodes` in a barycentric formula.
fn barycentric_weights(nodes: &[f64]) -> Vec<f64> {
    // A run of this many differences stays within the range of `f64`.
    const RUN: usize = 16;
    let weight = |&node: &f64| {
        let mut product = 1.0;
        let mut exponent = 0;
        for run in nodes.chunks(RUN) {
            let factor = |&other: &f64| {
                if other == node {
                    1.0
                } else {
                    2.0 * (node - other)
                }
            };
            let (mantissa, own) = libm::frexp(product * run.iter().map(factor).product::<f64>());
            product = mantissa;
            exponent += own;
        }
        libm::ldexp(product.recip(), -exponent)
    };
    nodes.iter().map(weight).collect()
}

/// The polynomial that brings the `errors` at its `nodes` to one level with alternating signs, and that level. Both count
/// in units of the `heights` there.
fn levelled(nodes: &[f64], errors: &[f64], heights: &[f64]) -> (Vec<f64>, f64) {
    let weights = barycentric_weights(nodes);
    let all = || weights.iter().zip(errors).zip(heights);
    let weighted: f64 = all()
        .map(|((weight, error), height)| weight * error * height)
        .sum();
    let level = weighted
        / all()
            .map(|((weight, _), height)| weight.abs() * height)
            .sum::<f64>();
    let through = Vec::from_iter(
        all().map(|((weight, error), height)| height * (error - weight.signum() * level)),
    );
    let at = |point: f64| {
        if let Ok(node) = nodes.binary_search_by(|node| point.total_cmp(node)) {
            return through[node];
        }
        let mut numerator = 0.0;
        let mut denominator = 0.0;
        for ((node, weight), value) in nodes.iter().zip(&weights).zip(&through) {
            let share = weight / (point - node);
            numerator += share * value;
            denominator += share;
        }
        numerator / denominator
    };
    let angles = nodes.len() - 1;
    (
        interpolated(
            &Vec::from_iter(cosines(angles).into_iter().map(at)),
            angles - 1,
        ),
        level,
    )
}

/// The place of the largest error in each run of one sign. Beyond this `count`, the smaller end is left out.
fn extremes(errors: &[f64], count: usize) -> Vec<usize> {
    let places = Vec::from_iter(0..errors.len());
    let size = |place: usize| errors[place].abs();
    let runs = places.chunk_by(|&one, &other| (errors[one] < 0.0) == (errors[other] < 0.0));
    let peaks = Vec::from_iter(runs.filter_map(|run| {
        run.iter()
            .copied()
            .max_by(|&one, &other| size(one).total_cmp(&size(other)))
    }));
    let mut kept = &peaks[..];
    while kept.len() > count {
        kept = if size(kept[0]) < size(kept[kept.len() - 1]) {
            &kept[1..]
        } else {
            &kept[..kept.len() - 1]
        };
    }
    kept.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The best error of degree d for |x| on ±1 tends to this over d.
    const BERNSTEIN: f64 = 0.280_169_5;

    #[test]
    fn a_corner_gets_a_proved_error_near_the_best() {
        for (range, degree) in [([-1.0, 1.0], 63), ([-3.0, 3.0], 1023), ([-1.0, 4.0], 255)] {
            let polynomial = minimax(Curve::RELU, range, degree);
            let proof = polynomial.prove(Curve::RELU).unwrap();
            assert!(proof.slope < 1.5, "{} in {range:?}", proof.slope);
            let proved = proof.error;
            let best = BERNSTEIN / 2.0 * (-range[0] * range[1]).sqrt() / degree as f64;
            assert!(
                proved <= 1.08 * best,
                "{proved} against {best} in {range:?}"
            );

            let mut rng = fastrand::Rng::with_seed(1);
            let points = Vec::from_iter(
                (0..20_000)
                    .map(|_| range[0] + (range[1] - range[0]) * rng.f64())
                    .chain([0.0]),
            );
            let values = polynomial.at(points.iter().copied());
            let seen = largest(&Vec::from_iter(
                values
                    .iter()
                    .zip(&points)
                    .map(|(own, point)| own - point.max(0.0)),
            ));
            assert!(
                (0.9 * proved..=proved).contains(&seen),
                "{seen} against {proved} in {range:?}"
            );
        }
    }
}
