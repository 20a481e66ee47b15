//! The holder of a secret key. The key's bytes go only to a file, and never to the interpreter.

use std::path::PathBuf;

use cipherblas::{BadRows, Error};
use pyo3::prelude::*;

use crate::errors::raised;
use crate::files::at_path;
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
        threads.run(py, move |progress| {
            cipherblas::Client::generate_with_progress(&plan, progress).map(Self)
        })
    }

    #[staticmethod]
    fn read(py: Python<'_>, plan: &Plan, path: PathBuf, threads: &Threads) -> PyResult<Self> {
        let plan = plan.0.clone();
        threads.run(py, move |_| {
            cipherblas::Client::open_secret_key(&plan, path).map(Self)
        })
    }

    #[staticmethod]
    fn reuse_file(py: Python<'_>, plan: &Plan, path: PathBuf, threads: &Threads) -> PyResult<Self> {
        let plan = plan.0.clone();
        threads.run(py, move |progress| {
            cipherblas::Client::reuse_key_file(&plan, path, progress).map(Self)
        })
    }

    fn reuse(&self, py: Python<'_>, plan: &Plan, threads: &Threads) -> PyResult<Self> {
        let client = self.0.clone();
        let plan = plan.0.clone();
        threads.run(py, move |progress| {
            client.with_progress(progress).reuse(&plan).map(Self)
        })
    }

    fn with_private_result(&self) -> Self {
        Self(self.0.with_private_result())
    }

    /// Writes the key to `draft`, and any count beside the `target` that the draft will be renamed to.
    fn save(
        &self,
        py: Python<'_>,
        draft: PathBuf,
        target: PathBuf,
        threads: &Threads,
    ) -> PyResult<()> {
        let client = self.0.clone();
        threads.run(py, move |_| {
            client.save_count_beside(target)?;
            let saved = client.save_secret_key(&draft);
            saved.map_err(|error| at_path(&draft, error))
        })
    }

    fn fingerprint(&self) -> String {
        self.0.fingerprint().to_string()
    }

    fn public_keys(&self, py: Python<'_>, threads: &Threads) -> PyResult<PublicKeys> {
        let client = self.0.clone();
        threads.run(py, move |progress| {
            let client = client.with_progress(progress);
            client.try_public_keys().cloned().map(PublicKeys)
        })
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
