use alloc::vec;
use alloc::vec::Vec;
use core::fmt;
use core::ops::RangeInclusive;

use crate::Error;

/// With this many rows and columns, every register of a program still has a 32-bit number.
const LARGEST_SIDE: usize = 1 << 24;

/// A plain integer matrix, as compressed sparse rows. Either side may be 0.
#[derive(Clone, PartialEq, Eq)]
pub struct Matrix {
    columns: usize,
    /// Where each row's entries start, and where the last row's end.
    starts: Vec<usize>,
    indices: Vec<u32>,
    /// None is zero.
    values: Vec<i64>,
}

impl Matrix {
    /// Calls `entry` with each row and column.
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`] for more than 2^24 rows or columns.
    pub fn from_fn(
        [rows, columns]: [usize; 2],
        entry: impl Fn(usize, usize) -> i64,
    ) -> Result<Self, Error> {
        let entry = &entry;
        Self::from_rows([rows, columns], |row| {
            (0..columns).map(move |at| (at, entry(row, at)))
        })
    }

    /// Takes compressed sparse rows: row i has `values[starts[i]..starts[i + 1]]` in the columns
    /// that the same part of `indices` gives, in rising order.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] if the slices do not fit the shape or each other, [`Error::MalformedRows`]
    /// if the starts or the columns are out of order or out of range, and [`Error::TooLarge`] for
    /// more than 2^24 rows or columns.
    pub fn from_csr(
        [rows, columns]: [usize; 2],
        starts: &[usize],
        indices: &[usize],
        values: &[i64],
    ) -> Result<Self, Error> {
        Error::check_length("the row starts", starts.len(), rows.saturating_add(1))?;
        Error::check_length("the column indices", indices.len(), values.len())?;
        if starts[0] != 0 || starts[rows] != values.len() || !starts.is_sorted() {
            return Err(Error::MalformedRows);
        }
        Self::from_rows([rows, columns], |row| {
            (starts[row]..starts[row + 1]).map(|at| (indices[at], values[at]))
        })
    }

    /// Calls `row` for each row's columns and values, with the columns in rising order.
    ///
    /// # Errors
    ///
    /// [`Error::MalformedRows`] if the columns of a row are out of order or out of range, and
    /// [`Error::TooLarge`] for more than 2^24 rows or columns.
    pub fn from_rows<R: IntoIterator<Item = (usize, i64)>>(
        [rows, columns]: [usize; 2],
        mut row: impl FnMut(usize) -> R,
    ) -> Result<Self, Error> {
        if rows.max(columns) > LARGEST_SIDE {
            return Err(Error::TooLarge);
        }
        let mut matrix = Self {
            columns,
            starts: vec![0],
            indices: vec![],
            values: vec![],
        };
        for index in 0..rows {
            let mut free = 0..columns;
            for (column, value) in row(index) {
                if !free.contains(&column) {
                    return Err(Error::MalformedRows);
                }
                free.start = column + 1;
                if value != 0 {
                    matrix.indices.push(column as u32);
                    matrix.values.push(value);
                }
            }
            matrix.starts.push(matrix.values.len());
        }
        Ok(matrix)
    }

    /// Rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        [self.starts.len() - 1, self.columns]
    }

    /// The columns and values of a row's non-zero entries. A row past the last has none.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, i64)> + Clone {
        let ends = self.starts.get(row..).and_then(<[usize]>::first_chunk);
        let span = ends.map_or(0..0, |&[start, end]| start..end);
        span.map(|at| (self.indices[at] as usize, self.values[at]))
    }

    /// Every entry of a row, zeros included.
    pub fn dense_row(&self, row: usize) -> impl Iterator<Item = i64> {
        let mut entries = self.row(row).peekable();
        (0..self.columns).map(move |column| {
            entries
                .next_if(|entry| entry.0 == column)
                .map_or(0, |entry| entry.1)
        })
    }

    /// The transpose.
    #[must_use]
    pub fn transposed(&self) -> Self {
        let [rows, columns] = self.shape();
        let mut starts = vec![0; columns + 1];
        self.indices
            .iter()
            .for_each(|&column| starts[column as usize + 1] += 1);
        (0..columns).for_each(|column| starts[column + 1] += starts[column]);
        let mut indices = self.indices.clone();
        let mut values = self.values.clone();
        let mut next = starts.clone();
        for row in 0..rows {
            for (column, value) in self.row(row) {
                (indices[next[column]], values[next[column]]) = (row as u32, value);
                next[column] += 1;
            }
        }
        Self {
            columns: rows,
            starts,
            indices,
            values,
        }
    }

    /// From the least entry to the greatest, zeros included.
    pub fn range(&self) -> RangeInclusive<i64> {
        let zero = ((self.values.len() as u64) < self.entries()).then_some(0);
        let entries = || self.values.iter().copied().chain(zero);
        entries().min().unwrap_or(0)..=entries().max().unwrap_or(0)
    }

    /// The largest sum of magnitudes in a row, which is the most that a product can magnify.
    pub fn largest_row_sum(&self) -> u128 {
        let sum = |row| {
            self.row(row)
                .map(|(_, value)| u128::from(value.unsigned_abs()))
                .sum()
        };
        (0..self.shape()[0]).map(sum).max().unwrap_or(0)
    }

    fn entries(&self) -> u64 {
        self.shape().iter().map(|&side| side as u64).product()
    }

    /// Whether at least one entry in `share` is not zero.
    pub(crate) fn fills_one_in(&self, share: u64) -> bool {
        self.values.len() as u64 * share >= self.entries()
    }

    /// The matrix less `offset` in every entry. No difference may overflow.
    pub(crate) fn shifted(&self, offset: i64) -> Self {
        let row = |row| {
            self.dense_row(row)
                .map(move |value| value - offset)
                .enumerate()
        };
        Self::from_rows(self.shape(), row).expect("the shape was checked")
    }
}

impl fmt::Debug for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Matrix")
            .field("shape", &self.shape())
            .finish_non_exhaustive()
    }
}
