//! Tells the header from the titles above a table, and both from a row of data that is not numbers.

use anyhow::{Result, bail, ensure};

use super::cells::{Cell, are_alike, are_doubted, are_labels, may_be_data, may_name_columns};
use super::number::{is_integer, is_number};
use super::records::{Line, Records};
use super::units::is_unit;
use crate::table::hints::{HeaderRow, Hints};

/// The most lines of text above the numbers, and their most bytes.
pub const MOST_TEXT_LINES: usize = 1000;
pub const MOST_TEXT_BYTES: u64 = 3_000_000;
/// The rows that show which columns hold numbers, unless fewer pass those bytes.
const SAMPLED_ROWS: usize = 64;

/// What stands above the rows.
#[derive(Clone, Default)]
pub struct Header {
    /// One for each column, or none.
    pub names: Vec<String>,
    /// The line that has the names, if there are any.
    pub line: usize,
    /// Whether the names are in a comment, as numpy writes them.
    pub is_comment: bool,
    /// No line before this is a row.
    pub first_row_line: usize,
    /// Whether the table has one column.
    pub is_single: bool,
}

/// Reads the start of a table. `note` is told of the lines that are not data.
pub fn read(records: Records, hints: &Hints, note: &mut dyn FnMut(String)) -> Result<Header> {
    let mut head = Head::read(records, hints)?;
    let units = head.settle(hints)?;
    let mut header = Header {
        first_row_line: head
            .above
            .iter()
            .chain(&units)
            .map(Line::end)
            .max()
            .unwrap_or(1),
        is_single: head.holds_values.len() == 1,
        ..Header::default()
    };
    let text = head.above.iter().rfind(|line| head.is_text(line, hints));
    let mut names = text
        .map(|line| head.names(line))
        .transpose()?
        .unwrap_or_default();
    let mut named_line = text;
    if names.is_empty() {
        named_line = head.above.last().filter(|line| line.is_comment());
        names = named_line
            .map(|line| head.names_in_comment(line))
            .unwrap_or_default();
    }
    if let Some(line) = named_line.filter(|_| !names.is_empty()) {
        header.line = line.number;
        header.is_comment = line.is_comment();
        header.is_single = names.len() == 1;
        // pandas calls the values of a series 0, which is no name.
        header.names = if names == ["", "0"] {
            vec![String::new(); 2]
        } else {
            names
        };
    } else if hints.header_row.is_none() {
        head.check_first_row(hints)?;
        if text.is_some_and(|title| title.len() > 1) {
            header.first_row_line = head.rows[0].number;
        }
    }

    for title in head
        .above
        .iter()
        .filter(|line| line.number != header.line && !line.is_comment())
    {
        note(format!("skipped line {} as a title", title.number));
    }
    if header.line > 0 {
        note(format!("took line {} as the header", header.line));
    }
    if let Some(units) = units {
        note(format!("skipped line {} as a row of units", units.number));
    }
    Ok(header)
}

/// The first lines that are not empty.
struct Head {
    above: Vec<Line>,
    rows: Vec<Line>,
    /// For each column, whether one of those rows has a value in it.
    holds_values: Vec<bool>,
}

impl Head {
    fn read(mut records: Records, hints: &Hints) -> Result<Self> {
        let mut above = Vec::new();
        let mut rows = Vec::new();
        let mut is_past_limit = false;
        while rows.len() < SAMPLED_ROWS && !is_past_limit && records.advance()? {
            let line = &records.line;
            let is_above = match hints.header_row {
                Some(HeaderRow::Line(header)) => line.number <= header,
                Some(HeaderRow::Absent) => false,
                None => rows.is_empty() && !starts_rows(line),
            };
            if line.used_len() == 0 {
                continue;
            } else if is_above || rows.is_empty() && line.is_comment() {
                above.push(line.clone());
            } else if !line.is_comment() {
                rows.push(line.clone());
            }
            is_past_limit = above.len() > MOST_TEXT_LINES || records.bytes_read() > MOST_TEXT_BYTES;
        }
        if rows.is_empty() && hints.header_row.is_none() {
            // A table with no number may still have ids, or True and False.
            let header = above
                .iter()
                .position(|line| !line.is_comment())
                .unwrap_or(above.len());
            rows = above.split_off(above.len().min(header + 1));
        }
        ensure!(
            !rows.is_empty() || !is_past_limit,
            "the file has no rows of numbers up to line {}, and the limit for text is {MOST_TEXT_LINES} lines or {MOST_TEXT_BYTES} bytes",
            records.line.number
        );
        ensure!(!rows.is_empty(), "the file has no rows of numbers");
        let mut head = Self {
            above,
            rows,
            holds_values: Vec::new(),
        };
        head.find_values();
        Ok(head)
    }

    fn find_values(&mut self) {
        let width = self.rows.iter().map(Line::used_len).max().unwrap_or(0);
        let holds_value = |column| {
            self.rows
                .iter()
                .any(|row| Cell::of(row.cell(column)).is_value())
        };
        self.holds_values = (0..width).map(holds_value).collect();
    }

    /// Whether a line above the rows is a title or the header, and no comment.
    fn is_text(&self, line: &Line, hints: &Hints) -> bool {
        !line.is_comment() || hints.header_row == Some(HeaderRow::Line(line.number))
    }

    /// The cells of a line that stand above or among values.
    fn over_values<'a>(&self, line: &'a Line) -> Vec<&'a str> {
        let columns = self
            .holds_values
            .iter()
            .enumerate()
            .filter(|(_, holds)| **holds);
        columns.map(|(column, _)| line.cell(column)).collect()
    }

    /// Whether a line has a name above each column of values.
    fn is_full(&self, line: &Line) -> bool {
        line.used_len() >= self.holds_values.len()
            && self.over_values(line).iter().all(|cell| !cell.is_empty())
    }

    fn is_units(&self, line: &Line) -> bool {
        let cells = self.over_values(line);
        let has_none = |cell: &&str| ["", "-", "–"].contains(cell);
        cells.iter().all(|cell| has_none(cell) || is_unit(cell)) && !cells.iter().all(has_none)
    }

    /// Moves the border between the text and the rows to where it belongs, and refuses one that is in doubt.
    /// Gives the row of units, if there is one.
    fn settle(&mut self, hints: &Hints) -> Result<Option<Line>> {
        match hints.header_row {
            Some(HeaderRow::Absent) => return Ok(None),
            Some(HeaderRow::Line(header)) => {
                self.check_given_header(header, hints)?;
                let has_units = self.rows.len() > 1
                    && !starts_rows(&self.rows[0])
                    && self.is_units(&self.rows[0]);
                return Ok(has_units.then(|| self.rows.remove(0)));
            }
            None => {}
        }
        if self.has_unnamed_corner() {
            self.above.push(self.rows.remove(0));
            self.find_values();
            return Ok(None);
        }
        if !self.holds_values.contains(&true) {
            return Ok(None);
        }
        // Rows in which every number is missing look like text.
        let lacks_only_numbers = |line: &Line| {
            line.len() >= self.holds_values.len()
                && !self
                    .over_values(line)
                    .iter()
                    .any(|cell| Cell::of(cell).is_text())
        };
        let header = self
            .above
            .iter()
            .rposition(|line| !line.is_comment() && !lacks_only_numbers(line));
        if let Some(header) = header.filter(|&header| self.is_full(&self.above[header])) {
            self.above.truncate(header + 1);
        }

        let mut texts = Vec::from_iter(self.above.iter().filter(|line| !line.is_comment()));
        let units = match texts[..] {
            [.., names, units]
                if names.end() == units.number && self.is_full(names) && self.is_units(units) =>
            {
                texts.pop()
            }
            _ => None,
        };
        self.check_is_not_data(&texts, hints)?;
        let units = units.cloned();
        self.above.retain(|line| {
            units
                .as_ref()
                .is_none_or(|units| units.number != line.number)
        });
        Ok(units)
    }

    fn check_given_header(&self, header: usize, hints: &Hints) -> Result<()> {
        let Some(line) = self.above.iter().find(|line| line.number == header) else {
            bail!(
                "line {header} is empty, so it is not the header; count every line of the file, from 1"
            );
        };
        let names = line.names();
        ensure!(
            !hints.header_row_is_shared
                || !names.iter().all(|name| is_number(name))
                || are_labels(&names),
            "line {header} is a row of numbers, and --header-row is given for every table; name each table that has a header, as in --header-row NAME=N"
        );
        Ok(())
    }

    /// Whether the first row is pandas' `,0,1,2`, above an index and columns that have no names.
    fn has_unnamed_corner(&self) -> bool {
        let [first, others @ ..] = &self.rows[..] else {
            return false;
        };
        let cells = Vec::from_iter(first.cells());
        let has_header = self
            .above
            .iter()
            .any(|line| !line.is_comment() && line.len() == first.len());
        let is_indexed = !others.is_empty() && others.iter().all(|row| !row.cell(0).is_empty());
        cells[0].is_empty() && are_labels(&cells[1..]) && is_indexed && !has_header
    }

    /// Refuses a last line of text that may be a row of the table, which would be lost.
    fn check_is_not_data(&self, texts: &[&Line], hints: &Hints) -> Result<()> {
        let Some((&last, above)) = texts.split_last() else {
            return Ok(());
        };
        let width = self.holds_values.len();
        let line = last.number;
        let remedy = format!(
            "remove it, write numbers in the form 1234.5, or pass {} if line {line} is the header",
            hints.header_option(line)
        );
        // An earlier line could be the header if it has a name for each column and no gap below it.
        let mut below = last;
        for &text in above.iter().rev() {
            if text.end() < below.number {
                break;
            }
            let is_sentence = text.is_sentence() && !last.is_sentence();
            ensure!(
                text.used_len() != width || is_sentence,
                "line {} may be a row of data that is not numbers, with a header above it; {remedy}",
                below.number
            );
            below = text;
        }

        let could_be_row = width == 1 || last.len() > 1;
        let has_empty_cells = last.used_len() == 1 && width > 1;
        // A spreadsheet pads a title with empty cells, and people leave a row free below one.
        let is_set_off =
            last.end() < self.rows[0].number && self.holds_values[0] && !may_be_data(last.cell(0));
        if has_empty_cells && is_set_off {
            return Ok(());
        }
        let is_like_values = self.over_values(last).iter().all(|cell| may_be_data(cell));
        ensure!(
            !(could_be_row
                && (has_empty_cells
                    || is_like_values
                    || self.has_text_like_rows(last, &self.rows))),
            "line {line} may be a row of data that is not numbers; {remedy}"
        );
        Ok(())
    }

    /// Whether a line has the same kind of cell as one of these `rows` does, in a column of text.
    fn has_text_like_rows(&self, line: &Line, rows: &[Line]) -> bool {
        let mut of_text = (0..self.holds_values.len()).filter(|&column| !self.holds_values[column]);
        of_text.any(|column| {
            rows.iter()
                .any(|row| are_alike(line.cell(column), row.cell(column)))
        })
    }

    /// The names in the last line of text. There are none if it is a title.
    fn names(&self, line: &Line) -> Result<Vec<String>> {
        let width = self.holds_values.len();
        let shortest = self.rows.iter().map(Line::len).min().unwrap_or(0);
        let words = line.names();
        for mut names in [Some(words.clone()), line.spaced_names()]
            .into_iter()
            .flatten()
        {
            if (width..=shortest).contains(&names.len()) {
                return Ok(names);
            }
            // R gives the index no cell in the header.
            let is_short = names.len() + 1 == width && line.len() == words.len();
            if is_short && (self.starts_with_index(names.len()) || self.leaves_room_for_index(line))
            {
                names.insert(0, String::new());
                return Ok(names);
            }
        }
        if words.len() == 1 && width > 1 {
            return Ok(Vec::new());
        }
        let differs = |row: &&Line| row.used_len() > words.len() || row.len() < words.len();
        let row = self.rows.iter().find(differs).unwrap_or(&self.rows[0]);
        // The survey refuses a later row that is out of line, and gives both lengths.
        ensure!(
            row.number != self.rows[0].number,
            "line {} names {} columns, but line {} has {} cells; give each column one name and one cell, or remove line {}",
            line.number,
            words.len(),
            row.number,
            row.used_len(),
            line.number
        );
        Ok(words)
    }

    /// Whether rows that spaces separate start at the margin, but their header does not. pandas leaves one
    /// space for the index there, or its whole width if it aligns the columns.
    fn leaves_room_for_index(&self, header: &Line) -> bool {
        let indent = header.indent();
        let fits = |row: &Line| row.indent() == 0 && (indent == 1 || row.cell(0).len() < indent);
        self.rows.iter().all(fits)
    }

    /// Whether the first column labels the rows, beside this many that have `names`.
    fn starts_with_index(&self, names: usize) -> bool {
        let counts_from = |start: usize| {
            self.rows
                .iter()
                .zip(start..)
                .all(|(row, count)| row.cell(0) == count.to_string())
        };
        let is_numbered = self.rows.len() > 1 && (counts_from(0) || counts_from(1));
        // R keeps the old numbers of rows that were selected or shuffled.
        let are_integers = self.rows.iter().all(|row| is_integer(row.cell(0)));
        is_numbered
            || !self.holds_values[0] && names > 1
            || are_integers && self.rows.iter().all(|row| row.is_quoted)
    }

    /// The names in a comment just above the rows, if it has one word for each column.
    fn names_in_comment(&self, line: &Line) -> Vec<String> {
        let names = line.names();
        let is_name = |name: &String| {
            !name.ends_with(':') && !name.starts_with(['%', '/']) && !is_number(name)
        };
        let is_phrase = names.len() == 1 && names[0].contains([' ', '=']);
        let are_names =
            names.len() == self.holds_values.len() && names.iter().all(is_name) && !is_phrase;
        if are_names && names.iter().any(|name| !name.is_empty()) {
            names
        } else {
            Vec::new()
        }
    }

    /// For a table with no names: refuses a first row that may label the others.
    fn check_first_row(&self, hints: &Hints) -> Result<()> {
        let [first, others @ ..] = &self.rows[..] else {
            return Ok(());
        };
        let numbers = self.over_values(first);
        let has_text = self
            .rows
            .iter()
            .any(|row| row.cells().any(|cell| Cell::of(cell).is_text()));
        let is_doubted = if has_text && self.holds_values.contains(&false) {
            let has_reals = |row: &Line| !self.over_values(row).into_iter().any(is_integer);
            let stands_out = numbers.iter().all(|cell| is_integer(cell))
                && others.len() > 1
                && others.iter().all(has_reals);
            (may_name_columns(&numbers) || stands_out || first.cell(0).is_empty())
                && !self.has_text_like_rows(first, others)
        } else {
            are_doubted(&numbers)
        };
        let line = first.number;
        ensure!(
            !is_doubted || others.is_empty() || numbers.is_empty(),
            "line {line} counts like the labels of columns, so it may be a header; pass {} if it is, or {} if it is data",
            hints.header_option(line),
            hints.header_option("none")
        );
        Ok(())
    }
}

/// Whether a line has a number, or has no text at all.
fn starts_rows(line: &Line) -> bool {
    !line.is_comment()
        && (line.cells().any(is_number) || !line.cells().any(|cell| Cell::of(cell).is_text()))
}
