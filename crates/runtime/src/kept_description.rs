//! The block that opens each part of a kept file. It needs no plan to be understood.

use std::io::Read;

use cipherblas_base::{Error, Result, container, limits};
use cipherblas_formula::bounds::Declared;
use cipherblas_formula::language::printable;
use cipherblas_ir::{self as ir, decode, encode};
use cipherblas_program::kept::Geometry;
use serde::{Deserialize, Serialize};

use crate::sealed::Sealed;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeptDescription {
    /// Its name, bounds and column names, as a plan that reads it declares them. Its `kept` is the next field.
    pub(crate) operand: ir::Operand,
    pub(crate) kept: ir::Kept,
    pub(crate) is_seeded: bool,
    pub(crate) kind: Kind,
    /// The column names, if the plan had none.
    pub(crate) names: Option<Sealed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Kind {
    /// It is as its sender made it.
    Input,
    /// It has this number among the results of its plan.
    Result(usize),
    /// A running total.
    Total {
        terms: u64,
        most_terms: u64,
    },
    Partial(Partial),
}

/// A sum over only some blocks of rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Partial {
    /// A hash of all that it was computed from.
    pub(crate) evaluation: [u8; 32],
    /// Its number among the sums of its plan.
    pub(crate) sum: usize,
    /// The first of its blocks, and the one after its last.
    pub(crate) blocks: [usize; 2],
    pub(crate) all_blocks: usize,
    /// Whether it is the share of those blocks in a result. Otherwise only its own plan knows what it means.
    pub(crate) is_result: bool,
}

impl KeptDescription {
    /// For one part, whose rows follow from the shape of the `declared` operand.
    pub(crate) fn new(declared: &Declared, mut kept: ir::Kept, kind: Kind) -> Result<Self> {
        declared.validate(&printable(&declared.name))?;
        kept.parts = vec![
            Geometry::new(
                &kept.parameters,
                &kept.holding,
                &declared.bounds.shape,
                false,
            )?
            .rows,
        ];
        Ok(Self {
            operand: ir::Operand {
                kept: None,
                ..declared.into()
            },
            kept,
            is_seeded: false,
            kind,
            names: None,
        })
    }

    pub(crate) fn geometry(&self) -> Result<Geometry> {
        Geometry::new(
            &self.kept.parameters,
            &self.kept.holding,
            &self.operand.shape,
            self.is_seeded,
        )
    }

    /// The operand that it describes.
    pub(crate) fn declared(&self) -> Declared {
        Declared {
            kept: Some(self.kept.clone()),
            ..(&self.operand).into()
        }
    }

    pub(crate) fn read_from(reader: &mut container::Reader<impl Read>) -> Result<Self> {
        let description: Self = decode(&reader.block(limits::DESCRIPTION_BYTES)?)?;
        description.check().map_err(Error::in_a_file)?;
        Ok(description)
    }

    fn check(&self) -> Result<()> {
        let operand = &self.operand;
        self.declared().validate("kept data")?;
        let is_plain_array = operand.encrypted
            && !operand.any_size
            && operand.centre.is_none()
            && operand.diagonals.is_none();
        let are_errors_sound = self
            .kept
            .history
            .errors
            .parts()
            .iter()
            .all(|part| part.is_finite() && *part >= 0.0);
        let has_its_rows = self.kept.parts == [self.geometry()?.rows];
        if is_plain_array && operand.kept.is_none() && are_errors_sound && has_its_rows {
            Ok(())
        } else {
            Err(Error::Invalid("it describes no kept array".into()))
        }
    }

    /// The size of the part that it opens.
    pub(crate) fn file_bytes(&self) -> Result<u64> {
        let geometry = self.geometry()?;
        let blocks = geometry.block_count() as u64;
        Ok(container::file_bytes(
            1 + blocks,
            encode(self)?.len() as u64 + blocks * geometry.block_bytes(),
        ))
    }
}
