//! A server's prepared operands in a file, which is mapped and not read.
//!
//! It is a cache, so no later release needs to open it. After the usual header and one block come the arrays of the
//! ops, and then a fast checksum of those.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use cipherblas_base::container::{self, FileKind, Header, Reader, Writer};
use cipherblas_base::{Error, Fingerprint, Result};
use cipherblas_formula::values::Values;
use cipherblas_ir::{decode, encode};
use cipherblas_kernels::{ArrayReader, ArrayWriter};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use crate::plan::Plan;

/// It changes whenever an op stores its arrays in another way.
const LAYOUT: u32 = 1;

const CHECKSUM_BYTES: usize = size_of::<u128>();

const MOST_CONTENTS_BYTES: u64 = 1 << 24;

/// What wrote a file. The arrays suit only the same.
fn maker() -> String {
    let order = if cfg!(target_endian = "little") {
        "little"
    } else {
        "big"
    };
    format!(
        "{}, layout {LAYOUT}, {}-bit {order}-endian",
        env!("CARGO_PKG_VERSION"),
        usize::BITS
    )
}

/// What a file says of the operands that it was prepared from.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Contents {
    /// For each operand, a hash of its values if it is plain.
    digests: Vec<Option<[u8; 32]>>,
    /// The rows of the plan's index.
    pub(crate) count: Option<usize>,
    pub(crate) notes: Vec<u8>,
}

impl Contents {
    pub(crate) fn of(plain: &Values, notes: Vec<u8>) -> Result<Self> {
        Ok(Self {
            digests: digests(plain),
            count: plain.count()?,
            notes,
        })
    }

    pub(crate) fn version(&self) -> [u8; 32] {
        blake3::hash(Vec::from_iter(self.digests.iter().flatten().copied()).as_flattened()).into()
    }
}

/// A hash of each operand that has been given. The plan fixes its shape but for its rows.
fn digests(plain: &Values) -> Vec<Option<[u8; 32]>> {
    let digest = |operand: usize| {
        let mut hasher = blake3::Hasher::new();
        let mut pending = Vec::new();
        plain.given(operand)?.iter().for_each(|value| {
            // -0 hashes as 0, so that the format of a table does not matter.
            pending.push((value + 0.0).to_le_bytes());
            if pending.len() == 4096 {
                hasher.update(pending.as_flattened());
                pending.clear();
            }
        });
        Some(hasher.update(pending.as_flattened()).finalize().into())
    };
    (0..plain.source.statement.operands.len())
        .map(digest)
        .collect()
}

/// Passes bytes on to a sink, and sums them.
struct Summing<W> {
    sink: W,
    hasher: XxHash3_128,
}

impl<W: Write> Write for Summing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.sink.write(bytes)?;
        self.hasher.write(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

/// Writes a whole file, whose arrays come from `prepare`.
pub(crate) fn write<T>(
    plan: &Plan,
    contents: &Contents,
    mut sink: &mut dyn Write,
    prepare: impl FnOnce(&mut ArrayWriter) -> Result<T>,
) -> Result<T> {
    let header = Header {
        kind: FileKind::Prepared,
        plan: plan.fingerprint(),
        key: Fingerprint::NONE,
        object: Fingerprint::of(maker().as_bytes()),
    };
    let block = encode(contents)?;
    Writer::with_version(&mut sink, &header, container::VERSION)?.block(&[&block], true)?;
    let mut arrays = Summing {
        sink,
        hasher: XxHash3_128::new(),
    };
    let start = container::file_bytes(1, block.len() as u64) as usize;
    let prepared = prepare(&mut ArrayWriter::new(&mut arrays, start))?;
    arrays
        .sink
        .write_all(&arrays.hasher.finish_128().to_le_bytes())?;
    arrays.sink.flush()?;
    Ok(prepared)
}

fn damaged() -> Error {
    Error::Damaged("the prepared weights are damaged or cut short; prepare them again".into())
}

/// Reads the arrays of a file to its end, and gives their size with the checksum's.
pub(crate) fn verify_arrays(mut source: impl Read) -> Result<u64> {
    let mut hasher = XxHash3_128::new();
    let mut pending = Vec::new();
    let mut bytes = 0;
    while let read @ 1.. = (&mut source).take(1 << 20).read_to_end(&mut pending)? {
        bytes += read as u64;
        hasher.write(
            pending
                .drain(..pending.len().saturating_sub(CHECKSUM_BYTES))
                .as_slice(),
        );
    }
    if pending == hasher.finish_128().to_le_bytes() {
        Ok(bytes)
    } else {
        Err(damaged())
    }
}

/// A file of prepared plain operands that has been mapped into memory and checked. Processes that map one file
/// share its memory.
///
/// [`ServerBuilder::prepare_to`](crate::ServerBuilder::prepare_to) writes such a file, and
/// [`prepare_from`](crate::ServerBuilder::prepare_from) uses it. It gives the operands away, so keep it as secret.
#[derive(Clone)]
pub struct Prepared {
    plan: Fingerprint,
    pub(crate) contents: Contents,
    pub(crate) arrays: ArrayReader,
}

impl Prepared {
    /// Maps the file at `path`, and reads it once for its checksum. While a server uses it, replace it only by
    /// renaming another file over it.
    ///
    /// # Errors
    ///
    /// It refuses a file that is damaged, of another kind or plan, or from another release.
    pub fn map(plan: &Plan, path: impl AsRef<Path>) -> Result<Self> {
        if !path.as_ref().metadata()?.is_file() {
            return Err(Error::Invalid(
                "prepared weights are mapped, so they must be an ordinary file".into(),
            ));
        }
        let mut arrays = ArrayReader::map(&File::open(path)?)?;
        let mut reader = Reader::expecting(arrays.rest(), FileKind::Prepared)?;
        let header = *reader.header();
        plan.check_owns(FileKind::Prepared, header.plan)?;
        if header.object != Fingerprint::of(maker().as_bytes()) {
            return Err(Error::Mismatch(
                "these weights were prepared by another release or for another kind of machine; prepare them again".into(),
            ));
        }
        let contents = decode(&reader.only_block(MOST_CONTENTS_BYTES)?)?;
        arrays.skip(reader.bytes_read() as usize)?;
        let (body, checksum) = arrays.rest().split_last_chunk().ok_or_else(damaged)?;
        if XxHash3_128::oneshot(body) != u128::from_le_bytes(*checksum) {
            return Err(damaged());
        }
        Ok(Self {
            plan: header.plan,
            contents,
            arrays,
        })
    }

    /// Refuses this file for another plan, or if an operand that has been given differs from its own.
    pub(crate) fn check_current(&self, plan: &Plan, plain: &Values) -> Result<()> {
        plan.check_owns(FileKind::Prepared, self.plan)?;
        let mut pairs = digests(plain).into_iter().zip(&self.contents.digests);
        match pairs.position(|(given, own)| given.is_some() && given != *own) {
            Some(operand) => Err(Error::Mismatch(format!(
                "the prepared weights are stale, since they come from another `{}`; prepare them again",
                plan.source().operand(operand).name
            ))),
            None => Ok(()),
        }
    }

    /// A hash of the plain operands. It is as secret as they are.
    #[doc(hidden)]
    pub fn version(&self) -> [u8; 32] {
        self.contents.version()
    }

    /// What was [noted](crate::ServerBuilder::with_notes) in it.
    #[doc(hidden)]
    pub fn notes(&self) -> &[u8] {
        &self.contents.notes
    }
}

/// Nothing of the operands is shown.
impl std::fmt::Debug for Prepared {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Prepared")
            .field("plan", &self.plan)
            .finish_non_exhaustive()
    }
}
