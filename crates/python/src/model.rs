//! Turns an ONNX model into a formula and its weights.

use cipherblas_onnx::Model;
use pyo3::prelude::*;

use crate::arrays::NewArray;
use crate::files::{Source, at_path};
use crate::threads::Threads;

#[derive(IntoPyObject)]
pub struct ModelFacts {
    formula: String,
    inputs: Vec<String>,
    weights: Vec<(String, NewArray)>,
}

/// Reads a model from its file or its bytes.
#[pyfunction]
pub fn read_model(py: Python<'_>, source: Source, threads: &Threads) -> PyResult<ModelFacts> {
    threads.run(py, move |_| {
        let model = match &source {
            Source::Bytes(bytes) => Model::from_bytes(bytes)?,
            Source::File(path) => Model::read(path).map_err(|error| at_path(path, error))?,
        };
        let weights = model.weights().iter();
        Ok(ModelFacts {
            formula: model.formula().into(),
            inputs: Vec::from_iter(model.inputs().iter().map(|input| input.name.clone())),
            weights: weights
                .map(|(name, values)| (name.clone(), NewArray::Real(values.clone())))
                .collect(),
        })
    })
}
