//! The check that the row blocks of a file follow each other.

use std::io::Read;

use cipherblas_base::container::{Header, Reader};
use cipherblas_base::{Error, Result};

use crate::description::Description;
use crate::place::Place;

/// What the first block of a file says about them all.
#[derive(Debug)]
pub(crate) struct Head {
    pub(crate) header: Header,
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
        let header = *reader.header();
        let description = Description::read_from(reader)?;
        let rows = description.shape.first().map_or(1, |&rows| rows.max(1));
        let place = description
            .place
            .unwrap_or(Place::new(*header.object.as_bytes(), rows, rows));
        Ok(Self {
            header,
            shape: description.whole_shape(),
            description,
            place,
        })
    }

    pub(crate) fn is_same_table(&self, other: &Self) -> bool {
        let whole = |head: &Self| {
            let Header {
                kind, plan, key, ..
            } = head.header;
            (kind, plan, key, head.place.table, head.place.block_rows)
        };
        whole(self) == whole(other)
            && self.shape == other.shape
            && self.description.operand == other.description.operand
            && self.description.extras.reply == other.description.extras.reply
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
