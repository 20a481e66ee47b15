//! Results as CSV.

use std::fmt::Debug;
use std::io::Write;

use anyhow::{Result, bail};
use cipherblas::ndarray::ArrayD;
use csv::{QuoteStyle, WriterBuilder};

use super::cells::{are_doubted, looks_like_data, may_be_data};

/// Writes a matrix row by row. A vector is one column, or one row if its entries have names.
/// Reals keep a point and every digit.
pub fn write<T: Debug>(
    shape: &[usize],
    columns: &[String],
    blocks: &mut dyn Iterator<Item = Result<ArrayD<T>>>,
    writer: &mut dyn Write,
) -> Result<()> {
    let width = match shape {
        [] | [_] => columns.len().max(1),
        &[_, width] => width,
        _ => bail!(
            "CSV holds at most two axes, and the result has {}; use .npy",
            shape.len()
        ),
    };
    if !columns.is_empty() {
        write_header(columns, writer)?;
    }
    let mut may_pass_for_header = columns.is_empty() && shape.first().is_some_and(|&rows| rows > 1);
    for block in blocks {
        let values = block?;
        // A sign keeps a first row of 0, 1, 2 from being read back as the labels of the columns.
        let first_row = values.iter().take(width).map(|value| format!("{value:?}"));
        if std::mem::take(&mut may_pass_for_header) && are_doubted(&Vec::from_iter(first_row)) {
            write!(writer, "+")?;
        }
        for (index, value) in values.iter().enumerate() {
            write!(
                writer,
                "{value:?}{}",
                if (index + 1) % width == 0 { '\n' } else { ',' }
            )?;
        }
    }
    Ok(())
}

fn write_header(columns: &[String], writer: &mut dyn Write) -> Result<()> {
    // Some spreadsheets split at these too, which would start a cell that is not guarded.
    let splits = columns.iter().any(|name| name.contains([';', '\t']));
    let style = if splits {
        QuoteStyle::Always
    } else {
        QuoteStyle::Necessary
    };
    let mut header = WriterBuilder::new().quote_style(style).from_writer(writer);
    let may_pass_for_data = columns.iter().all(|name| may_be_data(name));
    header.write_record(columns.iter().map(|name| as_text(name, may_pass_for_data)))?;
    Ok(header.flush()?)
}

/// Puts an apostrophe before a name that a spreadsheet would take for a formula, or that would be
/// read back as data.
fn as_text(name: &str, may_pass_for_data: bool) -> String {
    let visible = name.trim_matches(|c: char| c.is_whitespace() || c.is_control());
    let is_formula = visible.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula || may_pass_for_data || looks_like_data(visible) {
        format!("'{name}")
    } else {
        name.into()
    }
}
