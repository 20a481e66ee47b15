//! Tables of numbers as people save them. What is skipped is reported, and what is ambiguous is
//! refused. Messages give places and never values, which may be secret.

mod lines;
mod rows;
#[cfg(test)]
mod tests;
mod write;

use std::collections::HashMap;
use std::io::{self, Cursor, Read, Seek, SeekFrom};

use anyhow::{Context, Result, bail, ensure};
use cipherblas::Limits;
use cipherblas::ndarray::ArrayD;
use csv::{ErrorKind, Reader, ReaderBuilder, StringRecord};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use lines::Lines;
use rows::{Rows, bare, cells, looks_like_data, used_len};
pub use write::write;

use super::{Table, check_entries, reserve};

/// The most lines of text above the numbers, and their most bytes.
const MOST_TITLES: usize = 1000;
const MOST_TEXT_BYTES: u64 = 3_000_000;
/// Empty rows past this many are counted, and not listed.
const MOST_NOTES: usize = 10;

/// Reads a whole table.
pub fn read(text: &str, note: &mut dyn FnMut(String)) -> Result<Table> {
    let mut csv = Csv::open(Cursor::new(text), Limits::default(), note)?;
    csv.read(&csv.shape.clone())
}

/// A table that has been checked from end to end, and is read again for its values.
pub struct Csv<R> {
    pub shape: [usize; 2],
    /// The header's names, or none.
    pub columns: Vec<String>,
    /// Whether every cell is written as an integer.
    integer: bool,
    reader: Reader<DecodeReaderBytes<R, Vec<u8>>>,
    record: StringRecord,
    /// The cells of `record` that have been given out.
    used: usize,
}

/// What one pass over a file finds.
#[derive(Default)]
struct Survey {
    rows: Rows,
    /// The byte of the text at which the numbers start.
    start: u64,
    /// The last line of text above them.
    header: Option<(usize, StringRecord)>,
    /// For each number of cells, the last earlier line that has as many.
    titles: HashMap<usize, usize>,
}

impl Survey {
    fn of(
        mut reader: Reader<Lines<impl Read>>,
        limits: Limits,
        note: &mut dyn FnMut(String),
    ) -> Result<Self> {
        let (mut survey, mut record) = (Self::default(), StringRecord::new());
        let (rows, mut texts, mut empty) = (&mut survey.rows, 0, 0);
        loop {
            let offset = reader.position().byte();
            let read = reader.read_record(&mut record);
            let line = reader.get_mut().at(offset);
            if read.as_ref().is_err_and(|error| matches!(error.kind(), ErrorKind::Utf8 { .. })) {
                bail!("line {line} is not UTF-8 text; save the file as \"CSV UTF-8\"");
            }
            if !read? {
                break;
            } else if used_len(&record) == 0 {
                let is_row = record.len() > 1 || rows.width == 1;
                empty += usize::from(is_row);
                if is_row && empty <= MOST_NOTES {
                    note(format!("skipped line {line}, whose cells are all empty"));
                }
            } else if rows.count == 0 && !cells(&record).any(looks_like_data) {
                texts += 1;
                ensure!(
                    texts <= MOST_TITLES && reader.position().byte() <= MOST_TEXT_BYTES,
                    "the file has no rows of numbers up to line {line}, and the limit for text is {MOST_TITLES} lines or {MOST_TEXT_BYTES} bytes"
                );
                if let Some((title, text)) = survey.header.replace((line, record.clone())) {
                    survey.titles.insert(used_len(&text), title);
                    note(format!("skipped line {title} as a title"));
                }
            } else {
                survey.start = if rows.count == 0 { offset } else { survey.start };
                rows.push(line, &record)?;
                check_entries(&[rows.count, rows.width], limits)?;
            }
        }
        if empty > MOST_NOTES {
            note(format!("skipped {} more lines whose cells are all empty", empty - MOST_NOTES));
        }
        ensure!(rows.count > 0, "the file has no rows of numbers");
        Ok(survey)
    }

    fn columns(&self, note: &mut dyn FnMut(String)) -> Result<Vec<String>> {
        let Some((line, header)) = &self.header else { return Ok(Vec::new()) };
        let mut columns = self.rows.names(*line, header)?;
        if columns.is_empty() {
            note(format!("skipped line {line} as a title"));
        } else if let Some(other) = self.titles.get(&self.rows.width) {
            // Names may stand above a row of units, or below a row of groups.
            note(format!(
                "line {other} or line {line} may be the header, so neither is used; remove one to keep the names"
            ));
            columns.clear();
        } else {
            note(format!("took line {line} as the header"));
        }
        Ok(columns)
    }
}

impl<R: Read + Seek> Csv<R> {
    pub fn open(mut input: R, limits: Limits, note: &mut dyn FnMut(String)) -> Result<Self> {
        let (len, most) = (input.seek(SeekFrom::End(0))?, limits.file_bytes);
        ensure!(
            len <= most,
            "the file has {len} bytes, and the limit is {most}; raise --limit file"
        );
        let (delimiter, mut builder) = (delimiter(&tail(&mut input, len)?), ReaderBuilder::new());
        builder.delimiter(delimiter).has_headers(false).flexible(true);
        let lines = Lines::new(text(&mut input), delimiter);
        let survey = Survey::of(builder.from_reader(lines), limits, note)?;
        let (columns, rows) = (survey.columns(note)?, &survey.rows);
        rows.check_points(delimiter)?;
        let integer = rows.is_integer(!columns.is_empty())?;

        input.rewind()?;
        let mut numbers = text(input);
        io::copy(&mut (&mut numbers).take(survey.start), &mut io::sink())?;
        let (reader, record) = (builder.from_reader(numbers), StringRecord::new());
        Ok(Self {
            shape: [rows.count, rows.width],
            columns,
            integer,
            reader,
            record,
            used: rows.width,
        })
    }

    /// Fills an array of this shape with the next cells.
    pub fn read(&mut self, shape: &[usize]) -> Result<Table> {
        const CHANGED: &str = "the file changed while it was read";
        let count = shape.iter().product();
        let mut values = reserve::<f64>(count)?;
        while values.len() < count {
            if self.used == self.shape[1] {
                ensure!(self.reader.read_record(&mut self.record)?, CHANGED);
                if used_len(&self.record) == 0 {
                    continue;
                }
                self.used = 0;
            }
            let cell = self.record.get(self.used).and_then(|cell| bare(cell).parse().ok());
            values.push(cell.context(CHANGED)?);
            self.used += 1;
        }
        let array = ArrayD::from_shape_vec(shape, values)?;
        // An integer that f64 rounds is past the library's limit, and is refused there by its place.
        Ok(match self.integer {
            true => Table::Integer(array.mapv_into_any(|value| value as i64)),
            false => Table::Real(array),
        })
    }
}

/// UTF-8, from that or from UTF-16 with a byte-order mark.
fn text<R: Read>(input: R) -> DecodeReaderBytes<R, Vec<u8>> {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// The ASCII characters at the end of a file of this length, which is left at its start.
fn tail(input: &mut (impl Read + Seek), len: u64) -> Result<String> {
    let mut bytes = Vec::new();
    input.seek(SeekFrom::Start(len.saturating_sub(1 << 16)))?;
    input.read_to_end(&mut bytes)?;
    input.rewind()?;
    Ok(bytes.into_iter().filter(|byte| (1..128).contains(byte)).map(char::from).collect())
}

/// The separator of the last line that has content, which is data and not a title.
fn delimiter(text: &str) -> u8 {
    let last = text.trim_end().rsplit(['\n', '\r']).next().unwrap_or_default();
    let separates = |&delimiter: &u8| {
        // A tab beside a comma is only spacing.
        last.contains(char::from(delimiter))
            && !(delimiter == b'\t' && (last.contains(",\t") || last.contains("\t,")))
    };
    // Spaces also group digits, but then only the last group has a point.
    let is_real = |cell: &str| cell.contains('.') && cell.parse::<f64>().is_ok();
    let spaced = last.contains(' ') && last.split(' ').all(is_real);
    [b';', b'\t'].into_iter().find(separates).unwrap_or(if spaced { b' ' } else { b',' })
}
