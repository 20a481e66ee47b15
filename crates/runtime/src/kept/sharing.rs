//! Lets several processes each take some blocks of a kept table.

use std::io::Write;
use std::ops::Range;

use cipherblas_base::{Error, Result};
use cipherblas_program::kept::add;
use cipherblas_program::sweeps::{Blocks, Request, Sweeps};

use super::data::Kept;
use super::operands::{Given, as_blocks, result_shapes};
use super::part::{Part, PartWriter};
use crate::blocks::check_cover;
use crate::kept_description::Partial;
use crate::keys::PublicKeys;
use crate::server::Server;

/// The share of one process in an evaluation on kept data.
#[derive(Clone, Debug)]
pub struct Share<'a> {
    /// Its blocks of rows, counting from 0. The range may reach past the last one.
    pub blocks: Range<usize>,
    /// It stands for the plain operands, as in [`InputBlocks::share`](crate::InputBlocks::share).
    pub version: &'a [u8],
}

impl Share<'_> {
    /// Its blocks, of a table that has this many in `all`.
    pub(super) fn among(&self, all: usize) -> Result<Range<usize>> {
        let blocks = self.blocks.start..self.blocks.end.min(all);
        if blocks.is_empty() {
            return Err(Error::Invalid(format!(
                "the range has none of the input's row blocks, which are 0..{all}"
            )));
        }
        Ok(blocks)
    }
}

impl Server {
    /// Starts an evaluation on kept data, with the sums that other processes have made.
    pub(super) fn sweeps<'a>(
        &'a self,
        keys: &'a PublicKeys,
        inputs: &'a [Option<&'a dyn Blocks>],
        shapes: &'a [Vec<usize>],
        partial_sums: &[&Part],
    ) -> Result<Sweeps<'a>> {
        let request = Request {
            keys: &*keys.inner,
            inputs,
            shapes,
            progress: &self.progress,
        };
        let mut sweeps = Sweeps::new(self.plan.program(), self.plan.family(), &self.ops, request);
        if !partial_sums.is_empty() {
            sweeps.set_totals(&self.added(keys, partial_sums)?)?;
        }
        Ok(sweeps)
    }

    /// The block of each of the plan's totals, from `parts` that must have every block of rows once.
    fn added(&self, keys: &PublicKeys, parts: &[&Part]) -> Result<Vec<Vec<u8>>> {
        let mut parts = Vec::from_iter(
            parts
                .iter()
                .filter_map(|&part| Some((part.partial()?, part))),
        );
        parts.sort_by_key(|(partial, _)| partial.blocks);
        let (first, _) = parts[0];
        if parts
            .iter()
            .any(|(own, _)| own.evaluation != first.evaluation)
        {
            return Err(Error::Mismatch(
                "the partial sums are not of one evaluation; make all from the same kept parts and plain operands".into(),
            ));
        }
        let totals = self
            .plan
            .program()
            .steps
            .iter()
            .filter_map(|step| step.total.as_ref().zip(step.cut.as_ref()));
        let mut sums = Vec::new();
        for (sum, (total, cut)) in totals.enumerate() {
            let own = Vec::from_iter(parts.iter().filter(|(partial, _)| partial.sum == sum));
            let ranges = own
                .iter()
                .map(|(partial, _)| ("a partial sum", partial.blocks[0]..partial.blocks[1]));
            check_cover(ranges, first.all_blocks)?;
            let expected = self.plan.partial_sum(total, first)?;
            let is_sound = |(_, part): &&(Partial, &Part)| {
                part.description.kept == expected.kept && !part.description.is_seeded
            };
            if own.is_empty() || own.len() > cut.count() || !own.iter().all(is_sound) {
                return Err(Error::malformed("it is no partial sum of its plan"));
            }
            let geometry = expected.geometry()?;
            let mut bytes = own[0].1.block(0)?.bytes.clone();
            for (_, part) in &own[1..] {
                bytes = add(&*keys.inner, &geometry, [&bytes, &part.block(0)?.bytes])?;
            }
            sums.push(bytes);
        }
        Ok(sums)
    }

    /// Sums only a `share` of the blocks, for a plan that [sums kept rows](crate::Plan::sums_kept_rows). It writes [`Kept`]
    /// partial sums. Given those of all blocks in place of the table, a server of the same plan finishes the evaluation.
    ///
    /// # Errors
    ///
    /// It refuses what [`answer`](Self::answer) does, and a plan that reads several tables or one table twice.
    #[doc(hidden)]
    pub fn sum_blocks_to(
        &self,
        keys: &PublicKeys,
        operands: &[(&str, &Kept)],
        share: &Share,
        mut writer: impl Write,
    ) -> Result<()> {
        let plan = &self.plan;
        let given = Given::new(plan, keys, operands)?;
        if !given.partial_sums.is_empty() || plan.terms().is_some() {
            return Err(Error::Unsupported(
                "partial sums and running totals have no blocks to share; evaluate them whole"
                    .into(),
            ));
        }
        let tables = given.tables(plan)?;
        let inputs = as_blocks(&tables);
        let shapes = result_shapes(plan, &tables)?;
        let mut sweeps = self.sweeps(keys, &inputs, &shapes, &[])?;
        let all_blocks = sweeps.blocks(sweeps.totals()?.1).len();
        let blocks = share.among(all_blocks)?;
        let totals = plan.program().steps.iter().flat_map(|step| &step.total);
        for (sum, (total, bytes)) in totals.zip(sweeps.partial_sums(blocks.clone())?).enumerate() {
            let partial = Partial {
                evaluation: given.hash(share.version),
                sum,
                blocks: [blocks.start, blocks.end],
                all_blocks,
                is_result: false,
            };
            let mut description = plan.partial_sum(total, partial)?;
            description.names = given
                .sealed_names(plan, &description.operand.shape)
                .into_iter()
                .next();
            PartWriter::new(&mut writer, plan, keys.fingerprint(), &description)?.block(&bytes)?;
        }
        Ok(())
    }
}
