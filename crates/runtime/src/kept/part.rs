//! One part of kept data: a description, and then one block of the file for each block of rows.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use cipherblas_base::container::{self, FileKind, Header, Reader, Writer};
use cipherblas_base::{Entropy, Error, Fingerprint, Result};
use cipherblas_ir::encode;
use cipherblas_program::kept::Geometry;
use cipherblas_program::value::Piece;

use crate::kept_description::{KeptDescription, Kind, Partial};
use crate::plan::Plan;

/// The first format version that has kept files.
const VERSION: u16 = 2;

#[derive(Clone)]
pub(super) struct Part {
    pub(super) header: Header,
    pub(super) description: Arc<KeptDescription>,
    pub(super) geometry: Geometry,
    blocks: Storage,
}

#[derive(Clone)]
enum Storage {
    Memory(Arc<[Arc<Piece>]>),
    /// The file is opened for each block, so that a table may have more parts than a process may have open files.
    File {
        path: Arc<Path>,
        start: u64,
    },
}

/// Opens the next object of a stream, or gives `None` if the stream has ended before its first byte.
pub(crate) fn next_reader<R: Read>(mut source: R) -> Result<Option<Reader<impl Read>>> {
    let mut first_byte = Vec::new();
    if (&mut source).take(1).read_to_end(&mut first_byte)? == 0 {
        return Ok(None);
    }
    Reader::new(std::io::Cursor::new(first_byte).chain(source)).map(Some)
}

fn read_description(reader: &mut Reader<impl Read>) -> Result<KeptDescription> {
    match reader.header().kind {
        FileKind::Kept if reader.version() >= VERSION => KeptDescription::read_from(reader),
        FileKind::Kept => Err(Error::malformed("its version has no kept data")),
        FileKind::Ciphertext => Err(Error::Mismatch(
            "this ciphertext serves only the plan that it was made for; to use it again, make it under a plan with --keep".into(),
        )),
        found => Err(Error::Mismatch(format!("this is a {found}, but a {} is needed", FileKind::Kept))),
    }
}

impl Part {
    fn new(header: Header, description: KeptDescription, blocks: Storage) -> Result<Self> {
        Ok(Self {
            header,
            geometry: description.geometry()?,
            description: Arc::new(description),
            blocks,
        })
    }

    /// What it says of itself, if it is a partial sum.
    pub(super) fn partial(&self) -> Option<Partial> {
        match self.description.kind {
            Kind::Partial(partial) => Some(partial),
            _ => None,
        }
    }

    /// Reads a whole part into memory.
    pub(super) fn read_from(mut reader: Reader<impl Read>) -> Result<Self> {
        let description = read_description(&mut reader)?;
        let mut part = Self::new(
            *reader.header(),
            description,
            Storage::Memory(Arc::default()),
        )?;
        let blocks =
            (0..part.geometry.block_count()).map(|block| part.read_block(&mut reader, block));
        part.blocks = Storage::Memory(blocks.collect::<Result<_>>()?);
        Ok(part)
    }

    /// Reads only the descriptions of the parts in a file.
    pub(super) fn all_in(path: &Path) -> Result<Vec<Self>> {
        let mut file = File::open(path)?;
        let end = file.metadata()?.len();
        let path = Arc::<Path>::from(std::path::absolute(path)?);
        let mut parts = Vec::new();
        let mut start = 0;
        while start < end {
            file.seek(SeekFrom::Start(start))?;
            let mut reader = Reader::new(&mut file)?;
            let description = read_description(&mut reader)?;
            let part = Self::new(
                *reader.header(),
                description,
                Storage::File {
                    path: path.clone(),
                    start,
                },
            )?;
            let blocks = part.geometry.block_count() as u64;
            let data = container::file_bytes(blocks, blocks * part.geometry.block_bytes())
                - container::file_bytes(0, 0);
            start += reader.bytes_read() + data;
            parts.push(part);
        }
        if start > end {
            return Err(Error::Damaged(
                "the file is truncated; copy or make it again".into(),
            ));
        }
        Ok(parts)
    }

    fn read_block(&self, reader: &mut Reader<impl Read>, block: usize) -> Result<Arc<Piece>> {
        let bytes = reader.block(self.geometry.block_bytes())?;
        let is_last = block + 1 == self.geometry.block_count();
        if bytes.len() as u64 != self.geometry.block_bytes() || reader.is_finished() != is_last {
            return Err(Error::malformed(
                "its blocks are not those that it describes",
            ));
        }
        Ok(Arc::new(Piece {
            bytes,
            is_seeded: self.description.is_seeded,
        }))
    }

    /// One block, whose checksum holds.
    pub(super) fn block(&self, block: usize) -> Result<Arc<Piece>> {
        let (path, start) = match &self.blocks {
            Storage::Memory(blocks) => return Ok(blocks[block].clone()),
            Storage::File { path, start } => (path, *start),
        };
        let read = || {
            let mut file = File::open(path)?;
            file.seek(SeekFrom::Start(start))?;
            let mut reader = Reader::new(file)?;
            if *reader.header() != self.header {
                return Err(Error::Mismatch(
                    "the file has been replaced since it was opened".into(),
                ));
            }
            reader.skip_block()?;
            reader.seek_past(block as u64, block as u64 * self.geometry.block_bytes())?;
            self.read_block(&mut reader, block)
        };
        read().map_err(|error| error.labelled(path.display()))
    }

    pub(super) fn write_to(&self, sink: impl Write) -> Result<()> {
        let mut writer = PartWriter::with_header(sink, &self.header, &self.description)?;
        (0..self.geometry.block_count())
            .try_for_each(|block| writer.block(&self.block(block)?.bytes))
    }
}

/// Writes one part, block by block.
pub(super) struct PartWriter<W> {
    writer: Writer<W>,
    blocks_left: usize,
}

impl<W: Write> PartWriter<W> {
    /// Starts a part that this `plan` has made under this `key`. It gets a new random name.
    pub(super) fn new(
        sink: W,
        plan: &Plan,
        key: Fingerprint,
        description: &KeptDescription,
    ) -> Result<Self> {
        let object = Fingerprint::from_bytes(*Entropy::from_os()?.seed());
        Self::with_header(
            sink,
            &Header {
                kind: FileKind::Kept,
                plan: plan.fingerprint(),
                key,
                object,
            },
            description,
        )
    }

    fn with_header(sink: W, header: &Header, description: &KeptDescription) -> Result<Self> {
        let mut writer = Writer::with_version(sink, header, VERSION)?;
        writer.block(&[&encode(description)?], false)?;
        Ok(Self {
            writer,
            blocks_left: description.geometry()?.block_count(),
        })
    }

    pub(super) fn block(&mut self, bytes: &[u8]) -> Result<()> {
        self.blocks_left -= 1;
        self.writer.block(&[bytes], self.blocks_left == 0)
    }
}
