//! The bytes of a table.

use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::path::Path;

use anyhow::{Result, ensure};
use cipherblas::Limits;

/// Bytes that can be read more than once. Readers take it boxed, so that each is compiled once.
pub trait Input: Read + Seek {}
impl<T: Read + Seek> Input for T {}

/// Opens a file or a pipe. A pipe cannot seek, so it is held in memory.
pub fn open(path: &Path, limits: Limits) -> Result<Box<dyn Input>> {
    let file = File::open(path)?;
    if path.is_file() {
        return Ok(Box::new(file));
    }
    let most = limits.file_bytes;
    let mut bytes = Vec::new();
    file.take(most.saturating_add(1)).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= most,
        "the pipe passes {most} bytes; raise --limit file"
    );
    Ok(Box::new(Cursor::new(bytes)))
}
