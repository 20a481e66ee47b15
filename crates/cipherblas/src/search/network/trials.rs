//! Finds the error of a draft: by its bound under a promise, and otherwise on the sample.
//!
//! An error is about proportional to the step of its scale. So one trial for each finds its effect on the result.

use cipherblas_base::{Error, Result};
use cipherblas_formula::error_budget::TOLERANCE_SPENT;
use cipherblas_program::network::{Sent, Setting};
use fastrand::Rng;
use ndarray::Array2;

use super::degrees::Approximation;
use super::design::{Bits, Context};
use super::sample::{Sample, distance};
use super::settings::Draft;
use super::simulation::{normal, simulate};
use crate::search::tables::bits;

/// Under a measured tolerance, a blur is sized for this many times the largest noise on the sample.
const NOISE_MARGIN: f64 = 16.0;
/// About the largest of many normal numbers.
const LARGEST_NORMAL: f64 = 4.5;
/// The rows on which the effect of each scale is measured.
const TRIAL_ROWS: usize = 64;
/// The bits of a trial. Its error is then small enough to be linear, and large enough for `f64`.
const TRIAL_BITS: i32 = 56;
/// A trial is repeated with fewer bits if its error is this many below its share.
const FAINT_BITS: i32 = 10;
/// The share of the spare tolerance that is kept for shrinking the reply.
const REPLY_SHARE: f64 = 0.25;

/// Compares drafts with an ideal one, whose scales add next to no error.
pub(super) struct Trials<'a> {
    context: &'a Context<'a>,
    /// Under a measured tolerance, some rows of the sample with their ideal result.
    rows: Option<(Sample, Array2<f64>)>,
    ideal_error: f64,
    /// The part of the tolerance that all scales together may take.
    pub(super) spare: f64,
}

impl<'a> Trials<'a> {
    pub(super) fn new(
        context: &'a Context<'a>,
        approximation: &Approximation,
        ideal: &Draft,
    ) -> Result<Self> {
        let rows = context
            .measuring()
            .map(|sample| sample.first(TRIAL_ROWS))
            .map(|sample| {
                let (result, _) = measured(context, &sample, ideal);
                (sample, result)
            });
        let ideal_error = ideal.schedule.sent.error;
        let spent = if rows.is_some() {
            approximation.error
        } else {
            ideal_error
        };
        let spare = (TOLERANCE_SPENT * context.tolerance - spent) * (1.0 - REPLY_SHARE);
        if spare <= 0.0 {
            return Err(Error::tolerance(context.tolerance, spent, String::new()));
        }
        Ok(Self {
            context,
            rows,
            ideal_error,
            spare,
        })
    }

    /// What a `trial` adds to the error of the result, unless that is far too much.
    pub(super) fn effect(&self, trial: &Draft) -> Option<f64> {
        let context = self.context;
        let effect = match &self.rows {
            Some((sample, ideal)) => {
                let gain = trial
                    .defences(context)
                    .budget
                    .map_or(0.0, |budget| budget.gain(trial.chain.degree as f64));
                let (result, noises) = measured(context, sample, trial);
                distance(&result, ideal)
                    + NOISE_MARGIN * LARGEST_NORMAL * gain * noises[noises.len() - 1]
            }
            None => trial.schedule.sent.error - self.ideal_error,
        };
        (effect < 1e3 * context.tolerance).then_some(effect)
    }
}

/// The result of a draft on a `sample`, and the largest noise in each layer that depends on secrets.
fn measured(context: &Context, sample: &Sample, draft: &Draft) -> (Array2<f64>, Vec<f64>) {
    let mut noisy = simulate(&context.layers, sample, draft, true);
    let noises = match draft.defences(context).budget {
        Some(_) => noisy
            .iter()
            .zip(&simulate(&context.layers, sample, draft, false))
            .map(|(one, other)| distance(one, other))
            .collect(),
        None => vec![0.0; noisy.len()],
    };
    (noisy.pop().expect("there is a result"), noises)
}

/// The bits under which an error is about this `share`. `effect_at` tries some, and gives `None` if they are far too few.
pub(super) fn bits_for(share: f64, least: i32, effect_at: impl Fn(i32) -> Option<f64>) -> i32 {
    // A value with a wide bound needs more bits before its error is small.
    let mut upwards = (TRIAL_BITS..Bits::IDEAL.size).step_by(20);
    let Some((mut own, mut effect)) = upwards.find_map(|own| Some((own, effect_at(own)?))) else {
        return Bits::IDEAL.size;
    };
    // A faint effect is lost among those that the trial has on other errors.
    let faint = share / f64::from(1 << FAINT_BITS);
    while effect < faint && own > least {
        let fewer = least.max(own - FAINT_BITS);
        let Some(larger) = effect_at(fewer) else {
            return own;
        };
        own = fewer;
        effect = larger;
    }
    (own + bits(effect.max(faint) / share)).clamp(least, Bits::IDEAL.size)
}

/// Shrinks the reply of a `draft` as far as the tolerance allows, and gives the error that it then has.
pub(super) fn completed(context: &Context, draft: &mut Draft) -> Result<f64> {
    let allowed = TOLERANCE_SPENT * context.tolerance;
    match context.measuring() {
        Some(sample) => Ok(measure(context, sample, draft, allowed).unwrap_or(f64::INFINITY)),
        None => draft
            .reschedule(context, Some(&|sent| sent.error <= allowed))
            .map(|()| draft.schedule.sent.error),
    }
}

/// Sizes the blurs of a `draft` by its noise on the `sample`, and shrinks its reply. It gives the error with all that.
fn measure(context: &Context, sample: &Sample, draft: &mut Draft, allowed: f64) -> Result<f64> {
    let (result, noises) = measured(context, sample, draft);
    for (setting, noise) in draft.settings.layers.iter_mut().zip(noises) {
        if let Setting::Map(own) = setting {
            // The plan is public, so it gets only the next power of two.
            own.measured_noise = Some(if noise > 0.0 {
                libm::exp2(bits(NOISE_MARGIN * noise).into())
            } else {
                0.0
            });
        }
    }
    let mut rng = Rng::with_seed(3);
    let normals = Array2::from_shape_simple_fn(result.dim(), || normal(&mut rng));
    let error = |sent: &Sent| {
        distance(
            &(&normals * sent.added + &result),
            &sample.values[sample.values.len() - 1],
        )
    };
    // Bits of the reply are cheap, so it adds little to the error on other data.
    let is_good = |sent: &Sent| {
        error(sent) <= allowed
            && (LARGEST_NORMAL * sent.added <= REPLY_SHARE * allowed
                || sent.stored.kept_bits == Some(cipherblas_ir::KeptBits::WIDEST))
    };
    draft.reschedule(context, Some(&is_good))?;
    draft.check_room()?;
    draft.settings.measured_error = Some(error(&draft.schedule.sent));
    Ok(error(&draft.schedule.sent))
}
