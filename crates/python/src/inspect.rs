//! What a file says about itself.

use std::path::PathBuf;

use cipherblas::FileKind;
use pyo3::prelude::*;

use crate::errors::raised;
use crate::files::{Source, open_unbuffered};
use crate::limits::Limits;
use crate::threads::Threads;

#[derive(IntoPyObject)]
pub struct FileFacts {
    kind: &'static str,
    version: u16,
    size: u64,
    plan: String,
    key: Option<String>,
    operand: Option<String>,
    shape: Option<Vec<usize>>,
    columns: Vec<String>,
    blocks: Option<usize>,
    part: Option<(usize, usize)>,
}

/// Describes a file, and verifies its checksums.
#[pyfunction]
pub fn inspect(
    py: Python<'_>,
    source: Source,
    limits: Limits,
    threads: &Threads,
) -> PyResult<FileFacts> {
    threads.run(py, move |_| {
        let info = match &source {
            Source::Bytes(bytes) => cipherblas::inspect(&bytes[..], limits.0)?,
            Source::File(path) => cipherblas::inspect(open_unbuffered(path)?, limits.0)?,
        };
        Ok(FileFacts {
            kind: name_of(info.kind),
            version: info.version,
            size: info.bytes,
            plan: info.plan_fingerprint.to_string(),
            key: info.key_fingerprint.map(|key| key.to_string()),
            operand: info.operand,
            shape: info.shape,
            columns: info.columns,
            blocks: info.blocks,
            part: info.part.map(|part| (part.start, part.end)),
        })
    })
}

/// The kind of a file, from its header alone.
#[pyfunction]
pub fn file_kind(path: PathBuf) -> PyResult<&'static str> {
    let kind = open_unbuffered(&path).and_then(cipherblas::file_kind);
    kind.map(name_of).map_err(raised)
}

fn name_of(kind: FileKind) -> &'static str {
    match kind {
        FileKind::Plan => "plan",
        FileKind::SecretKey => "secret key",
        FileKind::PublicKeys => "public keys",
        FileKind::Ciphertext => "ciphertext",
        FileKind::Prepared => "prepared",
        FileKind::Kept => "kept",
        _ => "other",
    }
}
