//! The bytes of a table, which are read several times.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use cipherblas::Limits;
use flate2::read::MultiGzDecoder;

/// The name that stands for standard input.
pub const STDIN: &str = "-";
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// Readers take it boxed, so that each is compiled once.
pub trait Seekable: Read + Seek + Send {}
impl<T: Read + Seek + Send> Seekable for T {}

/// A file or a pipe, which may be compressed by gzip.
#[derive(Clone)]
pub struct Input {
    origin: Origin,
    is_gzip: bool,
    most_bytes: u64,
}

#[derive(Clone)]
enum Origin {
    File(PathBuf),
    Memory(Shared),
}

#[derive(Clone)]
struct Shared(Arc<Vec<u8>>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Input {
    /// A pipe can be read only once, so it is held in memory.
    pub fn open(path: &Path, limits: Limits) -> Result<Self> {
        let most = limits.file_bytes.min(limits.memory_bytes);
        let origin = if path == Path::new(STDIN) {
            in_memory(io::stdin(), most)?
        } else if path.is_file() {
            Origin::File(path.into())
        } else {
            in_memory(File::open(path)?, most)?
        };
        let mut input = Self {
            origin,
            is_gzip: false,
            most_bytes: limits.file_bytes,
        };
        input.is_gzip = input.start()?.starts_with(GZIP_MAGIC);
        Ok(input)
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self {
            origin: Origin::Memory(Shared(Arc::new(bytes.into()))),
            is_gzip: false,
            most_bytes: u64::MAX,
        }
    }

    fn stored(&self) -> io::Result<Box<dyn Seekable>> {
        Ok(match &self.origin {
            Origin::File(path) => Box::new(File::open(path)?),
            Origin::Memory(bytes) => Box::new(Cursor::new(bytes.clone())),
        })
    }

    /// The first few bytes, which tell the format.
    pub fn start(&self) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        self.unlimited()?.take(16).read_to_end(&mut start)?;
        Ok(start)
    }

    fn unlimited(&self) -> io::Result<Box<dyn Read>> {
        let stored = self.stored()?;
        Ok(if self.is_gzip {
            Box::new(MultiGzDecoder::new(stored))
        } else {
            stored
        })
    }

    /// All bytes in order, up to the limit on files.
    pub fn stream(&self) -> Result<Box<dyn Read>> {
        let len = self.stored()?.seek(io::SeekFrom::End(0))?;
        let most = self.most_bytes;
        ensure!(
            len <= most,
            "the file has {len} bytes, and the limit is {most}; raise --limit file"
        );
        Ok(Box::new(Capped {
            input: self.unlimited()?,
            most,
            seen: 0,
        }))
    }

    /// All bytes in any order. A compressed file is unpacked into memory for that.
    pub fn seekable(mut self, limits: Limits) -> Result<Box<dyn Seekable>> {
        if self.is_gzip {
            self.origin = in_memory(self.stream()?, limits.memory_bytes)?;
        }
        Ok(self.stored()?)
    }
}

fn in_memory(input: impl Read, most: u64) -> Result<Origin> {
    let mut bytes = Vec::new();
    Capped {
        input,
        most,
        seen: 0,
    }
    .read_to_end(&mut bytes)?;
    Ok(Origin::Memory(Shared(Arc::new(bytes))))
}

/// Fails where `Read::take` would end early, which would lose rows in silence.
struct Capped<R> {
    input: R,
    most: u64,
    seen: u64,
}

impl<R: Read> Read for Capped<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.input.read(buffer)?;
        self.seen += len as u64;
        if self.seen > self.most {
            let most = self.most;
            return Err(io::Error::other(format!(
                "the data passes {most} bytes; raise --limit file or --limit memory"
            )));
        }
        Ok(len)
    }
}
