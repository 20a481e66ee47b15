//! What a client must remember of how it encoded an operand. It travels sealed, and comes back with each reply.

use cipherblas_base::{Result, limits};
use cipherblas_formula::source::Adjustment;
use serde::{Deserialize, Serialize};

use crate::bad_rows::SkippedRows;

/// A record has a bit for each row, and must fit a ciphertext's description.
const MOST_ROWS: u64 = 1 << 23;

/// A record has two bytes for each row's scale, and must fit a ciphertext's description.
const MOST_SCALES: u64 = 1 << 20;

/// Its size does not depend on the data.
#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    first_row: usize,
    rows: usize,
    /// A bit for each row, if rows may be skipped.
    skipped: Option<Vec<u8>>,
    /// These are those of its [`Adjustment`].
    axes: Vec<Vec<usize>>,
    factors: Vec<f64>,
    scales: Vec<[u8; 2]>,
}

impl Record {
    /// For an operand of this many `rows`, which start at `first_row` of its table.
    pub(crate) fn new(
        adjustment: &Adjustment,
        first_row: usize,
        rows: usize,
        may_skip: bool,
    ) -> Result<Self> {
        limits::check(
            "the number of rows that may be skipped in one block",
            rows as u64,
            MOST_ROWS,
        )?;
        limits::check(
            "the number of rows of any size in one block",
            adjustment.scales.len() as u64,
            MOST_SCALES,
        )?;
        let mut skipped = vec![0; rows.div_ceil(8)];
        for row in &adjustment.skipped {
            skipped[row / 8] |= 1 << (row % 8);
        }
        Ok(Self {
            first_row,
            rows,
            skipped: may_skip.then_some(skipped),
            axes: adjustment.axes.clone(),
            factors: adjustment.factors.clone(),
            scales: adjustment
                .scales
                .iter()
                .map(|code| code.to_le_bytes())
                .collect(),
        })
    }

    fn skipped(&self) -> impl Iterator<Item = usize> {
        self.skipped
            .iter()
            .flat_map(|bits| (0..self.rows).filter(|row| bits[row / 8] >> (row % 8) & 1 == 1))
    }

    /// Whether it can be about this `reply`, which has this shape.
    pub(crate) fn fits(&self, reply: usize, shape: &[usize]) -> bool {
        self.axes
            .get(reply)
            .into_iter()
            .flatten()
            .all(|&axis| shape.get(axis) == Some(&self.rows))
    }

    pub(crate) fn adjustment(&self) -> Adjustment {
        Adjustment {
            skipped: self.skipped().collect(),
            axes: self.axes.clone(),
            factors: self.factors.clone(),
            scales: self
                .scales
                .iter()
                .copied()
                .map(u16::from_le_bytes)
                .collect(),
        }
    }

    /// The rows that this `reply` leaves out, if any may have been skipped.
    pub(crate) fn report(&self, operand: &str, reply: usize) -> Option<SkippedRows> {
        self.skipped.as_ref()?;
        Some(SkippedRows {
            operand: operand.into(),
            rows: self.skipped().map(|row| self.first_row + row).collect(),
            are_nan: self.axes.get(reply).is_some_and(|axes| !axes.is_empty()),
        })
    }
}
