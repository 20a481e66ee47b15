//! The holder of a secret key.

use std::fs;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use cipherblas_base::{Error, Fingerprint, Progress, Result};
use cipherblas_formula::element::Element;
use cipherblas_formula::names::check_fit;
use ndarray::{ArrayRef, Dimension};

use crate::bad_rows::BadRows;
use crate::ciphertext::Ciphertext;
use crate::encryption::Encryption;
use crate::key_pair::KeyPair;
use crate::keys::PublicKeys;
use crate::plan::Plan;
use crate::sealed::Sealed;

/// What the key that seals a record of an operand's rows is derived for. Files depend on it.
pub(crate) const RECORD_PURPOSE: &str = "cipherblas record of rows";
/// What the key that seals column names is derived for. Files depend on it.
const NAMES_PURPOSE: &str = "cipherblas column names";

/// The holder of a secret key. Clones share the key, which is wiped when the last is dropped.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) plan: Plan,
    pub(crate) keys: Arc<KeyPair>,
    /// The error that the caller accepts, if it has said so.
    pub(crate) tolerance: Option<f64>,
    pub(crate) bad_rows: BadRows,
    pub(crate) progress: Progress,
}

impl Client {
    /// Makes new keys for `plan`, from the operating system's randomness.
    ///
    /// # Errors
    ///
    /// It refuses a plan that does not [protect results](Plan::protects_results), unless that has
    /// been accepted. It refuses one that reads kept data, which needs [its own key](Self::reuse).
    pub fn generate(plan: &Plan) -> Result<Self> {
        Self::generate_with_progress(plan, &Progress::new())
    }

    /// Makes new keys as [`generate`](Self::generate) does, and reports each key of a network to `progress`. The client
    /// does not keep that handle.
    ///
    /// # Errors
    ///
    /// It refuses what `generate` does, and stops with [`Error::Cancelled`] once `progress` is cancelled.
    pub fn generate_with_progress(plan: &Plan, progress: &Progress) -> Result<Self> {
        KeyPair::generate(plan, progress).map(|keys| Self::new(plan, keys))
    }

    /// Loads the file that [`save_secret_key`](Self::save_secret_key) made. Under a
    /// [counted budget](Plan::counted_values), the client counts in the file beside it.
    ///
    /// # Errors
    ///
    /// It refuses a file that cannot be read, is damaged, or is of another kind or plan. A count that is missing or
    /// damaged is refused only when the client encrypts or decrypts.
    pub fn open_secret_key(plan: &Plan, path: impl AsRef<Path>) -> Result<Self> {
        let keys = KeyPair::open(path.as_ref(), |file| KeyPair::read_from(plan, file))?;
        Ok(Self::new(plan, keys))
    }

    /// Rebuilds a client from what [`write_secret_key`](Self::write_secret_key) stored. It has no count, so a
    /// [counted budget](Plan::counted_values) needs [`open_secret_key`](Self::open_secret_key).
    ///
    /// # Errors
    ///
    /// It refuses a file that is damaged, of another kind, of another plan or past the limits.
    pub fn read_secret_key(plan: &Plan, reader: impl Read) -> Result<Self> {
        KeyPair::read_from(plan, reader).map(|keys| Self::new(plan, keys))
    }

    pub(crate) fn new(plan: &Plan, keys: KeyPair) -> Self {
        if plan.needs_count() {
            keys.count.mark_needed();
        }
        Self {
            plan: plan.clone(),
            keys: Arc::new(keys),
            tolerance: None,
            bad_rows: BadRows::Refuse,
            progress: Progress::new(),
        }
    }

    /// Stores the secret key, unencrypted, in a new file that on Unix only its owner can read.
    ///
    /// If the key needs a [count](Plan::counted_values), that moves from memory to a file in the same folder, where this
    /// client goes on counting. A count that has a file already stays there, and is never copied.
    ///
    /// # Errors
    ///
    /// It never replaces a file, since that could be the only key to stored data. If the key cannot
    /// be written whole, no file is left.
    pub fn save_secret_key(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create_new(true).open(&path)?;
        let written = self
            .write_secret_key(&file)
            .and_then(|()| Ok(file.sync_all()?))
            .and_then(|()| self.save_count_beside(&path).map(drop));
        if written.is_err() {
            // The first failure is the one to report.
            fs::remove_file(path).ok();
        }
        written
    }

    /// Writes the secret key, unencrypted, with a [copy of its plan](Plan::read_from_secret_key). Whoever reads it can decrypt everything under it. For a
    /// file, use [`save_secret_key`](Self::save_secret_key).
    pub fn write_secret_key(&self, writer: impl Write) -> Result<()> {
        self.keys.write_to(&self.plan, writer)
    }

    /// The plan that this client encrypts and decrypts for.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The name of the key, which its public keys and its ciphertexts carry.
    pub fn fingerprint(&self) -> Fingerprint {
        self.keys.name
    }

    /// The keys to give to the server. The file of a network's secret key does not hold them, so a client that was
    /// loaded from one makes them at the first call.
    ///
    /// # Panics
    ///
    /// If they must be made and the operating system has no randomness. [`try_public_keys`](Self::try_public_keys)
    /// returns that as an error.
    pub fn public_keys(&self) -> &PublicKeys {
        let keys = self.keys.public(&self.plan, &Progress::new());
        keys.expect("the operating system has randomness")
    }

    /// The [public keys](Self::public_keys). If they must be made, that reports to this client's
    /// [progress](Self::with_progress).
    ///
    /// # Errors
    ///
    /// It fails if making them is cancelled, or if the operating system has no randomness.
    pub fn try_public_keys(&self) -> Result<&PublicKeys> {
        self.keys.public(&self.plan, &self.progress)
    }

    /// A client with this key, which reports to `progress` and is cancelled by it.
    #[must_use]
    pub fn with_progress(&self, progress: &Progress) -> Self {
        Self {
            progress: progress.clone(),
            ..self.clone()
        }
    }

    /// A client with this key, which accepts an error up to `tolerance` when it decrypts. It then gives a
    /// result that may be [noise](Error::Noise).
    ///
    /// # Errors
    ///
    /// It refuses a tolerance that the plan's error bound does not meet.
    pub fn with_tolerance(&self, tolerance: f64) -> Result<Self> {
        self.plan.clone().require_tolerance(tolerance)?;
        Ok(Self {
            tolerance: Some(tolerance),
            ..self.clone()
        })
    }

    /// A client with this key, which treats rows outside the plan's bounds in this way when it encrypts. Under
    /// [`BadRows::Skip`] it also decrypts each [refused](crate::Verdict) row of a network as NaN.
    #[must_use]
    pub fn with_bad_rows(&self, bad_rows: BadRows) -> Self {
        Self {
            bad_rows,
            ..self.clone()
        }
    }

    /// Encrypts the operand `name`. If it has [names](Plan::column_names), its columns must be in their order.
    ///
    /// # Errors
    ///
    /// It refuses data outside the plan's shape or bounds, and a name that is not an encrypted
    /// operand. It refuses data whose result would pass the key's [counted budget](Plan::counted_values).
    pub fn encrypt<T: Element, D: Dimension>(
        &self,
        name: &str,
        data: &ArrayRef<T, D>,
    ) -> Result<Ciphertext> {
        self.check_budget(name, data.shape().first().copied())?;
        self.encryption()?.encrypt(name, data, None)
    }

    pub(crate) fn encryption(&self) -> Result<Encryption<'_>> {
        if self.keys.version == 1 {
            self.plan.check_results()?;
        }
        Ok(Encryption {
            plan: &self.plan,
            key: &*self.keys.secret,
            bad_rows: self.bad_rows,
            sealing_key: Some(self.keys.derive_seed(RECORD_PURPOSE, &[])?),
            progress: &self.progress,
        })
    }

    /// Gives an encrypted `operand` names for its last axis, which only this key can read. They come
    /// back with a result [whose columns they name](Plan::column_sources). Of a table in row blocks,
    /// the first block needs them.
    ///
    /// # Errors
    ///
    /// It refuses a number of names that does not fit the last axis, and more than 512 KiB of them.
    pub fn seal_columns(&self, mut operand: Ciphertext, names: &[String]) -> Result<Ciphertext> {
        operand.check_belongs(&self.plan, self.keys.name)?;
        let name = operand.operand();
        let name =
            name.ok_or_else(|| Error::Mismatch("this is a result, not an operand".into()))?;
        operand.description.extras.names =
            Vec::from_iter(self.sealed_names(name, names, operand.shape())?);
        Ok(operand)
    }

    /// Seals the `names` for the last axis of the operand `name`, if there are any.
    pub(crate) fn sealed_names(
        &self,
        name: &str,
        names: &[String],
        shape: &[usize],
    ) -> Result<Option<Sealed>> {
        check_fit(names, shape)?;
        let key = self.keys.derive_seed(NAMES_PURPOSE, &[])?;
        (!names.is_empty())
            .then(|| Sealed::names(&key, name, names))
            .transpose()
    }

    /// The [sealed names](Self::seal_columns) in a ciphertext, each list after its operand's name.
    pub fn sealed_columns(&self, ciphertext: &Ciphertext) -> Result<Vec<(String, Vec<String>)>> {
        ciphertext.check_belongs(&self.plan, self.keys.name)?;
        let key = self.keys.derive_seed(NAMES_PURPOSE, &[])?;
        let open = |sealed: &Sealed| {
            let names: Vec<String> = sealed.open(&key)?;
            check_fit(&names, ciphertext.shape()).map_err(Error::malformed)?;
            Ok((sealed.operand.clone(), names))
        };
        ciphertext
            .description
            .extras
            .names
            .iter()
            .map(open)
            .collect()
    }
}
