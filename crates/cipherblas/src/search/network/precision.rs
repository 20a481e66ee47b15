//! Shares out what the polynomials leave of the tolerance, as bits for each value and each map's weights.

use cipherblas_base::{Error, Result};
use cipherblas_circuits::ckks::chebyshev::levels_of;
use cipherblas_formula::error_budget::TOLERANCE_SPENT;
use cipherblas_program::network::{Geometry, Kind};

use super::degrees::Approximation;
use super::design::{Bits, Context, Design};
use super::levels::NARROW_MISS;
use super::settings::Draft;
use super::trials::{Trials, bits_for, completed};
use crate::search::tables::bits;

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
    let trials = Trials::new(context, approximation, &ideal)?;
    let knobs = Knob::all(context);
    let all_levels: f64 = knobs
        .iter()
        .map(|knob| knob.levels(&approximation.design))
        .sum();
    let share_of_level = trials.spare / all_levels;
    let mut design = approximation.design.clone();
    for knob in knobs {
        let share = share_of_level * knob.levels(&design);
        let effect_at = |own: i32| {
            let mut trial = approximation.design.clone();
            *knob.of(&mut trial) = own;
            trials.effect(&draft(&trial).ok()?)
        };
        *knob.of(&mut design) = bits_for(share, knob.least(geometry), effect_at);
    }
    // Each number of bits was rounded up, and errors add up to less than their sum.
    let allowed = ideal.schedule.sent.error + trials.spare;
    while context.measuring().is_none() {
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
        error = completed(context, &mut draft)?;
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
