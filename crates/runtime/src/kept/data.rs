//! Kept data, and its files.

use std::fmt;
use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::Path;

use cipherblas_base::{Error, Fingerprint, Result};
use cipherblas_formula::bounds::Declared;

use super::joining::{joined, results_named};
use super::part::{Part, next_reader};
use crate::kept_description::Kind;

/// Encrypted data that stays with the server: a table, a message for a running total, or a result. It describes itself,
/// so a later plan can read it. It is no reply, and is never decrypted as it is. The formula `x` makes a reply of it.
///
/// It has one or more *parts*. Those of a table lie one below the other. Clones share their data.
#[derive(Clone)]
pub struct Kept {
    /// Never empty.
    pub(super) parts: Vec<Part>,
}

impl Kept {
    fn of(parts: Vec<Part>) -> Result<Self> {
        let first = parts
            .first()
            .ok_or_else(|| Error::Invalid("this holds no kept data".into()))?;
        if let Some(other) = parts
            .iter()
            .find(|part| part.header.key != first.header.key)
        {
            return Err(Error::Mismatch(format!(
                "wrong key: one part is under key {} and another under key {}; encrypt all under one key",
                first.header.key, other.header.key
            )));
        }
        Ok(Self { parts })
    }

    /// Opens a file, and reads only what its parts say about themselves. An evaluation then reads the data one block of
    /// rows at a time. A pipe is [read whole](Self::read_from).
    ///
    /// # Errors
    ///
    /// It refuses a file that is empty, cut short, of another kind or of a later release.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if path.metadata()?.is_file() {
            Self::of(Part::all_in(path)?)
        } else {
            Self::read_from(BufReader::new(File::open(path)?))
        }
    }

    /// Reads every part up to the end of a stream into memory.
    ///
    /// # Errors
    ///
    /// It refuses what [`read_next`](Self::read_next) does, and an empty stream.
    pub fn read_from(mut reader: impl Read) -> Result<Self> {
        let mut parts = Vec::new();
        while let Some(next) = Self::read_next(&mut reader)? {
            parts.extend(next.parts);
        }
        Self::of(parts)
    }

    /// Reads the next part of a stream, and not a byte more. It gives `None` if the stream ends between two parts.
    ///
    /// # Errors
    ///
    /// It refuses a part that is damaged, cut short, of another kind or of a later release.
    pub fn read_next(reader: impl Read) -> Result<Option<Self>> {
        next_reader(reader)?
            .map(|reader| Self::of(vec![Part::read_from(reader)?]))
            .transpose()
    }

    /// Stores all parts, one after the other. So two files that are appended are [joined](Self::join).
    pub fn write_to(&self, mut writer: impl Write) -> Result<()> {
        self.parts
            .iter()
            .try_for_each(|part| part.write_to(&mut writer))
    }

    /// The parts of all these, in order. No data is read or copied.
    ///
    /// # Errors
    ///
    /// It refuses parts under different keys. Whether they make one table is checked when they are planned for or evaluated.
    pub fn join<'a>(all: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        Self::of(
            all.into_iter()
                .flat_map(|kept| kept.parts.clone())
                .collect(),
        )
    }

    /// The result `name`, if this has the several results of one plan. Otherwise it is all of this.
    ///
    /// # Errors
    ///
    /// It refuses a name that none of those results has.
    pub fn result(&self, name: &str) -> Result<Self> {
        Self::of(
            results_named(self.parts.iter().collect(), name)?
                .into_iter()
                .cloned()
                .collect(),
        )
    }

    /// The name of the key that it is under.
    pub fn key(&self) -> Fingerprint {
        self.parts[0].header.key
    }

    /// The number of its parts.
    pub fn parts(&self) -> usize {
        self.parts.len()
    }

    /// Its blocks of rows, which processes can [share](crate::Share). A part that is no table has one.
    pub fn blocks(&self) -> usize {
        self.parts
            .iter()
            .map(|part| part.geometry.block_count())
            .sum()
    }

    /// The rows in all its parts. A part that is no table counts as one.
    pub fn rows(&self) -> u64 {
        self.parts
            .iter()
            .map(|part| part.geometry.rows as u64)
            .sum()
    }

    /// The shape of the array that its parts make.
    ///
    /// # Errors
    ///
    /// It refuses parts that make no one array.
    pub fn shape(&self) -> Result<Vec<usize>> {
        Ok(self.declared()?.bounds.shape)
    }

    /// The multiplications in a row that a later plan may have. An additive scheme counts none, and takes any product with
    /// plain weights that keeps within its range.
    pub fn multiplications_left(&self) -> u32 {
        let each = self
            .parts
            .iter()
            .map(|part| part.description.kept.holding.room.multiplications);
        each.min().unwrap_or(0)
    }

    /// If it is a running total, the terms that it has.
    pub fn terms(&self) -> Option<u64> {
        match self.parts[0].description.kind {
            Kind::Total { terms, .. } => Some(terms),
            _ => None,
        }
    }

    /// Whether it is a sum over only [some blocks](crate::Server::sum_blocks_to) of a table.
    #[doc(hidden)]
    pub fn is_partial_sum(&self) -> bool {
        self.parts[0].partial().is_some()
    }

    /// The operand that its parts make.
    #[doc(hidden)]
    pub fn declared(&self) -> Result<Declared> {
        joined(&Vec::from_iter(&self.parts))
    }

    /// The first part alone.
    #[doc(hidden)]
    #[must_use]
    pub fn first(&self) -> Self {
        Self {
            parts: self.parts[..1].into(),
        }
    }
}

impl fmt::Debug for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kept")
            .field("key", &self.key())
            .field("parts", &self.parts())
            .finish_non_exhaustive()
    }
}
