//! Tables of numbers as people save them. What is skipped is reported, and what is ambiguous is
//! refused. Messages give places and never values, which may be secret.

mod lines;
mod write;

use std::collections::HashMap;
use std::io::{Cursor, Read, Seek, SeekFrom};

use anyhow::{Context, Result, bail, ensure};
use cipherblas::ndarray::ArrayD;
use csv::{ErrorKind, Reader, ReaderBuilder, StringRecord};
use lines::Lines;
pub use write::write;

use super::{Table, is_integer, reserve};

/// Words with which statistics programs and spreadsheets mark a missing value.
const MISSING: [&str; 6] = ["na", "n/a", "null", "none", "#n/a", "?"];

/// Reads a whole table.
pub fn read(text: &str, note: &mut dyn FnMut(String)) -> Result<Table> {
    let mut csv = Csv::open(Cursor::new(text), note)?;
    csv.read(&csv.shape.clone())
}

/// A table that has been checked from end to end, and is read again for its values.
pub struct Csv<R> {
    pub shape: [usize; 2],
    /// The header's names, or none.
    pub columns: Vec<String>,
    /// Whether every cell is written as an integer.
    integer: bool,
    reader: Reader<R>,
    record: StringRecord,
    /// The cells of `record` that have been given out.
    used: usize,
}

impl<R: Read + Seek> Csv<R> {
    pub fn open(mut input: R, note: &mut dyn FnMut(String)) -> Result<Self> {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter(&tail(&mut input)?)).has_headers(false).flexible(true);
        let mut reader = builder.from_reader(Lines::new(&mut input));
        let (mut record, mut rows) = (StringRecord::new(), Rows::default());
        let (mut header, mut titles, mut start) = (None, HashMap::new(), 0);
        while next_record(&mut reader, &mut record)? {
            let offset = record.position().map_or(0, csv::Position::byte);
            let line = reader.get_mut().at(offset);
            if used_len(&record) == 0 {
                if record.len() > 1 || rows.width == 1 {
                    note(format!("skipped line {line}, whose cells are all empty"));
                }
            } else if rows.count == 0 && !cells(&record).any(looks_like_data) {
                if let Some((title, text)) = header.replace((line, record.clone())) {
                    titles.insert(used_len(&text), title);
                    note(format!("skipped line {title} as a title"));
                }
            } else {
                start = if rows.count == 0 { offset } else { start };
                rows.push(line, &record)?;
            }
        }
        ensure!(rows.count > 0, "the file has no rows of numbers");
        let mut columns = Vec::new();
        if let Some((line, header)) = header {
            columns = rows.names(line, &header)?;
            if columns.is_empty() {
                note(format!("skipped line {line} as a title"));
            } else if let Some(other) = titles.get(&rows.width) {
                // Names may stand above a row of units, or below a row of groups.
                note(format!(
                    "line {other} or line {line} may be the header, so neither is used; remove one to keep the names"
                ));
                columns.clear();
            } else {
                note(format!("took line {line} as the header"));
            }
        }
        let (shape, integer) = ([rows.count, rows.width], rows.is_integer()?);
        input.seek(SeekFrom::Start(start))?;
        Ok(Self {
            shape,
            columns,
            integer,
            reader: builder.from_reader(input),
            record,
            used: shape[1],
        })
    }

    /// Fills an array of this shape with the next cells.
    pub fn read(&mut self, shape: &[usize]) -> Result<Table> {
        const CHANGED: &str = "the file changed while it was read";
        let count = shape.iter().product();
        let mut values = reserve::<f64>(count)?;
        while values.len() < count {
            if self.used == self.shape[1] {
                ensure!(next_record(&mut self.reader, &mut self.record)?, CHANGED);
                if used_len(&self.record) == 0 {
                    continue;
                }
                self.used = 0;
            }
            let cell = self.record.get(self.used).and_then(|cell| cell.trim().parse().ok());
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

fn next_record(reader: &mut Reader<impl Read>, record: &mut StringRecord) -> Result<bool> {
    match reader.read_record(record) {
        Err(error) if matches!(error.kind(), ErrorKind::Utf8 { .. }) => {
            bail!("the file is not UTF-8 text; save it as \"CSV UTF-8\"")
        }
        read => Ok(read?),
    }
}

fn cells(record: &StringRecord) -> impl DoubleEndedIterator<Item = &str> {
    record.iter().map(str::trim)
}

/// The end of the file, which is left at its start.
fn tail(input: &mut (impl Read + Seek)) -> Result<String> {
    let (len, mut bytes) = (input.seek(SeekFrom::End(0))?, Vec::new());
    input.seek(SeekFrom::Start(len.saturating_sub(1 << 16)))?;
    input.read_to_end(&mut bytes)?;
    input.rewind()?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// The separator of the last line that has content, which is data and not a title.
fn delimiter(text: &str) -> u8 {
    let last = text.trim_end().rsplit(['\n', '\r']).next().unwrap_or_default();
    let separates = |&delimiter: &u8| {
        // A tab beside a comma is only spacing.
        last.contains(char::from(delimiter))
            && !(delimiter == b'\t' && (last.contains(",\t") || last.contains("\t,")))
    };
    [b';', b'\t'].into_iter().find(separates).unwrap_or(b',')
}

fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Whether a cell is a number, or an attempt at one. A row with such a cell is no header.
fn looks_like_data(cell: &str) -> bool {
    let numeric =
        cell.contains(|c: char| c.is_ascii_digit()) && !cell.contains(char::is_alphabetic);
    numeric || cell.parse::<f64>().is_ok() || is_missing(cell)
}

/// The number of cells up to the last one that is not empty.
fn used_len(record: &StringRecord) -> usize {
    record.len() - cells(record).rev().take_while(|cell| cell.is_empty()).count()
}

/// What the rows of numbers have shown so far.
#[derive(Default)]
struct Rows {
    count: usize,
    width: usize,
    first_line: usize,
    /// Rows with a cell that is not written as an integer, the first row aside.
    later_real_rows: usize,
    first_row_is_real: bool,
    first_row_counts_up: bool,
}

impl Rows {
    fn push(&mut self, line: usize, record: &StringRecord) -> Result<()> {
        let (used, mut is_real) = (used_len(record), false);
        if self.count == 0 {
            (self.width, self.first_line) = (used, line);
            let mut numbered = cells(record).take(used).zip(0u32..);
            self.first_row_counts_up = numbered.all(|(cell, index)| cell.parse() == Ok(index));
        }
        for (index, cell) in cells(record).enumerate().take(used.max(self.width)) {
            if cell.parse::<f64>().is_err() {
                bail!("line {line}, column {}: {}", index + 1, complaint(cell, self.count == 0));
            }
            is_real |= !is_integer(cell);
        }
        let (width, first) = (self.width, self.first_line);
        ensure!(
            used == width,
            "line {line} has {used} numbers, but line {first} has {width}; make all rows equally long"
        );
        match self.count {
            0 => self.first_row_is_real = is_real,
            _ => self.later_real_rows += usize::from(is_real),
        }
        self.count += 1;
        Ok(())
    }

    /// The names in the last line of text above the numbers, or none if it is a title.
    fn names(&self, line: usize, header: &StringRecord) -> Result<Vec<String>> {
        let named = used_len(header);
        // pandas leaves the index unnamed, and R leaves its name out.
        let unnamed_first = named == self.width && header[0].trim().is_empty();
        if unnamed_first || (named > 1 && named + 1 == self.width) {
            bail!(
                "line {line} names no first column, so it may be an index; remove the column, or name it if it is data"
            );
        }
        ensure!(
            named <= self.width || header.len() == 1,
            "line {line} names {named} columns, but line {} has {} numbers; fill the empty cells, or remove the line",
            self.first_line,
            self.width
        );
        let names = if named == self.width { named } else { 0 };
        Ok(cells(header).take(names).map(String::from).collect())
    }

    fn is_integer(&self) -> Result<bool> {
        if self.first_row_counts_up
            && self.width > 1
            && !self.first_row_is_real
            && self.later_real_rows * 2 >= self.count
        {
            bail!(
                "line {} counts 0, 1, … above rows of reals, so it may be a header; remove it, or write 0.0 if it is data",
                self.first_line
            );
        }
        Ok(!self.first_row_is_real && self.later_real_rows == 0)
    }
}

fn complaint(cell: &str, first_row: bool) -> &'static str {
    let parses_without = |mark: &[char]| cell.replace(mark, "").parse::<f64>().is_ok();
    if cell.is_empty() || is_missing(cell) {
        "the cell is empty or marked as missing; fill it in"
    } else if cell.contains(',') && parses_without(&[',', '.', ' ']) {
        "a comma in a number may be a decimal comma or a thousands separator; save numbers in the form 1234.5"
    } else if cell.split_whitespace().all(|part| part.parse::<f64>().is_ok()) {
        "the cell has spaces between digits; separate numbers with commas, and do not group digits"
    } else if first_row {
        "the line mixes text with numbers, so it is neither a header nor data; remove the text, or the line"
    } else {
        "the cell is not a number; use the form 1234.5 or 1.2345e3, with no units"
    }
}

#[cfg(test)]
mod tests {
    use cipherblas::ndarray::array;

    use super::*;

    fn parse(text: &str) -> Result<Table> {
        read(text, &mut drop)
    }

    #[test]
    fn saved_forms_give_the_clean_table() {
        let clean = Table::Real(array![[1.5, -2.0], [300.0, 0.25]].into_dyn());
        for text in [
            "1.5,-2\n300,0.25\n",
            "\u{feff}1.5,-2\r\n300,0.25",
            "1.5,-2\r300,0.25\r",
            "1.5;-2\n300;0.25\n",
            "1.5\t-2\n300\t0.25\n",
            "1.5,\t-2\n300,\t0.25\n",
            "\"1.5\",\"-2\"\n\"3e2\",\"+.25\"\n",
            " 1.5 , -2 \n\n 300 , 0.25 \n,\n\n",
            "1.5,-2,\n300,0.25,\n",
            "a,b\n1.5,-2\n300,0.25\n",
            "Weights, final\n\nx1;x2\n1.5;-2\n300;0.25\n",
        ] {
            assert_eq!(parse(text).unwrap(), clean, "{text:?}");
        }
    }

    #[test]
    fn integers_stay_integers() {
        assert_eq!(
            parse("0,1\n-2,+3\n").unwrap(),
            Table::Integer(array![[0, 1], [-2, 3]].into_dyn())
        );
    }

    #[test]
    fn ambiguous_files_name_the_line_and_the_cause() {
        for (text, cause) in [
            ("1,5;2\n3;4\n", "line 1, column 1: a comma"),
            ("1,2\n\"1,234\",4\n", "line 2, column 1: a comma"),
            ("1,2\r\n\r\n3,\r\n", "line 3, column 2: the cell is empty"),
            ("NA,NA\n1,2\n", "line 1, column 1: the cell is empty"),
            ("1,2\r3,4,5\r", "line 2 has 3 numbers"),
            ("1,2\n3\n", "line 2 has 1 numbers"),
            ("1,x\n3,4\n", "line 1, column 2: the line mixes"),
            ("1,2\ntotal,4\n", "line 2, column 1: the cell is not a number"),
            ("1 2\n3 4\n", "spaces"),
            (",a,b\n0,1,2\n1,3,4\n", "index"),
            ("a,b\n1,1,2\n2,3,4\n", "index"),
            ("a,b,c\n1,2,\n3,4,\n", "names 3 columns"),
            ("0,1\n0.5,1.5\n", "may be a header"),
            ("a,b\n", "no rows"),
            ("", "no rows"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(cause), "{text:?}: {message}");
        }
    }

    #[test]
    fn skipped_lines_are_reported() {
        let mut notes = Vec::new();
        read("name\n1\n\"\"\n2\n", &mut |note| notes.push(note)).unwrap();
        assert!(
            notes.len() == 2 && notes[0].contains("line 3") && notes[1].contains("line 1"),
            "{notes:?}"
        );
    }

    #[test]
    fn written_reals_read_back_unchanged() {
        let (values, mut text) = (array![[0.0, 1.0], [0.1 + 0.2, -1e-300]].into_dyn(), Vec::new());
        write(&[2, 2], &[], [Ok(&values)], &mut text).unwrap();
        assert_eq!(parse(std::str::from_utf8(&text).unwrap()).unwrap(), Table::Real(values));
    }
}
