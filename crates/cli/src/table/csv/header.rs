//! Tells the header from the titles above a table, and both from a row of data that is not numbers.

use anyhow::{Result, bail, ensure};
use csv::StringRecord;

use super::cells::{cells, is_comment, may_be_data, used_len};
use super::hints::Hints;
use super::rows::Rows;
use crate::console::quoted;

/// The most lines of text above the numbers, and their most bytes.
pub const MOST_TEXT_LINES: usize = 1000;
pub const MOST_TEXT_BYTES: u64 = 3_000_000;
/// Names for a first column that only numbers the rows.
const INDEX_NAMES: [&str; 8] = ["index", "idx", "row", "rownames", "no", "no.", "nr", "#"];

/// A line above the numbers that is not empty.
pub struct TextLine {
    pub line: usize,
    /// Its cells, up to the last one that is not empty.
    pub cells: Vec<String>,
    /// Whether it has no separator, not even before empty cells.
    is_lone: bool,
    /// Whether a space follows each separator, as it does each comma in a sentence.
    is_spaced: bool,
    /// Whether an empty line stands above it.
    follows_gap: bool,
}

impl TextLine {
    pub fn new(line: usize, record: &StringRecord, follows_gap: bool) -> Self {
        Self {
            line,
            cells: cells(record)
                .take(used_len(record))
                .map(String::from)
                .collect(),
            is_lone: record.len() == 1,
            is_spaced: record.len() > 1 && record.iter().skip(1).all(|cell| cell.starts_with(' ')),
            follows_gap,
        }
    }

    pub fn is_comment(&self) -> bool {
        is_comment(&self.cells[0])
    }
}

/// The names of the columns, from the last of the lines above the numbers. There are none if that
/// line is a title.
pub fn names(mut above: Vec<TextLine>, rows: &Rows, hints: Hints) -> Result<Vec<String>> {
    let Some(last) = above.pop() else {
        return Ok(Vec::new());
    };
    if hints.header_row.is_none() && !last.is_comment() {
        check_is_not_data(&last, &above, rows, hints)?;
    }
    let line = last.line;
    let named = last.cells.len();
    if last.is_comment() && named != rows.width {
        return Ok(Vec::new());
    }
    // pandas leaves the index unnamed and calls it so when it reads it. R leaves its name out.
    let is_unnamed = named == rows.width && ["", "Unnamed: 0"].contains(&&last.cells[0][..]);
    let is_left_out = named + 1 == rows.width && (named > 1 || last.is_lone && rows.are_numbered());
    ensure!(
        !is_unnamed && !is_left_out,
        "line {line} names no first column, so it may be an index; remove the column, or name it if it is data"
    );
    if named == 1 && rows.width > 1 {
        return Ok(Vec::new());
    }
    ensure!(
        named == rows.width,
        "line {line} names {named} columns, but line {} has {} numbers; give each column one name and one number, or remove line {line}",
        rows.first_line,
        rows.width
    );
    for (index, name) in last.cells.iter().enumerate() {
        let is_index_name = INDEX_NAMES
            .iter()
            .any(|word| name.eq_ignore_ascii_case(word));
        ensure!(
            !(is_identifier(name) || index == 0 && is_index_name && rows.are_numbered()),
            "line {line}, column {}: {} labels the rows, so it may not be data; remove the column, or rename it if it is data",
            index + 1,
            quoted(name)
        );
    }
    Ok(last.cells)
}

/// Refuses a `last` line of text that may be a row of the table, which would be lost.
fn check_is_not_data(last: &TextLine, above: &[TextLine], rows: &Rows, hints: Hints) -> Result<()> {
    let line = last.line;
    let remedy = format!(
        "write numbers in the form 1234.5, with no units, or pass {} if line {line} is the header",
        hints.header_option(line)
    );
    // An earlier line could be the header if it has a name for each column and no gap below it.
    let mut below = last;
    for text in above.iter().rev() {
        if below.follows_gap {
            break;
        }
        let is_sentence = text.is_spaced && !last.is_spaced;
        ensure!(
            text.cells.len() != rows.width || text.is_comment() || is_sentence,
            "line {} may be a row of data that is not numbers, with a header above it; {remedy}",
            below.line
        );
        below = text;
    }

    let could_be_row = rows.width == 1 || !last.is_lone;
    let has_empty_cells = last.cells.len() == 1 && rows.width > 1;
    if could_be_row && (has_empty_cells || last.cells.iter().all(|cell| may_be_data(cell))) {
        bail!("line {line} may be a row of data that is not numbers; {remedy}");
    }
    Ok(())
}

/// Whether a name is like `id`, `patient_id`, `Sample ID` or `userId`.
fn is_identifier(name: &str) -> bool {
    let last_word = name.rsplit([' ', '_', '.', '-']).next().unwrap_or_default();
    let stem = name.strip_suffix("Id").or(name.strip_suffix("ID"));
    last_word.eq_ignore_ascii_case("id")
        || stem.is_some_and(|stem| stem.ends_with(char::is_lowercase))
}
