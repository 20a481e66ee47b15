//! Prepares plain operands, and evaluates.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::PathBuf;

use cipherblas::{Ciphertext, InputBlock, InputBlocks, Prepared, Result, ServerBuilder, Share};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::arrays::Values;
use crate::ciphertext::RowBlock;
use crate::files::{Source, at_path, store};
use crate::kept::Kept;
use crate::keys::PublicKeys;
use crate::plan::Plan;
use crate::threads::Threads;

/// The program derives the same key, so that its parts and ours can be joined.
const PARTS_CONTEXT: &str = "cipherblas versions of parts";

/// The row blocks that one process takes.
#[derive(FromPyObject)]
pub struct Portion {
    start: usize,
    stop: usize,
    /// It keeps the client from testing guesses against the hash of the plain operands.
    parts_key: Option<PyBackedBytes>,
}

impl Portion {
    fn blocks(&self) -> Range<usize> {
        self.start..self.stop
    }
}

/// A plan with its plain operands prepared.
#[pyclass(frozen, module = "cipherblas._native")]
#[derive(Clone)]
pub struct Server {
    plan: cipherblas::Plan,
    inner: cipherblas::Server,
    /// The hash of the plain operands.
    version: [u8; 32],
    notes: Vec<u8>,
    /// The column names for the first reply, or none.
    names: Vec<String>,
}

#[pymethods]
impl Server {
    /// Prepares the `plain` operands. With a `path`, it stores that work there, with the `notes`.
    #[staticmethod]
    fn prepare(
        py: Python<'_>,
        plan: &Plan,
        plain: Vec<(String, Values)>,
        notes: Vec<u8>,
        path: Option<PathBuf>,
        threads: &Threads,
    ) -> PyResult<Self> {
        let plan = plan.0.clone();
        threads.run(py, move |_| {
            let builder = builder(&plan, plain)?.with_notes(notes.clone());
            let version = builder.version()?;
            let inner = match path {
                Some(path) => {
                    let mut writer = BufWriter::new(File::create_new(path)?);
                    let server = builder.prepare_to(&mut writer)?;
                    writer.flush()?;
                    server
                }
                None => builder.prepare()?,
            };
            Ok(Self {
                plan,
                inner,
                version,
                notes,
                names: Vec::new(),
            })
        })
    }

    /// Maps the prepared operands at `path`, and checks any `plain` ones against them.
    #[staticmethod]
    fn map(
        py: Python<'_>,
        plan: &Plan,
        plain: Vec<(String, Values)>,
        path: PathBuf,
        threads: &Threads,
    ) -> PyResult<Self> {
        let plan = plan.0.clone();
        threads.run(py, move |_| {
            let prepared = Prepared::map(&plan, &path).map_err(|error| at_path(&path, error))?;
            Ok(Self {
                inner: builder(&plan, plain)?.prepare_from(&prepared)?,
                plan,
                version: prepared.version(),
                notes: prepared.notes().into(),
                names: Vec::new(),
            })
        })
    }

    fn notes(&self) -> &[u8] {
        &self.notes
    }

    fn with_names(&self, names: Vec<String>) -> Self {
        Self {
            names,
            ..self.clone()
        }
    }

    fn method(&self) -> String {
        self.inner.method().to_string()
    }

    /// Evaluates operands of one row block each.
    fn eval(
        &self,
        py: Python<'_>,
        keys: &PublicKeys,
        inputs: Vec<PyRef<'_, RowBlock>>,
        threads: &Threads,
    ) -> PyResult<RowBlock> {
        let inputs = Vec::from_iter(inputs.iter().flat_map(|input| input.0.clone()));
        self.run(py, keys, threads, move |own, keys| {
            own.named(own.inner.eval_all(keys, &inputs)?)
        })
    }

    /// Evaluates stored operands a row block at a time, and stores the reply.
    fn eval_stored(
        &self,
        py: Python<'_>,
        keys: &PublicKeys,
        inputs: Vec<Source>,
        portion: Option<Portion>,
        path: Option<PathBuf>,
        threads: &Threads,
    ) -> PyResult<Vec<u8>> {
        self.run(py, keys, threads, move |own, keys| {
            let readers = inputs.iter().map(|input| input.blocks(&own.plan));
            let readers = readers.collect::<Result<Vec<_>>>()?;
            let blocks = match &portion {
                Some(portion) => {
                    InputBlocks::share(readers, portion.blocks(), &own.keyed_version(portion))?
                }
                None => InputBlocks::new(readers)?,
            };
            store(path, |writer| {
                for block in blocks {
                    let replies = own.inner.eval_block_all(keys, &block?)?;
                    own.named(replies)?.write_to(writer)?;
                }
                Ok(())
            })
        })
    }

    /// Evaluates row block `index` from its span of each operand. The stored replies of all blocks make one file.
    fn eval_span(
        &self,
        py: Python<'_>,
        keys: &PublicKeys,
        index: usize,
        spans: Vec<PyBackedBytes>,
        threads: &Threads,
    ) -> PyResult<Vec<u8>> {
        self.run(py, keys, threads, move |own, keys| {
            let block =
                InputBlock::read_from(&own.plan, index, spans.iter().map(|span| &span[..]))?;
            let replies = own.named(own.inner.eval_block_all(keys, &block)?)?;
            store(None, |writer| replies.write_to(writer))
        })
    }

    /// Evaluates kept operands. It stores a partial sum, a kept result or a reply, as the plan has it.
    fn eval_kept(
        &self,
        py: Python<'_>,
        keys: &PublicKeys,
        inputs: Vec<(String, Kept)>,
        portion: Option<Portion>,
        path: Option<PathBuf>,
        threads: &Threads,
    ) -> PyResult<Vec<u8>> {
        self.run(py, keys, threads, move |own, keys| {
            let operands = Vec::from_iter(inputs.iter().map(|(name, kept)| (&name[..], &kept.0)));
            let version = portion.as_ref().map(|portion| own.keyed_version(portion));
            let share = portion
                .zip(version.as_ref())
                .map(|(portion, version)| Share {
                    blocks: portion.blocks(),
                    version,
                });
            let server = &own.inner;
            store(path, |writer| match &share {
                Some(share) if own.plan.sums_kept_rows() => {
                    server.sum_blocks_to(keys, &operands, share, writer)
                }
                None if own.plan.keeps_results() => server.keep_to(keys, &operands, writer),
                _ => server.answer_blocks(keys, &operands, share.as_ref(), |replies| {
                    own.named(replies)?.write_to(writer)
                }),
            })
        })
    }
}

impl Server {
    /// Runs `work` with a copy of this server that Ctrl-C cancels.
    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        keys: &PublicKeys,
        threads: &Threads,
        work: impl FnOnce(&Self, &cipherblas::PublicKeys) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let mut own = self.clone();
        let keys = keys.0.clone();
        threads.run(py, move |progress| {
            own.inner = own.inner.with_progress(progress);
            work(&own, &keys)
        })
    }

    fn named(&self, mut replies: Vec<Ciphertext>) -> Result<RowBlock> {
        if replies[0].shape().last() == Some(&self.names.len()) {
            replies[0] = replies[0].clone().with_columns(&self.names)?;
        }
        Ok(RowBlock(replies))
    }

    /// What the parts of one result must agree on.
    fn keyed_version(&self, portion: &Portion) -> [u8; 32] {
        let hash = match &portion.parts_key {
            Some(key) => blake3::keyed_hash(&blake3::derive_key(PARTS_CONTEXT, key), &self.version),
            None => blake3::hash(&self.version),
        };
        hash.into()
    }
}

fn builder(
    plan: &cipherblas::Plan,
    plain: Vec<(String, Values)>,
) -> Result<ServerBuilder<'static>> {
    let mut builder = cipherblas::Server::builder(plan);
    for (name, values) in plain {
        builder = builder.plain_owned(&name, values.0)?;
    }
    Ok(builder)
}
