//! The public face of an imported model.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use cipherblas_base::{Error, Result};
use ndarray::ArrayD;
use prost::Message;
use prost::bytes::Bytes;

use crate::budget::{FILE_BYTES, check_file};
use crate::refusal::damaged;
use crate::shape::Len;
use crate::translate::translate;
use crate::{proto, survey};

/// A trained model, as a formula and the plain operands that it reads.
#[derive(Clone)]
pub struct Model {
    formula: String,
    inputs: Vec<Input>,
    weights: Vec<(String, ArrayD<f64>)>,
}

/// An operand that the model's user supplies.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Input {
    /// Its name in the formula.
    pub name: String,
    /// The length of each axis. `None` stands for any number of rows.
    pub shape: Vec<Option<usize>>,
}

impl Model {
    /// Reads the model in this file. Any external data must lie within the file's folder.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`] lists the nodes that no formula can express. [`Error::Damaged`] and
    /// [`Error::Limit`] refuse a broken or a huge model, and [`Error::Io`] one that cannot be read.
    pub fn read(path: &Path) -> Result<Self> {
        let labelled = |error: Error| error.labelled(path.display());
        let bytes = contents(path).map_err(labelled)?;
        let folder = path.parent().filter(|folder| *folder != Path::new(""));
        Self::import(bytes.into(), Some(folder.unwrap_or(Path::new(".")))).map_err(labelled)
    }

    /// Reads a model that holds all its weights itself.
    ///
    /// # Errors
    ///
    /// It refuses what [`Model::read`] does, and any external data.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        check_file(bytes.len() as u64)?;
        Self::import(Bytes::copy_from_slice(bytes), None)
    }

    fn import(bytes: Bytes, folder: Option<&Path>) -> Result<Self> {
        survey::check(&bytes)?;
        let model = proto::Model::decode(bytes).map_err(damaged)?;
        let program = translate(&model, folder)?;
        let inputs = program.inputs.into_iter().map(|(name, shape)| Input {
            name,
            shape: shape.into_iter().map(Len::fixed).collect(),
        });
        Ok(Self {
            formula: program.text,
            inputs: inputs.collect(),
            weights: program.weights,
        })
    }

    /// The formula, whose results are the model's outputs in their order. It holds no weights.
    pub fn formula(&self) -> &str {
        &self.formula
    }

    /// The inputs that the formula reads. One of more than two axes may also be given flat per row.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// The plain operands that the formula reads, by their names in it.
    pub fn weights(&self) -> &[(String, ArrayD<f64>)] {
        &self.weights
    }
}

/// Leaves out the weights, which may be secret.
impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("formula", &self.formula)
            .field("inputs", &self.inputs)
            .finish_non_exhaustive()
    }
}

fn contents(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path)?;
    check_file(file.metadata()?.len())?;
    // A pipe tells no length, so the reading is limited too.
    let mut bytes = Vec::new();
    file.take(FILE_BYTES + 1).read_to_end(&mut bytes)?;
    check_file(bytes.len() as u64)?;
    Ok(bytes)
}
