//! What the operands' headers say: whether their columns are in one order, and which of them names
//! the columns of a result.

use anyhow::{Error, Result, anyhow};
use cipherblas::Plan;

use super::tables::Outline;
use crate::axes::Meetings;
use crate::console::{self, quoted};

/// What to do when a ciphertext cannot take the names.
pub const HEADER_REFUSED: &str = "the header cannot be kept, so pass --no-header";

/// Refuses two tables that have the same names in different orders, unless `formula` never pairs
/// their columns. Columns are matched by position, so the result would be wrong.
pub fn check_order(formula: &str, operands: &[Outline]) -> Result<()> {
    let shapes = Vec::from_iter(
        operands
            .iter()
            .map(|operand| (operand.name, &operand.shape[..])),
    );
    let headers = Vec::from_iter(operands.iter().map(|operand| comparable(&operand.columns)));
    for (second, other) in headers.iter().enumerate() {
        for (first, one) in headers[..second].iter().enumerate() {
            let Some(column) = first_swapped(one, other) else {
                continue;
            };
            let meetings = Meetings::trace(formula, &shapes);
            if meetings.is_some_and(|meetings| !meetings.columns_meet(first, second)) {
                continue;
            }
            return Err(swapped(&operands[first], &operands[second], column));
        }
    }
    Ok(())
}

fn swapped(one: &Outline, other: &Outline, column: usize) -> Error {
    anyhow!(
        "`{}` and `{}` have the same column names in different orders: column {} is {} in one and {} in the other. Columns are matched by position, so put them in one order, or remove one header if this order is meant",
        one.name,
        other.name,
        column + 1,
        quoted(&one.columns[column]),
        quoted(&other.columns[column])
    )
}

/// Names without their case, numpy's `# ` and the apostrophe that marks text.
fn comparable(names: &[String]) -> Vec<String> {
    names
        .iter()
        .map(|name| name.trim_start_matches(['#', ' ', '\'']).to_lowercase())
        .collect()
}

/// The first position at which two headers differ, if they hold the same names.
fn first_swapped(one: &[String], other: &[String]) -> Option<usize> {
    let position = one
        .iter()
        .zip(other)
        .position(|(one, other)| one != other)?;
    let mut sorted = [one, other].map(Vec::from_iter);
    sorted.iter_mut().for_each(|names| names.sort());
    (sorted[0] == sorted[1]).then_some(position)
}

/// Whether the names of this operand's columns can become those of the result.
pub fn is_source(plan: &Plan, operand: &str) -> bool {
    plan.column_sources().any(|source| source == operand)
}

/// Refuses a result whose columns have the same names in two orders, in the `headers` of its operands.
pub fn check_result_order(headers: &[Outline]) -> Result<()> {
    for (second, other) in headers.iter().enumerate() {
        for one in &headers[..second] {
            if let Some(column) =
                first_swapped(&comparable(&one.columns), &comparable(&other.columns))
            {
                return Err(swapped(one, other, column));
            }
        }
    }
    Ok(())
}

/// The names for a result of this shape. There are none if two headers that apply to it disagree.
pub fn kept<'a>(plan: &Plan, operands: &'a [Outline], shape: &[usize]) -> &'a [String] {
    agreed(operands.iter().filter(|operand| {
        is_source(plan, operand.name) && shape.last() == Some(&operand.columns.len())
    }))
}

/// The names that all these headers of a result have, or none if they disagree.
pub fn agreed<'a>(mut fitting: impl Iterator<Item = &'a Outline<'a>>) -> &'a [String] {
    let Some(first) = fitting.next() else {
        return &[];
    };
    for other in fitting {
        let mut pairs = first.columns.iter().zip(&other.columns);
        if let Some((one, two)) = pairs.find(|(one, two)| one != two) {
            console::note(format_args!(
                "note: the result has no header, because `{}` has the column {} where `{}` has {}. Columns are matched by position, so check their order.",
                first.name,
                quoted(one),
                other.name,
                quoted(two)
            ));
            return &[];
        }
    }
    &first.columns
}
