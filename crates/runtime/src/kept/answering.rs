//! Computes the replies to a question about kept data.

use std::sync::Arc;

use cipherblas_base::{Error, Result};
use cipherblas_program::value::Live;

use super::data::Kept;
use super::operands::{Given, as_blocks, result_shapes};
use super::sharing::Share;
use crate::ciphertext::Ciphertext;
use crate::description::Description;
use crate::keys::PublicKeys;
use crate::place::{Place, with_rows};
use crate::server::{Server, evaluation_name};
use crate::survey::Survey;

impl Server {
    /// Computes [every reply](crate::Plan::replies) of a plan on kept data, for
    /// [`Client::decrypt_all`](crate::Client::decrypt_all). Each of the `operands` comes with its name in the formula, and
    /// those with one name are [joined](Kept::join). It reads a block of rows at a time.
    ///
    /// # Errors
    ///
    /// It refuses keys of another plan, data under another key, and data whose facts are worse than the plan assumes. It
    /// refuses a plan that [keeps its results](crate::Plan::keeps_results).
    pub fn answer(&self, keys: &PublicKeys, operands: &[(&str, &Kept)]) -> Result<Vec<Ciphertext>> {
        crate::stage!("eval", plan = self.plan.fingerprint());
        let given = self.question(keys, operands)?;
        let tables = given.tables(&self.plan)?;
        let inputs = as_blocks(&tables);
        let shapes = result_shapes(&self.plan, &tables)?;
        let mut sweeps = self.sweeps(keys, &inputs, &shapes, &given.partial_sums)?;
        let evaluation = evaluation_name(shapes.len())?;
        let mut replies = Vec::new();
        for (index, shape) in shapes.iter().enumerate() {
            let mut description = self.describe(&given, index, shape);
            description.extras.evaluation = evaluation;
            if let Some(cut) = self
                .plan
                .program()
                .cut_of(self.plan.program().results[index].value)
            {
                let blocks = sweeps.blocks(cut);
                let is_ragged = blocks[..blocks.len() - 1]
                    .iter()
                    .any(|&rows| rows < cut.block_rows);
                description.extras.blocks = if is_ragged { blocks } else { Vec::new() };
            }
            self.plan.check_size(&description)?;
            let mut values = Vec::new();
            sweeps.result(index, 0..usize::MAX, &mut |_, value| {
                values.push(value);
                Ok(())
            })?;
            replies.push(self.reply(keys, description, values)?);
        }
        Ok(replies)
    }

    /// Answers as [`answer`](Self::answer) does, but hands a reply with a row for each kept row to `each` one block at a
    /// time. Write each after the one before it, and read them with a [`BlockReader`](crate::BlockReader). Any other
    /// replies come in one call.
    ///
    /// With a `share`, it computes only those blocks, and [`Parts`](crate::Parts) joins the results.
    ///
    /// # Errors
    ///
    /// It refuses what `answer` does, and a `share` of a reply that has no blocks.
    pub fn answer_blocks(
        &self,
        keys: &PublicKeys,
        operands: &[(&str, &Kept)],
        share: Option<&Share>,
        mut each: impl FnMut(Vec<Ciphertext>) -> Result<()>,
    ) -> Result<()> {
        let plan = &self.plan;
        crate::stage!("eval", plan = plan.fingerprint());
        let cut = plan
            .program()
            .cut_of(plan.program().results[0].value)
            .filter(|_| plan.streams_reply());
        let Some(cut) = cut else {
            if share.is_some() {
                return Err(Error::Unsupported(
                    "this plan's result has no row blocks to share; evaluate it whole".into(),
                ));
            }
            return each(self.answer(keys, operands)?);
        };
        let given = self.question(keys, operands)?;
        let tables = given.tables(plan)?;
        let inputs = as_blocks(&tables);
        let shapes = result_shapes(plan, &tables)?;
        let mut sweeps = self.sweeps(keys, &inputs, &shapes, &given.partial_sums)?;
        let rows = sweeps.blocks(cut);
        let blocks = share.map_or(Ok(0..rows.len()), |share| share.among(rows.len()))?;
        let version = share
            .filter(|_| blocks.len() < rows.len())
            .map_or(&[][..], |share| share.version);
        // The blocks differ in their rows, so the place counts blocks.
        let place = Place::new(given.hash(version), rows.len(), 1).within(&blocks);
        let survey = Arc::new(Survey::new(blocks.len()));
        sweeps.result(0, blocks, &mut |block, value| {
            let mut description = self.describe(&given, 0, &with_rows(&shapes[0], rows[block]));
            description.place = place.at(block).stored();
            description.extras.whole_rows = description.place.map(|_| shapes[0][0]);
            let mut reply = self.reply(keys, description, vec![value])?;
            reply.survey = Some((block, survey.clone()));
            each(vec![reply])
        })
    }

    fn question<'a>(&self, keys: &PublicKeys, operands: &[(&str, &'a Kept)]) -> Result<Given<'a>> {
        if self.plan.keeps_results() {
            return Err(Error::Invalid(
                "this plan keeps its results, so it has no reply; use `keep`".into(),
            ));
        }
        Given::new(&self.plan, keys, operands)
    }

    fn describe(&self, given: &Given, index: usize, shape: &[usize]) -> Description {
        let mut description = Description::of_reply(index, self.plan.replies(), shape);
        if index == 0 {
            description.extras.names = given.sealed_names(&self.plan, shape);
        }
        description
    }

    /// The reply that has the `values` of all its blocks.
    fn reply(
        &self,
        keys: &PublicKeys,
        description: Description,
        values: Vec<Live>,
    ) -> Result<Ciphertext> {
        let placed = self.plan.placed(&description)?;
        let value = Live::joined(values, self.plan.family(), placed, keys.fingerprint())?;
        Ciphertext::new(&self.plan, description, value)
    }
}
