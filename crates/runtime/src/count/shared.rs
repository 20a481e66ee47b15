//! The one count that all clients of a key share, in memory or in a file.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cipherblas_base::{Error, Fingerprint, Result};

use super::file::CountFile;
use super::ledger::Ledger;

/// The remedy that works for any count that cannot be used.
const PRIVATE_REMEDY: &str = "If the results are never shown or encrypted again, pass --private-result or call `Client::with_private_result`";

/// Clones share one ledger.
#[derive(Clone, Debug)]
pub(crate) struct Count(Arc<Mutex<Location>>);

#[derive(Debug)]
enum Location {
    Memory {
        ledger: Ledger,
        /// The process that made the key. A fork has a copy of the ledger, which would double the budget.
        process: u32,
        /// Whether a plan on this key needs the ledger to be stored with it.
        is_needed: bool,
    },
    File(CountFile),
    /// The key came from a stream, which has no place beside it.
    Unknown,
}

impl Count {
    /// The count of a key that has just been made.
    pub(crate) fn unspent() -> Self {
        Self::at(Location::Memory {
            ledger: Ledger::default(),
            process: process_id(),
            is_needed: false,
        })
    }

    /// Stands in for the count of a key that was read from a stream.
    pub(crate) fn unknown() -> Self {
        Self::at(Location::Unknown)
    }

    /// The count of a `key` that was read from `key_path`. Its file is not opened until a plan counts.
    pub(crate) fn beside(key_path: &Path, key: Fingerprint) -> Result<Self> {
        Ok(Self::at(Location::File(CountFile::beside(key_path, key)?)))
    }

    fn at(location: Location) -> Self {
        Self(Arc::new(Mutex::new(location)))
    }

    /// Notes that the count must be stored if its key is.
    pub(crate) fn mark_needed(&self) {
        if let Location::Memory { is_needed, .. } = &mut *self.location() {
            *is_needed = true;
        }
    }

    /// Moves a count that is needed from memory to a new file beside `key_path`, and gives that file. Any other count
    /// stays where it is, since a second file would double the budget.
    pub(crate) fn store(&self, key_path: &Path, key: Fingerprint) -> Result<Option<PathBuf>> {
        let mut location = self.location();
        let Location::Memory {
            ledger,
            process,
            is_needed: true,
        } = &*location
        else {
            return Ok(None);
        };
        if *process != process_id() {
            return Ok(None);
        }
        let file = CountFile::beside(key_path, key)?;
        file.create(ledger)?;
        let path = file.path.clone();
        *location = Location::File(file);
        Ok(Some(path))
    }

    /// Lends the ledger to `visit` while no other thread or process has it.
    pub(crate) fn update<T>(&self, visit: impl FnOnce(&mut Ledger) -> T) -> Result<T> {
        let file = match &mut *self.location() {
            Location::Memory {
                ledger, process, ..
            } if *process == process_id() => return Ok(visit(ledger)),
            Location::Memory { .. } => {
                return Err(Error::Mismatch(format!(
                    "this key's count of shown values is in the memory of the process that this one was forked from; \
                     save the secret key before forking, so that both count in its file. {PRIVATE_REMEDY}"
                )));
            }
            Location::Unknown => {
                return Err(Error::Mismatch(format!(
                    "this plan counts the values that are shown under a key, and a key that is read from a stream has no \
                     count; store it with `Client::save_secret_key`, and load it with `Client::open_secret_key`. {PRIVATE_REMEDY}"
                )));
            }
            Location::File(file) => file.clone(),
        };
        file.update(visit)
            .map_err(|cause| unusable(&file.path, &cause))
    }

    fn location(&self) -> MutexGuard<'_, Location> {
        // The ledger is valid after every step, so a panic elsewhere cannot have spoilt it.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The refusal for a count at `path` that cannot be read or written.
fn unusable(path: &Path, cause: &io::Error) -> Error {
    let subject = format!(
        "this plan counts the values that are shown under a key, and the key's count {}",
        path.display()
    );
    match cause.kind() {
        ErrorKind::NotFound => Error::Mismatch(format!(
            "{subject} is missing. Move it there from the folder where the key was first stored. If it is lost, or the key's \
             first plan needed none, make a new key. {PRIVATE_REMEDY}"
        )),
        ErrorKind::InvalidData | ErrorKind::UnexpectedEof => Error::Damaged(format!(
            "{subject} is damaged. A count cannot start again, so make a new key. {PRIVATE_REMEDY}"
        )),
        kind => {
            let message = format!(
                "{subject} cannot be updated: {cause}. Keep the key and its count where that file can be locked and \
                 written. {PRIVATE_REMEDY}"
            );
            io::Error::new(kind, message).into()
        }
    }
}

/// Only Unix can fork, and WebAssembly has no process ids.
fn process_id() -> u32 {
    if cfg!(unix) { std::process::id() } else { 0 }
}
