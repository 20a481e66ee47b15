//! Whether a file that is already there may be replaced.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail};
use cipherblas::FileKind;

use crate::table::Format;

/// The start of every plan, key and ciphertext, and the length of its header (`docs/files.md`).
const MAGIC: &[u8] = b"CIPHBLAS";
const HEADER_BYTES: usize = 139;
/// A block starts with its length, and then repeats that with every bit flipped.
const LENGTH_BYTES: usize = 8;
/// The header and the first block's framing. Reading no further keeps a secret out of memory.
const START_BYTES: u64 = (HEADER_BYTES + 2 * LENGTH_BYTES) as u64;

/// A kind of file that the program writes.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Object(FileKind),
    Table(Format),
}

impl Kind {
    pub const SECRET_KEY: Self = Self::Object(FileKind::SecretKey);

    /// Whether running the command again would not bring such a file back. Keys are made at random, and kept data may be
    /// the only copy.
    pub fn is_irreplaceable(self) -> bool {
        matches!(
            self,
            Self::Object(FileKind::SecretKey | FileKind::PublicKeys | FileKind::Kept)
        )
    }

    /// Whether only its owner may read such a file. A table is always a decrypted result.
    pub fn is_private(self) -> bool {
        matches!(
            self,
            Self::Object(FileKind::SecretKey | FileKind::Prepared) | Self::Table(_)
        )
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object(kind) => write!(f, "a {kind}"),
            Self::Table(Format::Npy) => f.write_str("an .npy table"),
            Self::Table(Format::Npz) => f.write_str("an .npz file"),
            Self::Table(Format::Csv) => f.write_str("a CSV table"),
        }
    }
}

/// Refuses to let a file of the kind `new` replace the one at `path`, if that would lose something.
/// `name` is that file as the user wrote it.
pub fn check(path: &Path, name: impl fmt::Display, new: Kind, force: bool) -> Result<()> {
    const KEEP: &str = "choose another output, or remove the file yourself";
    const FORCE: &str = "choose another output, or pass --force to replace it";
    if force && new == Kind::SECRET_KEY {
        return Ok(());
    }
    let mut start = Vec::new();
    if let Err(error) =
        File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut start))
    {
        bail!("{name} may be a secret key, since it cannot be read: {error}; {KEEP}");
    }
    let old = match cipherblas::file_kind(&start[..]) {
        Ok(kind) => Some(Kind::Object(kind)),
        Err(_) if resembles_object(&start) => {
            bail!(
                "{name} may be a secret key whose header is damaged or of a later version; {KEEP}"
            )
        }
        Err(_) => Format::of_content(&start).map(Kind::Table),
    };
    if old == Some(Kind::SECRET_KEY) && new != Kind::SECRET_KEY {
        bail!("{name} holds a secret key, which would be lost; {KEEP}");
    }
    if force || start.is_empty() {
        return Ok(());
    }
    if old != Some(new) {
        bail!("{name} exists and is not {new}, so it would be lost; {FORCE}");
    }
    if new.is_irreplaceable() {
        bail!("{name} holds {new}, which cannot be made again; {FORCE}");
    }
    Ok(())
}

/// Whether a file starts like a plan, key or ciphertext, even with some of its header overwritten.
fn resembles_object(start: &[u8]) -> bool {
    let matching = start
        .iter()
        .zip(MAGIC)
        .filter(|(found, wanted)| found == wanted)
        .count();
    let framing = start
        .get(HEADER_BYTES..)
        .filter(|framing| framing.len() == 2 * LENGTH_BYTES);
    let is_framed = framing
        .is_some_and(|bytes| (0..LENGTH_BYTES).all(|at| bytes[at] == !bytes[at + LENGTH_BYTES]));
    // The integers 0 and -1 of an array can look like that framing.
    let is_array = matches!(Format::of_content(start), Some(Format::Npy | Format::Npz));
    matching > MAGIC.len() / 2 || is_framed && !is_array
}
