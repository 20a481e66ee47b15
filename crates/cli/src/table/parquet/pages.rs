//! The pages of a column. The `parquet` crate unpacks zstd only through a C library, so that is done here.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow, ensure};
use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, get_column_reader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::{ChunkReader, Length, SerializedPageReader};
use ruzstd::decoding::StreamingDecoder;

use crate::table::input::Seekable;

pub const DAMAGED: &str = "this is not a whole Parquet file";
/// Writers keep a page near 1 MB. A larger one than this is refused as a bomb.
const MOST_PAGE_BYTES: u64 = 1 << 28;

/// Runs a step of the decoder, which can panic on damaged bytes. Its messages may quote data, so they are dropped.
pub fn guarded<T>(step: impl FnOnce() -> ParquetResult<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(step))
        .ok()
        .and_then(ParquetResult::ok)
        .ok_or_else(|| anyhow!(DAMAGED))
}

pub struct File {
    pub bytes: Arc<Shared>,
    pub metadata: ParquetMetaData,
}

impl File {
    /// The reader of one column in one row group.
    pub fn column(&self, group: usize, column: usize) -> Result<ColumnReader> {
        let group = self.metadata.row_group(group);
        let chunk = group.column(column);
        let codec = chunk.compression();
        ensure!(
            !matches!(codec, Compression::BROTLI(_) | Compression::LZO),
            "the file is compressed by Brotli or LZO; save it with snappy, zstd, gzip or lz4"
        );
        guarded(|| {
            let open = |chunk| {
                SerializedPageReader::new(
                    self.bytes.clone(),
                    chunk,
                    group.num_rows() as usize,
                    None,
                )
            };
            let pages: Box<dyn PageReader> = if matches!(codec, Compression::ZSTD(_)) {
                let as_stored = chunk
                    .clone()
                    .into_builder()
                    .set_compression(Compression::UNCOMPRESSED)
                    .build()?;
                Box::new(Zstd(open(&as_stored)?))
            } else {
                Box::new(open(chunk)?)
            };
            Ok(get_column_reader(chunk.column_descr_ptr(), pages))
        })
    }
}

/// One input that all columns read from.
pub struct Shared {
    input: Arc<Mutex<Box<dyn Seekable>>>,
    len: u64,
}

impl Shared {
    pub fn new(mut input: Box<dyn Seekable>) -> io::Result<Self> {
        Ok(Self {
            len: input.seek(SeekFrom::End(0))?,
            input: Arc::new(Mutex::new(input)),
        })
    }
}

/// A reader of a [`Shared`] input, with a position of its own.
pub struct Position {
    input: Arc<Mutex<Box<dyn Seekable>>>,
    offset: u64,
}

impl Read for Position {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut input = self.input.lock().unwrap_or_else(PoisonError::into_inner);
        input.seek(SeekFrom::Start(self.offset))?;
        let len = input.read(buffer)?;
        self.offset += len as u64;
        Ok(len)
    }
}

impl Length for Shared {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for Shared {
    type T = BufReader<Position>;

    fn get_read(&self, offset: u64) -> ParquetResult<Self::T> {
        let input = self.input.clone();
        Ok(BufReader::new(Position { input, offset }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        if start.saturating_add(length as u64) > self.len {
            return Err(ParquetError::EOF(DAMAGED.into()));
        }
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// Pages that are read as they are stored, and then unpacked.
struct Zstd(SerializedPageReader<Shared>);

impl PageReader for Zstd {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        let mut page = self.0.get_next_page()?;
        match &mut page {
            Some(Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }) => unpack(buf, 0)?,
            // In this kind of page, the levels come first and are not compressed.
            Some(Page::DataPageV2 {
                buf,
                def_levels_byte_len,
                rep_levels_byte_len,
                is_compressed: true,
                ..
            }) => unpack(
                buf,
                *def_levels_byte_len as usize + *rep_levels_byte_len as usize,
            )?,
            _ => {}
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.0.skip_next_page()
    }
}

impl Iterator for Zstd {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

/// Unpacks all of a page but its first `kept` bytes.
fn unpack(page: &mut Bytes, kept: usize) -> ParquetResult<()> {
    let damaged = || ParquetError::General(DAMAGED.into());
    let (start, mut packed) = page.split_at_checked(kept).ok_or_else(damaged)?;
    let mut unpacked = start.to_vec();
    while !packed.is_empty() {
        let frame = StreamingDecoder::new(&mut packed).map_err(|_| damaged())?;
        frame.take(MOST_PAGE_BYTES).read_to_end(&mut unpacked)?;
        if unpacked.len() as u64 >= MOST_PAGE_BYTES {
            return Err(damaged());
        }
    }
    *page = unpacked.into();
    Ok(())
}
