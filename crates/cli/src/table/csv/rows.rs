//! Tells rows of numbers from text, and refuses those that could mean two things.

use anyhow::{Result, bail, ensure};
use csv::StringRecord;

use crate::table::is_integer;

/// Words with which statistics programs and spreadsheets mark a missing value.
const MISSING: [&str; 6] = ["na", "n/a", "null", "none", "#n/a", "?"];

pub fn cells(record: &StringRecord) -> impl DoubleEndedIterator<Item = &str> {
    record.iter().map(bare)
}

/// The parser leaves the quotes on a cell that starts with a space.
pub fn bare(cell: &str) -> &str {
    let trimmed = cell.trim();
    let quoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    quoted.filter(|_| cell.starts_with(char::is_whitespace)).map_or(trimmed, str::trim)
}

fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Whether a cell is a number, or an attempt at one. A row with such a cell is no header.
pub fn looks_like_data(cell: &str) -> bool {
    let numeric =
        cell.contains(|c: char| c.is_ascii_digit()) && !cell.contains(char::is_alphabetic);
    numeric || cell.parse::<f64>().is_ok() || is_missing(cell)
}

/// The number of cells up to the last one that is not empty.
pub fn used_len(record: &StringRecord) -> usize {
    record.len() - cells(record).rev().take_while(|cell| cell.is_empty()).count()
}

/// What the rows of numbers have shown so far.
#[derive(Default)]
pub struct Rows {
    pub count: usize,
    pub width: usize,
    first_line: usize,
    /// Rows with a cell that is not written as an integer, the first row aside.
    later_real_rows: usize,
    first_row_is_real: bool,
    first_row_counts_up: bool,
    /// Rows whose first cell is their own number, from 0.
    numbered_rows: usize,
    /// The first line with a cell like 1.234, and whether any cell shows that points do not group.
    grouped_line: Option<usize>,
    ungrouped: bool,
}

impl Rows {
    pub fn push(&mut self, line: usize, record: &StringRecord) -> Result<()> {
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
            if !self.ungrouped {
                let digits = cell.trim_start_matches(['-', '+']);
                let is_grouped = is_grouped(digits);
                self.grouped_line = self.grouped_line.or(is_grouped.then_some(line));
                self.ungrouped = !(is_grouped || digits.len() <= 3 && is_integer(digits));
            }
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
        self.numbered_rows += usize::from(bare(&record[0]).parse() == Ok(self.count));
        self.count += 1;
        Ok(())
    }

    /// The names in the last line of text above the numbers, or none if it is a title.
    pub fn names(&self, line: usize, header: &StringRecord) -> Result<Vec<String>> {
        let named = used_len(header);
        // pandas leaves the index unnamed and calls it so when it reads it. R leaves its name out.
        let unnamed_first = named == self.width && ["", "Unnamed: 0"].contains(&bare(&header[0]));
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

    /// Semicolons come from places where a point separates thousands.
    pub fn check_points(&self, delimiter: u8) -> Result<()> {
        if let Some(line) = self.grouped_line.filter(|_| delimiter == b';' && !self.ungrouped) {
            bail!(
                "line {line}: between semicolons, a point before three digits may separate thousands; remove it, or separate the cells with commas"
            );
        }
        Ok(())
    }

    pub fn is_integer(&self, has_header: bool) -> Result<bool> {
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
        let is_numbered = self.numbered_rows == self.count && self.count > 2 && !has_header;
        if is_numbered && self.later_real_rows * 2 >= self.count {
            bail!(
                "from line {} on, the first column counts 0, 1, … beside reals, so it may be an index; remove it, or write 0.0 if it is data",
                self.first_line
            );
        }
        Ok(!self.first_row_is_real && self.later_real_rows == 0)
    }
}

fn is_grouped(digits: &str) -> bool {
    digits.split_once('.').is_some_and(|(thousands, rest)| {
        let is_leading = (1..=3).contains(&thousands.len()) && !thousands.starts_with('0');
        is_leading && rest.len() == 3 && is_integer(rest)
    })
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
