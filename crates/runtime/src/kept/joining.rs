//! What holds for several parts together, and whether that is as good as a plan assumes.

use std::collections::HashSet;

use cipherblas_base::{Error, Result};
use cipherblas_formula::bounds::{Bounds, Declared, Line, Shape};
use cipherblas_formula::language::printable;
use cipherblas_formula::names::{are_equal, first_few};
use cipherblas_ir::{self as ir, History, Holding, KeptForm, Room};

use super::part::Part;
use crate::kept_description::Kind;

/// Those `parts` that have this `name`, if they are of several results. Otherwise all.
pub(super) fn results_named<'a>(mut parts: Vec<&'a Part>, name: &str) -> Result<Vec<&'a Part>> {
    let is_later_result = |part: &&Part| matches!(part.description.kind, Kind::Result(1..));
    let name_of = |part: &&'a Part| &part.description.operand.name[..];
    let mut names = Vec::from_iter(parts.iter().map(name_of));
    names.dedup();
    if names.len() == 1 || !parts.iter().any(is_later_result) {
        return Ok(parts);
    }
    parts.retain(|part| name_of(part) == name);
    if parts.is_empty() {
        return Err(Error::Mismatch(format!(
            "this holds the results {}, and none is called `{}`; call the operand by one of those names",
            first_few(names.into_iter().map(printable)),
            printable(name)
        )));
    }
    Ok(parts)
}

/// Refuses a part that is there twice. It would count twice, and its noise would not be independent of itself.
pub(super) fn check_distinct<'a>(parts: impl IntoIterator<Item = &'a Part>) -> Result<()> {
    let mut seen = HashSet::new();
    if parts
        .into_iter()
        .all(|part| seen.insert(*part.header.object.as_bytes()))
    {
        Ok(())
    } else {
        Err(Error::Mismatch(
            "the same kept part is given twice; give each once".into(),
        ))
    }
}

/// The holding with nothing but what decides where its values lie.
fn layout(holding: &Holding) -> Holding {
    let form = match holding.form {
        KeptForm::Rows { axis, .. } => KeptForm::Rows {
            axis,
            has_zero_spares: false,
        },
        ref other => other.clone(),
    };
    let exponents = if holding.exponents.iter().all(Vec::is_empty) {
        Vec::new()
    } else {
        holding.exponents.clone()
    };
    Holding {
        form,
        exponents,
        room: Room::default(),
        ..*holding
    }
}

fn has_zero_spares(holding: &Holding) -> bool {
    !matches!(
        holding.form,
        KeptForm::Rows {
            has_zero_spares: false,
            ..
        }
    )
}

fn have_other_names(one: &Declared, other: &Declared) -> bool {
    !one.columns.is_empty() && !other.columns.is_empty() && !are_equal(&one.columns, &other.columns)
}

/// The operand that these `parts` make, one below the other.
pub(super) fn joined(parts: &[&Part]) -> Result<Declared> {
    check_distinct(parts.iter().copied())?;
    let is_opaque = |part: &&&Part| {
        part.partial()
            .is_some_and(|own| !own.is_result || parts.len() > 1)
    };
    if let Some(part) = parts.iter().find(is_opaque) {
        return Err(Error::Mismatch(format!(
            "these are partial sums; give them all to the plan that made them, {}, which adds and finishes them",
            part.header.plan
        )));
    }
    let mut all = parts[0].description.declared();
    let mut kept = parts[0].description.kept.clone();
    for part in &parts[1..] {
        let next = part.description.declared();
        check_joins(&all, &kept, &next, &part.description.kept)?;
        append_bounds(&mut all.bounds, &next.bounds);
        append_facts(&mut kept, &part.description.kept);
        if all.columns.is_empty() {
            all.columns = next.columns;
        }
    }
    all.kept = Some(kept);
    all.validate("the joined table")?;
    Ok(all)
}

fn check_joins(
    upper: &Declared,
    of_upper: &ir::Kept,
    lower: &Declared,
    of_lower: &ir::Kept,
) -> Result<()> {
    let shapes = [upper, lower].map(|part| &part.bounds.shape[..]);
    let has_rows = |kept: &ir::Kept| {
        matches!(
            kept.holding.form,
            KeptForm::Rows { axis: 0, .. } | KeptForm::Entries
        )
    };
    let has_named_rows = |part: &Declared| part.bounds.shape.len() == 1 && !part.columns.is_empty();
    let cause = if !has_rows(of_upper)
        || !has_rows(of_lower)
        || shapes.contains(&&[][..])
        || has_named_rows(upper)
        || has_named_rows(lower)
    {
        "they are not tables with rows. To add them, plan a sum such as `a + b`, or a running total with --terms".into()
    } else if shapes[0][1..] != shapes[1][1..] {
        format!(
            "one is {} and another {}",
            Shape(shapes[0]),
            Shape(shapes[1])
        )
    } else if have_other_names(upper, lower) {
        "their columns have different names, or are in different orders".into()
    } else if of_upper.parameters != of_lower.parameters
        || layout(&of_upper.holding) != layout(&of_lower.holding)
    {
        "they were made at different scales or parameters; make all under one plan".into()
    } else {
        return Ok(());
    };
    Err(Error::Mismatch(format!(
        "the kept parts cannot be joined, because {cause}"
    )))
}

/// Makes `all` cover the rows of the `next` part too.
fn append_bounds(all: &mut Bounds, next: &Bounds) {
    let is_vector = all.shape.len() == 1;
    all.shape[0] += next.shape[0];
    all.integer &= next.integer;
    all.range = [
        all.range[0].min(next.range[0]),
        all.range[1].max(next.range[1]),
    ];
    let in_squares = |(one, other): (f64, f64)| (one * one + other * other).sqrt().next_up();
    for line in Line::BOTH {
        let both = all.norms[line as usize].zip(next.norms[line as usize]);
        let grows = line == Line::Column || is_vector;
        all.norms[line as usize] = if grows {
            both.map(in_squares)
        } else {
            both.map(|(one, other)| one.max(other))
        };
    }
    all.spectral_norm = all.spectral_norm.zip(next.spectral_norm).map(in_squares);
    all.column_one_norm = all
        .column_one_norm
        .zip(next.column_one_norm)
        .map(|(one, other)| (one + other).next_up());
    let both = all.scales.take().zip(next.scales.as_ref());
    all.scales = both
        .filter(|(own, other)| own.axis == other.axis && own.axis > 0)
        .map(|(mut own, other)| {
            own.exponents
                .iter_mut()
                .zip(&other.exponents)
                .for_each(|(own, other)| *own = *other.max(own));
            own
        });
}

fn append_facts(all: &mut ir::Kept, next: &ir::Kept) {
    all.parts.extend(&next.parts);
    if let KeptForm::Rows {
        has_zero_spares: own,
        ..
    } = &mut all.holding.form
    {
        *own &= has_zero_spares(&next.holding);
    }
    if next.holding.room.multiplications < all.holding.room.multiplications {
        all.holding.room = next.holding.room;
    }
    all.history = History {
        errors: all.history.errors.covering(next.history.errors),
        is_fresh: all.history.is_fresh && next.history.is_fresh,
        has_other_parties: all.history.has_other_parties || next.history.has_other_parties,
        has_gaps: all.history.has_gaps || next.history.has_gaps,
        private_result: all.history.private_result || next.history.private_result,
    };
}

fn are_within(given: &Bounds, assumed: &Bounds) -> bool {
    let norms = |bounds: &Bounds| {
        [
            bounds.norms[0],
            bounds.norms[1],
            bounds.spectral_norm,
            bounds.column_one_norm,
        ]
    };
    let is_within = |(own, limit): (Option<f64>, Option<f64>)| {
        limit.is_none_or(|limit| own.is_some_and(|own| own <= limit))
    };
    let has_scales = assumed.scales.as_ref().is_none_or(|limits| {
        let own = given.scales.as_ref().filter(|own| own.axis == limits.axis);
        own.is_some_and(|own| {
            own.exponents
                .iter()
                .zip(&limits.exponents)
                .all(|(own, limit)| own <= limit)
        })
    });
    assumed.range[0] <= given.range[0]
        && given.range[1] <= assumed.range[1]
        && (given.integer || !assumed.integer)
        && norms(given).into_iter().zip(norms(assumed)).all(is_within)
        && has_scales
}

/// Refuses `given` data whose facts are worse than the `assumed` ones in any way.
pub(super) fn check_no_worse(given: &Declared, assumed: &Declared) -> Result<()> {
    let [own, planned] =
        [given, assumed].map(|declared| declared.kept.as_ref().expect("both describe kept data"));
    let errors = own.history.errors.covering(planned.history.errors);
    let cause = if own.parameters != planned.parameters {
        "it is under other parameters".into()
    } else if layout(&own.holding) != layout(&planned.holding)
        || has_zero_spares(&planned.holding) && !has_zero_spares(&own.holding)
    {
        "it lies in another layout, or at another scale".into()
    } else if !are_within(&given.bounds, &assumed.bounds) {
        format!(
            "it has {}, and the plan is for {}",
            given.bounds, assumed.bounds
        )
    } else if have_other_names(given, assumed) {
        "its columns have other names, or are in another order".into()
    } else if errors != planned.history.errors || planned.history.is_fresh && !own.history.is_fresh
    {
        "it has more noise".into()
    } else if own.history.has_other_parties && !planned.history.has_other_parties {
        "another party's operand has gone into it, which this plan would not protect".into()
    } else if own.history.private_result && !planned.history.private_result {
        "its key gives results no protection".into()
    } else {
        return Ok(());
    };
    Err(Error::Mismatch(format!(
        "the kept data for `{}` is not as the plan assumes: {cause}. Plan again with this data",
        printable(&assumed.name)
    )))
}
