//! The circuit for sin 2πt near whole numbers, and its errors.
//!
//! With r doublings, an even polynomial gives c = cos(2π(t - 1/4)/2^r), and each doubling takes c to 2c² - 1. Its errors come
//! from following the circuit in `f64` at points around each overflow, and then backwards for the slope of the result in
//! each step. That also shows any error of the polynomial itself, so its coefficients need no trust.

use std::f64::consts::{PI, TAU};

use cipherblas_base::Result;

use super::overflow::Overflow;
use super::settings::Sine;
use crate::ckks::chain::{Chain, require};
use crate::ckks::chebyshev::Series;
use crate::ckks::circuit::Circuit;

/// Parts of the polynomial below this degree are plain sums.
pub(super) const BABIES: usize = 8;
/// The points on each side of a whole number.
const POINTS: i32 = 8;
/// What an error may gain between two points. It is a polynomial of a degree up to 2^10, and the points are at most 1/100
/// apart, so Bernstein's inequality leaves it less than this.
const MARGIN: f64 = 1.25;
/// The largest angle that leaves the points so near.
pub(super) const WIDEST_ANGLE: f64 = 0.5;
const MOST_LEVELS: usize = 10;
/// Each sum in `f64` errs by at most this share of its terms' magnitudes.
const FLOAT_SHARE: f64 = 1.5 * f64::EPSILON;

/// The range of t - 1/4 is ± this, for overflows up to `limit`.
pub(super) fn radius(limit: u32) -> f64 {
    f64::from(limit) + 0.5
}

/// The coefficients of T_0, T_2 and so on in cos(`frequency`·u), as far as they are above `least`.
pub(super) fn cosine_series(frequency: f64, least: f64) -> Vec<f64> {
    const NODES: usize = 256;
    // An even function of u = cos θ has the period π, so its coefficients are means over θ from 0 to π/2.
    let angle = |steps: usize| PI * (steps % (8 * NODES)) as f64 / (4 * NODES) as f64;
    let values = Vec::from_iter(
        (0..NODES).map(|node| libm::cos(frequency * libm::cos(angle(2 * node + 1)))),
    );
    let coefficient = |half: usize| {
        let terms = values
            .iter()
            .enumerate()
            .map(|(node, value)| value * libm::cos(angle(2 * half * (2 * node + 1))));
        terms.sum::<f64>() * if half == 0 { 1.0 } else { 2.0 } / NODES as f64
    };
    // They are Bessel's J_k(ω), which fall steadily once k has passed ω.
    let is_needed =
        |&(half, own): &(usize, f64)| (2 * half) as f64 <= frequency || own.abs() > least;
    (0..NODES / 2)
        .map(|half| (half, coefficient(half)))
        .take_while(is_needed)
        .map(|(_, own)| own)
        .collect()
}

/// The circuit, with its errors in the sine.
#[derive(Clone, Debug)]
pub(super) struct Checked {
    pub(super) circuit: Circuit,
    /// Those of its value.
    pub(super) limbs: usize,
    pub(super) scale: f64,
    /// The largest deviation of its noise.
    pub(super) noise: f64,
    /// The largest error that it has with no noise, and the root mean square of that over the overflows.
    pub(super) drift: f64,
    pub(super) mean_drift: f64,
}

/// The errors at one point.
#[derive(Clone, Copy, Default)]
struct Errors {
    noise: f64,
    drift: f64,
}

impl Checked {
    /// For an argument with this many `limbs`, which is within this `angle` of an `overflow`.
    pub(super) fn new(
        chain: &Chain,
        sine: &Sine,
        limbs: usize,
        angle: f64,
        overflow: &Overflow,
    ) -> Result<Self> {
        require(
            sine.levels.len() + sine.doublings.len() <= MOST_LEVELS
                && angle > 0.0
                && angle <= WIDEST_ANGLE,
        )?;
        let limit = overflow.limit();
        let mut coefficients = Vec::from_iter(sine.coefficients.iter().flat_map(|&own| [own, 0.0]));
        coefficients.pop();
        let series = Series {
            range: [0.25 - radius(limit), 0.25 + radius(limit)],
            coefficients: &coefficients,
            limbs,
            levels: &sine.levels,
            scale: sine.scale,
            babies: BABIES,
        };
        let mut builder = series.build(chain, sine.argument_scale)?;
        for level in &sine.doublings {
            let last = builder.known.len() - 1;
            builder.push_chebyshev(
                [last; 2],
                None,
                level.scale,
                [builder.known[last].limbs, level.drops],
            )?;
        }
        let last = builder.known[builder.known.len() - 1];
        // Slopes tell the effect of an error only while it is small.
        require(last.error < 1.0 / 64.0)?;

        let mut checked = Self {
            circuit: builder.circuit,
            limbs: last.limbs,
            scale: last.scale,
            noise: 0.0,
            drift: 0.0,
            mean_drift: 0.0,
        };
        let mut weights = 0.0;
        let mut squares = 0.0;
        for whole in (-(limit as i32)..=limit as i32).map(f64::from) {
            let mut drift = 0.0;
            for point in -POINTS..=POINTS {
                let fraction = angle / TAU * f64::from(point) / f64::from(POINTS);
                let own = checked.errors(chain, sine.argument_scale, whole + fraction);
                require((own.noise + own.drift).is_finite())?;
                checked.noise = checked.noise.max(MARGIN * own.noise);
                drift = f64::max(drift, MARGIN * own.drift);
            }
            let deviations = whole / overflow.deviation();
            let weight = libm::exp(-deviations * deviations / 2.0);
            weights += weight;
            squares += weight * drift * drift;
            checked.drift = checked.drift.max(drift);
        }
        checked.mean_drift = (squares / weights).sqrt();
        Ok(checked)
    }

    fn errors(&self, chain: &Chain, argument_scale: f64, argument: f64) -> Errors {
        let steps = &self.circuit.steps;
        let divisor = |place: usize| chain.divisor(steps[place].limbs, steps[place].drops);
        let mut phases = vec![argument * argument_scale];
        let mut roundings = Vec::new();
        for (place, step) in steps.iter().enumerate() {
            let products = step
                .products
                .iter()
                .map(|&[one, other]| step.multiplier * phases[one] * phases[other]);
            let terms = products
                .chain(step.terms.iter().map(|&(term, by)| by * phases[term]))
                .chain([step.constant]);
            roundings.push(FLOAT_SHARE * terms.clone().map(f64::abs).sum::<f64>() / divisor(place));
            phases.push(terms.sum::<f64>() / divisor(place));
        }

        let sine = libm::sin(TAU * (argument - argument.round()));
        let mut errors = Errors {
            noise: 0.0,
            drift: (phases[steps.len()] / self.scale - sine).abs(),
        };
        let mut slopes = vec![0.0; phases.len()];
        slopes[steps.len()] = self.scale.recip();
        for (place, step) in steps.iter().enumerate().rev() {
            let own = slopes[place + 1];
            errors.noise = libm::hypot(errors.noise, own * step.noise);
            errors.drift += own.abs() * roundings[place];
            for &[one, other] in &step.products {
                slopes[one] += own * step.multiplier * phases[other] / divisor(place);
                slopes[other] += own * step.multiplier * phases[one] / divisor(place);
            }
            step.terms
                .iter()
                .for_each(|&(term, by)| slopes[term] += own * by / divisor(place));
        }
        errors
    }
}
