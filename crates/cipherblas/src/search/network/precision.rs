//! Shares out what the polynomials leave of the tolerance, as bits for each value and each map's weights.
//!
//! An error is about proportional to the step of its scale. So one trial for each finds its effect on the result.

use cipherblas_base::{Error, Result};
use cipherblas_formula::error_budget::TOLERANCE_SPENT;
use cipherblas_program::network::{Geometry, Kind, Sent, Setting, levels_of};
use fastrand::Rng;
use ndarray::Array2;

use super::degrees::Approximation;
use super::design::{Bits, Context, Design};
use super::levels::NARROW_MISS;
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
const MOST_RETRIES: usize = 32;

/// One number of bits that can be chosen.
#[derive(Clone, Copy)]
enum Knob {
    Size(usize),
    Weights(usize),
}

impl Knob {
    fn all(context: &Context) -> Vec<Self> {
        let layers = &context.layers;
        let is_argument = |layer: usize| {
            layers
                .readers(layer)
                .any(|(_, reader)| matches!(reader.kind, Kind::Activation(..)))
        };
        let sizes = (0..layers.all.len()).filter(|&layer| !is_argument(layer));
        let maps =
            (0..layers.all.len()).filter(|&layer| matches!(layers.all[layer].kind, Kind::Map(_)));
        sizes
            .map(Self::Size)
            .chain(maps.map(Self::Weights))
            .collect()
    }

    /// How many times each of its bits counts in the modulus. The least modulus gives it that many shares of the error.
    fn levels(self, design: &Design) -> f64 {
        match self {
            Self::Size(layer) => design.polynomials[layer]
                .as_ref()
                .map_or(1, |own| levels_of(own.degree())) as f64,
            Self::Weights(_) => 1.0,
        }
    }

    fn least(self, geometry: Geometry) -> i32 {
        let least = Bits::least(geometry.degree);
        match self {
            Self::Size(_) => least.size,
            Self::Weights(_) => least.weights,
        }
    }

    fn of(self, design: &mut Design) -> &mut i32 {
        match self {
            Self::Size(layer) => &mut design.bits[layer].size,
            Self::Weights(layer) => &mut design.bits[layer].weights,
        }
    }
}

/// The result of a draft on a `sample`, and the largest noise in each layer that depends on secrets.
fn measured(context: &Context, sample: &Sample, draft: &Draft) -> (Array2<f64>, Vec<f64>) {
    let mut noisy = simulate(&context.layers, sample, draft, true);
    let noises = match context.defences.budget {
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
fn bits_for(share: f64, least: i32, effect_at: impl Fn(i32) -> Option<f64>) -> i32 {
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

/// The `design` with one bit fewer, wherever it can have that.
fn lowered(context: &Context, design: &Design, geometry: Geometry) -> Design {
    let mut design = design.clone();
    for knob in Knob::all(context) {
        let bits = knob.of(&mut design);
        *bits = knob.least(geometry).max(*bits - 1);
    }
    design
}

/// The bits under which each error takes about its share.
pub(super) fn shared_out(
    context: &Context,
    approximation: &Approximation,
    geometry: Geometry,
) -> Result<Design> {
    let draft = |design: &Design| {
        Draft::ideal(context, design, geometry, &|curve, polynomial| {
            context.proofs.of(curve, polynomial)
        })
    };
    let ideal = draft(&approximation.design)?;
    let trial_rows = context.measuring().map(|sample| sample.first(TRIAL_ROWS));
    let ideal_result = trial_rows
        .as_ref()
        .map(|sample| measured(context, sample, &ideal).0);
    let blurring = context.defences.budget.map_or(0.0, |budget| {
        NOISE_MARGIN * LARGEST_NORMAL * budget.gain(geometry.degree as f64)
    });
    let effect = |trial: &Draft| match trial_rows.as_ref().zip(ideal_result.as_ref()) {
        Some((sample, ideal)) => {
            let (result, noises) = measured(context, sample, trial);
            distance(&result, ideal) + blurring * noises[noises.len() - 1]
        }
        None => trial.schedule.sent.error - ideal.schedule.sent.error,
    };

    let knobs = Knob::all(context);
    let spent = if trial_rows.is_some() {
        approximation.error
    } else {
        ideal.schedule.sent.error
    };
    let all_levels: f64 = knobs
        .iter()
        .map(|knob| knob.levels(&approximation.design))
        .sum();
    let share_of_level =
        (TOLERANCE_SPENT * context.tolerance - spent) * (1.0 - REPLY_SHARE) / all_levels;
    if share_of_level <= 0.0 {
        return Err(Error::tolerance(context.tolerance, spent, String::new()));
    }
    let mut design = approximation.design.clone();
    for knob in knobs {
        let share = share_of_level * knob.levels(&design);
        let effect_at = |own: i32| {
            let mut trial = approximation.design.clone();
            *knob.of(&mut trial) = own;
            let effect = draft(&trial).map_or(f64::INFINITY, |draft| effect(&draft));
            (effect < 1e3 * context.tolerance).then_some(effect)
        };
        *knob.of(&mut design) = bits_for(share, knob.least(geometry), effect_at);
    }
    // Each number of bits was rounded up, and errors add up to less than their sum.
    let allowed = spent + share_of_level * all_levels;
    while trial_rows.is_none() {
        let coarser = lowered(context, &design, geometry);
        if coarser.bits == design.bits
            || !draft(&coarser).is_ok_and(|draft| draft.schedule.sent.error <= allowed)
        {
            break;
        }
        design = coarser;
    }
    Ok(design)
}

/// The whole bits by which a rotation is noisier than the rounding that the trials have counted.
fn headroom(draft: &Draft) -> i32 {
    let chain = &draft.chain;
    let excess = chain.lowering(chain.primes.len(), 0, true) / chain.noise().rounding();
    if draft.settings.columns > 1 {
        bits(excess) - 1
    } else {
        0
    }
}

/// A draft of a `design` under secure primes. Where that breaks a rule of the checker, its values get more bits.
pub(super) fn sound(
    context: &Context,
    design: &mut Design,
    geometry: Geometry,
    most_bits: u32,
) -> Result<Draft> {
    for _ in 0..MOST_RETRIES {
        match Draft::secure(context, design, geometry, most_bits) {
            Err(Error::Invalid(_)) => {
                let least = design.bits.iter().map(|own| own.size).min().unwrap_or(0);
                design.bits.iter_mut().for_each(|own| {
                    *own = Bits {
                        size: own.size.max(least + 1),
                        weights: own.weights.max(least - 20),
                    }
                });
            }
            Ok(draft) if headroom(&draft) > design.headroom => design.headroom = headroom(&draft),
            other => return other,
        }
    }
    Draft::secure(context, design, geometry, most_bits)
}

/// A draft that meets the tolerance, with its reply shrunk. It adds bits to the `design` until there is one.
pub(super) fn finished(
    context: &Context,
    mut design: Design,
    geometry: Geometry,
    most_bits: u32,
) -> Result<Draft> {
    let allowed = TOLERANCE_SPENT * context.tolerance;
    let mut error = f64::INFINITY;
    let mut stalls = 0;
    for _ in 0..MOST_RETRIES {
        let mut draft = sound(context, &mut design, geometry, most_bits)?;
        let before = error;
        error = match context.measuring() {
            Some(sample) => measure(context, sample, &mut draft, allowed).unwrap_or(f64::INFINITY),
            None => draft
                .reschedule(context, Some(&|sent| sent.error <= allowed))
                .map(|()| draft.schedule.sent.error)?,
        };
        if error <= allowed {
            return Ok(draft);
        }
        stalls = if error.is_finite() && error > 0.99 * before {
            stalls + 1
        } else {
            0
        };
        if stalls > NARROW_MISS {
            break;
        }
        design.bits.iter_mut().for_each(|own| {
            *own = Bits {
                size: Bits::IDEAL.size.min(own.size + 1),
                weights: own.weights + 1,
            }
        });
    }
    Err(Error::tolerance(context.tolerance, error, String::new()))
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
    draft
        .schedule
        .witnesses()
        .map(|(_, witness)| &witness.sent)
        .chain([&draft.schedule.sent])
        .try_for_each(|sent| sent.check_room(&draft.chain))?;
    draft.settings.measured_error = Some(error(&draft.schedule.sent));
    Ok(error(&draft.schedule.sent))
}
