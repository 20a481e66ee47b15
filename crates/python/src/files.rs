//! Where stored objects come from and go to: bytes in memory, or a file.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Cursor, Read, Seek, Write};
use std::path::{Path, PathBuf};

use cipherblas::{BlockReader, Error, Plan, Result};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

pub trait Stream: Read + Seek {}

impl<T: Read + Seek> Stream for T {}

/// A stored object. Python's `bytes` cannot change, so they are not copied.
#[derive(FromPyObject)]
pub enum Source {
    Bytes(PyBackedBytes),
    File(PathBuf),
}

impl Source {
    pub fn open(&self) -> Result<Box<dyn Stream + '_>> {
        Ok(match self {
            Self::Bytes(bytes) => Box::new(Cursor::new(bytes)),
            Self::File(path) => Box::new(open(path)?),
        })
    }

    /// Reads one object with `read`, and refuses anything after it.
    pub fn read<T>(&self, read: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
        let mut stream = self.open()?;
        let object = read(&mut stream)?;
        if stream.read(&mut [0])? > 0 {
            return Err(Error::Damaged(
                "the file is damaged: more bytes follow its end".into(),
            ));
        }
        Ok(object)
    }

    pub fn blocks(&self, plan: &Plan) -> Result<BlockReader<Box<dyn Stream + '_>>> {
        let label = match self {
            Self::Bytes(_) => "the ciphertext".into(),
            Self::File(path) => path.display().to_string(),
        };
        BlockReader::new(plan, label, self.open()?)
    }
}

fn open(path: &Path) -> Result<BufReader<File>> {
    open_unbuffered(path).map(BufReader::new)
}

/// Opens a file with no buffer, which would keep a copy of a secret.
pub fn open_unbuffered(path: &Path) -> Result<File> {
    File::open(path).map_err(|cause| at_path(path, cause.into()))
}

/// Adds the `path` to a failure of the file system.
pub fn at_path(path: &Path, error: Error) -> Error {
    let Error::Io(cause) = error else {
        return error;
    };
    io::Error::new(cause.kind(), format!("{}: {cause}", path.display())).into()
}

/// Writes to a new file and returns no bytes, or returns the bytes if there is no `path`.
pub fn store(
    path: Option<PathBuf>,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(path) = path {
        let mut writer = BufWriter::new(File::create_new(path)?);
        write(&mut writer)?;
        writer.flush()?;
    } else {
        write(&mut bytes)?;
    }
    Ok(bytes)
}
