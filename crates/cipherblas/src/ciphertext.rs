use std::io::{Read, Write};
use std::sync::Arc;

use cipherblas_base::container::{self, FileKind, Header, Writer};
use cipherblas_base::{Entropy, limits};
use serde::{Deserialize, Serialize};

use crate::blocks::Place;
use crate::family::{Placed, Value};
use crate::stored::{decode, encode};
use crate::survey::Survey;
use crate::{Error, Fingerprint, Plan, Result, keys};

/// An encrypted operand, or an encrypted result. Clones share their data.
#[derive(Clone, Debug)]
pub struct Ciphertext {
    header: Header,
    description: Description,
    pub(crate) value: Value,
    /// For a row block that was read with others, its index and what they all share.
    pub(crate) survey: Option<(usize, Arc<Survey>)>,
}

/// The first block of a ciphertext's file. With the plan, it fixes the size of every other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Description {
    /// `None` for a result.
    pub(crate) operand: Option<String>,
    pub(crate) shape: Vec<usize>,
    seeded: bool,
    /// Names for the last axis, or none.
    pub(crate) columns: Vec<String>,
    /// `None` for a whole table.
    pub(crate) place: Option<Place>,
}

impl Description {
    fn new(operand: Option<&str>, shape: &[usize], seeded: bool) -> Self {
        let (operand, shape) = (operand.map(Into::into), shape.into());
        Self {
            operand,
            shape,
            seeded,
            columns: Vec::new(),
            place: None,
        }
    }

    /// Describes the largest form that `plan` gives to an operand or a result of this shape.
    pub(crate) fn planned(plan: &Plan, operand: Option<&str>, shape: &[usize]) -> Self {
        let by_secret_key = operand.is_some() && !plan.problem().statement.public_encryption;
        Self::new(operand, shape, by_secret_key && plan.family().has_seeds())
    }

    pub(crate) fn read_from(reader: &mut container::Reader<impl Read>) -> Result<Self> {
        let description: Self = decode(&reader.block(limits::DESCRIPTION_BYTES)?)?;
        check_columns(&description.columns, &description.shape).map_err(Error::malformed)?;
        description
            .place
            .iter()
            .try_for_each(|place| place.check(&description))?;
        Ok(description)
    }

    /// The size of the file of such a ciphertext.
    pub(crate) fn file_bytes(
        operand: Option<&str>,
        shape: &[usize],
        (blocks, bytes): (u64, u64),
    ) -> Result<u64> {
        Self::new(operand, shape, false).framed((blocks, bytes))
    }

    /// The size of the ciphertext that this describes.
    pub(crate) fn stored_bytes(&self, plan: &Plan) -> Result<u64> {
        self.framed(plan.family().blocks(self.placed(plan)?)?)
    }

    /// Refuses a ciphertext that the plan or its limits exclude.
    pub(crate) fn check_size(&self, plan: &Plan) -> Result<()> {
        let what = self
            .operand
            .as_ref()
            .map_or("the encrypted result", |_| "the encrypted operand");
        plan.problem()
            .interface
            .limits
            .check_file(what, self.stored_bytes(plan)?)
    }

    fn framed(&self, (blocks, bytes): (u64, u64)) -> Result<u64> {
        Ok(container::file_bytes(
            1 + blocks,
            encode(self)?.len() as u64 + bytes,
        ))
    }

    /// Checks the description against the plan, and works out the matrix that must follow.
    fn placed<'a>(&self, plan: &'a Plan) -> Result<Placed<'a>> {
        let (problem, schedule, seeded) = (plan.problem(), plan.schedule(), self.seeded);
        let (layout, shape, allowed) = match &self.operand {
            Some(name) => {
                let slot = plan.input_slot(name)?;
                let input = &schedule.inputs[slot];
                problem.check_shape(input.operand, &self.shape)?;
                let by_public_key = !seeded && problem.statement.public_encryption;
                (
                    &input.layout,
                    problem.interface.inputs[slot].matrix_shape(&self.shape),
                    by_public_key || seeded == plan.family().has_seeds(),
                )
            }
            None => {
                problem.interface.check_result(&self.shape)?;
                (
                    &schedule.result,
                    problem.interface.folding.matrix(&self.shape),
                    !seeded,
                )
            }
        };
        if !allowed {
            return Err(Error::Invalid(
                "the plan has no ciphertext of this form".into(),
            ));
        }
        let placed = Placed {
            layout,
            shape,
            seeded,
        };
        plan.family().blocks(placed)?;
        Ok(placed)
    }
}

fn check_columns(names: &[String], shape: &[usize]) -> Result<()> {
    let columns = shape.last().copied().unwrap_or(0);
    if !names.is_empty() && names.len() != columns {
        return Err(Error::Invalid(format!(
            "{} names do not fit {columns} columns",
            names.len()
        )));
    }
    // A name's length takes up to three bytes. The other half is for the rest of the description.
    let bytes = names.iter().map(|name| name.len() as u64 + 3).sum();
    limits::check(
        "the size of the column names in bytes",
        bytes,
        limits::DESCRIPTION_BYTES / 2,
    )
}

impl Ciphertext {
    pub(crate) fn new(
        plan: &Plan,
        operand: Option<&str>,
        shape: &[usize],
        value: Value,
    ) -> Result<Self> {
        let object = Fingerprint::from_bytes(*Entropy::from_os()?.seed());
        let (key, seeded) = (value.key(), value.is_seeded());
        Ok(Self {
            header: Header {
                kind: FileKind::Ciphertext,
                plan: plan.fingerprint(),
                key,
                object,
            },
            description: Description::new(operand, shape, seeded),
            value,
            survey: None,
        })
    }

    /// Loads a ciphertext of `plan`. Each block is sized from the plan and verified before use,
    /// and nothing past the last one is read.
    ///
    /// A table in several row blocks is refused. [`BlockReader`](crate::BlockReader) reads those.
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
        description.check_size(plan).map_err(Error::in_a_file)?;
        let placed = description.placed(plan)?;
        let value = plan
            .family()
            .load_matrix(placed, header.key, &mut |bytes| reader.block(bytes))?;
        if !reader.is_finished() {
            return Err(Error::malformed("it has too many blocks"));
        }
        Ok(Self {
            header,
            description,
            value,
            survey: None,
        })
    }

    /// Stores the ciphertext.
    pub fn write_to(&self, writer: impl Write) -> Result<()> {
        let mut writer = Writer::new(writer, &self.header)?;
        writer.block(&[&encode(&self.description)?], false)?;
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

    /// The shape of the array that this encrypts.
    pub fn shape(&self) -> &[usize] {
        &self.description.shape
    }

    /// The names of the last axis, or none. They come from whoever made the ciphertext.
    pub fn columns(&self) -> &[String] {
        &self.description.columns
    }

    /// Names each place along the last axis, or none. The names are stored in the clear, so the
    /// other side sees them. [`Plan::column_sources`] tells whose names suit a result.
    pub fn with_columns(mut self, names: &[String]) -> Result<Self> {
        check_columns(names, self.shape())?;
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
