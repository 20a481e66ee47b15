//! Results as CSV.

use std::borrow::Cow;
use std::io::Write;

use anyhow::{Context, Result, bail};

use super::cells::{Cell, are_doubted, is_numeric, may_be_data};
use super::number::is_number;
use crate::table::result::{Blocks, Heading, Ids, Rows};
use crate::table::size::entries;

/// Writes a matrix row by row. A vector is one column, or one row if its entries have names.
/// Reals keep a point and every digit.
pub fn write(heading: Heading, blocks: Blocks, writer: &mut dyn Write) -> Result<()> {
    let Heading {
        shape,
        columns,
        mut ids,
        has_header,
    } = heading;
    let width = match shape {
        [] | [_] => columns.len().max(1),
        &[_, width] => width,
        _ => bail!(
            "CSV holds at most two axes, and the result has {}; use .npy",
            shape.len()
        ),
    };
    let rows = entries(shape) / width as u64;
    if let Some(ids) = ids.iter().find(|ids| ids.rows as u64 != rows) {
        bail!(
            "the result has {rows} rows, but there are {} ids; give the table that was encrypted",
            ids.rows
        );
    }
    let has_header = has_header && !(columns.is_empty() && ids.is_empty());
    if has_header {
        write_header(&ids, columns, width, writer)?;
    }
    let mut may_pass_for_header =
        !has_header && ids.is_empty() && shape.first().is_some_and(|&rows| rows > 1);
    let mut row = Vec::new();
    for block in blocks {
        let block = block?;
        let cells: Box<dyn Iterator<Item = String>> = match &block {
            Rows::Real(values) => Box::new(values.iter().map(|value| format!("{value:?}"))),
            Rows::Integer(values) => Box::new(values.iter().map(i64::to_string)),
            Rows::Boolean(values) => {
                Box::new(values.iter().map(|&value| u8::from(value).to_string()))
            }
            Rows::IntegerOrNan(values) => Box::new(values.iter().map(f64::to_string)),
        };
        for cell in cells {
            row.push(cell);
            if row.len() < width {
                continue;
            }
            for Ids { cells, .. } in &mut ids {
                let id = cells
                    .next()
                    .context("the result has more rows than there are ids")??;
                write!(writer, "{},", quoted(&guarded_id(&id), false))?;
            }
            // A sign keeps a first row of 0, 1, 2 from being read back as the labels of the columns.
            if std::mem::take(&mut may_pass_for_header) && are_doubted(&row) {
                write!(writer, "+")?;
            }
            writeln!(writer, "{}", row.join(","))?;
            row.clear();
        }
    }
    Ok(())
}

fn write_header(
    ids: &[Ids],
    columns: &[String],
    width: usize,
    writer: &mut dyn Write,
) -> Result<()> {
    let made_up = |column| {
        if width == 1 {
            "result".into()
        } else {
            format!("result_{column}")
        }
    };
    let columns = Vec::from_iter((0..width).map(|column| {
        columns
            .get(column)
            .cloned()
            .unwrap_or_else(|| made_up(column))
    }));
    let may_pass_for_data = columns.iter().all(|name| may_be_data(name));
    let guarded = |name: &String| {
        let visible = visible(name);
        let is_like_value =
            !visible.is_empty() && (is_numeric(visible) || !Cell::of(visible).is_text());
        guarded(
            name,
            may_pass_for_data || is_like_value && !name.starts_with('\''),
        )
        .into_owned()
    };
    let names = Vec::from_iter(
        ids.iter()
            .map(|ids| guarded_id(&ids.name).into_owned())
            .chain(columns.iter().map(guarded)),
    );
    let splits = names.iter().any(|name| name.contains([';', '\t']));
    let names = Vec::from_iter(names.iter().map(|name| quoted(name, splits)));
    Ok(writeln!(writer, "{}", names.join(","))?)
}

fn visible(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c.is_control())
}

/// Puts an apostrophe before text that a spreadsheet would take for a formula, or that is `like_data`.
fn guarded(text: &str, like_data: bool) -> Cow<'_, str> {
    let is_formula = visible(text).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula || like_data {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// An id stays as it is written, unless it is a formula.
fn guarded_id(id: &str) -> Cow<'_, str> {
    if is_number(id) {
        id.into()
    } else {
        guarded(id, false)
    }
}

/// Quotes text that any reader would split or take for a comment. A semicolon or a tab would start a cell
/// that is not guarded.
fn quoted(text: &str, always: bool) -> Cow<'_, str> {
    if always
        || text.contains([',', '"', '\n', '\r', ';', '\t', '|'])
        || text.starts_with(['#', '%', '/'])
    {
        format!("\"{}\"", text.replace('"', "\"\"")).into()
    } else {
        text.into()
    }
}
