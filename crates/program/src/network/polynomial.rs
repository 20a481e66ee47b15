//! Polynomials in the Chebyshev basis, and the proof of how near one is to a curve.
//!
//! With x = centre + radius·cos θ, a polynomial is Σ c_k·cos kθ. Between two angles h apart, a function leaves its chord
//! by at most h²/8 times its second derivative. So the error on a grid of angles bounds the error everywhere.

use std::f64::consts::PI;

use cipherblas_formula::curve::Curve;
use cipherblas_formula::magnitude::NORM_SLACK;
use serde::{Deserialize, Serialize};

use super::cosines::{cosine_sums, cosines, rounding_share};

pub const LARGEST_DEGREE: usize = 8191;
/// The grid has at least this many angles for each degree, and is refined up to [`MOST_ANGLES`] in all.
const LEAST_ANGLES_PER_DEGREE: usize = 8;
const MOST_ANGLES: usize = 1 << 19;
/// On such a grid, every angle is within π/16 of a point when both are multiplied by the degree. So a polynomial is at most
/// 1/cos(π/16), or 1.0196, times its largest value on the grid.
const BETWEEN_POINTS: f64 = 1.02;
/// The grid is fine enough once the proved error is at most this many times the error on it. Any ratio would be sound.
const PROOF_RATIO: f64 = 1.02;
/// Points that go through Clenshaw's recurrence side by side.
const LANES: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Polynomial {
    /// It is mapped onto ±1.
    pub range: [f64; 2],
    /// Those of T_0, T_1 and so on.
    pub coefficients: Vec<f64>,
}

/// What holds in the whole range.
#[derive(Clone, Copy, Debug)]
pub struct Proof {
    /// The largest difference from the curve.
    pub error: f64,
    /// Bounds on the polynomial's magnitude and on its slope.
    pub peak: f64,
    pub slope: f64,
}

/// The values of a Chebyshev series at these `points` in ±1.
fn clenshaw(coefficients: &[f64], points: &[f64]) -> Vec<f64> {
    let of_lanes = |points: &[f64]| {
        let mut lanes = [0.0; LANES];
        lanes[..points.len()].copy_from_slice(points);
        let mut next = [0.0; LANES];
        let mut after = [0.0; LANES];
        for coefficient in coefficients[1..].iter().rev() {
            after = std::array::from_fn(|lane| {
                coefficient + 2.0 * lanes[lane] * next[lane] - after[lane]
            });
            std::mem::swap(&mut next, &mut after);
        }
        (0..points.len()).map(move |lane| coefficients[0] + lanes[lane] * next[lane] - after[lane])
    };
    points.chunks(LANES).flat_map(of_lanes).collect()
}

/// The series of the derivative.
fn derivative(coefficients: &[f64]) -> Vec<f64> {
    let mut slopes = vec![0.0; coefficients.len() + 1];
    for degree in (1..coefficients.len()).rev() {
        slopes[degree - 1] = slopes[degree + 1] + 2.0 * degree as f64 * coefficients[degree];
    }
    slopes[0] /= 2.0;
    slopes
}

/// The largest magnitude, which is infinite if one is not a number.
fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, |most, value| {
        if value.is_nan() {
            f64::INFINITY
        } else {
            value.abs().max(most)
        }
    })
}

impl Polynomial {
    pub fn degree(&self) -> usize {
        self.coefficients.len() - 1
    }

    pub fn centre(&self) -> f64 {
        self.range[0].midpoint(self.range[1])
    }

    pub fn radius(&self) -> f64 {
        (self.range[1] - self.range[0]) / 2.0
    }

    /// Its values at these `points`.
    pub fn at(&self, points: impl Iterator<Item = f64>) -> Vec<f64> {
        let centre = self.centre();
        let radius = self.radius();
        clenshaw(
            &self.coefficients,
            &Vec::from_iter(points.map(|point| (point - centre) / radius)),
        )
    }

    /// Σ k^`power`·|c_k|, which bounds that derivative by the angle.
    fn moment(&self, power: u32) -> f64 {
        let terms = self.coefficients.iter().enumerate();
        terms
            .map(|(degree, coefficient)| degree.pow(power) as f64 * coefficient.abs())
            .sum()
    }

    /// `None` unless its numbers are sound, and the `curve` is finite in its range.
    pub fn prove(&self, curve: Curve) -> Option<Proof> {
        let is_sound = (2..=LARGEST_DEGREE + 1).contains(&self.coefficients.len())
            && self.radius().is_normal()
            && self.radius() > 0.0;
        (is_sound && self.moment(2).is_finite()).then_some(())?;
        let mut angles = LEAST_ANGLES_PER_DEGREE * self.coefficients.len().next_power_of_two();
        let on_grid = |series: &[f64]| BETWEEN_POINTS * largest(cosine_sums(series, angles));
        let peak = on_grid(&self.coefficients);
        let slope = on_grid(&derivative(&self.coefficients)) / self.radius();
        let error = loop {
            let [on_grid, everywhere] = self.errors(curve, angles);
            if everywhere <= PROOF_RATIO * on_grid + 1e-12 * peak || angles >= MOST_ANGLES {
                break everywhere;
            }
            angles = MOST_ANGLES.min(4 * angles);
        };
        // The sums round, and so do the points, the curve and the mapping onto ±1.
        let rounding = rounding_share(angles) * self.moment(0)
            + 8.0 * f64::EPSILON * (slope * largest(self.range) + peak + error);
        Some(Proof {
            error: error * NORM_SLACK + rounding,
            peak: peak + rounding,
            slope,
        })
        .filter(|proof| proof.error.is_finite())
    }

    /// The largest error on a grid of this many `angles`, and a bound on it between them too.
    fn errors(&self, curve: Curve, angles: usize) -> [f64; 2] {
        let radius = self.radius();
        let units = cosines(angles);
        let points = Vec::from_iter(units.iter().map(|unit| self.centre() + radius * unit));
        let errors = cosine_sums(&self.coefficients, angles)
            .into_iter()
            .zip(&points)
            .map(|(own, &point)| own - curve.at_or_near(point));
        let errors = Vec::from_iter(errors);
        let sag = PI * PI / (8.0 * angles as f64 * angles as f64);
        let between = |(points, errors): (&[f64], &[f64])| {
            let [high, low] = [points[0], points[1]];
            let [least, most] = curve.span(low, high);
            let of_turning = sag * radius * curve.slope(low, high);
            let of_bending = match curve.corner() {
                // A corner leaves its chord by no more than its jump times the shorter side.
                Some(jump) => jump * high.min(-low).max(0.0),
                None => sag * radius * radius * curve.bend(low, high),
            };
            let by_derivatives = of_turning + of_bending;
            largest(errors.iter().copied()) + (most - least).min(by_derivatives)
        };
        let everywhere =
            largest(points.windows(2).zip(errors.windows(2)).map(between)) + sag * self.moment(2);
        [largest(errors), everywhere]
    }
}
