//! CSV writes a vector as one column or one row, and reads it back as a matrix. That is harmless
//! in `x @ w`. But a vector of n minus a matrix of n×1 broadcasts to n×n, with no error.

use anyhow::{Result, bail};

use super::tables::Outline;
use crate::axes::Meetings;

/// Refuses a table of one row or column if `formula` would pair up more entries with it as a
/// vector, or works only with it as one.
pub fn check(formula: &str, operands: &[Outline]) -> Result<()> {
    let lines = operands.iter().filter(|operand| operand.may_be_vector);
    let lines = Vec::from_iter(lines.map(|operand| operand.name));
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
            "shape mismatch: one row or column of a CSV file is a matrix, and the formula needs a vector for `{names}`; pass --vector {options}"
        );
    }
    bail!(
        "one row or column of a CSV file may be a matrix or a vector, and for `{names}` the two give different results; pass --vector {options}, or save a matrix as .npy"
    );
}

/// Traces the formula with the operands named in `vectors` flattened.
fn trace(formula: &str, operands: &[Outline], vectors: &[&str]) -> Option<Meetings> {
    let lens = Vec::from_iter(
        operands
            .iter()
            .map(|operand| [operand.shape.iter().copied().fold(1, usize::saturating_mul)]),
    );
    let shapes = operands.iter().zip(&lens).map(|(operand, len)| {
        let shape = if vectors.contains(&operand.name) {
            &len[..]
        } else {
            &operand.shape
        };
        (operand.name, shape)
    });
    Meetings::trace(formula, &Vec::from_iter(shapes))
}
