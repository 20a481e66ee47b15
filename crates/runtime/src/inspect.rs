//! Describes a file with no plan or key at hand.

use std::io::Read;
use std::ops::Range;

use cipherblas_base::container::{FileKind, Reader};
use cipherblas_base::{Fingerprint, Result};
use cipherblas_formula::language::printable;
use cipherblas_formula::limits::Limits;

use crate::blocks::Head;
use crate::kept::next_reader;
use crate::plan::Plan;
use crate::prepared::verify_arrays;

/// What a file says about itself. It holds nothing secret.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileInfo {
    /// What the file holds.
    pub kind: FileKind,
    /// Its format version.
    pub version: u16,
    /// Its size.
    pub bytes: u64,
    /// The plan that it is, or that it belongs to.
    pub plan_fingerprint: Fingerprint,
    /// The key that it is, or that it belongs to. A plan and prepared weights have none.
    pub key_fingerprint: Option<Fingerprint>,
    /// The plan itself, for a plan's file.
    pub plan: Option<Plan>,
    /// The name of an encrypted operand. A result has none.
    pub operand: Option<String>,
    /// The shape of the array in a ciphertext. For a part, it is that of the whole result.
    pub shape: Option<Vec<usize>>,
    /// The names that a ciphertext gives to its columns, if any.
    pub columns: Vec<String>,
    /// The number of row blocks in a ciphertext's whole table.
    pub blocks: Option<usize>,
    /// Those of them that this file holds.
    pub part: Option<Range<usize>>,
}

/// Describes any cipherblas file and verifies all its checksums, with no plan or key at hand.
/// A plan is loaded, under these `limits`.
///
/// # Errors
///
/// It refuses a file that is damaged, of a later release, or not a cipherblas file.
pub fn inspect(mut source: impl Read, limits: Limits) -> Result<FileInfo> {
    let mut reader = Reader::new(&mut source)?;
    let header = *reader.header();
    let mut info = FileInfo {
        kind: header.kind,
        version: reader.version(),
        bytes: 0,
        plan_fingerprint: header.plan,
        key_fingerprint: (![FileKind::Plan, FileKind::Prepared].contains(&header.kind))
            .then_some(header.key),
        plan: None,
        operand: None,
        shape: None,
        columns: Vec::new(),
        blocks: None,
        part: None,
    };
    if header.kind == FileKind::Plan {
        info.plan = Some(Plan::read_rest(&mut reader, limits)?);
    }
    let head = (header.kind == FileKind::Ciphertext).then(|| Head::first(&mut reader));
    let head = head.transpose()?;
    info.bytes = verify_rest(reader)?;
    if header.kind == FileKind::Prepared {
        info.bytes += verify_arrays(&mut source)?;
    }
    if header.kind == FileKind::Kept {
        info.bytes += verify_others(&mut source, FileKind::Kept)?;
    }
    if let Some(head) = head {
        for index in head.place.part().skip(1) {
            let mut reader = Reader::new(&mut source)?;
            head.expect(&mut reader, index)?;
            info.bytes += verify_rest(reader)?;
        }
        // The replies of one evaluation may follow each other.
        if head.description.extras.evaluation.is_some() {
            info.bytes += verify_others(&mut source, FileKind::Ciphertext)?;
        }
        info.blocks = Some(head.place.count());
        info.part = Some(head.place.part());
        info.operand = head.description.operand.as_deref().map(printable);
        info.shape = Some(head.shape);
        info.columns = head.description.columns;
    }
    Ok(info)
}

/// Reads the objects of this `kind` that follow, and gives their size.
fn verify_others(mut source: impl Read, kind: FileKind) -> Result<u64> {
    let mut bytes = 0;
    while let Some(reader) = next_reader(&mut source)? {
        bytes += verify_rest(reader.of_kind(kind)?)?;
    }
    Ok(bytes)
}

/// Reads to the end of an object, and gives its size.
fn verify_rest(mut reader: Reader<impl Read>) -> Result<u64> {
    while !reader.is_finished() {
        reader.skip_block()?;
    }
    Ok(reader.bytes_read())
}

/// The kind of a cipherblas file, from its header alone.
pub fn file_kind(reader: impl Read) -> Result<FileKind> {
    Ok(Reader::new(reader)?.header().kind)
}
