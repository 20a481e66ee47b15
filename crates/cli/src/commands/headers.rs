//! The names of a result's columns, from the plan and from the operands' own headers.

use std::io::Write;

use anyhow::{Context, Result, bail};
use cipherblas::{Ciphertext, Plan};
use cipherblas_formula::names::{are_equal, comparable, places, quoted};

use crate::console;

/// What to do when a ciphertext cannot take the names.
pub const HEADER_REFUSED: &str = "the header cannot be kept, so pass --no-header";

/// The names of an operand's columns.
#[derive(Clone)]
pub struct Header {
    pub operand: String,
    pub names: Vec<String>,
}

/// The `names` of an operand's table, if a result can use them and the plan does not have them already.
pub fn unplanned(plan: &Plan, operand: &str, names: Vec<String>) -> Option<Header> {
    let is_source = plan.column_sources().any(|source| source == operand);
    let is_planned = plan
        .column_names(operand)
        .is_some_and(|planned| are_equal(planned, &names));
    (is_source && !is_planned && !names.is_empty()).then(|| Header {
        operand: operand.into(),
        names,
    })
}

/// Refuses two headers of one result that have the same names in different orders. The plan had none
/// to match them by, so the result would be wrong.
pub fn check_order(headers: &[Header]) -> Result<()> {
    for (second, other) in headers.iter().enumerate() {
        for one in headers[..second]
            .iter()
            .filter(|one| one.names.len() == other.names.len())
        {
            let found = places(&one.names, &other.names).unwrap_or_default();
            if let Some(column) = (0..found.len()).find(|&column| found[column] != column) {
                bail!(
                    "`{}` and `{}` have the same column names in different orders: column {} is {} in one and {} in the other. The plan has no names to match them by, so plan again with :names=, or pass --by-position if this order is meant",
                    one.operand,
                    other.operand,
                    column + 1,
                    quoted(&one.names[column]),
                    quoted(&other.names[column])
                );
            }
        }
    }
    Ok(())
}

/// The names for each result: those of the first `reply` where it has that one's columns, and otherwise none.
pub fn of_results(plan: &Plan, reply: &[String]) -> Vec<Vec<String>> {
    let stages = &plan.source().stages;
    (0..plan.results())
        .map(|result| {
            if stages.has_reply_columns(result) {
                reply.into()
            } else {
                Vec::new()
            }
        })
        .collect()
}

/// The names for a first reply of this shape, from the plan and from these `unplanned` headers.
pub fn of_reply(plan: &Plan, mut unplanned: Vec<Header>, shape: &[usize]) -> Vec<String> {
    for operand in plan.column_sources() {
        let is_given = unplanned.iter().any(|header| header.operand == operand);
        if let Some(names) = plan.own_computed_names(operand).filter(|_| !is_given) {
            unplanned.push(Header {
                operand: operand.into(),
                names: names.into(),
            });
        }
    }
    if unplanned.is_empty() {
        let planned = plan
            .reply_names()
            .filter(|names| shape.last() == Some(&names.len()));
        return planned.unwrap_or_default().into();
    }
    agreed(&unplanned, shape)
}

/// The names that all these headers give a result of this shape, or none if they disagree.
pub fn agreed(headers: &[Header], shape: &[usize]) -> Vec<String> {
    let mut fitting = headers
        .iter()
        .filter(|header| shape.last() == Some(&header.names.len()));
    let Some(first) = fitting.next() else {
        return Vec::new();
    };
    for other in fitting {
        let mut pairs = first.names.iter().zip(&other.names);
        if let Some((one, two)) = pairs.find(|(one, two)| comparable(one) != comparable(two)) {
            console::note(format_args!(
                "note: the result has no header, because `{}` has the column {} where `{}` has {}. They are matched by position, so check their order.",
                first.operand,
                quoted(one),
                other.operand,
                quoted(two)
            ));
            return Vec::new();
        }
    }
    first.names.clone()
}

/// Writes the `replies` for one row block. The first gets the `names` that the `unplanned` headers agree on, which are
/// found for the first block.
pub fn write_replies(
    mut replies: Vec<Ciphertext>,
    unplanned: &[Header],
    names: &mut Option<Vec<String>>,
    writer: &mut dyn Write,
) -> Result<()> {
    let names = names.get_or_insert_with(|| agreed(unplanned, replies[0].shape()));
    replies[0] = replies[0]
        .clone()
        .with_columns(names)
        .context(HEADER_REFUSED)?;
    Ok(replies
        .iter()
        .try_for_each(|reply| reply.write_to(&mut *writer))?)
}
