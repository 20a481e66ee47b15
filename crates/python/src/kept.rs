//! Encrypted data that stays with the server.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::errors::raised;
use crate::files::{Source, at_path, store};
use crate::threads::Threads;

/// Kept parts, in memory or in files.
#[pyclass(frozen, from_py_object, module = "cipherblas._native")]
#[derive(Clone)]
pub struct Kept(pub cipherblas::Kept);

#[derive(IntoPyObject)]
pub struct KeptFacts {
    key: String,
    parts: usize,
    blocks: usize,
    rows: u64,
    multiplications_left: u32,
    terms: Option<u64>,
    is_partial_sum: bool,
}

#[pymethods]
impl Kept {
    #[staticmethod]
    fn read(py: Python<'_>, source: Source, threads: &Threads) -> PyResult<Self> {
        threads.run(py, move |_| {
            cipherblas::Kept::read_from(source.open()?).map(Self)
        })
    }

    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf, threads: &Threads) -> PyResult<Self> {
        threads.run(py, move |_| {
            let opened = cipherblas::Kept::open(&path);
            opened.map(Self).map_err(|error| at_path(&path, error))
        })
    }

    #[staticmethod]
    fn join(all: Vec<Self>) -> PyResult<Self> {
        let joined = cipherblas::Kept::join(all.iter().map(|kept| &kept.0));
        joined.map(Self).map_err(raised)
    }

    fn write(&self, py: Python<'_>, path: Option<PathBuf>, threads: &Threads) -> PyResult<Vec<u8>> {
        let kept = self.0.clone();
        threads.run(py, move |_| store(path, |writer| kept.write_to(writer)))
    }

    fn result(&self, name: &str) -> PyResult<Self> {
        self.0.result(name).map(Self).map_err(raised)
    }

    fn first(&self) -> Self {
        Self(self.0.first())
    }

    fn summary(&self) -> String {
        self.0.to_string()
    }

    /// The shape and the column names of the array that its parts make.
    fn declared(&self) -> PyResult<(Vec<usize>, Vec<String>)> {
        let declared = self.0.declared().map_err(raised)?;
        Ok((declared.bounds.shape, declared.columns.to_vec()))
    }

    fn facts(&self) -> KeptFacts {
        KeptFacts {
            key: self.0.key().to_string(),
            parts: self.0.parts(),
            blocks: self.0.blocks(),
            rows: self.0.rows(),
            multiplications_left: self.0.multiplications_left(),
            terms: self.0.terms(),
            is_partial_sum: self.0.is_partial_sum(),
        }
    }
}
