//! The holder of a secret key. The key's bytes go only to a file, and never to the interpreter.

use std::path::PathBuf;

use cipherblas::{BadRows, Error};
use pyo3::prelude::*;

use crate::errors::raised;
use crate::files::{at_path, open_unbuffered};
use crate::keys::PublicKeys;
use crate::plan::Plan;
use crate::threads::Threads;

/// A secret key with its public keys.
#[pyclass(frozen, module = "cipherblas._native")]
pub struct Client(pub cipherblas::Client);

#[pymethods]
impl Client {
    #[staticmethod]
    fn generate(py: Python<'_>, plan: &Plan, threads: &Threads) -> PyResult<Self> {
        let plan = plan.0.clone();
        threads.run(py, move |_| cipherblas::Client::generate(&plan).map(Self))
    }

    #[staticmethod]
    fn read(py: Python<'_>, plan: &Plan, path: PathBuf, threads: &Threads) -> PyResult<Self> {
        let plan = plan.0.clone();
        threads.run(py, move |_| {
            cipherblas::Client::read_secret_key(&plan, open_unbuffered(&path)?).map(Self)
        })
    }

    #[staticmethod]
    fn reuse_file(py: Python<'_>, plan: &Plan, path: PathBuf, threads: &Threads) -> PyResult<Self> {
        let plan = plan.0.clone();
        threads.run(py, move |_| {
            cipherblas::Client::reuse_secret_key(&plan, open_unbuffered(&path)?).map(Self)
        })
    }

    fn reuse(&self, py: Python<'_>, plan: &Plan, threads: &Threads) -> PyResult<Self> {
        let client = self.0.clone();
        let plan = plan.0.clone();
        threads.run(py, move |_| client.reuse(&plan).map(Self))
    }

    fn save(&self, py: Python<'_>, path: PathBuf, threads: &Threads) -> PyResult<()> {
        let client = self.0.clone();
        threads.run(py, move |_| {
            let saved = client.save_secret_key(&path);
            saved.map_err(|error| at_path(&path, error))
        })
    }

    fn public_keys(&self) -> PublicKeys {
        PublicKeys(self.0.public_keys().clone())
    }
}

/// The policy that the keyword `bad_rows` names.
pub fn policy(bad_rows: &str) -> PyResult<BadRows> {
    match bad_rows {
        "refuse" => Ok(BadRows::Refuse),
        "skip" => Ok(BadRows::Skip),
        "clip" => Ok(BadRows::Clip),
        _ => Err(raised(Error::Invalid(
            "`bad_rows` takes refuse, skip or clip".into(),
        ))),
    }
}
