//! The framing of every file: a checksummed header, then checksummed blocks.
//!
//! `docs/files.md` gives the layout. The header keeps its size and checksum in every version, so
//! that a later file can be told from a damaged one.

use std::fmt;
use std::io::{self, Read, Seek, Write};

use zeroize::Zeroizing;

use crate::{Error, Fingerprint, Result};

/// The latest format version. A file has the first version in which its content can be written.
pub const VERSION: u16 = 2;

const MAGIC: &[u8; 8] = b"CIPHBLAS";
const CHECKSUM_BYTES: usize = 32;
const FIELD_BYTES: usize = MAGIC.len() + 2 + 1 + 32 + 32 + 32;
const PREFIX_BYTES: usize = 16;

/// The size of a file with this many blocks, whose payloads have this many bytes in all.
pub fn file_bytes(blocks: u64, payload_bytes: u64) -> u64 {
    let framing = (PREFIX_BYTES + CHECKSUM_BYTES) as u64;
    (FIELD_BYTES + CHECKSUM_BYTES) as u64 + blocks * framing + payload_bytes
}

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    /// A plan.
    Plan = 1,
    /// A client's secret key.
    SecretKey = 2,
    /// The keys that a client gives to others.
    PublicKeys = 3,
    /// An encrypted operand or result.
    Ciphertext = 4,
    /// A server's prepared plain operands.
    Prepared = 5,
    /// Any object of the scheme and matrix crates but a secret key. It belongs to no plan.
    Standalone = 6,
    /// Encrypted data that stays with the server, and that later plans can read.
    Kept = 7,
}

impl FileKind {
    fn from_tag(tag: u8) -> Option<Self> {
        [
            Self::Plan,
            Self::SecretKey,
            Self::PublicKeys,
            Self::Ciphertext,
            Self::Prepared,
            Self::Standalone,
            Self::Kept,
        ]
        .into_iter()
        .find(|&kind| kind as u8 == tag)
    }
}

impl fmt::Display for FileKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plan => "plan",
            Self::SecretKey => "secret key",
            Self::PublicKeys => "public key bundle",
            Self::Ciphertext => "ciphertext",
            Self::Prepared => "file of prepared weights",
            Self::Standalone => "file of a scheme crate",
            Self::Kept => "kept ciphertext",
        })
    }
}

/// The fields that open every file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// What follows.
    pub kind: FileKind,
    /// The plan that the object belongs to.
    pub plan: Fingerprint,
    /// The key that the object belongs to.
    pub key: Fingerprint,
    /// Tells apart ciphertexts under one key, so that their blocks cannot be mixed up.
    pub object: Fingerprint,
}

/// Starts the checksum of a block, which ties it to its file, its place and its last-block flag.
fn block_hasher(header: &blake3::Hash, index: u64, prefix: u64) -> Zeroizing<blake3::Hasher> {
    let mut hasher = Zeroizing::new(blake3::Hasher::new());
    hasher
        .update(header.as_bytes())
        .update(&index.to_le_bytes())
        .update(&prefix.to_le_bytes());
    hasher
}

/// Writes one object, block by block.
#[derive(Debug)]
pub struct Writer<W> {
    sink: W,
    header_checksum: blake3::Hash,
    index: u64,
}

impl<W: Write> Writer<W> {
    /// Writes the header of a file in format version 1, as keys and ciphertexts are.
    pub fn new(sink: W, header: &Header) -> Result<Self> {
        Self::with_version(sink, header, 1)
    }

    /// Writes the header of a file in this format version.
    pub fn with_version(mut sink: W, header: &Header, version: u16) -> Result<Self> {
        let fields = [
            &MAGIC[..],
            &version.to_le_bytes(),
            &[header.kind as u8],
            header.plan.as_bytes(),
            header.key.as_bytes(),
            header.object.as_bytes(),
        ]
        .concat();
        let header_checksum = blake3::hash(&fields);
        sink.write_all(&fields)?;
        sink.write_all(header_checksum.as_bytes())?;
        Ok(Self {
            sink,
            header_checksum,
            index: 0,
        })
    }

    /// Writes a block whose payload is `parts`, joined. The last block flushes the sink.
    pub fn block(&mut self, parts: &[&[u8]], last: bool) -> Result<()> {
        let len: u64 = parts.iter().map(|part| part.len() as u64).sum();
        let prefix = len << 1 | u64::from(last);
        // The complement lets a reader trust the length before it has seen the payload.
        self.sink
            .write_all(&[prefix.to_le_bytes(), (!prefix).to_le_bytes()].concat())?;
        let mut hasher = block_hasher(&self.header_checksum, self.index, prefix);
        for part in parts {
            hasher.update(part);
            self.sink.write_all(part)?;
        }
        self.sink.write_all(hasher.finalize().as_bytes())?;
        self.index += 1;
        if last {
            self.sink.flush()?;
        }
        Ok(())
    }
}

/// Reads one object, and not a byte past its end.
#[derive(Debug)]
pub struct Reader<R> {
    source: R,
    header: Header,
    version: u16,
    header_checksum: blake3::Hash,
    index: u64,
    payload_bytes: u64,
    finished: bool,
}

fn truncated() -> Error {
    Error::Damaged("the file is truncated; copy or make it again".into())
}

fn corrupt(part: impl fmt::Display) -> Error {
    Error::Damaged(format!(
        "the file is damaged: {part} fails its checksum; copy or make it again"
    ))
}

fn fill(source: &mut impl Read, bytes: &mut [u8]) -> Result<()> {
    source
        .read_exact(bytes)
        .map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => truncated(),
            _ => error.into(),
        })
}

fn read_array<const N: usize>(source: &mut impl Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    fill(source, &mut bytes)?;
    Ok(bytes)
}

impl<R: Read> Reader<R> {
    /// Reads and verifies the header.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] if the header is cut short, corrupt or not one of ours, and
    /// [`Error::Version`] if it is of a later format.
    pub fn new(mut source: R) -> Result<Self> {
        let mut fields = Vec::new();
        (&mut source)
            .take(FIELD_BYTES as u64)
            .read_to_end(&mut fields)?;
        if fields
            .iter()
            .zip(MAGIC)
            .any(|(found, expected)| found != expected)
        {
            return Err(Error::Damaged(
                "this is not a cipherblas file, or its first bytes are damaged".into(),
            ));
        }
        let header_checksum = blake3::Hash::from(read_array(&mut source)?);
        let mut rest = fields.get(MAGIC.len()..).ok_or_else(truncated)?;
        let version = u16::from_le_bytes(read_array(&mut rest)?);
        if blake3::hash(&fields) != header_checksum {
            return Err(match version {
                1..=VERSION => corrupt("its header"),
                _ => corrupt(format_args!(
                    "its header, which claims format version {version},"
                )),
            });
        }
        if version > VERSION {
            return Err(Error::Version {
                found: version,
                supported: VERSION,
            });
        }
        let [tag] = read_array(&mut rest)?;
        let kind = FileKind::from_tag(tag)
            .filter(|_| version > 0)
            .ok_or_else(|| Error::malformed("its kind or version is unknown"))?;
        let mut fingerprint = || read_array(&mut rest).map(Fingerprint::from_bytes);
        let header = Header {
            kind,
            plan: fingerprint()?,
            key: fingerprint()?,
            object: fingerprint()?,
        };
        Ok(Self {
            source,
            header,
            version,
            header_checksum,
            index: 0,
            payload_bytes: 0,
            finished: false,
        })
    }

    /// Reads the header, and refuses a file of any other kind.
    pub fn expecting(source: R, kind: FileKind) -> Result<Self> {
        Self::new(source)?.of_kind(kind)
    }

    /// Refuses a file of any other kind.
    pub fn of_kind(self, kind: FileKind) -> Result<Self> {
        let found = self.header.kind;
        if found != kind {
            return Err(Error::Mismatch(format!(
                "this is a {found}, but a {kind} is needed"
            )));
        }
        Ok(self)
    }

    /// The verified header.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The file's format version.
    pub fn version(&self) -> u16 {
        self.version
    }

    /// The size of the header and of the blocks read so far.
    pub fn bytes_read(&self) -> u64 {
        file_bytes(self.index, self.payload_bytes)
    }

    /// Whether the last block has been read.
    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// The next block's verified payload, which may have at most `max_bytes`.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] if the block is missing, cut short, corrupt or too long.
    pub fn block(&mut self, max_bytes: u64) -> Result<Vec<u8>> {
        let mut payload = Vec::new();
        self.block_into(max_bytes, &mut payload)?;
        Ok(payload)
    }

    /// Like [`block`](Self::block), for an object's only block. The payload is wiped on drop,
    /// and also when it fails to verify.
    pub fn only_block(&mut self, max_bytes: u64) -> Result<Zeroizing<Vec<u8>>> {
        let mut payload = Zeroizing::new(Vec::new());
        self.block_into(max_bytes, &mut payload)?;
        if !self.finished {
            return Err(Error::malformed("it has too many blocks"));
        }
        Ok(payload)
    }

    /// Verifies the next block without keeping it.
    pub fn skip_block(&mut self) -> Result<()> {
        let (len, mut hasher) = self.open_block()?;
        io::copy(&mut (&mut self.source).take(len), &mut *hasher)?;
        self.close_block(len, &hasher)
    }

    fn block_into(&mut self, max_bytes: u64, payload: &mut Vec<u8>) -> Result<()> {
        let (len, mut hasher) = self.open_block()?;
        if len > max_bytes {
            return Err(Error::malformed(format_args!(
                "block {} has {len} bytes, and at most {max_bytes} are expected",
                self.index
            )));
        }
        // Reserved pages cost nothing until the file really fills them.
        payload
            .try_reserve_exact(len.try_into().unwrap_or(usize::MAX))
            .map_err(io::Error::from)?;
        (&mut self.source).take(len).read_to_end(payload)?;
        hasher.update(payload);
        self.close_block(len, &hasher)
    }

    fn open_block(&mut self) -> Result<(u64, Zeroizing<blake3::Hasher>)> {
        if self.finished {
            return Err(Error::malformed("it has too few blocks"));
        }
        let prefix = u64::from_le_bytes(read_array(&mut self.source)?);
        if u64::from_le_bytes(read_array(&mut self.source)?) != !prefix {
            return Err(corrupt(format_args!("the length of block {}", self.index)));
        }
        self.finished = prefix & 1 == 1;
        Ok((
            prefix >> 1,
            block_hasher(&self.header_checksum, self.index, prefix),
        ))
    }

    fn close_block(&mut self, len: u64, hasher: &blake3::Hasher) -> Result<()> {
        // A short payload leaves no checksum to read, so truncation is reported here.
        if hasher.finalize() != read_array(&mut self.source)? {
            return Err(corrupt(format_args!("block {}", self.index)));
        }
        self.index += 1;
        self.payload_bytes += len;
        Ok(())
    }
}

impl<R: Read + Seek> Reader<R> {
    /// Moves past this many blocks without reading them. Their payloads have `payload_bytes` in all. If that is wrong,
    /// the next block fails its checksum.
    pub fn seek_past(&mut self, blocks: u64, payload_bytes: u64) -> Result<()> {
        let bytes = file_bytes(blocks, payload_bytes) - file_bytes(0, 0);
        self.source.seek_relative(bytes as i64)?;
        self.index += blocks;
        self.payload_bytes += payload_bytes;
        Ok(())
    }
}
