//! The noise of a product of tables, for all data inside the declared bounds.

use cipherblas_formula::graph::{Graph, Norms, View, volume};
use cipherblas_ir::Span;
use cipherblas_rlwe::noise::TAIL;
use cipherblas_rlwe::slots::noise::Model;

use super::plain::Plain;
use super::rotations::Rotations;
use crate::value::RealErrors;

/// One side of a product under CKKS.
pub(super) struct Factor {
    /// Its axes, as the product's labels.
    pub(super) axes: View,
    pub(super) values: Norms,
    pub(super) errors: RealErrors,
}

/// A plain side is rounded once for many evaluations, so none of its error counts as random.
pub(super) fn plain_factor(graph: &Graph, model: &Model, plain: &Plain) -> Factor {
    let axes = plain.axes();
    let shape = plain.shape();
    let values = match &plain.view {
        None if plain.is_identity => Norms::from_fn(2, |axes| {
            if axes == 0b11 {
                (shape[0] as f64).sqrt()
            } else {
                1.0
            }
        }),
        None => Norms::uniform(&shape, 1.0),
        Some(view) => {
            let axis_of = |label| axes.axes.iter().position(|&own| own == Some(label));
            let own = Vec::from_iter((0..plain.lens.len()).map(axis_of));
            graph[view].norms.seen(&view.within(&own), &shape)
        }
    };
    let drift = if plain.is_exact {
        Norms::uniform(&shape, 0.0)
    } else if plain.is_scalar {
        Norms::uniform(&shape, 0.5 / plain.scale)
    } else {
        let rounding = |axes| model.encoding_norm(volume(&shape, axes)) / plain.scale;
        let floats = Norms::uniform(&shape, model.float_share() * values.magnitude());
        Norms::from_fn(shape.len(), rounding).plus(&floats)
    };
    let noise = Norms::uniform(&shape, 0.0);
    Factor {
        axes,
        values,
        errors: RealErrors::new(noise, drift),
    }
}

/// The errors that the two sides bring into a product, whose first `rank` labels are kept.
pub(super) fn real_product(
    lens: &[usize],
    spans: &[Span],
    rank: usize,
    sides: [Factor; 2],
) -> RealErrors {
    let [left, right] = sides;
    let axes = [left.axes.clone(), right.axes.clone()];
    let times = |one: &Norms, other: &Norms| Norms::of_product(lens, rank, &axes, [one, other]);
    // A bound on the random part of an error, which fails with probability far below that of a result's.
    let random = |side: &Factor| {
        let len = |label: &Option<usize>| label.map_or(1, |label| lens[label]);
        let shape = Vec::from_iter(side.axes.axes.iter().map(len));
        Norms::uniform(&shape, 2.0 * TAIL * side.errors.noise.magnitude())
    };
    let worst = |side: &Factor| side.errors.drift.plus(&random(side));
    let keyed = |side: &Factor| side.errors.keyed_drift.plus(&random(side));
    let mut errors = left.errors.map(|norms| times(norms, &right.values));
    errors = errors.plus(&right.errors.map(|norms| times(&left.values, norms)));
    errors.drift = errors.drift.plus(&times(&worst(&left), &worst(&right)));
    errors.keyed_drift = errors
        .keyed_drift
        .plus(&times(&keyed(&left), &worst(&right)))
        .plus(&times(&worst(&left), &keyed(&right)));
    // Padding has noise too, and one side may have values there.
    let summed = spans.iter().zip(lens).skip(rank);
    let padding: f64 = summed
        .map(|(span, &len)| span.room() as f64 / len as f64)
        .product();
    errors.map(|norms| norms.times(padding))
}

/// The deviation of this many key switches that may line up.
pub(super) fn switches(model: &Model, count: f64) -> f64 {
    if count == 0.0 {
        0.0
    } else {
        count * model.key_switch()
    }
}

/// The deviation of an input under BFV.
pub fn exact_fresh(model: &Model, public_encryption: bool) -> f64 {
    model.encryption(public_encryption) + model.bfv_encoding()
}

/// What a ciphertext is multiplied by under BFV.
#[derive(Clone, Copy)]
pub enum ExactFactor {
    /// A ciphertext with this deviation.
    Secret(f64),
    /// A number up to this magnitude.
    Number(f64),
    Plaintext,
}

/// The deviation of a sum of `terms` products under BFV, which is then folded. Plain factors could
/// line up all noises, so they add as they are.
pub fn exact_product(
    model: &Model,
    plain_modulus: u64,
    deviation: f64,
    factor: ExactFactor,
    terms: f64,
    rotations: &Rotations,
) -> f64 {
    let left = deviation + switches(model, rotations.babies.len() as f64);
    let term = match factor {
        ExactFactor::Secret(right) => model.bfv_product(left, right, plain_modulus),
        ExactFactor::Number(magnitude) => left * magnitude,
        ExactFactor::Plaintext => model.bfv_plain_peak(left, plain_modulus),
    };
    let late = rotations.late_switches(matches!(factor, ExactFactor::Secret(_)));
    terms * f64::from(1 << rotations.folds.len()) * term + switches(model, late)
}
