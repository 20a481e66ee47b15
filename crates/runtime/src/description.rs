//! The block that opens a ciphertext's file.

use std::io::Read;

use cipherblas_base::{Error, Result, container, limits};
use cipherblas_ir::{decode, encode};
use serde::{Deserialize, Serialize};

use crate::names::SealedNames;
use crate::place::Place;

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
    /// Which result it is. Format version 2 has this and the next after the other fields.
    #[serde(skip)]
    pub(crate) result: usize,
    #[serde(skip)]
    pub(crate) sealed: Vec<SealedNames>,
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
            result: 0,
            sealed: Vec::new(),
        }
    }

    pub(crate) fn of_result(result: usize, shape: &[usize]) -> Self {
        Self {
            result,
            ..Self::new(None, shape, false)
        }
    }

    /// The first format version that can hold it.
    pub(crate) fn version(&self) -> u16 {
        if self.result == 0 && self.sealed.is_empty() {
            1
        } else {
            2
        }
    }

    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        if self.version() == 1 {
            encode(self)
        } else {
            encode(&(self, self.result, &self.sealed))
        }
    }

    pub(crate) fn read_from(reader: &mut container::Reader<impl Read>) -> Result<Self> {
        let bytes = reader.block(limits::DESCRIPTION_BYTES)?;
        let description = if reader.version() == 1 {
            decode(&bytes)?
        } else {
            let (description, result, sealed) = decode(&bytes)?;
            Self {
                result,
                sealed,
                ..description
            }
        };
        if description.version() != reader.version()
            || description.result > 0 && description.operand.is_some()
        {
            return Err(Error::malformed(
                "it has a result's number that it cannot have",
            ));
        }
        if description.sealed.len() > MOST_SEALED {
            return Err(Error::malformed("it has too many sealed names"));
        }
        check_columns(&description.columns, &description.shape).map_err(Error::malformed)?;
        description
            .place
            .iter()
            .try_for_each(|place| place.check(&description.shape, description.operand.is_some()))?;
        Ok(description)
    }

    /// The size of its file, with this many blocks and bytes of data.
    pub(crate) fn framed(&self, (blocks, bytes): (u64, u64)) -> Result<u64> {
        Ok(container::file_bytes(
            1 + blocks,
            self.to_bytes()?.len() as u64 + bytes,
        ))
    }
}

pub(crate) fn check_columns(names: &[String], shape: &[usize]) -> Result<()> {
    let columns = shape.last().copied().unwrap_or(0);
    if !names.is_empty() && names.len() != columns {
        return Err(Error::Invalid(format!(
            "{} names do not fit {columns} columns",
            names.len()
        )));
    }
    // A name's length takes up to three bytes.
    let bytes = names.iter().map(|name| name.len() as u64 + 3).sum();
    limits::check(
        "the size of the column names in bytes",
        bytes,
        limits::NAME_BYTES,
    )
}
