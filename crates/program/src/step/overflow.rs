//! What can be said of a step whose error could overflow its modulus.

use cipherblas_base::{Error, Result};

use crate::family::slots::Ring;

pub fn refusal() -> Error {
    Error::Invalid("a step could overflow its modulus".into())
}

/// The bound of a step in this ring whose values fit, but whose error at its worst does not.
///
/// The planner offers no such step. But a stored plan with a very wide tolerance may have left
/// room only for an older, smaller bound, and it must still open. Its coefficients decrypt to at
/// most Q/2, so a value at this `scale` is at most N·Q/2 over the scale, and so is the right one.
pub(crate) fn bound_of_any_value(ring: &Ring, scale: f64, values_fit: bool) -> Result<f64> {
    let model = ring.model(false);
    values_fit
        .then(|| model.degree() * (model.modulus() / scale))
        .ok_or_else(refusal)
}
