//! Computes results that stay with the server, and adds to running totals.

use std::io::Write;
use std::sync::Arc;

use cipherblas_base::{Error, Result};
use cipherblas_program::kept::{add, zeros};
use cipherblas_program::sweeps::Blocks;
use cipherblas_program::value::{Cut, Piece};

use super::data::Kept;
use super::joining::check_distinct;
use super::operands::{Given, Table, as_blocks, missing, name_of, result_shapes};
use super::part::{Part, PartWriter};
use crate::kept_description::Kind;
use crate::keys::PublicKeys;
use crate::plan::Plan;
use crate::server::Server;

impl Server {
    /// Computes the results of a plan that [keeps them](Plan::keeps_results). It takes its `operands` as
    /// [`answer`](Self::answer) does.
    ///
    /// In a plan for a [running total](Plan::terms), an operand that is only added can be the total so far, or can be left
    /// out to start from zero. Each part of the other operands is one more term. Several totals are added up.
    ///
    /// # Errors
    ///
    /// It refuses the keys and the data that `answer` does, and a term that the total has no room for.
    pub fn keep(&self, keys: &PublicKeys, operands: &[(&str, &Kept)]) -> Result<Kept> {
        let mut bytes = Vec::new();
        self.keep_to(keys, operands, &mut bytes)?;
        Kept::read_from(&bytes[..])
    }

    /// Computes what [`keep`](Self::keep) does, and writes it a block of rows at a time.
    ///
    /// # Errors
    ///
    /// It fails as `keep` does, and if writing fails.
    pub fn keep_to(
        &self,
        keys: &PublicKeys,
        operands: &[(&str, &Kept)],
        mut writer: impl Write,
    ) -> Result<()> {
        let plan = &self.plan;
        crate::stage!("eval", plan = plan.fingerprint());
        let given = Given::new(plan, keys, operands)?;
        if !plan.keeps_results() {
            return Err(Error::Invalid(
                "this plan's results are replies; use `answer`".into(),
            ));
        }
        if let Some(most_terms) = plan.terms() {
            return self.add_terms(keys, &given, most_terms, writer);
        }
        let tables = given.tables(plan)?;
        let inputs = as_blocks(&tables);
        let shapes = result_shapes(plan, &tables)?;
        let mut sweeps = self.sweeps(keys, &inputs, &shapes, &given.partial_sums)?;
        for (index, (result, shape)) in plan.program().results.iter().zip(&shapes).enumerate() {
            // A result in rows has the parts of its inputs.
            let cut = plan.program().cut_of(result.value);
            let row_axis = result
                .layout
                .holding()
                .and_then(|holding| holding.row_axis());
            let mut first_block = 0;
            for rows in cut.map_or(vec![1], |cut| part_rows(plan, &tables, cut)) {
                let mut shape = shape.clone();
                row_axis.into_iter().for_each(|axis| shape[axis] = rows);
                let mut description = plan.kept_result(index, &shape, 1)?;
                description.kept.history.has_gaps =
                    given.has_gaps() && (cut.is_some() || !plan.source().free.is_empty());
                description.names = given
                    .sealed_names(plan, &shape)
                    .into_iter()
                    .next()
                    .filter(|_| index == 0);
                let blocks = first_block..first_block + description.geometry()?.block_count();
                first_block = blocks.end;
                let mut part =
                    PartWriter::new(&mut writer, plan, keys.fingerprint(), &description)?;
                sweeps.result(index, blocks, &mut |_, value| {
                    part.block(&value.kept().bytes)
                })?;
            }
        }
        Ok(())
    }

    /// Computes each term from zero, and adds it to the totals that have been given.
    fn add_terms(
        &self,
        keys: &PublicKeys,
        given: &Given,
        most_terms: u64,
        mut writer: impl Write,
    ) -> Result<()> {
        let plan = &self.plan;
        let terms = Terms::new(plan, given)?;
        let count = terms
            .totals
            .iter()
            .fold(terms.steps as u64, |count, &(_, own)| {
                count.saturating_add(own)
            });
        if count > most_terms {
            return Err(Error::Limit(format!(
                "the total would have {count} terms, and its plan has range and noise for {most_terms}; read it and start a \
                 new one, or plan with a larger --terms"
            )));
        }
        let shapes = [plan.source().targets[0].shape.clone()];
        let mut sum = Vec::<Vec<u8>>::new();
        let geometry = plan.kept_result(0, &shapes[0], count)?.geometry()?;
        let mut add_block = |block: usize, bytes: &[u8]| -> Result<()> {
            match sum.get_mut(block) {
                Some(sum) => *sum = add(&*keys.inner, &geometry, [sum, bytes])?,
                None => sum.push(bytes.into()),
            }
            Ok(())
        };
        for &(total, own) in &terms.totals {
            if total.description.kept != plan.kept_result(0, &shapes[0], own)?.kept
                || total.description.is_seeded
            {
                return Err(Error::malformed("it is no total of its plan"));
            }
            (0..geometry.block_count())
                .try_for_each(|block| add_block(block, &total.block(block)?.bytes))?;
        }
        let nothing = (0..given.inputs.len())
            .map(|slot| Zeros::new(plan, keys, slot))
            .collect::<Result<Vec<_>>>()?;
        for step in 0..terms.steps {
            let tables = terms.tables(plan, step)?;
            let or_zeros = |(table, zeros)| {
                Option::or(
                    table,
                    Option::as_ref(zeros).map(|zeros| zeros as &dyn Blocks),
                )
            };
            let inputs = Vec::from_iter(as_blocks(&tables).into_iter().zip(&nothing).map(or_zeros));
            let mut sweeps = self.sweeps(keys, &inputs, &shapes, &[])?;
            sweeps.result(0, 0..usize::MAX, &mut |block, value| {
                add_block(block, &value.kept().bytes)
            })?;
        }
        let mut description = plan.kept_result(0, &shapes[0], count)?;
        description.names = given.sealed_names(plan, &shapes[0]).into_iter().next();
        let mut part = PartWriter::new(&mut writer, plan, keys.fingerprint(), &description)?;
        sum.iter().try_for_each(|block| part.block(block))
    }
}

/// The rows in each part of the `tables` that have this `cut`.
fn part_rows(plan: &Plan, tables: &[Option<Table>], cut: &Cut) -> Vec<usize> {
    let mut given = tables
        .iter()
        .enumerate()
        .filter(|&(slot, _)| plan.program().cut_of(slot) == Some(cut));
    given
        .find_map(|(_, table)| table.as_ref())
        .map_or_else(|| cut.parts.to_vec(), Table::part_rows)
}

fn is_summand(plan: &Plan, slot: usize) -> bool {
    plan.source()
        .summands()
        .contains(&plan.program().inputs[slot].map.operand)
}

/// The operands of some steps of a running total.
struct Terms<'a> {
    /// Earlier results of the plan, with the terms that each has.
    totals: Vec<(&'a Part, u64)>,
    /// For each input, its part in each step. A summand may have fewer, and is then zero.
    messages: Vec<Vec<&'a Part>>,
    /// For each input, whether all its parts make one operand that every step reads.
    is_repeated: Vec<bool>,
    steps: usize,
}

impl<'a> Terms<'a> {
    fn new(plan: &Plan, given: &Given<'a>) -> Result<Self> {
        let mut terms = Self {
            totals: Vec::new(),
            messages: Vec::new(),
            is_repeated: Vec::new(),
            steps: 0,
        };
        for (slot, parts) in given.inputs.iter().enumerate() {
            let mut messages = Vec::new();
            for &part in parts {
                match part.description.kind {
                    Kind::Total { terms: own, .. }
                        if part.header.plan == plan.fingerprint() && is_summand(plan, slot) =>
                    {
                        terms.totals.push((part, own));
                    }
                    _ => messages.push(part),
                }
            }
            let kept = plan
                .source()
                .operand(plan.program().inputs[slot].map.operand)
                .kept
                .as_ref();
            let is_repeated = !is_summand(plan, slot)
                && kept.is_some_and(|kept| kept.parts.len() == messages.len());
            terms.steps = terms
                .steps
                .max(if is_repeated { 1 } else { messages.len() });
            terms.is_repeated.push(is_repeated);
            terms.messages.push(messages);
        }
        let once = given
            .inputs
            .iter()
            .zip(&terms.is_repeated)
            .filter(|(_, is_repeated)| !**is_repeated);
        check_distinct(once.flat_map(|(parts, _)| parts.iter().copied()))?;

        // One summand may be left out, to start from zero.
        let mut may_lack = terms.totals.len() != 1;
        let only_merges = terms.steps == 0 && terms.totals.len() > 1;
        for (slot, messages) in terms.messages.iter().enumerate().filter(|_| !only_merges) {
            if given.inputs[slot].is_empty()
                && !(is_summand(plan, slot) && std::mem::take(&mut may_lack))
            {
                return Err(missing(plan, slot));
            }
            if !is_summand(plan, slot) && !terms.is_repeated[slot] && messages.len() != terms.steps
            {
                let name = name_of(plan, slot);
                return Err(Error::Mismatch(format!(
                    "`{name}` has {} messages, but another operand has {}; give one of each for every term",
                    messages.len(),
                    terms.steps
                )));
            }
        }
        Ok(terms)
    }

    fn tables(&self, plan: &Plan, step: usize) -> Result<Vec<Option<Table<'a>>>> {
        let table = |(slot, messages): (usize, &Vec<&'a Part>)| {
            let parts = if self.is_repeated[slot] {
                Some(&messages[..])
            } else {
                messages.get(step..=step)
            };
            let table = parts
                .map(|parts| Table::new(plan, slot, parts))
                .transpose()?;
            let blocks = table.as_ref().zip(plan.program().cut_of(slot));
            if blocks.is_some_and(|(table, cut)| table.rows() != cut.blocks()) {
                return Err(Error::Mismatch(format!(
                    "`{}` does not come in the parts that the plan is for",
                    name_of(plan, slot)
                )));
            }
            Ok(table)
        };
        self.messages.iter().enumerate().map(table).collect()
    }
}

/// An input that is zero.
struct Zeros {
    rows: Vec<usize>,
    block: Arc<Piece>,
}

impl Zeros {
    /// `None` unless input number `slot` is a summand.
    fn new(plan: &Plan, keys: &PublicKeys, slot: usize) -> Result<Option<Self>> {
        if !is_summand(plan, slot) {
            return Ok(None);
        }
        let geometry = plan
            .kept_input(slot, &plan.program().inputs[slot].map.shape)?
            .geometry()?;
        let rows = plan
            .program()
            .cut_of(slot)
            .map_or(vec![geometry.rows], Cut::blocks);
        Ok(Some(Self {
            rows,
            block: Arc::new(zeros(&*keys.inner, &geometry)?),
        }))
    }
}

impl Blocks for Zeros {
    fn rows(&self) -> Vec<usize> {
        self.rows.clone()
    }

    fn read(&self, _: usize) -> Result<Arc<Piece>> {
        Ok(self.block.clone())
    }
}
