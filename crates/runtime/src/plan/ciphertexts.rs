//! The forms and the sizes that a plan gives to ciphertexts.

use cipherblas_base::{Error, Result, limits};
use cipherblas_program::family::Placed;

use super::checked::Plan;
use crate::description::Description;

impl Plan {
    /// Describes the largest form that the plan gives to an operand or the first result of this shape.
    pub(crate) fn describe(&self, operand: Option<&str>, shape: &[usize]) -> Description {
        let by_secret_key = operand.is_some() && !self.source().statement.public_encryption;
        Description::new(operand, shape, by_secret_key && self.family().has_seeds())
    }

    /// The size of the ciphertext that `description` describes.
    pub(crate) fn stored_bytes(&self, description: &Description) -> Result<u64> {
        description.framed(self.family().blocks(self.placed(description)?)?)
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
                source.check_result(description.extras.reply, &description.shape)?;
                let result = &self.program().results[description.extras.reply];
                (
                    &result.layout,
                    result.placed(&description.shape).shape,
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
        self.family().blocks(placed)?;
        Ok(placed)
    }
}
