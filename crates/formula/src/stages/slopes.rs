//! How the errors of the replies become those of the results, before there is any data.

use cipherblas_base::Result;

use super::local::Local;
use super::radii::roundings;
use super::ranges::Ranges;
use crate::bounds::Bounds;
use crate::graph::Interval;
use crate::language::function::Function;
use crate::language::skeleton::{Action, Step};
use crate::magnitude::NORM_SLACK;

/// A larger slope counts as none. It comes from data far from any that is real, and would cost that many bits.
const STEEPEST: f64 = 65536.0;

/// What a plan can say of one result.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// Errors up to e in the replies move it by `slope`·e + `rounding` at most. With no slope, only the decrypted values
    /// give a bound.
    pub slope: Option<f64>,
    pub rounding: f64,
    pub is_integer: bool,
}

impl Outcome {
    /// That of a result that is a reply.
    pub(crate) fn of_reply(is_integer: bool) -> Self {
        Self {
            slope: Some(1.0),
            rounding: 0.0,
            is_integer,
        }
    }
}

impl Local {
    /// The outcome of each result, and for each step whether it rounds nothing. `reply` gives the bounds of each
    /// operand that has any.
    pub(crate) fn outcomes(
        &self,
        reply: impl Fn(usize) -> Option<Bounds>,
    ) -> Result<(Vec<Outcome>, Vec<bool>)> {
        let ranges = Ranges::of(self, reply)?;
        let mut outcomes = Vec::<Outcome>::new();
        let mut exact_steps = Vec::new();
        for (index, step) in self.skeleton.steps.iter().enumerate() {
            let is_integer = ranges.is_integer(index);
            let is_exact = is_integer || step.only_moves() || step.sides.is_empty();
            let terms = self.skeleton.terms(step);
            let mut slope = f64::from(matches!(step.action, Action::Operand(_)) && !is_integer);
            let mut rounding = if is_exact {
                0.0
            } else {
                roundings(step, terms) * ranges.partial_sums(index)
            };

            let intervals =
                Vec::from_iter(step.sides.iter().map(|side| ranges.interval(side.step)));
            for (place, side) in step.sides.iter().enumerate() {
                let own = outcomes[side.step];
                let own_slope = own.slope.unwrap_or(f64::INFINITY);
                let stretch = stretch(step, terms, &intervals, place) * NORM_SLACK;
                // A side with no error adds none, however steep the step is.
                let added = if own_slope > 0.0 {
                    stretch * own_slope
                } else {
                    0.0
                };
                // Each entry of a join comes from one side.
                slope = if step.action == Action::Join {
                    slope.max(added)
                } else {
                    slope + added
                };
                rounding += if own.rounding > 0.0 {
                    stretch * own.rounding
                } else {
                    0.0
                };
            }
            let slope = Some(slope).filter(|slope| slope.is_finite() && rounding.is_finite());
            outcomes.push(Outcome {
                slope,
                rounding,
                is_integer,
            });
            exact_steps.push(is_exact);
        }
        let of_result = |&result: &usize| match outcomes[result] {
            own if own.slope.is_some_and(|slope| slope <= STEEPEST) => own,
            own => Outcome {
                slope: None,
                rounding: 0.0,
                ..own
            },
        };
        Ok((
            self.skeleton.results.iter().map(of_result).collect(),
            exact_steps,
        ))
    }
}

/// The most that a step magnifies the largest error in its side at this `place`, for sides in these `intervals`.
fn stretch(step: &Step, terms: f64, intervals: &[Interval], place: usize) -> f64 {
    let own = intervals[place];
    let other = intervals[intervals.len() - 1 - place];
    let least = |divisor: Interval| divisor.low.max(-divisor.high).max(0.0);
    match step.action {
        Action::Product | Action::MatMul | Action::Contraction | Action::Convolution(_) => {
            terms / step.divisor() * other.magnitude()
        }
        Action::Reduction => terms / step.divisor(),
        Action::Power(power) => f64::from(power) * libm::pow(own.magnitude(), (power - 1).into()),
        Action::Quotient if place == 0 => 1.0 / least(other),
        Action::Quotient => other.magnitude() / least(own) / least(own),
        Action::Function(Function::Entrywise(curve)) => curve.slope(own.low, own.high),
        Action::Function(Function::Softmax(_)) => 0.5,
        Action::Function(Function::Extreme(_)) => 1.0,
        Action::Function(_) => f64::INFINITY,
        _ => 1.0,
    }
}
