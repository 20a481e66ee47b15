//! Checks the rows of numbers, and refuses those that could mean two things.

use anyhow::{Result, bail, ensure};
use csv::StringRecord;

use super::cells::{are_doubted, bare, cells, could_be_number, is_missing, number, used_len};
use super::hints::{Decimal, Hints};
use super::points::Points;

/// What the rows of numbers have shown so far.
#[derive(Default)]
pub struct Rows {
    pub count: usize,
    pub width: usize,
    pub first_line: usize,
    pub points: Points,
    /// Rows with a cell that is not written as an integer.
    real_rows: usize,
    /// Whether the first row reads like the labels of columns.
    may_start_with_labels: bool,
    /// Rows whose first cell is their own number, counting from 0 and from 1.
    numbered_rows: [usize; 2],
}

impl Rows {
    pub fn push(&mut self, line: usize, record: &StringRecord, hints: Hints) -> Result<()> {
        let used = used_len(record);
        if self.count == 0 {
            self.width = used;
            self.first_line = line;
            self.may_start_with_labels = are_doubted(&Vec::from_iter(cells(record).take(used)));
        }
        let mut is_real = false;
        for (column, cell) in cells(record).enumerate().take(used.max(self.width)) {
            let Some(number) = number(cell, hints.decimal) else {
                let complaint = complaint(cell, hints);
                bail!(
                    "line {line}, column {}: {complaint}{}",
                    column + 1,
                    self.aside(hints)
                );
            };
            is_real |= !number.is_integer;
            self.points.push(line, column, cell, &number);
        }
        ensure!(
            used == self.width,
            "line {line} has {used} numbers, but line {} has {}; make all rows equally long",
            self.first_line,
            self.width
        );
        self.real_rows += usize::from(is_real);
        let first_cell = bare(&record[0]).parse();
        for (start, numbered) in self.numbered_rows.iter_mut().enumerate() {
            *numbered += usize::from(first_cell == Ok(start + self.count));
        }
        self.count += 1;
        Ok(())
    }

    /// A second remedy for a bad cell in the first row, which may be no row at all.
    fn aside(&self, hints: Hints) -> String {
        if self.count > 0 || hints.header_row.is_some() {
            return String::new();
        }
        let option = hints.header_option("N");
        format!(". If this is no row of data, pass {option}, where N is the header's line")
    }

    /// Whether every cell is written as an integer.
    pub fn are_integers(&self) -> bool {
        self.real_rows == 0
    }

    /// Whether the first column counts the rows, from 0 or from 1.
    pub fn are_numbered(&self) -> bool {
        self.count > 1 && self.numbered_rows.contains(&self.count)
    }

    /// For a table with no names: refuses a first row or column that may label the others.
    pub fn check_is_unlabelled(&self, hints: Hints) -> Result<()> {
        let line = self.first_line;
        let are_mostly_real = self.real_rows * 2 >= self.count;
        ensure!(
            hints.header_row.is_some() || self.count == 1 || !self.may_start_with_labels,
            "line {line} counts like the labels of columns, so it may be a header; pass {} if it is, or {} if it is data",
            hints.header_option(line),
            hints.header_option("none")
        );
        let counts_from_zero = self.numbered_rows[0] == self.count && self.count > 2;
        ensure!(
            !(counts_from_zero && are_mostly_real),
            "from line {line} on, the first column counts 0, 1, … beside reals, so it may be an index; remove it, or add a header if it is data"
        );
        Ok(())
    }
}

/// Why a cell is not a number, and what to do.
fn complaint(cell: &str, hints: Hints) -> String {
    let form = if hints.decimal == Some(Decimal::Comma) {
        "1234,5"
    } else {
        "1234.5"
    };
    if cell.is_empty() || is_missing(cell) {
        "the cell is empty or marked as missing; fill it in".into()
    } else if cell.parse().is_ok_and(f64::is_infinite) {
        "the number is infinite, or too large; replace it".into()
    } else if could_be_number(cell) && hints.decimal.is_some() {
        format!(
            "the number does not fit the setting of --decimal; {}",
            hints.decimal_options()
        )
    } else if could_be_number(cell) {
        format!(
            "the number has a decimal comma or a thousands separator; {}",
            hints.decimal_options()
        )
    } else if cell.split_whitespace().all(could_be_number) {
        "the cell has spaces between digits; separate numbers with commas, and do not group digits"
            .into()
    } else {
        format!("the cell is not a number; use the form {form}, with no units")
    }
}
