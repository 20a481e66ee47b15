//! Values in the constant coefficients of ciphertexts, whose other coefficients hold junk.
//!
//! The constant coefficient of a plaintext is the mean of its slots. So a sum along the slots is there already, and
//! costs nothing. What costs is to [pack] many such sums into one ciphertext, or to [spread] one over all slots.

use cipherblas_base::{Error, Result};
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe::slots::{Automorphism, Ciphertext, EvaluationKeys, Hypercube};

use super::merge::{Level, divided, merge, monomial, negating, times, variance};

/// The distance between entries before each level of packing this many values, from the first.
fn spacings(degree: usize, count: usize) -> impl Iterator<Item = usize> {
    (0..count.ilog2()).map(move |level| degree >> level)
}

/// The automorphisms that packing this many values needs keys for. Spreading needs those for N.
pub fn automorphisms(cube: Hypercube, count: usize) -> Result<Vec<Automorphism>> {
    spacings(cube.degree(), count)
        .map(|spacing| negating(cube, spacing))
        .collect()
}

/// One ciphertext that has the constant of `values[i]` at X^(i·N/n), for a power of two n of them. Each takes about one
/// key switch. If a value is missing, so is every one whose index has all of its bits.
pub fn pack(values: &[Option<&Ciphertext>], keys: &EvaluationKeys) -> Result<Ciphertext> {
    let missing = || Error::Invalid("the first value to pack is missing".into());
    let template = values.first().copied().flatten().ok_or_else(missing)?;
    let degree = template.engine().params().degree();
    let levels = spacings(degree, values.len()).map(|spacing| Level::new(template, spacing));
    merge(
        values,
        &levels.collect::<Result<Vec<_>>>()?,
        values.len() as u64,
        keys,
    )?
    .ok_or_else(missing)
}

/// The deviation that packing this many values adds to the coefficient of each.
pub fn packing_deviation(model: &Model, count: usize) -> f64 {
    variance(model, count).sqrt()
}

/// A ciphertext whose constant is the coefficient of X^`power` in this one. It adds no noise.
pub fn unpack(packed: &Ciphertext, power: usize) -> Result<Ciphertext> {
    if power == 0 {
        return Ok(packed.clone());
    }
    // X^N = −1, so X^−k is −X^(N − k).
    times(
        packed,
        &monomial(packed, -1.0, packed.engine().params().degree() - power),
    )
}

/// A ciphertext that has the constant of this one in every slot. It is the trace over N, by log2 N key switches.
pub fn spread(value: &Ciphertext, keys: &EvaluationKeys) -> Result<Ciphertext> {
    let cube = value.engine().hypercube();
    let maps = automorphisms(cube, cube.degree())?;
    maps.into_iter()
        .try_fold(divided(value, cube.degree() as u64)?, |sum, map| {
            sum.add(&sum.apply(map, keys)?)
        })
}

/// The deviation that spreading adds to each slot.
///
/// With r levels after it, the noise of a key switch is summed over 2^r roots, none of which are conjugate. The
/// variances of all levels then add up to under N times that of one switch. This allows four times as much.
pub fn spreading_deviation(model: &Model) -> f64 {
    2.0 * model.degree().sqrt() * model.key_switch()
}
