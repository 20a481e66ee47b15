//! Checks the kept operands of one evaluation against its plan.

use std::sync::Arc;

use cipherblas_base::container::FileKind;
use cipherblas_base::{Error, Fingerprint, Result};
use cipherblas_formula::bounds::Shape;
use cipherblas_ir::KeptForm;
use cipherblas_program::sweeps::Blocks;
use cipherblas_program::value::Piece;

use super::data::Kept;
use super::joining::{check_no_worse, joined, results_named};
use super::part::Part;
use crate::description::MOST_SEALED;
use crate::keys::PublicKeys;
use crate::plan::Plan;
use crate::sealed::Sealed;

/// The parts that have been given, under the right key.
pub(super) struct Given<'a> {
    /// For each input of the plan.
    pub(super) inputs: Vec<Vec<&'a Part>>,
    /// The plan's own partial sums.
    pub(super) partial_sums: Vec<&'a Part>,
}

impl<'a> Given<'a> {
    pub(super) fn new(
        plan: &Plan,
        keys: &PublicKeys,
        operands: &[(&str, &'a Kept)],
    ) -> Result<Self> {
        plan.check_kind(true, "eval")?;
        plan.check_owns(FileKind::PublicKeys, keys.plan)?;
        let mut given = Self {
            inputs: vec![Vec::new(); plan.program().inputs.len()],
            partial_sums: Vec::new(),
        };
        for &(name, kept) in operands {
            if kept.key() != keys.fingerprint() {
                return Err(Error::Mismatch(format!(
                    "wrong key: `{name}` is kept under key {}, but these are the public keys of {}; make them from its \
                     secret key, with `keygen --reuse` or `Client::reuse`",
                    kept.key(),
                    keys.fingerprint()
                )));
            }
            let slot = plan.input_slot(name)?;
            for part in results_named(kept.parts.iter().collect(), name)? {
                if part.partial().is_some() && part.header.plan == plan.fingerprint() {
                    given.partial_sums.push(part);
                } else {
                    given.inputs[slot].push(part);
                }
            }
        }
        Ok(given)
    }

    /// The table of each input. Partial sums may stand in for some.
    pub(super) fn tables(&self, plan: &Plan) -> Result<Vec<Option<Table<'a>>>> {
        let table = |(slot, parts): (usize, &Vec<&'a Part>)| match parts[..] {
            [] if self.partial_sums.is_empty() => Err(missing(plan, slot)),
            [] => Ok(None),
            _ => Table::new(plan, slot, parts).map(Some),
        };
        let tables = self
            .inputs
            .iter()
            .enumerate()
            .map(table)
            .collect::<Result<Vec<_>>>()?;
        check_cut_alike(plan, &tables)?;
        Ok(tables)
    }

    /// A hash of all parts, and of the `version` of the plain operands.
    pub(super) fn hash(&self, version: &[u8]) -> [u8; 32] {
        let names = self
            .inputs
            .iter()
            .flatten()
            .flat_map(|part| part.header.object.as_bytes());
        *Fingerprint::of(&Vec::from_iter(names.chain(version).copied())).as_bytes()
    }

    /// The names that came with those inputs whose columns are the columns of a first result of this `shape`.
    pub(super) fn sealed_names(&self, plan: &Plan, shape: &[usize]) -> Vec<Sealed> {
        let sources = plan
            .column_sources()
            .filter_map(|name| plan.input_slot(name).ok());
        let parts = sources
            .flat_map(|slot| &self.inputs[slot])
            .chain(&self.partial_sums);
        let fitting = parts.filter(|part| part.description.operand.shape.last() == shape.last());
        fitting
            .filter_map(|part| part.description.names.clone())
            .take(MOST_SEALED)
            .collect()
    }

    /// Whether any input has lost bad rows.
    pub(super) fn has_gaps(&self) -> bool {
        self.inputs
            .iter()
            .flatten()
            .any(|part| part.description.kept.history.has_gaps)
    }
}

pub(super) fn name_of(plan: &Plan, slot: usize) -> &str {
    &plan
        .source()
        .operand(plan.program().inputs[slot].map.operand)
        .name
}

pub(super) fn missing(plan: &Plan, slot: usize) -> Error {
    Error::Invalid(format!(
        "the plan needs the encrypted `{}`, which is not given",
        name_of(plan, slot)
    ))
}

/// Parts that make one input of a plan.
pub(super) struct Table<'a> {
    parts: Vec<&'a Part>,
    pub(super) shape: Vec<usize>,
    /// For each block, its part and its number there.
    blocks: Vec<[usize; 2]>,
}

impl<'a> Table<'a> {
    pub(super) fn new(plan: &Plan, slot: usize, parts: &[&'a Part]) -> Result<Self> {
        let source = plan.source();
        let operand = plan.program().inputs[slot].map.operand;
        let name = name_of(plan, slot);
        let given = joined(parts)?;
        let shape = &given.bounds.shape;
        let planned = &source.operand(operand).bounds.shape;
        source.check_shape(operand, shape).map_err(|error| match error {
            Error::Invalid(_) if shape.len() == planned.len() && shape.get(1..) == planned.get(1..) => Error::Mismatch(format!(
                "`{name}` is {}, but the plan is for {}, and its bounds depend on the rows; plan again with these parts",
                Shape(shape),
                Shape(planned)
            )),
            other => other,
        })?;
        plan.rows(Some(name), shape)?;
        check_no_worse(&given, &plan.kept_input(slot, planned)?.declared())?;
        if parts
            .iter()
            .any(|part| part.description.kept.history.has_gaps)
        {
            source.check_gaps(operand)?;
        }
        let mut blocks = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            blocks.extend((0..part.geometry.block_count()).map(|block| [index, block]));
        }
        // The spare rows of each block add noise to a sum.
        if let Some(cut) = plan
            .program()
            .cut_of(slot)
            .filter(|cut| !cut.is_free && blocks.len() > cut.count())
        {
            return Err(Error::Mismatch(format!(
                "`{name}` comes in {} blocks of rows, but the plan is for {}; plan again with these parts",
                blocks.len(),
                cut.count()
            )));
        }
        Ok(Self {
            parts: parts.into(),
            shape: shape.clone(),
            blocks,
        })
    }

    /// The rows of each part.
    pub(super) fn part_rows(&self) -> Vec<usize> {
        self.parts.iter().map(|part| part.geometry.rows).collect()
    }
}

impl Blocks for Table<'_> {
    fn rows(&self) -> Vec<usize> {
        self.parts
            .iter()
            .flat_map(|part| part.geometry.blocks())
            .collect()
    }

    fn read(&self, block: usize) -> Result<Arc<Piece>> {
        // An additive product takes all rows at once.
        if self.parts.len() > 1 && self.parts[0].description.kept.holding.form == KeptForm::Entries
        {
            let mut bytes = Vec::new();
            for part in &self.parts {
                bytes.extend(&part.block(0)?.bytes);
            }
            return Ok(Arc::new(Piece {
                bytes,
                is_seeded: false,
            }));
        }
        let [part, block] = self.blocks[block];
        self.parts[part].block(block)
    }
}

/// Refuses tables whose rows meet, unless their blocks do too.
pub(super) fn check_cut_alike(plan: &Plan, tables: &[Option<Table>]) -> Result<()> {
    let given = tables
        .iter()
        .enumerate()
        .filter_map(|(slot, table)| Some((slot, table.as_ref()?, plan.program().cut_of(slot)?)));
    for (slot, table, cut) in given.clone() {
        let mut earlier = given.clone().take_while(|&(other, ..)| other < slot);
        if let Some((other, ..)) =
            earlier.find(|(_, other, own)| *own == cut && other.rows() != table.rows())
        {
            return Err(Error::Mismatch(format!(
                "`{}` and `{}` must come in parts of the same sizes, in the same order; give them so, or plan again with these parts",
                name_of(plan, other),
                name_of(plan, slot)
            )));
        }
    }
    Ok(())
}

/// The shape of each result.
pub(super) fn result_shapes(plan: &Plan, tables: &[Option<Table>]) -> Result<Vec<Vec<usize>>> {
    let shape_of = |operand: usize| {
        let slot = plan
            .program()
            .inputs
            .partition_point(|input| input.map.operand < operand);
        tables[slot].as_ref().map_or_else(
            || plan.source().operand(operand).bounds.shape.clone(),
            |table| table.shape.clone(),
        )
    };
    (0..plan.replies())
        .map(|index| plan.source().result_shape(index, shape_of, None))
        .collect()
}

/// The tables as an evaluation reads them.
pub(super) fn as_blocks<'a>(tables: &'a [Option<Table>]) -> Vec<Option<&'a dyn Blocks>> {
    tables
        .iter()
        .map(|table| table.as_ref().map(|table| table as &dyn Blocks))
        .collect()
}
