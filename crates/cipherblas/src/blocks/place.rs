//! Where a row block lies in its table, and the check that blocks follow each other.

use std::io::Read;
use std::ops::Range;

use cipherblas_base::container::{Header, Reader};
use serde::{Deserialize, Serialize};

use crate::ciphertext::Description;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    /// Random for an operand. For a result, a hash of what it was computed from.
    pub(super) table: [u8; 32],
    pub(super) rows: usize,
    /// Stored, so that a file outlives the rule that chose it.
    pub(super) block_rows: usize,
    /// The blocks in this file, so that a cut between two of them shows.
    part: [usize; 2],
    /// Of fixed width, so that all full blocks have one size.
    #[serde(with = "postcard::fixint::le")]
    index: u64,
}

impl Place {
    /// The first block of a file that holds the whole table.
    pub(super) fn new(table: [u8; 32], rows: usize, block_rows: usize) -> Self {
        let block_rows = block_rows.min(rows).max(1);
        Self {
            table,
            rows,
            block_rows,
            part: [0, rows.div_ceil(block_rows)],
            index: 0,
        }
    }

    pub(super) fn at(self, index: usize) -> Self {
        Self {
            index: index as u64,
            ..self
        }
    }

    pub(super) fn within(self, part: &Range<usize>) -> Self {
        Self {
            part: [part.start, part.end],
            ..self
        }
    }

    /// What a description holds. A table of one block is an ordinary ciphertext.
    pub(super) fn stored(self) -> Option<Self> {
        (self.count() > 1).then_some(self)
    }

    pub(crate) fn count(&self) -> usize {
        self.rows.div_ceil(self.block_rows)
    }

    pub(crate) fn part(&self) -> Range<usize> {
        self.part[0]..self.part[1]
    }

    pub(super) fn row_range(&self) -> Range<usize> {
        let first = self.index as usize * self.block_rows;
        first..first + self.block_rows.min(self.rows - first)
    }

    /// Validates a place that was read with `description`.
    pub(crate) fn check(&self, description: &Description) -> Result<()> {
        let [start, end] = self.part;
        let fits = (1..self.rows).contains(&self.block_rows)
            && (start as u64..end as u64).contains(&self.index)
            && end <= self.count()
            && (description.operand.is_none() || self.part() == (0..self.count()))
            && description.shape.first() == Some(&self.row_range().len());
        if fits {
            Ok(())
        } else {
            Err(Error::malformed("a row block lies outside its table"))
        }
    }
}

/// `shape` with this many rows. A scalar stays one.
pub(super) fn with_rows(shape: &[usize], rows: usize) -> Vec<usize> {
    shape
        .iter()
        .enumerate()
        .map(|(axis, &len)| if axis == 0 { rows } else { len })
        .collect()
}

/// What the first block of a file says about them all.
#[derive(Debug)]
pub(crate) struct Head {
    pub(super) header: Header,
    pub(crate) description: Description,
    /// A whole table counts as one block, and is named by its header.
    pub(crate) place: Place,
    /// The shape of the whole table.
    pub(crate) shape: Vec<usize>,
}

impl Head {
    pub(crate) fn first(reader: &mut Reader<impl Read>) -> Result<Self> {
        let head = Self::read_from(reader)?;
        head.check_follows(&head, head.place.part().start)?;
        Ok(head)
    }

    /// Reads the description of a later block, which must be block `index` of the same table.
    pub(crate) fn expect(
        &self,
        reader: &mut Reader<impl Read>,
        index: usize,
    ) -> Result<Description> {
        let next = Self::read_from(reader)?;
        self.check_follows(&next, index).map(|()| next.description)
    }

    fn read_from(reader: &mut Reader<impl Read>) -> Result<Self> {
        let (header, description) = (*reader.header(), Description::read_from(reader)?);
        let rows = description.shape.first().map_or(1, |&rows| rows.max(1));
        let place = description
            .place
            .unwrap_or(Place::new(*header.object.as_bytes(), rows, rows));
        Ok(Self {
            header,
            shape: with_rows(&description.shape, place.rows),
            description,
            place,
        })
    }

    pub(super) fn is_same_table(&self, other: &Self) -> bool {
        let whole = |head: &Self| {
            let Header {
                kind, plan, key, ..
            } = head.header;
            (kind, plan, key, head.place.table, head.place.block_rows)
        };
        whole(self) == whole(other)
            && self.shape == other.shape
            && self.description.operand == other.description.operand
            && self.description.columns == other.description.columns
    }

    fn check_follows(&self, next: &Self, index: usize) -> Result<()> {
        let cause = if !self.is_same_table(next) {
            format!("row block {index} is of another table")
        } else if next.place != self.place.at(index) {
            format!("row block {index} is missing or out of place")
        } else {
            return Ok(());
        };
        Err(Error::Damaged(format!(
            "the file is damaged: {cause}; copy or make it again"
        )))
    }
}
