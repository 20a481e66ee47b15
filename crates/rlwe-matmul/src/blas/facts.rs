//! What is known of a product, from what is known of its inputs and from its weights.

use cipherblas_base::{Error, Result};
use cipherblas_rlwe::readout::Readout;
use cipherblas_rlwe::{Facts, Format, Origin};

use super::{Settings, Weights, result_noise};
use crate::{Bounds, EncryptedMatrix};

/// The facts of a product of these `terms`, unless it could overflow or drown in noise. There are none if a term is
/// unchecked.
pub(super) fn of_product(terms: &[&EncryptedMatrix], weights: &Weights) -> Result<Option<Facts>> {
    let Some(inputs) = terms
        .iter()
        .map(|term| term.facts())
        .collect::<Option<Vec<_>>>()
    else {
        return Ok(None);
    };
    let counts = terms.iter().map(|term| term.format().count());
    let squares = inputs
        .iter()
        .zip(counts)
        .map(|(own, count)| (own.norm * own.norm).min(own.limit * own.limit * count as f64));
    let mut bounds = Bounds::new(
        weights.inner() + weights.diagonals.len(),
        squares.sum::<f64>().sqrt(),
        weights.largest_norm,
    );
    bounds.bias = weights
        .bias
        .iter()
        .flatten()
        .fold(0.0, |largest, entry| entry.abs().max(largest));
    bounds.integer_weights = weights.whole && weights.settings.weight_scale_log2 == 0;
    bounds.public_encryption = inputs.iter().any(|own| own.origin == Origin::PublicKey);
    derive(terms[0].format(), &inputs, &bounds, &weights.settings).map(Some)
}

/// The facts of a product of `inputs` in this `format`, within these `bounds`.
pub(super) fn derive(
    format: &Format,
    inputs: &[Facts],
    bounds: &Bounds,
    settings: &Settings,
) -> Result<Facts> {
    // Whether the inputs fit has been checked entry by entry, so their norm may pass their room.
    let unit_input = Bounds {
        input_norm: bounds.input_norm.min(0.25 / format.encoding().scale()),
        ..*bounds
    };
    let invalid =
        || Error::Invalid("these settings do not suit the input's encoding or modulus".into());
    let (readout, noise) = result_noise(format.params(), &unit_input, settings, format.encoding())
        .ok_or_else(invalid)?;
    let noise = readout
        .shrunk(noise, settings.kept_bits)
        .ok_or_else(invalid)?;
    let excess = if unit_input.input_norm > 0.0 {
        bounds.input_norm / unit_input.input_norm
    } else {
        1.0
    };

    // The errors of an earlier product may line up, so they meet the 1-norm of the weights and of their rounding.
    let inner = bounds.inner as f64;
    let rounding = if bounds.integer_weights {
        0.0
    } else {
        inner / 2.0 / settings.weight_scale().ok_or_else(invalid)?
    };
    let gain = inner.sqrt() * bounds.weight_norm + rounding;
    let earlier = || {
        inputs
            .iter()
            .filter(|own| matches!(own.origin, Origin::Product | Origin::Reply))
    };
    let facts = Facts {
        limit: bounds.largest_result(),
        norm: f64::INFINITY,
        deviation: noise.deviation + gain * earlier().map(|own| own.deviation).fold(0.0, f64::max),
        drift: excess * noise.drift + gain * earlier().map(|own| own.drift).fold(0.0, f64::max),
        tolerance: inputs[0].tolerance,
        origin: Origin::Product,
    };
    facts.admit(readout)
}

/// Whether a product with these facts can be protected and then shown, within its tolerance.
pub(super) fn serves(facts: &Facts, readout: Readout) -> bool {
    let error = facts
        .protected(readout, 1)
        .map(|(reply, _)| reply.decryption(readout, true).0);
    error.is_ok_and(|error| error <= facts.tolerance.unwrap_or(0.0))
}
