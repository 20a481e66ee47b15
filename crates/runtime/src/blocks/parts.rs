//! Joining the parts of a result that several servers computed.

use std::io::{Read, Write};
use std::ops::Range;
use std::sync::Arc;

use cipherblas_base::{Error, Result};

use super::reader::BlockReader;
use crate::ciphertext::Ciphertext;
use crate::survey::Survey;

/// Every row block of one result, in order, from the parts that
/// [`InputBlocks::share`](crate::InputBlocks::share) led to. A whole result is one part.
#[derive(Debug)]
pub struct Parts<R> {
    /// Never empty.
    parts: Vec<BlockReader<R>>,
    failed: bool,
}

impl<R: Read> Parts<R> {
    /// Takes unread parts in any order. Before it loads any data, it refuses a part that is
    /// missing, repeated, overlapping or of another result.
    pub fn new(parts: impl IntoIterator<Item = BlockReader<R>>) -> Result<Self> {
        let mut parts = Vec::from_iter(parts);
        let first = parts
            .first()
            .ok_or_else(|| Error::Invalid("no part is given".into()))?;
        for part in &parts {
            let label = &part.label;
            if let Some(name) = part.operand() {
                return Err(Error::Mismatch(format!(
                    "{label} holds the encrypted operand `{name}`, not a result; evaluate it first"
                )));
            }
            if !part.head.is_same_table(&first.head) {
                return Err(Error::Mismatch(format!(
                    "{} and {label} are not parts of one result; evaluate all parts from the same ciphertexts and plain operands",
                    first.label
                )));
            }
        }
        let total = first.head.place.count();
        parts.sort_by_key(|part| part.head.place.part().start);
        check_cover(
            parts
                .iter()
                .map(|part| (&part.label[..], part.head.place.part())),
            total,
        )?;
        let survey = Arc::new(Survey::new(total));
        for part in &mut parts {
            part.survey = survey.clone();
        }
        Ok(Self {
            parts,
            failed: false,
        })
    }

    /// The shape of the whole result.
    pub fn shape(&self) -> &[usize] {
        self.parts[0].shape()
    }

    /// The length of the largest block along the first axis.
    #[doc(hidden)]
    pub fn block_rows(&self) -> usize {
        self.parts[0].block_rows()
    }

    /// The names of the last axis, or none.
    pub fn columns(&self) -> &[String] {
        self.parts[0].columns()
    }

    /// The number of row blocks in the whole result.
    pub fn total(&self) -> usize {
        self.parts[0].total()
    }

    /// Stores unread parts as one whole result.
    ///
    /// # Errors
    ///
    /// It refuses a part that is damaged, and fails if writing does.
    #[doc(hidden)]
    pub fn write_to(self, mut writer: impl Write) -> Result<()> {
        let whole = self.parts[0].head.place.within(&(0..self.total()));
        for (index, block) in self.enumerate() {
            block?.at(whole.at(index).stored()).write_to(&mut writer)?;
        }
        Ok(())
    }
}

/// Checks that labelled parts, in order of their starts, hold each of `total` blocks once.
pub(crate) fn check_cover<'a>(
    parts: impl Iterator<Item = (&'a str, Range<usize>)>,
    total: usize,
) -> Result<()> {
    let missing = |blocks: Range<usize>| {
        Err(Error::Mismatch(format!(
            "row blocks {blocks:?} of 0..{total} are missing; evaluate them, and give that part too"
        )))
    };
    let mut earlier = 0..0;
    let mut label = "";
    for (other, blocks) in parts {
        if blocks == earlier {
            return Err(Error::Mismatch(format!(
                "row blocks {blocks:?} are repeated, in {label} and {other}; give each part once"
            )));
        } else if blocks.start < earlier.end {
            return Err(Error::Mismatch(format!(
                "{label} and {other} overlap, with row blocks {earlier:?} and {blocks:?}; give each block once"
            )));
        } else if blocks.start > earlier.end {
            return missing(earlier.end..blocks.start);
        }
        earlier = blocks;
        label = other;
    }
    if earlier.end < total {
        missing(earlier.end..total)
    } else {
        Ok(())
    }
}

impl<R: Read> Iterator for Parts<R> {
    type Item = Result<Ciphertext>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        let block = self.parts.iter_mut().find_map(Iterator::next)?;
        self.failed = block.is_err();
        Some(block)
    }
}
