//! The forms and the sizes that a plan gives to ciphertexts.

use cipherblas_base::{Error, Result, limits};
use cipherblas_program::check::Output;
use cipherblas_program::family::Placed;

use super::checked::Plan;
use crate::description::{Description, Extras};
use crate::kept_description::KeptDescription;

impl Plan {
    /// Describes the largest form that the plan gives to an operand or the first result of this shape.
    pub(crate) fn describe(&self, operand: Option<&str>, shape: &[usize]) -> Description {
        let by_secret_key = operand.is_some() && !self.source().statement.public_encryption;
        Description::new(operand, shape, by_secret_key && self.family().has_seeds())
    }

    /// The size of the ciphertext that `description` describes.
    pub(crate) fn stored_bytes(&self, description: &Description) -> Result<u64> {
        if let Some(kept) = self.as_kept(description)? {
            return kept.file_bytes();
        }
        description.framed(self.family().blocks(self.placed(description)?)?)
    }

    /// The kept part that stands for this operand or result, if the plan has one.
    fn as_kept(&self, description: &Description) -> Result<Option<KeptDescription>> {
        Ok(match &description.operand {
            Some(name) if self.uses_kept_data() => {
                let kept = self.kept_input(self.input_slot(name)?, &description.shape)?;
                Some(KeptDescription {
                    is_seeded: description.seeded,
                    ..kept
                })
            }
            None if self.keeps_results() && description.extras.reply < self.replies() => {
                Some(self.kept_result(
                    description.extras.reply,
                    &description.shape,
                    self.terms().unwrap_or(1),
                )?)
            }
            _ => None,
        })
    }

    /// The rows of the matrix of a `result`, with any spare ones between the blocks of kept data.
    fn rows_with_spares(
        &self,
        result: &Output,
        description: &Description,
        rows: usize,
    ) -> Result<usize> {
        let Extras {
            blocks, whole_rows, ..
        } = &description.extras;
        let block_rows = self
            .program()
            .cut_of(result.value)
            .map_or(0, |cut| cut.block_rows);
        let is_block =
            whole_rows.is_none_or(|_| self.streams_reply() && (1..=block_rows).contains(&rows));
        let are_blocks = blocks.iter().all(|own| (1..=block_rows).contains(own))
            && blocks.iter().sum::<usize>() == rows;
        match blocks.len() {
            0 if is_block => Ok(rows),
            count if is_block && are_blocks => Ok(count * block_rows),
            _ => Err(Error::Invalid(
                "the plan has no reply in these blocks".into(),
            )),
        }
    }

    /// Refuses a ciphertext that the plan or its limits exclude.
    pub(crate) fn check_size(&self, description: &Description) -> Result<()> {
        let what = description
            .operand
            .as_ref()
            .map_or("the encrypted result", |_| "the encrypted operand");
        self.source()
            .limits
            .check_file(what, self.stored_bytes(description)?)
    }

    /// The rows of an operand or a result of this shape. It refuses an operand past the limit on them.
    pub(crate) fn rows(&self, operand: Option<&str>, shape: &[usize]) -> Result<u64> {
        let source = self.source();
        let Some(name) = operand else {
            return Ok(limits::entries(&shape[..shape.len().saturating_sub(1)]));
        };
        let rows = source.rows(source.statement.find(name)?, shape);
        source.limits.check_rows(name, rows).map(|()| rows)
    }

    /// Checks the description against the plan, and works out the matrix that must follow.
    pub(crate) fn placed(&self, description: &Description) -> Result<Placed<'_>> {
        let source = self.source();
        let seeded = description.seeded;
        let (layout, shape, allowed) = match &description.operand {
            Some(name) => {
                let slot = self.input_slot(name)?;
                let input = &self.program().inputs[slot];
                source.check_shape(input.map.operand, &description.shape)?;
                let by_public_key = !seeded && source.statement.public_encryption;
                (
                    &input.layout,
                    input.map.matrix_shape(
                        &source.encrypted_shape(input.map.operand, &description.shape),
                    ),
                    by_public_key || seeded == self.family().has_seeds(),
                )
            }
            None => {
                let is_kept_block = description.extras.whole_rows.is_some();
                let shape = if is_kept_block {
                    description.whole_shape()
                } else {
                    description.shape.clone()
                };
                source.check_result(description.extras.reply, &shape)?;
                let result = &self.program().results[description.extras.reply];
                let [rows, columns] = result.placed(&description.shape).shape;
                (
                    &result.layout,
                    [self.rows_with_spares(result, description, rows)?, columns],
                    !seeded,
                )
            }
        };
        if !allowed || layout.holding().is_some() {
            return Err(Error::Invalid(
                "the plan has no ciphertext of this form".into(),
            ));
        }
        let placed = Placed {
            layout,
            shape,
            seeded,
        };
        self.family().blocks(placed)?;
        Ok(placed)
    }
}
