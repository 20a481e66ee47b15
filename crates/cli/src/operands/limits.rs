//! Limits for an operand's columns, from a table of their own.

use anyhow::{Context, Result, anyhow, bail, ensure};
use cipherblas::Limits;
use cipherblas::ndarray::{Array2, Axis};
use cipherblas_formula::bounds::as_matrix;
use cipherblas_formula::names::{overlap, places, quoted};

use super::given::{Content, Given};
use super::opening::open_source;
use super::sampling::read_whole;
use crate::args::Named;
use crate::table::{Hints, Request, Source};

/// The tables of `--column-limits`, by operand. Each has a column for each of the operand's, or else a row.
pub struct ColumnLimits<'a>(Vec<(&'a str, Source)>);

impl<'a> ColumnLimits<'a> {
    /// Opens the tables. An operand that is declared with no names takes those of its limits.
    pub fn open(options: &'a [Named], operands: &mut [Given], limits: Limits) -> Result<Self> {
        let mut all = Vec::new();
        for Named { name, value } in options {
            let given = operands.iter_mut().find(|given| given.name == name);
            let given = given.with_context(|| {
                format!(
                    "--column-limits names {}, which is not an operand",
                    quoted(name)
                )
            })?;
            let request = Request {
                argument: value,
                hints: Hints::default(),
                operands: &[],
                shares_file: false,
            };
            let source = open_source(request, limits)?;
            if let Content::Declared { shape, names } = &mut given.content
                && names.is_empty()
            {
                *names = own_names(&source, shape.last().copied().unwrap_or(1))?;
            }
            all.push((&name[..], source));
        }
        Ok(Self(all))
    }

    /// The limit for each column of an operand, once those are chosen, if it has a table of them.
    pub fn take(&mut self, given: &Given, by_position: bool) -> Result<Option<Vec<f64>>> {
        let Some(index) = self
            .0
            .iter()
            .rposition(|(operand, _)| *operand == given.name)
        else {
            return Ok(None);
        };
        let (_, source) = self.0.remove(index);
        let shown = source.shown.clone();
        let names = if by_position {
            Vec::new()
        } else {
            given.names()
        };
        let columns = given.shape().last().copied().unwrap_or(1);
        limits_of(source, &names, columns).map(Some).context(shown)
    }
}

/// The names in a table of limits for this many `columns`, or none.
fn own_names(source: &Source, columns: usize) -> Result<Vec<String>> {
    let Some(frame) = source.frame() else {
        return Ok(Vec::new());
    };
    if frame.shape()[1] == columns {
        return Ok(frame.names());
    }
    let are_names = |labels: &[String]| {
        labels.len() == columns
            && labels
                .iter()
                .any(|label| label.contains(char::is_alphabetic))
    };
    Ok(frame.labels(are_names)?.unwrap_or_default())
}

fn limits_of(mut source: Source, names: &[String], columns: usize) -> Result<Vec<f64>> {
    const REMEDY: &str = "give a limit for each column, or pass --by-position";
    let has_names = !names.is_empty() && !own_names(&source, columns)?.is_empty();
    let mut rows = None;
    if let Some(frame) = source.frame_mut() {
        if let Some(labels) = frame.labels(|labels| overlap(names, labels))? {
            rows = Some(
                places(names, &labels)
                    .map_err(|cause| anyhow!("{}; {REMEDY}", cause.explain("it", "row")))?,
            );
        } else if has_names || overlap(names, &frame.available_names()) {
            frame
                .pick(names)
                .map_err(|cause| anyhow!("{}; {REMEDY}", cause.explain("it", "column")))?;
        }
    }
    let table: Array2<f64> = as_matrix(&read_whole("the limits", source)?).into_owned();
    ensure!(
        table.iter().all(|limit| limit.is_finite()),
        "a limit is not a finite number"
    );
    let largest_along = |axis| {
        table
            .fold_axis(Axis(axis), 0.0, |most: &f64, limit| limit.abs().max(*most))
            .to_vec()
    };
    Ok(match rows {
        Some(rows) => {
            let of_rows = largest_along(1);
            rows.into_iter().map(|row| of_rows[row]).collect()
        }
        None if table.ncols() == columns => largest_along(0),
        None if table.nrows() == columns => largest_along(1),
        None => bail!(
            "it has {} rows and {} columns, but the operand has {columns} columns; {REMEDY}",
            table.nrows(),
            table.ncols()
        ),
    })
}
