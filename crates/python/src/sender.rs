//! Encrypts with the secret key, or with the public keys.

use std::ops::Range;
use std::path::PathBuf;

use cipherblas::Encryptor;
use cipherblas::ndarray::{Axis, Slice};
use pyo3::prelude::*;

use crate::arrays::Values;
use crate::ciphertext::RowBlock;
use crate::client::{Client, policy};
use crate::errors::raised;
use crate::files::store;
use crate::keys::PublicKeys;
use crate::plan::Plan;
use crate::threads::Threads;

/// How one encryption of an operand is cut into row blocks.
#[pyclass(frozen, module = "cipherblas._native")]
pub struct Cut(cipherblas::Cut);

#[pymethods]
impl Cut {
    #[new]
    fn new(plan: &Plan, name: &str, shape: Vec<usize>) -> PyResult<Self> {
        let cut = cipherblas::Cut::new(&plan.0, name, &shape);
        cut.map(Self).map_err(raised)
    }

    fn blocks(&self) -> usize {
        self.0.blocks().len()
    }

    /// The rows of each block but the last.
    fn block_rows(&self) -> usize {
        self.0.blocks().next().map_or(0, |rows| rows.len())
    }
}

#[derive(Clone)]
enum Key {
    Secret(cipherblas::Client),
    Public(Encryptor),
}

/// A key that encrypts, with its policy for bad rows. Only a secret one seals the `names` that it is given.
#[pyclass(frozen, module = "cipherblas._native")]
pub struct Sender(Key);

#[pymethods]
impl Sender {
    #[staticmethod]
    fn owner(client: &Client, bad_rows: &str) -> PyResult<Self> {
        Ok(Self(Key::Secret(client.0.with_bad_rows(policy(bad_rows)?))))
    }

    #[staticmethod]
    fn anyone(plan: &Plan, keys: &PublicKeys, bad_rows: &str) -> PyResult<Self> {
        let policy = policy(bad_rows)?;
        let encryptor = Encryptor::new(&plan.0, &keys.0).and_then(|own| own.with_bad_rows(policy));
        encryptor.map(Key::Public).map(Self).map_err(raised)
    }

    fn encrypt_block(
        &self,
        py: Python<'_>,
        cut: &Cut,
        index: usize,
        values: Values,
        names: Vec<String>,
        threads: &Threads,
    ) -> PyResult<RowBlock> {
        let key = self.0.clone();
        let cut = cut.0.clone();
        threads.run(py, move |progress| {
            let block = match key {
                Key::Secret(client) => {
                    let client = client.with_progress(progress);
                    client.seal_columns(client.encrypt_block(&cut, index, &values.0)?, &names)?
                }
                Key::Public(encryptor) => encryptor
                    .with_progress(progress)
                    .encrypt_block(&cut, index, &values.0)?,
            };
            Ok(RowBlock(vec![block]))
        })
    }

    /// Stores a kept part, and lists its bad rows.
    fn keep(
        &self,
        py: Python<'_>,
        name: String,
        values: Values,
        names: Vec<String>,
        path: Option<PathBuf>,
        threads: &Threads,
    ) -> PyResult<(Vec<u8>, Vec<usize>)> {
        let key = self.0.clone();
        threads.run(py, move |progress| {
            let Values(values) = values;
            let read = |rows: Range<usize>| {
                if values.ndim() == 0 {
                    return Ok(values.clone());
                }
                Ok(values.slice_axis(Axis(0), Slice::from(rows)).to_owned())
            };
            let shape = values.shape();
            let mut bad_rows = Vec::new();
            let bytes = store(path, |writer| {
                bad_rows = match key {
                    Key::Secret(client) => client
                        .with_progress(progress)
                        .keep_to(&name, shape, &names, read, writer)?,
                    Key::Public(encryptor) => encryptor
                        .with_progress(progress)
                        .keep_to(&name, shape, read, writer)?,
                };
                Ok(())
            })?;
            Ok((bytes, bad_rows))
        })
    }
}
