//! Encrypted operands and replies. A table of one row block is held loaded, and a taller one as it is stored.

use std::io::Write;
use std::path::PathBuf;

use cipherblas::{Ciphertext, Parts, Result};
use pyo3::prelude::*;

use crate::files::{Source, store};
use crate::plan::Plan;
use crate::threads::Threads;

/// One row block of an operand, or of every reply of an evaluation. It is never empty.
#[pyclass(frozen, module = "cipherblas._native")]
#[derive(Clone)]
pub struct RowBlock(pub Vec<Ciphertext>);

impl RowBlock {
    pub fn write_to(&self, writer: &mut dyn Write) -> Result<()> {
        self.0.iter().try_for_each(|own| own.write_to(&mut *writer))
    }
}

#[pymethods]
impl RowBlock {
    fn write(&self, py: Python<'_>, path: Option<PathBuf>, threads: &Threads) -> PyResult<Vec<u8>> {
        let block = self.clone();
        threads.run(py, move |_| store(path, |writer| block.write_to(writer)))
    }

    fn operand(&self) -> Option<&str> {
        self.0[0].operand()
    }

    fn shape(&self) -> &[usize] {
        self.0[0].shape()
    }

    fn bad_rows(&self) -> &[usize] {
        self.0[0].bad_rows()
    }
}

/// What the file of a table in several row blocks says about itself.
#[derive(IntoPyObject)]
pub struct TallFacts {
    operand: Option<String>,
    shape: Vec<usize>,
    blocks: usize,
    /// The first byte of each row block in this file, and the one after its last.
    spans: Vec<(u64, u64)>,
}

#[derive(IntoPyObject)]
pub enum Read {
    Short(RowBlock),
    Tall(TallFacts),
}

/// Loads a table of one row block, or describes a taller one. With `verify`, it checks all data of that too.
#[pyfunction]
pub fn read_ciphertext(
    py: Python<'_>,
    plan: &Plan,
    source: Source,
    verify: bool,
    threads: &Threads,
) -> PyResult<Read> {
    let plan = plan.0.clone();
    threads.run(py, move |progress| {
        let reader = source.blocks(&plan)?;
        if reader.total() == 1 {
            let count = reader.operand().map_or(plan.replies(), |_| 1);
            let all = source.read(|stream| {
                let each = (0..count).map(|_| Ciphertext::read_from(&plan, &mut *stream));
                each.collect()
            })?;
            return Ok(Read::Short(RowBlock(all)));
        }
        if verify {
            for block in source.blocks(&plan)? {
                block?;
                progress.advance(0)?;
            }
        }
        Ok(Read::Tall(TallFacts {
            operand: reader.operand().map(Into::into),
            shape: reader.shape().into(),
            blocks: reader.total(),
            spans: Vec::from_iter(reader.spans()?.iter().map(|span| (span.start, span.end))),
        }))
    })
}

/// Stores the `parts` of one result as a whole one.
#[pyfunction]
pub fn join_parts(
    py: Python<'_>,
    plan: &Plan,
    parts: Vec<Source>,
    path: Option<PathBuf>,
    threads: &Threads,
) -> PyResult<Vec<u8>> {
    let plan = plan.0.clone();
    threads.run(py, move |_| {
        let readers = parts.iter().map(|part| part.blocks(&plan));
        let parts = Parts::new(readers.collect::<Result<Vec<_>>>()?)?;
        store(path, |writer| parts.write_to(writer))
    })
}
