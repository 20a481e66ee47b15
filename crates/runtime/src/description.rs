//! The block that opens a ciphertext's file.

use std::io::Read;

use cipherblas_base::{Error, Result, container, limits};
use cipherblas_formula::names;
use cipherblas_ir::{decode, encode};
use serde::{Deserialize, Serialize};

use crate::place::{Place, with_rows};
use crate::sealed::Sealed;

/// A result has the sealed names of at most this many operands, which then fit its description.
pub(crate) const MOST_SEALED: usize = 3;

/// The first block of a ciphertext's file. With the plan, it fixes the size of every other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Description {
    /// `None` for a result.
    pub(crate) operand: Option<String>,
    pub(crate) shape: Vec<usize>,
    pub(crate) seeded: bool,
    /// Names for the last axis, or none.
    pub(crate) columns: Vec<String>,
    /// `None` for a whole table.
    pub(crate) place: Option<Place>,
    /// Format version 2 has these after the other fields.
    #[serde(skip)]
    pub(crate) extras: Extras,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Extras {
    /// Which reply it is.
    pub(crate) reply: usize,
    /// If a plan has several replies, a random name that those of one evaluation share.
    pub(crate) evaluation: Option<[u8; 16]>,
    /// The column names of the operand, or of those whose columns a reply has.
    pub(crate) names: Vec<Sealed>,
    /// The record of its rows, for each operand that was encrypted with one.
    pub(crate) records: Vec<Sealed>,
    /// For each padding that was short and that a factor corrects, its place and its rows.
    pub(crate) counts: Vec<[usize; 2]>,
    /// For a reply with the rows of kept data, the rows in each block of ciphertexts. It is empty if only the last is short.
    pub(crate) blocks: Vec<usize>,
    /// For one row block of such a reply, the rows in all of them. Its place then counts blocks, and not rows.
    pub(crate) whole_rows: Option<usize>,
}

impl Description {
    pub(crate) fn new(operand: Option<&str>, shape: &[usize], seeded: bool) -> Self {
        let operand = operand.map(Into::into);
        let shape = shape.into();
        Self {
            operand,
            shape,
            seeded,
            columns: Vec::new(),
            place: None,
            extras: Extras::default(),
        }
    }

    /// That of a `reply`, among this many.
    pub(crate) fn of_reply(reply: usize, replies: usize, shape: &[usize]) -> Self {
        let extras = Extras {
            reply,
            evaluation: (replies > 1).then_some([0; 16]),
            ..Extras::default()
        };
        Self {
            extras,
            ..Self::new(None, shape, false)
        }
    }

    /// The shape of the whole table that it may be a row block of.
    pub(crate) fn whole_shape(&self) -> Vec<usize> {
        let rows = self
            .extras
            .whole_rows
            .or(self.place.map(|place| place.rows));
        rows.map_or_else(|| self.shape.clone(), |rows| with_rows(&self.shape, rows))
    }

    /// The first format version that can hold it.
    pub(crate) fn version(&self) -> u16 {
        if self.extras == Extras::default() {
            1
        } else {
            2
        }
    }

    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        if self.version() == 1 {
            encode(self)
        } else {
            encode(&(self, &self.extras))
        }
    }

    pub(crate) fn read_from(reader: &mut container::Reader<impl Read>) -> Result<Self> {
        let bytes = reader.block(limits::DESCRIPTION_BYTES)?;
        let description = if reader.version() == 1 {
            decode(&bytes)?
        } else {
            let (description, extras) = decode(&bytes)?;
            Self {
                extras,
                ..description
            }
        };
        if description.version() != reader.version()
            || description.extras.reply > 0 && description.operand.is_some()
        {
            return Err(Error::malformed(
                "it has a reply's number that it cannot have",
            ));
        }
        if description.extras.names.len() > MOST_SEALED {
            return Err(Error::malformed("it has too many sealed names"));
        }
        names::check_fit(&description.columns, &description.shape).map_err(Error::malformed)?;
        let is_counted_in_blocks = description.extras.whole_rows.is_some();
        if is_counted_in_blocks && (description.place.is_none() || description.shape.is_empty()) {
            return Err(Error::malformed("a row block lies outside its table"));
        }
        let counted = if is_counted_in_blocks {
            &[1]
        } else {
            &description.shape[..]
        };
        description
            .place
            .iter()
            .try_for_each(|place| place.check(counted, description.operand.is_some()))?;
        let block = description.place.map(|place| place.name());
        let is_own = |record: &Sealed| {
            Some(&record.operand) == description.operand.as_ref() && record.block == block
        };
        if description.operand.is_some() && !description.extras.records.iter().all(is_own) {
            return Err(Error::malformed(
                "its sealed rows are those of another table",
            ));
        }
        Ok(description)
    }

    /// The size of its file, with this many blocks and bytes of data.
    pub(crate) fn framed(&self, (blocks, bytes): (u64, u64)) -> Result<u64> {
        let own = self.to_bytes()?.len() as u64;
        limits::check(
            "the size of a ciphertext's description in bytes",
            own,
            limits::DESCRIPTION_BYTES,
        )?;
        Ok(container::file_bytes(1 + blocks, own + bytes))
    }
}
