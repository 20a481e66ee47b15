//! Tables of numbers as people save them. What is skipped is reported, and what is ambiguous is
//! refused. Messages give places and never values, which may be secret.

use std::fmt::Debug;
use std::io::Write;

use anyhow::{Result, bail, ensure};
use cipherblas::ndarray::{Array2, ArrayD};
use csv::{ReaderBuilder, StringRecord, Trim};

use super::{Table, is_integer};

/// Words with which statistics programs and spreadsheets mark a missing value.
const MISSING: [&str; 6] = ["na", "n/a", "null", "none", "#n/a", "?"];

/// Reads a table, which always has two axes. It holds integers if every cell is written as one.
pub fn read(text: &str, note: &mut dyn FnMut(String)) -> Result<Table> {
    // Lines are counted here, because the parser's count goes astray on CR and on blank lines.
    let mut lines = Lines { text: text.as_bytes(), offset: 0, number: 1 };
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter(text))
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes());
    let (mut record, mut rows) = (StringRecord::new(), Rows::default());
    let mut header = None;
    while reader.read_record(&mut record)? {
        let line = lines.at(record.position().map_or(0, |position| position.byte() as usize));
        if record.iter().all(str::is_empty) {
            if record.len() > 1 || rows.width == 1 {
                note(format!("skipped line {line}, whose cells are all empty"));
            }
        } else if rows.count == 0 && !record.iter().any(looks_like_data) {
            note(format!("skipped line {line} as a title or header"));
            header = Some((line, record.clone()));
        } else {
            rows.push(line, &record)?;
        }
    }
    ensure!(rows.count > 0, "the file has no rows of numbers");
    if let Some((line, header)) = header {
        rows.check_header(line, &header)?;
    }
    rows.into_table()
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
    record.len() - record.iter().rev().take_while(|cell| cell.is_empty()).count()
}

#[derive(Default)]
struct Rows {
    values: Vec<f64>,
    count: usize,
    width: usize,
    first_line: usize,
    /// Rows with a cell that is not written as an integer, the first row aside.
    later_real_rows: usize,
    first_row_is_real: bool,
}

impl Rows {
    fn push(&mut self, line: usize, record: &StringRecord) -> Result<()> {
        let (used, mut is_real) = (used_len(record), false);
        if self.count == 0 {
            (self.width, self.first_line) = (used, line);
        }
        for (index, cell) in record.iter().enumerate().take(used.max(self.width)) {
            let Ok(value) = cell.parse() else {
                bail!("line {line}, column {}: {}", index + 1, complaint(cell, self.count == 0));
            };
            self.values.push(value);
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

    fn check_header(&self, line: usize, header: &StringRecord) -> Result<()> {
        let named = used_len(header);
        // pandas leaves the index unnamed, and R leaves its name out.
        let unnamed_first = named == self.width && header[0].is_empty();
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
        Ok(())
    }

    fn into_table(self) -> Result<Table> {
        let counts_up = self.values[..self.width]
            .iter()
            .zip(0..)
            .all(|(&value, index)| value == f64::from(index));
        if counts_up
            && self.width > 1
            && !self.first_row_is_real
            && self.later_real_rows * 2 >= self.count
        {
            bail!(
                "line {} counts 0, 1, … above rows of reals, so it may be a header; remove it, or write 0.0 if it is data",
                self.first_line
            );
        }
        let array = Array2::from_shape_vec((self.count, self.width), self.values)?.into_dyn();
        // An integer that f64 rounds is past the library's limit, and is refused there by its place.
        Ok(match self.first_row_is_real || self.later_real_rows > 0 {
            true => Table::Real(array),
            false => Table::Integer(array.mapv_into_any(|value| value as i64)),
        })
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

/// Turns increasing byte offsets into line numbers.
struct Lines<'a> {
    text: &'a [u8],
    offset: usize,
    number: usize,
}

impl Lines<'_> {
    /// The line of the first byte from `offset` on that is not a line break.
    fn at(&mut self, offset: usize) -> usize {
        while let Some(&byte) = self.text.get(self.offset)
            && (self.offset < offset || matches!(byte, b'\r' | b'\n'))
        {
            self.offset += 1;
            self.number += usize::from(
                byte == b'\n' || (byte == b'\r' && self.text.get(self.offset) != Some(&b'\n')),
            );
        }
        self.number
    }
}

/// Writes a matrix row by row, and a vector as one column. Reals keep a point and every digit.
pub fn write<T: Debug>(array: &ArrayD<T>, writer: &mut dyn Write) -> Result<()> {
    let width = match array.shape() {
        [] | [_] => 1,
        &[_, columns] => columns,
        _ => bail!("CSV holds at most two axes, and the result has {}; use .npy", array.ndim()),
    };
    for (index, value) in array.iter().enumerate() {
        write!(writer, "{value:?}{}", if (index + 1) % width == 0 { '\n' } else { ',' })?;
    }
    Ok(())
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
            notes.len() == 2 && notes[0].contains("line 1") && notes[1].contains("line 3"),
            "{notes:?}"
        );
    }

    #[test]
    fn written_reals_read_back_unchanged() {
        let (values, mut text) = (array![[0.0, 1.0], [0.1 + 0.2, -1e-300]].into_dyn(), Vec::new());
        write(&values, &mut text).unwrap();
        assert_eq!(parse(std::str::from_utf8(&text).unwrap()).unwrap(), Table::Real(values));
    }
}
