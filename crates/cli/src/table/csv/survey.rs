//! The first pass over a CSV file, which sorts its lines into text, numbers and empty ones.

use std::io::Read;

use anyhow::{Result, bail, ensure};
use cipherblas::Limits;
use csv::{ErrorKind, Reader, StringRecord};

use super::cells::{are_labels, cells, could_be_number, looks_like_data, used_len};
use super::header::{self, MOST_TEXT_BYTES, MOST_TEXT_LINES, TextLine};
use super::hints::{HeaderRow, Hints};
use super::lines::Lines;
use super::rows::Rows;
use crate::table::size::check_entries;

/// What a file holds, once it has been checked from end to end.
pub struct Contents {
    pub shape: [usize; 2],
    /// The header's names, or none.
    pub columns: Vec<String>,
    /// Whether every cell is written as an integer.
    pub is_integer: bool,
    /// The byte of the text at which the numbers start.
    pub start: u64,
}

/// Checks a whole file. `note` is told of the lines that are not data.
pub fn survey(
    mut reader: Reader<Lines<impl Read>>,
    separator: u8,
    hints: Hints,
    limits: Limits,
    note: &mut dyn FnMut(String),
) -> Result<Contents> {
    let mut survey = Survey {
        hints,
        ..Survey::default()
    };
    let mut record = StringRecord::new();
    let mut start = 0;
    loop {
        let offset = reader.position().byte();
        let read = reader.read_record(&mut record);
        let line = reader.get_mut().at(offset);
        if read
            .as_ref()
            .is_err_and(|error| matches!(error.kind(), ErrorKind::Utf8 { .. }))
        {
            bail!("line {line} is not UTF-8 text; save the file as \"CSV UTF-8\"");
        }
        if !read? {
            return survey.finish(start, separator, note);
        }
        if used_len(&record) == 0 {
            survey.push_empty(line, &record);
        } else if survey.is_text(line, &record) {
            ensure!(
                survey.above.len() < MOST_TEXT_LINES && reader.position().byte() <= MOST_TEXT_BYTES,
                "the file has no rows of numbers up to line {line}, and the limit for text is {MOST_TEXT_LINES} lines or {MOST_TEXT_BYTES} bytes"
            );
            survey.push_text(line, &record)?;
        } else {
            if survey.rows.count == 0 {
                start = offset;
            }
            survey.push_numbers(line, &record)?;
            check_entries(&[survey.rows.count, survey.rows.width], limits)?;
        }
    }
}

#[derive(Default)]
struct Survey<'a> {
    hints: Hints<'a>,
    above: Vec<TextLine>,
    rows: Rows,
    /// The line after the last one with content, or 0 before there is any.
    next_line: usize,
    /// The first line since then that has cells, all of them empty.
    empty_row: Option<usize>,
    /// The first line since then that is `""`, as pandas writes a NaN in a table of one column.
    quoted_blank: Option<usize>,
}

impl Survey<'_> {
    fn is_text(&self, line: usize, record: &StringRecord) -> bool {
        match self.hints.header_row {
            Some(HeaderRow::Line(header)) => line <= header,
            Some(HeaderRow::Absent) => false,
            None => self.rows.count == 0 && !cells(record).any(looks_like_data),
        }
    }

    fn push_empty(&mut self, line: usize, record: &StringRecord) {
        if record.len() > 1 {
            self.empty_row.get_or_insert(line);
        } else if record.get(0) == Some("") {
            self.quoted_blank.get_or_insert(line);
        }
    }

    fn push_text(&mut self, line: usize, record: &StringRecord) -> Result<()> {
        let text = TextLine::new(line, record, line > self.next_line);
        let is_plain_row = text.cells.iter().all(|cell| could_be_number(cell));
        ensure!(
            !self.hints.header_row_is_shared || !is_plain_row || are_labels(&text.cells),
            "line {line} is a row of numbers, and --header-row is given for every table; name each table that has a header, as in --header-row NAME=N"
        );
        self.above.push(text);
        self.advance(line, record);
        Ok(())
    }

    fn push_numbers(&mut self, line: usize, record: &StringRecord) -> Result<()> {
        if let Some(HeaderRow::Line(header)) = self.hints.header_row {
            ensure!(
                self.above.last().is_some_and(|text| text.line == header),
                "line {header} is empty, so it is not the header; count every line of the file, from 1"
            );
        }
        let is_inside =
            self.rows.count > 0 || self.above.last().is_some_and(|text| !text.is_comment());
        self.rows.push(line, record, self.hints)?;
        // A row of several missing values keeps its separators. With one column, nothing is left.
        let is_blank_row = self.rows.width == 1 && is_inside && line > self.next_line;
        let blank_row = is_blank_row.then_some(self.next_line);
        refuse_missing_row(blank_row.or(self.empty_row).or(self.quoted_blank))?;
        self.advance(line, record);
        Ok(())
    }

    /// Moves past a record with content, whose quoted cells may span lines.
    fn advance(&mut self, line: usize, record: &StringRecord) {
        self.next_line = line + 1 + record.as_slice().matches('\n').count();
        self.empty_row = None;
        self.quoted_blank = None;
    }

    fn finish(self, start: u64, separator: u8, note: &mut dyn FnMut(String)) -> Result<Contents> {
        let Self {
            hints, above, rows, ..
        } = self;
        ensure!(rows.count > 0, "the file has no rows of numbers");
        refuse_missing_row(self.quoted_blank.filter(|_| rows.width == 1))?;

        let mut titles = Vec::from_iter(above.iter().map(|text| text.line));
        let is_commented = above.last().is_some_and(TextLine::is_comment);
        let columns = header::names(above, &rows, hints)?;
        if columns.is_empty() {
            rows.check_is_unlabelled(hints)?;
        }
        let doubtful = rows
            .points
            .doubtful_line(separator, !columns.is_empty() && !is_commented);
        if let Some(line) = doubtful.filter(|_| hints.decimal.is_none()) {
            bail!(
                "line {line}: a point before three digits may separate thousands; {}",
                hints.decimal_options()
            );
        }

        let header = if columns.is_empty() {
            None
        } else {
            titles.pop()
        };
        for line in titles {
            note(format!("skipped line {line} as a title"));
        }
        if let Some(line) = header {
            note(format!("took line {line} as the header"));
        }
        if let Some(line) = self.empty_row {
            note(format!(
                "skipped the empty rows at the end, from line {line} on"
            ));
        }
        let shape = [rows.count, rows.width];
        Ok(Contents {
            shape,
            columns,
            is_integer: rows.are_integers(),
            start,
        })
    }
}

/// Dropping such a row would move the later ones up, against the rows of other tables.
fn refuse_missing_row(line: Option<usize>) -> Result<()> {
    match line {
        Some(line) => bail!("line {line} is empty, so a row is missing; fill it in, or remove it"),
        None => Ok(()),
    }
}
