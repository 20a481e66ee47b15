//! Where a row block lies in its table.

use std::ops::Range;

use cipherblas_base::{Error, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    /// Random for an operand. For a result, a hash of what it was computed from.
    pub(crate) table: [u8; 32],
    pub(crate) rows: usize,
    /// Stored, so that a file outlives the rule that chose it.
    pub(crate) block_rows: usize,
    /// The blocks in this file, so that a cut between two of them shows.
    part: [usize; 2],
    /// Of fixed width, so that all full blocks have one size.
    #[serde(with = "postcard::fixint::le")]
    index: u64,
}

/// Tells one row block of an operand from every other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct BlockName {
    table: [u8; 32],
    #[serde(with = "postcard::fixint::le")]
    pub(crate) index: u64,
}

impl Place {
    pub(crate) fn name(&self) -> BlockName {
        BlockName {
            table: self.table,
            index: self.index,
        }
    }

    /// The first block of a file that holds the whole table.
    pub(crate) fn new(table: [u8; 32], rows: usize, block_rows: usize) -> Self {
        let block_rows = block_rows.min(rows).max(1);
        Self {
            table,
            rows,
            block_rows,
            part: [0, rows.div_ceil(block_rows)],
            index: 0,
        }
    }

    pub(crate) fn at(self, index: usize) -> Self {
        Self {
            index: index as u64,
            ..self
        }
    }

    pub(crate) fn of_table(self, table: [u8; 32]) -> Self {
        Self { table, ..self }
    }

    pub(crate) fn within(self, part: &Range<usize>) -> Self {
        Self {
            part: [part.start, part.end],
            ..self
        }
    }

    /// What a description holds. A table of one block is an ordinary ciphertext.
    pub(crate) fn stored(self) -> Option<Self> {
        (self.count() > 1).then_some(self)
    }

    pub(crate) fn count(&self) -> usize {
        self.rows.div_ceil(self.block_rows)
    }

    pub(crate) fn part(&self) -> Range<usize> {
        self.part[0]..self.part[1]
    }

    pub(crate) fn row_range(&self) -> Range<usize> {
        let first = self.index as usize * self.block_rows;
        first..first + self.block_rows.min(self.rows - first)
    }

    /// Validates a place that was read with a block of this shape.
    pub(crate) fn check(&self, shape: &[usize], is_operand: bool) -> Result<()> {
        let [start, end] = self.part;
        let fits = (1..self.rows).contains(&self.block_rows)
            && (start as u64..end as u64).contains(&self.index)
            && end <= self.count()
            && (!is_operand || self.part() == (0..self.count()))
            && shape.first() == Some(&self.row_range().len());
        if fits {
            Ok(())
        } else {
            Err(Error::malformed("a row block lies outside its table"))
        }
    }
}

/// `shape` with this many rows. A scalar stays one.
pub(crate) fn with_rows(shape: &[usize], rows: usize) -> Vec<usize> {
    shape
        .iter()
        .enumerate()
        .map(|(axis, &len)| if axis == 0 { rows } else { len })
        .collect()
}
