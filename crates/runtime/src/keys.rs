//! The public bundle, and its file.

use std::io::{Read, Write};
use std::sync::Arc;

use cipherblas_base::container::{FileKind, Header, Reader, Writer};
use cipherblas_base::{Error, Fingerprint, Result};
use cipherblas_program::family::Public;

use crate::plan::Plan;

/// What a client gives to a server, or to others who encrypt for it. It holds nothing secret,
/// and only the keys that its plan uses.
#[derive(Clone, Debug)]
pub struct PublicKeys {
    pub(crate) plan: Fingerprint,
    pub(crate) inner: Arc<dyn Public>,
    /// The format version of their file. Version 1 has a single block.
    version: u16,
}

impl PublicKeys {
    /// Loads the keys.
    ///
    /// # Errors
    ///
    /// It refuses a file that is damaged, of another kind, of another plan or past the limits.
    pub fn read_from(plan: &Plan, reader: impl Read) -> Result<Self> {
        let mut reader = open(plan, reader, FileKind::PublicKeys)?;
        let name = reader.header().key;
        let next_block = &mut |most_bytes| reader.block(most_bytes);
        let inner = plan
            .family()
            .read_public(&plan.program().keys, name, next_block)?;
        if !reader.is_finished() {
            return Err(Error::malformed("it has too many blocks"));
        }
        Ok(Self::new(plan, inner))
    }

    /// Stores the keys. Those of a network go out one at a time, so that they are not held twice.
    ///
    /// # Errors
    ///
    /// It fails if `writer` does.
    pub fn write_to(&self, writer: impl Write) -> Result<()> {
        let header = Header {
            kind: FileKind::PublicKeys,
            plan: self.plan,
            key: self.fingerprint(),
            object: Fingerprint::NONE,
        };
        let mut writer = Writer::with_version(writer, &header, self.version)?;
        self.inner
            .write_blocks(&mut |block, is_last| writer.block(&[block], is_last))
    }

    /// The name of the client's key, which every ciphertext under it carries. It catches mistakes,
    /// but anyone can copy it.
    pub fn fingerprint(&self) -> Fingerprint {
        self.inner.fingerprint()
    }

    pub(crate) fn new(plan: &Plan, inner: Arc<dyn Public>) -> Self {
        Self {
            plan: plan.fingerprint(),
            inner,
            version: if plan.family().streams_keys() { 2 } else { 1 },
        }
    }
}

/// Opens a file of this kind that belongs to `plan`.
pub(crate) fn open<R: Read>(plan: &Plan, reader: R, kind: FileKind) -> Result<Reader<R>> {
    let reader = Reader::new(reader)?;
    if kind == FileKind::Ciphertext && reader.header().kind == FileKind::Kept {
        return Err(Error::Mismatch(
            "this is kept data, which is the server's and is no reply or request; to read it, plan the formula `x` with this file as `x`".into(),
        ));
    }
    let reader = reader.of_kind(kind)?;
    plan.check_owns(kind, reader.header().plan)?;
    Ok(reader)
}
