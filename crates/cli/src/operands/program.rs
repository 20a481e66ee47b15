//! The FORMULA of a command, which is text, a file of text or a model.

use std::path::Path;

use anyhow::Result;
use cipherblas::Limits;
use cipherblas_formula::language::Formula;

use super::bundles::expand_bundles;
use super::models::ModelFile;
use crate::args::Named;
use crate::files::formula_text;
use crate::table::is_model;

/// A formula, with the arguments for all of its plain operands.
pub struct Program {
    pub formula: Formula,
    pub plain: Vec<Named>,
}

impl Program {
    /// Reads the `argument`. A model supplies each of its weights that is not among the `encrypted` or the
    /// `plain` operands.
    pub fn read(
        argument: &str,
        encrypted: &[Named],
        plain: &[Named],
        limits: Limits,
    ) -> Result<Self> {
        let path = Path::new(argument);
        let model = is_model(path).then(|| ModelFile::read(path)).transpose()?;
        let formula = match &model {
            Some(model) => Formula::parse(model.formula(), limits)?,
            None => Formula::parse(&formula_text(argument, limits)?, limits)?,
        };
        let is_encrypted = |name: &str| encrypted.iter().any(|named| named.name == name);
        let mut plain = expand_bundles(&formula, &is_encrypted, plain, limits)?;
        if let Some(model) = model {
            let given = Vec::from_iter(encrypted.iter().chain(&plain).map(|named| &named.name[..]));
            plain.extend(model.remaining_weights(&given)?);
        }
        Ok(Self { formula, plain })
    }
}
