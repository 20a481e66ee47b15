use std::io::Read;

use cipherblas_base::container::Reader;

use crate::ciphertext::Description;
use crate::formula::printable;
use crate::{FileKind, Fingerprint, Plan, Result};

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
    /// The key that it is, or that it belongs to. A plan has none.
    pub key_fingerprint: Option<Fingerprint>,
    /// The plan itself, for a plan's file.
    pub plan: Option<Plan>,
    /// The name of an encrypted operand. A result has none.
    pub operand: Option<String>,
    /// The shape of the array in a ciphertext.
    pub shape: Option<Vec<usize>>,
}

/// Describes any cipherblas file and verifies all its checksums, with no plan or key at hand.
pub fn inspect(reader: impl Read) -> Result<FileInfo> {
    let mut reader = Reader::new(reader)?;
    let header = *reader.header();
    let mut info = FileInfo {
        kind: header.kind,
        version: reader.version(),
        bytes: 0,
        plan_fingerprint: header.plan,
        key_fingerprint: (header.kind != FileKind::Plan).then_some(header.key),
        plan: None,
        operand: None,
        shape: None,
    };
    if header.kind == FileKind::Plan {
        info.plan = Some(Plan::read_rest(&mut reader)?);
    } else if header.kind == FileKind::Ciphertext {
        let Description { operand, shape, .. } = Description::read_from(&mut reader)?;
        (info.operand, info.shape) = (operand.as_deref().map(printable), Some(shape));
    }
    while !reader.is_finished() {
        reader.skip_block()?;
    }
    info.bytes = reader.bytes_read();
    Ok(info)
}

/// The kind of a cipherblas file, from its header alone.
pub fn file_kind(reader: impl Read) -> Result<FileKind> {
    Ok(Reader::new(reader)?.header().kind)
}
