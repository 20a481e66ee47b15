//! A sheet holds a vector as one column or one row, which is read back as a matrix. That is harmless
//! in `x @ w`. But a vector of n minus a matrix of n×1 broadcasts to n×n, with no error.

use anyhow::{Result, bail};
use cipherblas_formula::language::Formula;
use cipherblas_formula::meetings::Meetings;

use super::given::{Given, shapes, skeleton};
use crate::table::Source;

/// Refuses a table of one row or column if `formula` would pair up more entries with it as a
/// vector, or works only with it as one.
pub fn check_vectors(formula: &Formula, operands: &[Given]) -> Result<()> {
    let lines = operands
        .iter()
        .filter(|given| given.source().is_some_and(Source::may_be_vector));
    let lines = Vec::from_iter(lines.map(|given| given.name));
    if lines.is_empty() {
        return Ok(());
    }
    let as_matrices = trace(formula, operands, &[]);
    // Each table is tried alone, and then all together.
    let readings = lines.chunks(1).chain([&lines[..]]);
    let best = readings
        .filter_map(|vectors| Some((vectors, trace(formula, operands, vectors)?)))
        .filter(|(_, meetings)| {
            as_matrices
                .as_ref()
                .is_none_or(|matrices| meetings.pairs_more_than(matrices))
        })
        .min_by_key(|(_, meetings)| meetings.outer_broadcasts());
    let Some((vectors, _)) = best else {
        return Ok(());
    };

    let names = vectors.join("` and `");
    let options = vectors.join(" --vector ");
    if as_matrices.is_none() {
        bail!(
            "shape mismatch: one row or column of a table is a matrix, and the formula needs a vector for `{names}`; pass --vector {options}"
        );
    }
    bail!(
        "one row or column of a table may be a matrix or a vector, and for `{names}` the two give different results; pass --vector {options}, or save a matrix as .npy"
    );
}

/// The axes that meet with the operands named in `vectors` flattened, if all shapes then fit.
fn trace(formula: &Formula, operands: &[Given], vectors: &[&str]) -> Option<Meetings> {
    let mut shapes = shapes(operands);
    for (_, shape) in shapes.iter_mut().filter(|(name, _)| vectors.contains(name)) {
        *shape = vec![shape.iter().product()];
    }
    let skeleton = skeleton(formula, &shapes).filter(|skeleton| skeleton.fits)?;
    Some(Meetings::of(&skeleton))
}
