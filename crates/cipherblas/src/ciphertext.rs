use std::io::{Read, Write};

use cipherblas_base::container::{self, FileKind, Header, Writer};
use cipherblas_base::{Entropy, limits};
use serde::{Deserialize, Serialize};

use crate::bounds::matrix_shape;
use crate::family::{Placed, Value};
use crate::stored::{decode, encode};
use crate::{Error, Fingerprint, Plan, Result, keys};

/// An encrypted operand, or an encrypted result. Clones share their data.
#[derive(Clone, Debug)]
pub struct Ciphertext {
    header: Header,
    description: Description,
    pub(crate) value: Value,
}

/// The first block of a ciphertext's file. With the plan, it fixes the size of every other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Description {
    /// `None` for a result.
    pub(crate) operand: Option<String>,
    pub(crate) shape: Vec<usize>,
    seeded: bool,
}

impl Description {
    pub(crate) fn read_from(reader: &mut container::Reader<impl Read>) -> Result<Self> {
        decode(&reader.block(limits::DESCRIPTION_BYTES)?)
    }

    /// The size of the file of such a ciphertext.
    pub(crate) fn file_bytes(
        operand: Option<&str>,
        shape: &[usize],
        (blocks, bytes): (u64, u64),
    ) -> Result<u64> {
        let description =
            Self { operand: operand.map(Into::into), shape: shape.into(), seeded: false };
        let payload = encode(&description)?.len() as u64 + bytes;
        Ok(container::file_bytes(1 + blocks, payload))
    }

    /// Checks the description against the plan, and works out the matrix that must follow.
    fn placed<'a>(&self, plan: &'a Plan) -> Result<Placed<'a>> {
        let (problem, schedule, seeded) = (plan.problem(), plan.schedule(), self.seeded);
        let (layout, shape, allowed) = match &self.operand {
            Some(name) => {
                let input = &schedule.inputs[plan.input_slot(name)?];
                problem.check_shape(input.operand, &self.shape)?;
                let by_public_key = !seeded && problem.statement.public_encryption;
                (
                    &input.layout,
                    matrix_shape(&self.shape),
                    by_public_key || seeded == plan.family().has_seeds(),
                )
            }
            None => {
                problem.check_result_shape(&self.shape)?;
                (&schedule.result, problem.result_matrix(&self.shape), !seeded)
            }
        };
        if !allowed {
            return Err(Error::Invalid("the plan has no ciphertext of this form".into()));
        }
        let placed = Placed { layout, shape, seeded };
        plan.family().blocks(placed)?;
        Ok(placed)
    }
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
            header: Header { kind: FileKind::Ciphertext, plan: plan.fingerprint(), key, object },
            description: Description {
                operand: operand.map(Into::into),
                shape: shape.into(),
                seeded,
            },
            value,
        })
    }

    /// Loads a ciphertext of `plan`. Each block is sized from the plan and verified before use,
    /// and nothing past the last one is read.
    pub fn read_from(plan: &Plan, reader: impl Read) -> Result<Self> {
        let mut reader = keys::open(plan, reader, FileKind::Ciphertext)?;
        let header = *reader.header();
        let description = Description::read_from(&mut reader)?;
        let placed = description.placed(plan).map_err(Error::malformed)?;
        let value =
            plan.family().load_matrix(placed, header.key, &mut |bytes| reader.block(bytes))?;
        if !reader.is_finished() {
            return Err(Error::malformed("it has too many blocks"));
        }
        Ok(Self { header, description, value })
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
