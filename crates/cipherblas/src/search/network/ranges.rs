//! Decides which inner values are watched, and the range that each polynomial must cover.

use cipherblas_base::{Error, Result};
use cipherblas_formula::curve::Curve;
use cipherblas_formula::magnitude::{exponent_of, power_of_two};
use cipherblas_formula::source::Source;
use cipherblas_program::network::{Flow, Kind, Layers, Map, Sizes};
use ndarray::Array2;

use super::sample::Sample;

/// A watched range is this many times that of the sample, or more.
const MARGIN: f64 = 1.5;
/// A polynomial covers this many times its watched range. Witnesses prove about half of that excess, and the rest is for noise.
const WIDENING: f64 = 1.08;
/// What errors may add to a proved bound.
const SLACK: f64 = 1.02;
/// The norm of a factor or of a joint is watched if that makes its bound this many times smaller.
const LEAST_NORM_GAIN: f64 = 4.0;
/// The noise that hides such a witness, as a share of its limit. With the reply's own, the norm is then proved to within
/// [`NORM_WIDENING`].
pub(super) const NORM_COVER: f64 = 1.0 / 32.0;
const NORM_WIDENING: f64 = 1.6;

/// What the planner expects of one layer.
#[derive(Clone)]
pub(super) struct Range {
    /// Bounds that are proved before any witness of its own, and after them.
    pub(super) proved: Sizes,
    pub(super) verified: Sizes,
    /// Where all its entries are then known to lie.
    pub(super) ends: [f64; 2],
    pub(super) watched: Option<Watched>,
}

#[derive(Clone, Copy)]
pub(super) enum Watched {
    /// Each entry is in this range.
    Entries([f64; 2]),
    /// Each row has at most this 2-norm.
    Norm(f64),
}

impl Range {
    fn proved(sizes: Sizes) -> Self {
        Self {
            proved: sizes,
            verified: sizes,
            ends: [-sizes.entry, sizes.entry],
            watched: None,
        }
    }

    pub(super) fn centre(&self) -> f64 {
        self.ends[0].midpoint(self.ends[1])
    }

    pub(super) fn radius(&self) -> f64 {
        (self.ends[1] - self.ends[0]) / 2.0
    }
}

/// Rounds a magnitude to three bits, so that a plan tells little of the sample.
fn coarse(value: f64, round: fn(f64) -> f64) -> f64 {
    if value == 0.0 {
        return 0.0;
    }
    let unit = power_of_two(exponent_of(value.abs()) - 2);
    round(value / unit) * unit
}

/// The range of some `values`, with its margin. One that `is_even` lies around zero if it has zero, which halves the terms
/// of most polynomials.
fn with_margin(values: &Array2<f64>, is_even: bool) -> [f64; 2] {
    let low = values.fold(f64::INFINITY, |least, value| value.min(least));
    let high = values.fold(f64::NEG_INFINITY, |most, value| value.max(most));
    let low = coarse(f64::min(low * MARGIN, low / MARGIN), f64::floor);
    let high = coarse(f64::max(high * MARGIN, high / MARGIN), f64::ceil);
    match high.max(-low) {
        0.0 => [-1.0, 1.0],
        most if is_even && low < 0.0 && 0.0 < high => [-most, most],
        _ => [low, high],
    }
}

/// The range of each layer.
pub(super) fn ranges(
    source: &Source,
    layers: &Layers,
    joints: &[usize],
    sample: Option<&Sample>,
) -> Result<Vec<Range>> {
    let mut all = Vec::<Range>::new();
    for (place, layer) in layers.all.iter().enumerate() {
        // A tiny bound is that of a value which is zero. Its noise is no smaller for that.
        let with_slack = |sizes: Sizes| {
            sizes.times(SLACK).plus(Sizes::uniform(
                if sizes.entry < 1e-100 { 1.0 } else { 0.0 },
                layer.width,
            ))
        };
        all.push(match &layer.kind {
            &Kind::Input(node) => {
                Range::proved(with_slack(layers.input_sizes(&source.graph, node)))
            }
            &Kind::Product([left, right]) => {
                Range::proved(with_slack(all[left].verified.product(all[right].verified)))
            }
            &Kind::Activation(curve, map) => {
                let [low, high] = curve.span(all[map].ends[0], all[map].ends[1]);
                // A polynomial of a low degree overshoots.
                Range::proved(Sizes::uniform(
                    1.25 * high.max(-low).max(1e-100),
                    layer.width,
                ))
            }
            Kind::Map(map) => {
                let proved = with_slack(
                    layers.reach(&source.graph, map, Flow::Values, |read| all[read].verified),
                );
                let is_joint = joints
                    .iter()
                    .any(|&node| layers.station(node) == Some(place));
                of_map(
                    layers,
                    place,
                    map,
                    is_joint,
                    proved,
                    sample.map(|sample| &sample.values[place]),
                )?
            }
        });
    }
    Ok(all)
}

fn of_map(
    layers: &Layers,
    place: usize,
    map: &Map,
    is_joint: bool,
    proved: Sizes,
    values: Option<&Array2<f64>>,
) -> Result<Range> {
    let curve = |kind: &Kind| {
        if let Kind::Activation(curve, _) = kind {
            Some(*curve)
        } else {
            None
        }
    };
    let curves = Vec::from_iter(
        layers
            .readers(place)
            .filter_map(|(_, reader)| curve(&reader.kind)),
    );
    let is_even = curves
        .iter()
        .all(|curve| curve.name() != "exp" && *curve != Curve::SQRT);
    let of_sample = values
        .filter(|_| !curves.is_empty())
        .map(|values| with_margin(values, is_even));
    let wanted = map.declared.or(of_sample);
    let has_pole = curves.iter().any(|curve| curve.has_pole());
    let clearance = wanted.map_or(0.0, |[low, high]| low.max(-high));
    if has_pole && clearance <= 0.0 {
        return Err(Error::Invalid(format!(
            "{} needs a range on one side of zero; give a --sample that stays there, or declare one with `watch(value, low, high)`",
            layers.name(place)
        )));
    }

    if let Some(range @ [low, high]) = wanted {
        let radius = (high - low) / 2.0;
        let excess = f64::min(
            (WIDENING - 1.0) * radius,
            if clearance > 0.0 && (has_pole || !is_even) {
                clearance / 2.0
            } else {
                f64::INFINITY
            },
        );
        let ends = [low - excess, high + excess];
        if has_pole || proved.entry > radius + excess {
            let verified = proved.tightest(Sizes::uniform(
                ends[1].max(-ends[0]),
                layers.all[place].width,
            ));
            return Ok(Range {
                proved,
                verified,
                ends,
                watched: Some(Watched::Entries(range)),
            });
        }
    }
    let is_factor = layers
        .readers(place)
        .any(|(_, reader)| matches!(reader.kind, Kind::Product(_)));
    let largest_norm = |values: &Array2<f64>| {
        values
            .rows()
            .into_iter()
            .map(|row| row.dot(&row).sqrt())
            .fold(0.0, f64::max)
    };
    let norm = values
        .filter(|_| (is_factor || is_joint) && wanted.is_none())
        .map(|values| coarse(MARGIN * largest_norm(values), f64::ceil));
    Ok(
        match norm.filter(|&norm| norm > 0.0 && LEAST_NORM_GAIN * norm < proved.norm) {
            Some(norm) => Range {
                proved,
                watched: Some(Watched::Norm(norm)),
                ..Range::proved(proved.tightest(Sizes::of_norm(NORM_WIDENING * norm)))
            },
            None => Range::proved(proved),
        },
    )
}
