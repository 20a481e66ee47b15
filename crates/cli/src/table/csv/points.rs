//! Notices a table whose points may separate thousands, as in the German 1.200.

use super::cells::{Number, is_grouped};

/// What the cells so far say about the meaning of a point.
#[derive(Default)]
pub struct Points {
    /// Whether a cell such as 0.125 or 1.5 has shown that the point is a decimal point.
    is_settled: bool,
    /// The first line with a cell such as 1.234.
    grouped_line: Option<usize>,
    /// Whether such a cell ends in 0, which the shortest form of a real never does.
    has_trailing_zero: bool,
    columns: Vec<Column>,
}

#[derive(Clone, Default)]
struct Column {
    has_grouped: bool,
    has_integer: bool,
}

impl Points {
    pub fn push(&mut self, line: usize, column: usize, cell: &str, number: &Number) {
        if self.is_settled {
            return;
        }
        if self.columns.len() <= column {
            self.columns.resize(column + 1, Column::default());
        }
        if number.is_integer {
            self.columns[column].has_integer = true;
        } else if is_grouped(cell, '.') {
            self.columns[column].has_grouped = true;
            self.grouped_line.get_or_insert(line);
            self.has_trailing_zero |= cell.ends_with('0');
        } else {
            self.is_settled = true;
        }
    }

    /// The first line whose point is in doubt, if any.
    ///
    /// Commas between cells go with a decimal point, and semicolons with the opposite. In any other
    /// table, a point is trusted if a program would have written reals that way: with a point in
    /// every cell of the column, and in their shortest form if they stand under names.
    pub fn doubtful_line(&self, separator: u8, has_names: bool) -> Option<usize> {
        let is_mixed = self
            .columns
            .iter()
            .any(|column| column.has_grouped && column.has_integer);
        let is_doubtful = match separator {
            b',' if self.columns.len() > 1 => false,
            b';' => true,
            _ => is_mixed || has_names && self.has_trailing_zero,
        };
        self.grouped_line
            .filter(|_| is_doubtful && !self.is_settled)
    }
}
