//! Bytes that wait: in memory while they are few, and otherwise in a temporary file that has no name.

use std::io::{self, BufReader, Read, Seek, Write};

use axum::body::Bytes;
use tempfile::SpooledTempFile;
use tokio::task::spawn_blocking;

/// A longer spool goes to a file.
const MEMORY_BYTES: u64 = 1 << 20;

pub(super) struct Spool {
    file: SpooledTempFile,
    len: u64,
}

impl Spool {
    pub(super) fn new() -> Self {
        Self {
            file: SpooledTempFile::new(MEMORY_BYTES as usize),
            len: 0,
        }
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn is_in_memory(&self) -> bool {
        self.len <= MEMORY_BYTES
    }

    /// Adds `bytes` without blocking an async thread on the disk.
    pub(super) async fn append(mut self, bytes: Bytes) -> io::Result<Self> {
        if self.len + bytes.len() as u64 <= MEMORY_BYTES {
            return self.write_all(&bytes).map(|()| self);
        }
        spawn_blocking(move || self.write_all(&bytes).map(|()| self)).await?
    }

    /// Reads from the first byte.
    pub(super) fn into_reader(mut self) -> io::Result<SpoolReader> {
        self.file.rewind()?;
        Ok(BufReader::new(self.file))
    }
}

pub(super) type SpoolReader = BufReader<SpooledTempFile>;

/// The next `count` bytes of a spool.
pub(super) fn read_chunk(reader: &mut SpoolReader, count: u64) -> io::Result<Bytes> {
    let mut chunk = vec![0; count as usize];
    reader.read_exact(&mut chunk)?;
    Ok(chunk.into())
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.len += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
