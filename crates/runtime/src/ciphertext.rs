//! Encrypted operands and results, and their files.

use std::fmt;
use std::io::{Read, Write};
use std::sync::Arc;

use cipherblas_base::container::{FileKind, Header, Writer};
use cipherblas_base::{Entropy, Error, Fingerprint, Result, container};
use cipherblas_formula::names;
use cipherblas_program::family::Value;

use crate::description::Description;
use crate::keys;
use crate::place::Place;
use crate::plan::Plan;
use crate::survey::Survey;

/// An encrypted operand, or an encrypted result. Clones share their data.
#[derive(Clone)]
pub struct Ciphertext {
    header: Header,
    pub(crate) description: Description,
    rows: u64,
    pub(crate) value: Value,
    /// For one of several row blocks, its index and what they all share.
    pub(crate) survey: Option<(usize, Arc<Survey>)>,
    pub(crate) bad_rows: Arc<[usize]>,
}

impl Ciphertext {
    pub(crate) fn new(plan: &Plan, mut description: Description, value: Value) -> Result<Self> {
        let object = Fingerprint::from_bytes(*Entropy::from_os()?.seed());
        let key = value.key();
        description.seeded = value.is_seeded();
        Ok(Self {
            header: Header {
                kind: FileKind::Ciphertext,
                plan: plan.fingerprint(),
                key,
                object,
            },
            rows: plan.rows(description.operand.as_deref(), &description.shape)?,
            description,
            value,
            survey: None,
            bad_rows: Arc::default(),
        })
    }

    /// Loads a ciphertext of `plan`. Each block is sized from the plan and verified before use,
    /// and nothing past the last one is read.
    ///
    /// A table in several row blocks is refused. [`BlockReader`](crate::BlockReader) reads those.
    ///
    /// # Errors
    ///
    /// It refuses a file that is damaged, of another kind, of another plan or past the limits.
    pub fn read_from(plan: &Plan, reader: impl Read) -> Result<Self> {
        let mut reader = keys::open(plan, reader, FileKind::Ciphertext)?;
        let description = Description::read_from(&mut reader)?;
        if description.place.is_some() {
            return Err(Error::Mismatch(
                "this table is stored in row blocks; read it with a `BlockReader`".into(),
            ));
        }
        Self::read_rest(plan, &mut reader, description)
    }

    /// Loads the data that follows `description`.
    pub(crate) fn read_rest(
        plan: &Plan,
        reader: &mut container::Reader<impl Read>,
        description: Description,
    ) -> Result<Self> {
        let header = *reader.header();
        plan.check_size(&description).map_err(Error::in_a_file)?;
        let rows = plan.rows(description.operand.as_deref(), &description.shape)?;
        let placed = plan.placed(&description)?;
        let value = plan
            .family()
            .load_matrix(placed, header.key, &mut |bytes| reader.block(bytes))?;
        if !reader.is_finished() {
            return Err(Error::malformed("it has too many blocks"));
        }
        Ok(Self {
            header,
            description,
            rows,
            value,
            survey: None,
            bad_rows: Arc::default(),
        })
    }

    /// Stores the ciphertext.
    pub fn write_to(&self, writer: impl Write) -> Result<()> {
        let mut writer = Writer::with_version(writer, &self.header, self.description.version())?;
        writer.block(&[&self.description.to_bytes()?], false)?;
        let blocks = self.value.blocks();
        for (index, block) in blocks.iter().enumerate() {
            writer.block(block, index + 1 == blocks.len())?;
        }
        Ok(())
    }

    /// The name of the operand that this encrypts, or `None` for a result.
    pub fn operand(&self) -> Option<&str> {
        self.description.operand.as_deref()
    }

    /// Which of its plan's [replies](Plan::replies) this is, counting from 0, or `None` for an operand.
    pub fn reply(&self) -> Option<usize> {
        self.operand()
            .is_none()
            .then_some(self.description.extras.reply)
    }

    /// The shape of the array that this encrypts.
    pub fn shape(&self) -> &[usize] {
        &self.description.shape
    }

    /// The rows that this encrypts, as [`Limits::rows`](crate::Limits::rows) counts them. A service can
    /// keep a quota by them, before it evaluates.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The rows that encrypting [skipped or clipped](crate::BadRows), counting from 0 in the whole table.
    /// The list is not stored, so a ciphertext that has been loaded has none.
    pub fn bad_rows(&self) -> &[usize] {
        &self.bad_rows
    }

    /// The names of the last axis that are stored in the clear, or none. They come from whoever made
    /// the ciphertext. [`Client::sealed_columns`](crate::Client::sealed_columns) has the others.
    pub fn columns(&self) -> &[String] {
        &self.description.columns
    }

    /// Names each place along the last axis of a result, or none. The names are stored in the clear.
    /// [`Plan::column_sources`] tells whose names suit a result.
    ///
    /// # Errors
    ///
    /// It refuses a number of names that does not fit the last axis, and more than 512 KiB of them.
    /// It refuses an operand, whose names [must be sealed](crate::Client::seal_columns).
    pub fn with_columns(mut self, names: &[String]) -> Result<Self> {
        if self.operand().is_some() && !names.is_empty() {
            return Err(Error::Invalid(
                "the server would see an operand's column names; use `Client::seal_columns`".into(),
            ));
        }
        names::check_fit(names, self.shape())?;
        self.description.columns = names.into();
        Ok(self)
    }

    /// Makes this a row block of a taller table, or a whole one.
    pub(crate) fn at(mut self, place: Option<Place>) -> Self {
        self.description.place = place;
        self
    }

    /// Refuses a ciphertext of another plan, or under another key.
    pub(crate) fn check_belongs(&self, plan: &Plan, key: Fingerprint) -> Result<()> {
        plan.check_owns(FileKind::Ciphertext, self.header.plan)?;
        if self.header.key != key {
            return Err(Error::Mismatch(format!(
                "wrong key: the ciphertext is under key {}, but this is key {key}; use the key that it was made with",
                self.header.key
            )));
        }
        Ok(())
    }
}

/// The bad rows say something about the data, and are not shown.
impl fmt::Debug for Ciphertext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ciphertext")
            .field("header", &self.header)
            .field("operand", &self.operand())
            .field("shape", &self.shape())
            .finish_non_exhaustive()
    }
}
