//! Polynomials as the lines of a matrix.

use std::collections::BTreeMap;

use cipherblas_base::{Error, Progress, Result, parallel};
use cipherblas_kernels::{Isa, Modulus};
use cipherblas_ring::rns::{Coefficients, Poly, Values, outer_products};
use cipherblas_rlwe::slots::{Ciphertext, Engine};
use ndarray::ArrayView2;

/// For each column u of the whole `weights`, the sum of u_t times ciphertext t. The ciphertexts
/// have one key, level and scale.
#[doc(hidden)]
pub fn weighted_sums(terms: &[&Ciphertext], weights: ArrayView2<f64>) -> Result<Vec<Ciphertext>> {
    let first = terms
        .first()
        .ok_or_else(|| Error::Invalid("a sum needs a term".into()))?;
    let pairs = terms
        .iter()
        .map(|term| first.check_summand(term).and(term.linear_pair()));
    let pairs = pairs.collect::<Result<Vec<_>>>()?;
    let sums = |part: usize| {
        combinations(
            first.engine(),
            &Vec::from_iter(pairs.iter().map(|pair| &pair[part])),
            weights,
        )
    };
    let parts = sums(0)?.into_iter().zip(sums(1)?);
    Ok(parts
        .map(|(body, mask)| first.with_pair([body, mask], first.scale()))
        .collect())
}

/// For each column u of the whole `weights`, the sum of u_t times line t.
pub(super) fn combinations(
    engine: &Engine,
    lines: &[&Poly<Values>],
    weights: ArrayView2<f64>,
) -> Result<Vec<Poly<Values>>> {
    if lines.len() != weights.nrows() || weights.is_empty() {
        return Err(Error::Invalid(format!(
            "shape mismatch: {} lines times {:?} weights",
            lines.len(),
            weights.shape()
        )));
    }
    if !weights
        .iter()
        .all(|weight| weight.fract() == 0.0 && weight.abs() < (1u64 << Modulus::MOST_BITS) as f64)
    {
        return Err(Error::out_of_bounds(
            "these weights are whole numbers below 2^50; scale and round them",
        ));
    }
    let weights = Vec::from_iter(weights.iter().copied());
    let degree = engine.params().degree();
    let reduced = |index: usize| {
        let mut residues = vec![0.0; weights.len()];
        Isa::best().reduce(
            engine.ring().prime(index),
            &weights,
            Modulus::MOST_BITS,
            &mut residues,
        );
        (index, residues)
    };
    let limbs = BTreeMap::from_iter(lines[0].basis().iter().map(reduced));
    let outputs = weights.len() / lines.len();
    outer_products(
        |index, at| &limbs[&index][at * outputs..],
        outputs,
        lines,
        degree,
        &Progress::new(),
    )
}

/// N polynomials, of which number j has coefficient j of each of the 1 to N `lines`. They may be
/// `secret`.
pub(super) fn transposed(
    engine: &Engine,
    lines: &[Poly<Coefficients>],
    secret: bool,
) -> Vec<Poly<Coefficients>> {
    let gather = |place: usize| {
        let mut line = Poly::zero(engine.ring(), lines[0].basis()).with_secrecy(secret);
        for (index, _, limb) in line.limbs_mut() {
            limb.iter_mut()
                .zip(lines)
                .for_each(|(value, from)| *value = from.limb(index)[place]);
        }
        line
    };
    parallel::map(0..engine.params().degree(), gather)
}
