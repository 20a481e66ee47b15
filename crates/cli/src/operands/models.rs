//! ONNX models, which give both a formula and its plain operands.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cipherblas_formula::names::{listed, quoted};
use cipherblas_onnx::Model;

use crate::args::Named;
use crate::table::{Source, Wanted};

/// A model, with the file that it was read from.
pub struct ModelFile<'a> {
    pub path: &'a Path,
    model: Model,
}

impl<'a> ModelFile<'a> {
    pub fn read(path: &'a Path) -> Result<Self> {
        let model = Model::read(path).with_context(|| path.display().to_string())?;
        Ok(Self { path, model })
    }

    pub fn formula(&self) -> &str {
        self.model.formula()
    }

    /// The names that its weights have in its formula.
    pub fn weight_names(&self) -> Vec<String> {
        let weights = self.model.weights().iter();
        weights.map(|(name, _)| name.clone()).collect()
    }

    /// One weight, as a table.
    pub fn weight(&self, wanted: Wanted) -> Result<Source> {
        let file = self.path.display();
        let name = wanted
            .choose(self.weight_names())
            .with_context(|| file.to_string())?;
        let mut weights = self.model.weights().iter();
        let (_, values) = weights
            .find(|(own, _)| *own == name)
            .context("the model has no such weight")?;
        let mut source = Source::of_array(values.clone());
        source.shown = format!("{file}:{name}");
        Ok(source)
    }

    /// The weights that are not among the `given` operands, as arguments that name this file.
    ///
    /// # Errors
    ///
    /// It refuses an operand that the model does not have, and an input that is not given.
    pub fn remaining_weights(&self, given: &[&str]) -> Result<Vec<Named>> {
        let file = self.path.display();
        let inputs = Vec::from_iter(self.model.inputs().iter().map(|input| input.name.clone()));
        let weights = self.weight_names();
        let missing = inputs.iter().find(|input| !given.contains(&&input[..]));
        let remedy = missing
            .map(|input| format!("; give it as in -e {input}=FILE"))
            .unwrap_or_default();
        let noun = if inputs.len() == 1 {
            "input is"
        } else {
            "inputs are"
        };
        for name in given {
            ensure!(
                inputs.iter().chain(&weights).any(|own| own == name),
                "{file} has no input {}; its {noun} {}{remedy}",
                quoted(name),
                listed(&inputs)
            );
        }
        if let Some(input) = missing {
            bail!("{file} needs its input {}{remedy}", quoted(input));
        }
        let remaining = weights
            .into_iter()
            .filter(|name| !given.contains(&&name[..]));
        let argument = |name| Named {
            name,
            value: self.path.into(),
        };
        Ok(remaining.map(argument).collect())
    }
}
