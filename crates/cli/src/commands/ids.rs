//! Columns that stay with the client, and go back beside the result.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cipherblas::{Limits, Plan};
use cipherblas_formula::language::Formula;
use cipherblas_formula::meetings::OperandAxis;
use cipherblas_formula::names::{places, quoted};

use crate::args::TextOptions;
use crate::operands::{Given, hints, meetings, open_source, plan_operands};
use crate::table::{Frame, Ids, Request, STDIN, Source};

const NO_ROWS: &str =
    "the result has no row for each row of the table, so ids have no place in it; leave out --id";

/// The ids for this `result` of `run`. `columns` has the operands that have each, with its place in them.
pub fn of_operands(
    formula: &Formula,
    operands: &[Given],
    columns: Vec<Vec<(usize, usize)>>,
    result: usize,
) -> Result<Vec<Ids>> {
    let Some(meetings) = meetings(formula, operands) else {
        return Ok(Vec::new());
    };
    let along_rows = meetings.of_result(result, 0);
    let mut all = Vec::new();
    for holders in columns {
        let mut aligned = holders.into_iter().filter_map(|(operand, place)| {
            let given = &operands[operand];
            let source = given.source().filter(|source| source.has_all_rows())?;
            let frame = source.frame()?;
            let is_aligned = source.row_axis() == Some(0)
                && along_rows.contains(&OperandAxis { operand, axis: 0 });
            (is_aligned || frame.shape()[0] == 1).then_some((given.name, frame, place))
        });
        let (name, frame, place) = aligned.next().context(NO_ROWS)?;
        for (other_name, other, other_place) in aligned {
            let pairs = frame.texts(place)?.1.zip(other.texts(other_place)?.1);
            for (row, (one, other)) in pairs.enumerate() {
                ensure!(
                    one? == other?,
                    "`{name}` and `{other_name}` have different ids in row {row} (counting from 0), but rows go by position; sort both tables alike, or name one, as in --id {name}:COLUMN"
                );
            }
        }
        all.push(ids(frame, place)?);
    }
    Ok(all)
}

fn ids(frame: &Frame, place: usize) -> Result<Ids> {
    let (name, cells) = frame.texts(place)?;
    Ok(Ids {
        name,
        rows: frame.shape()[0],
        cells,
    })
}

/// Splits `FILE:COLUMN`. Either may hold a colon too.
pub fn locate(argument: &str) -> Result<(&Path, &str)> {
    let splits = Vec::from_iter(
        argument
            .match_indices(':')
            .map(|(colon, _)| (Path::new(&argument[..colon]), &argument[colon + 1..])),
    );
    let found = splits
        .iter()
        .find(|(file, _)| file.exists() || *file == Path::new(STDIN));
    let split = found.or(splits.last()).copied();
    split.with_context(|| format!("--id takes FILE:COLUMN here, such as patients.csv:{argument}"))
}

/// The ids for this `result` of `decrypt`, from the table that was encrypted.
pub fn of_file(
    argument: &str,
    plan: &Plan,
    result: usize,
    options: &TextOptions,
    limits: Limits,
) -> Result<Ids> {
    let (file, column) = locate(argument)?;
    let request = Request {
        argument: file,
        hints: hints(None, options),
        operands: &[],
        shares_file: false,
    };
    let source = open_source(request, limits)?;
    let found = in_source(&source, column).with_context(|| source.shown.clone())?;

    let formula = Formula::parse(plan.formula(), limits)?;
    let along_rows =
        meetings(&formula, &plan_operands(plan)).map(|meetings| meetings.of_result(result, 0));
    // A plan for one row has no axis that could tell.
    let has_rows =
        along_rows.is_none_or(|axes| axes.is_empty() || axes.iter().any(|axis| axis.axis == 0));
    ensure!(has_rows || found.rows == 1, NO_ROWS);
    Ok(found)
}

fn in_source(source: &Source, column: &str) -> Result<Ids> {
    let frame = source.frame().context("an array has no columns of ids")?;
    match frame.find(column, true)[..] {
        [place] => ids(frame, place),
        [] => {
            let cause = places(&[column.into()], &frame.available_names()).err();
            let cause = cause
                .map(|cause| cause.explain("the table", "column"))
                .unwrap_or_default();
            Err(anyhow!("{cause}; give its name, or its number from 1"))
        }
        _ => bail!(
            "several columns are named {}; give its number from 1",
            quoted(column)
        ),
    }
}
