//! A ledger as a file, which processes share under a lock. `docs/files.md` gives the layout.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{self, Path, PathBuf};

use cipherblas_base::{Error, Fingerprint, Result};

use super::ledger::{Ledger, Portion, ReplyName};

const MAGIC: &[u8; 8] = b"CBCOUNT1";
/// The magic, the number of replies, the spent portion and the checksum.
const HEADER_BYTES: usize = MAGIC.len() + size_of::<u64>() + size_of::<u128>() + blake3::OUT_LEN;

#[derive(Clone, Debug)]
pub(super) struct CountFile {
    pub(super) path: PathBuf,
    key: Fingerprint,
}

impl CountFile {
    /// The count of the `key` whose file is at `key_path`. It is named after the key and not after that file, so a key
    /// that is renamed keeps it, and a key that replaces another cannot overwrite it.
    pub(super) fn beside(key_path: &Path, key: Fingerprint) -> Result<Self> {
        let resolved = fs::canonicalize(key_path).or_else(|_| path::absolute(key_path))?;
        Ok(Self {
            path: resolved.with_file_name(format!("key-{key}.count")),
            key,
        })
    }

    /// Stores a `ledger` in a new file. If that fails, no file is left.
    pub(super) fn create(&self, ledger: &Ledger) -> Result<()> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let opened = options.write(true).create_new(true).open(&self.path);
        let written = opened.and_then(|file| {
            self.append(&file, ledger, 0).inspect_err(|_| {
                // The first failure is the one to report.
                fs::remove_file(&self.path).ok();
            })
        });
        written.map_err(|cause| Error::from(cause).labelled(self.path.display()))
    }

    /// Lends the ledger to `visit` while nobody else has it. Any reply that it adds is on the disk when this returns.
    pub(super) fn update<T>(&self, visit: impl FnOnce(&mut Ledger) -> T) -> io::Result<T> {
        // Reading a pipe would never end.
        if !fs::metadata(&self.path)?.is_file() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let file = File::options().read(true).write(true).open(&self.path)?;
        file.lock()?;
        let outcome = self.read(&file).and_then(|mut ledger| {
            let stored = ledger.replies.len();
            let outcome = visit(&mut ledger);
            if ledger.replies.len() > stored {
                self.append(&file, &ledger, stored)?;
            }
            Ok(outcome)
        });
        // Closing would not free the lock if the process has been forked meanwhile.
        file.unlock()?;
        outcome
    }

    fn header(&self, ledger: &Ledger) -> Vec<u8> {
        let replies = (ledger.replies.len() as u64).to_le_bytes();
        let mut header = [&MAGIC[..], &replies, &ledger.spent.0.to_le_bytes()].concat();
        let checksum = blake3::Hasher::new()
            .update(self.key.as_bytes())
            .update(&header)
            .update(ledger.replies.as_flattened())
            .finalize();
        header.extend(checksum.as_bytes());
        header
    }

    fn read(&self, mut file: &File) -> io::Result<Ledger> {
        let mut header = [0; HEADER_BYTES];
        file.read_exact(&mut header)?;
        let mut fields = &header[MAGIC.len()..];
        let replies = u64::from_le_bytes(read_array(&mut fields)?);
        let spent = u128::from_le_bytes(read_array(&mut fields)?);
        let mut names = Vec::new();
        file.take(replies.saturating_mul(size_of::<ReplyName>() as u64))
            .read_to_end(&mut names)?;
        let ledger = Ledger {
            spent: Portion(spent),
            replies: names.as_chunks().0.to_vec(),
        };
        if self.header(&ledger) != header {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(ledger)
    }

    /// Writes the replies after the `stored` ones, and then the header that counts them. A crash between the two leaves
    /// the earlier ledger, with bytes after its end that the next reply overwrites.
    fn append(&self, mut file: &File, ledger: &Ledger, stored: usize) -> io::Result<()> {
        let end = HEADER_BYTES + stored * size_of::<ReplyName>();
        file.seek(SeekFrom::Start(end as u64))?;
        file.write_all(ledger.replies[stored..].as_flattened())?;
        file.sync_data()?;
        file.rewind()?;
        file.write_all(&self.header(ledger))?;
        file.sync_data()
    }
}

fn read_array<const N: usize>(source: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    source.read_exact(&mut bytes)?;
    Ok(bytes)
}
