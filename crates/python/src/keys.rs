//! The keys that a client gives to others.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::files::{Source, store};
use crate::plan::Plan;
use crate::threads::Threads;

/// Public keys that have been made or checked.
#[pyclass(frozen, module = "cipherblas._native")]
pub struct PublicKeys(pub cipherblas::PublicKeys);

#[pymethods]
impl PublicKeys {
    #[staticmethod]
    fn read(py: Python<'_>, plan: &Plan, source: Source, threads: &Threads) -> PyResult<Self> {
        let plan = plan.0.clone();
        threads.run(py, move |_| {
            let keys = source.read(|reader| cipherblas::PublicKeys::read_from(&plan, reader));
            keys.map(Self)
        })
    }

    fn write(&self, py: Python<'_>, path: Option<PathBuf>, threads: &Threads) -> PyResult<Vec<u8>> {
        let keys = self.0.clone();
        threads.run(py, move |_| store(path, |writer| keys.write_to(writer)))
    }

    fn fingerprint(&self) -> String {
        self.0.fingerprint().to_string()
    }
}
