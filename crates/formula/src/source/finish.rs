//! What a plan promises of its results, given the errors of its replies.

use cipherblas_base::{Error, Result, limits};

use super::target::Target;
use crate::bounds::Bounds;
use crate::graph::Graph;
use crate::stages::{AnySize, Outcome, Padding, Stages};

/// Results that hardly depend on the replies still get replies of some precision.
const LEAST_SLOPE: f64 = 1.0 / 65536.0;

/// The gain that a class asks for beside a result with a slope. It is that of a sigmoid, so a label costs its
/// probabilities no precision.
const CLASS_GAIN: f64 = 0.25;

#[derive(Clone, Debug)]
pub struct Finish {
    /// One for each result.
    pub outcomes: Vec<Outcome>,
    /// The plan's error bound is this many times that of its replies. Where a real result has no slope, that is at least 1.
    pub gain: f64,
    /// The part of the gain that is kept for tables with fewer rows.
    pub reserve: f64,
    /// For each step of the closing, whether it rounds nothing.
    pub(super) exact_steps: Vec<bool>,
}

impl Finish {
    pub(super) fn new(
        stages: &Stages,
        graph: &Graph,
        targets: &[Target],
        is_exact: bool,
    ) -> Result<Self> {
        let reserve: f64 = stages.paddings.iter().map(Padding::reserve).product();
        let mut outcomes = vec![Outcome::of_reply(is_exact); stages.results.len()];
        let mut exact_steps = Vec::new();
        if let Some(closing) = &stages.closing {
            let bounds = |reply: usize| {
                let Target { shape, written, .. } = &targets[reply];
                let range = graph[written]
                    .interval
                    .with_zero()
                    .ends()
                    .map(|end| end * reserve);
                stages
                    .any_size
                    .is_none()
                    .then(|| Bounds::new(shape.clone(), is_exact, range))
            };
            if is_exact
                && targets
                    .iter()
                    .any(|target| graph[&target.written].magnitude() > limits::INTEGER_MAGNITUDE)
            {
                return Err(Error::Limit("steps after decryption take exact integers only below 2^53; narrow the ranges, or give a tolerance".into()));
            }
            (outcomes, exact_steps) = closing.outcomes(bounds)?;
        }
        let has_a_slope = outcomes
            .iter()
            .any(|outcome| outcome.slope.is_some() && !outcome.is_integer);
        let without_slope = |outcome: &Outcome| {
            if outcome.is_integer && has_a_slope {
                CLASS_GAIN
            } else {
                1.0
            }
        };
        let mut gain = outcomes
            .iter()
            .map(|outcome| outcome.slope.unwrap_or(without_slope(outcome)))
            .fold(LEAST_SLOPE, f64::max)
            * reserve;
        if stages.any_size.is_some() {
            outcomes.iter_mut().for_each(|outcome| {
                *outcome = Outcome {
                    slope: None,
                    rounding: 0.0,
                    ..*outcome
                }
            });
            gain *= AnySize::EXCESS;
        }
        Ok(Self {
            outcomes,
            gain,
            reserve,
            exact_steps,
        })
    }

    /// The most that the closing's own arithmetic adds to a result that has a slope.
    pub fn rounding(&self) -> f64 {
        self.outcomes
            .iter()
            .map(|outcome| outcome.rounding)
            .fold(0.0, f64::max)
    }
}
