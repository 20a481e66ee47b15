//! Encrypting and decrypting.

use std::fs;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use cipherblas_base::container::FileKind;
use cipherblas_base::{Error, Progress, Result};
use cipherblas_formula::element::{Element, Numbers};
use cipherblas_formula::statement::USEFUL_ERROR;
use cipherblas_formula::units::two_digits_up;
use cipherblas_formula::values::admit;
use cipherblas_ir::encode;
use cipherblas_program::family::{Blurring, Encrypts, Public};
use ndarray::{Array, ArrayRef, Dimension};

use crate::ciphertext::Ciphertext;
use crate::description::check_columns;
use crate::keys::{KeyPair, PublicKeys};
use crate::names::SealedNames;
use crate::plan::Plan;
use crate::survey::Signal;
use crate::warning::Warning;

/// What the key that seals column names is derived for. Files depend on it.
const NAMES_PURPOSE: &str = "cipherblas column names";

/// The holder of a secret key. Clones share the key, which is wiped when the last is dropped.
#[derive(Clone, Debug)]
pub struct Client {
    plan: Plan,
    keys: Arc<KeyPair>,
    /// The error that the caller accepts, if it has said so.
    tolerance: Option<f64>,
    progress: Progress,
}

impl Client {
    /// Makes new keys for `plan`, from the operating system's randomness.
    ///
    /// # Errors
    ///
    /// It refuses a plan that does not [protect results](Plan::protects_results), unless that has
    /// been accepted.
    pub fn generate(plan: &Plan) -> Result<Self> {
        KeyPair::generate(plan).map(|keys| Self::new(plan, keys))
    }

    /// Rebuilds a client from what [`write_secret_key`](Self::write_secret_key) stored.
    ///
    /// # Errors
    ///
    /// It refuses a file that is damaged, of another kind, of another plan or past the limits.
    pub fn read_secret_key(plan: &Plan, reader: impl Read) -> Result<Self> {
        KeyPair::read_from(plan, reader).map(|keys| Self::new(plan, keys))
    }

    fn new(plan: &Plan, keys: KeyPair) -> Self {
        Self {
            plan: plan.clone(),
            keys: Arc::new(keys),
            tolerance: None,
            progress: Progress::new(),
        }
    }

    /// Stores the secret key, unencrypted, in a new file that on Unix only its owner can read.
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
            .and_then(|()| Ok(file.sync_all()?));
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

    /// The keys to give to the server.
    pub fn public_keys(&self) -> &PublicKeys {
        &self.keys.public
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

    /// Encrypts the operand `name`.
    ///
    /// # Errors
    ///
    /// It refuses data outside the plan's shape or bounds, and a name that is not an encrypted
    /// operand.
    pub fn encrypt<T: Element, D: Dimension>(
        &self,
        name: &str,
        data: &ArrayRef<T, D>,
    ) -> Result<Ciphertext> {
        if self.keys.version == 1 {
            self.plan.check_results()?;
        }
        encrypt(&self.plan, &*self.keys.secret, name, data, &self.progress)
    }

    /// Gives an encrypted `operand` names for its last axis, which only this key can read. They come
    /// back with a result [whose columns they name](Plan::column_sources). Of a table in row blocks,
    /// the first block needs them.
    ///
    /// # Errors
    ///
    /// It refuses a number of names that does not fit the last axis, and more than 512 KiB of them.
    pub fn seal_columns(&self, mut operand: Ciphertext, names: &[String]) -> Result<Ciphertext> {
        operand.check_belongs(&self.plan, self.keys.public.fingerprint())?;
        check_columns(names, operand.shape())?;
        let name = operand.operand();
        let name =
            name.ok_or_else(|| Error::Mismatch("this is a result, not an operand".into()))?;
        let key = self.keys.derive_seed(NAMES_PURPOSE, &[])?;
        let sealed = (!names.is_empty()).then(|| SealedNames::new(&key, name, names));
        operand.description.sealed = Vec::from_iter(sealed.transpose()?);
        Ok(operand)
    }

    /// The [sealed names](Self::seal_columns) in a ciphertext, each list after its operand's name.
    pub fn sealed_columns(&self, ciphertext: &Ciphertext) -> Result<Vec<(String, Vec<String>)>> {
        ciphertext.check_belongs(&self.plan, self.keys.public.fingerprint())?;
        let key = self.keys.derive_seed(NAMES_PURPOSE, &[])?;
        let open = |sealed: &SealedNames| {
            let names = sealed.open(&key)?;
            check_columns(&names, ciphertext.shape()).map_err(Error::malformed)?;
            Ok((sealed.operand.clone(), names))
        };
        ciphertext.description.sealed.iter().map(open).collect()
    }

    /// Decrypts a result into the element type and rank asked for.
    ///
    /// Reals get the noise that makes them [safe to show](Plan::protects_results), which is the same
    /// each time. `f64` is within the plan's error bound. `f32` is within its tolerance, or if it has none,
    /// the nearest to the `f64`. An exact result goes into any type that holds every entry exactly,
    /// and `i64` always does.
    ///
    /// # Errors
    ///
    /// It refuses a type or rank that cannot hold the result, and a ciphertext of another plan or
    /// key.
    ///
    /// If nobody gave a tolerance, it refuses a result as [`Error::Noise`] when the bound is over
    /// 0.001 and over 1% of the largest entry. Row blocks from one [`BlockReader`](crate::BlockReader)
    /// or [`Parts`](crate::Parts) are judged together, so the last to be decrypted is the one that is
    /// refused. Discard the others then.
    pub fn decrypt<T: Element, D: Dimension>(&self, result: &Ciphertext) -> Result<Array<T, D>> {
        self.decrypt_with_warnings(result).map(|(values, _)| values)
    }

    /// Decrypts as [`decrypt`](Self::decrypt) does, and tells of a result that is smaller than its
    /// error bound. For a table in row blocks, that comes with the last of them.
    pub fn decrypt_with_warnings<T: Element, D: Dimension>(
        &self,
        result: &Ciphertext,
    ) -> Result<(Array<T, D>, Vec<Warning>)> {
        result.check_belongs(&self.plan, self.keys.public.fingerprint())?;
        if let Some(name) = result.operand() {
            return Err(Error::Mismatch(format!(
                "this is the encrypted operand `{name}`, not a result; evaluate it first"
            )));
        }
        let index = result.result().unwrap_or(0);
        let output = &self.plan.program().results[index];
        let blur = output.blur.map(|width| self.blurring(width, result));
        let secret = &self.keys.secret;
        let matrix = secret.decrypt(
            &output.layout,
            &result.value,
            blur.transpose()?,
            &self.progress,
        )?;
        let array = output.folding.unfold_numbers(matrix, result.shape());
        let numbers = self.plan.source().targets[index].result(array, output.factor);
        let warning = self.judge(result, &numbers, output.error_bound)?;
        Ok((
            numbers.convert(result.shape(), self.plan.slack(index))?,
            Vec::from_iter(warning),
        ))
    }

    /// The noise of this `width` for a `result`. It is the same each time, so that decrypting again shows
    /// nothing new. It is new if anything in the reply is, since two results with the same noise would
    /// show the difference of their own errors.
    fn blurring(&self, width: f64, result: &Ciphertext) -> Result<Blurring> {
        let index = result.result().unwrap_or(0);
        let context = encode(&(
            self.plan.fingerprint().as_bytes(),
            index,
            result.shape(),
            width,
        ))?;
        let mut parts = vec![&context[..]];
        parts.extend(result.value.blocks().into_iter().flatten());
        let seed = self
            .keys
            .derive_seed("cipherblas blur of a result", &parts)?;
        Ok(Blurring { width, seed })
    }

    /// Refuses a table that may be noise, and warns of one that the user's tolerance lets be.
    fn judge(&self, result: &Ciphertext, numbers: &Numbers, bound: f64) -> Result<Option<Warning>> {
        let Numbers::Approximate(values) = numbers else {
            return Ok(None);
        };
        let own = Signal::of(values, bound);
        let whole = match &result.survey {
            Some((index, survey)) => survey.record(*index, own),
            None => Some(own),
        };
        let Some(signal) = whole else { return Ok(None) };

        let source = self.plan.source();
        let is_accepted = self
            .tolerance
            .or(source.statement.given_tolerance())
            .is_some();
        if signal != Signal::Clear && bound > USEFUL_ERROR && !is_accepted {
            return Err(Error::noise(
                bound,
                two_digits_up(bound),
                source.statement.advice(source.limits),
            ));
        }
        Ok((signal == Signal::BelowBound).then_some(Warning::SmallResult { error_bound: bound }))
    }
}

/// Encrypts for a client with its public keys alone.
#[derive(Clone, Debug)]
pub struct Encryptor {
    plan: Plan,
    key: Arc<dyn Public>,
    progress: Progress,
}

impl Encryptor {
    /// An encryptor for the client whose `keys` these are.
    ///
    /// # Errors
    ///
    /// It refuses keys of another plan, and an RLWE plan that was made without
    /// `Job::public_encryption`. It refuses a plan that does not
    /// [protect replies](Plan::protects_replies), unless that has been accepted.
    pub fn new(plan: &Plan, keys: &PublicKeys) -> Result<Self> {
        plan.check_owns(FileKind::PublicKeys, keys.plan)?;
        // A plan that sanitises has the same key, but no room for the noise of its ciphertexts.
        if plan.family().has_seeds() && !plan.source().statement.public_encryption {
            return Err(Error::Mismatch(
                "under this plan only the secret key encrypts; use that, or plan again with public encryption".into(),
            ));
        }
        plan.check_replies()?;
        Ok(Self {
            plan: plan.clone(),
            key: keys.inner.clone(),
            progress: Progress::new(),
        })
    }

    /// An encryptor with these keys, which reports to `progress` and is cancelled by it.
    #[must_use]
    pub fn with_progress(&self, progress: &Progress) -> Self {
        Self {
            progress: progress.clone(),
            ..self.clone()
        }
    }

    /// Encrypts the operand `name`.
    ///
    /// # Errors
    ///
    /// It refuses data outside the plan's shape or bounds, and a name that is not an encrypted
    /// operand.
    pub fn encrypt<T: Element, D: Dimension>(
        &self,
        name: &str,
        data: &ArrayRef<T, D>,
    ) -> Result<Ciphertext> {
        encrypt(&self.plan, &*self.key, name, data, &self.progress)
    }
}

fn encrypt<T: Element, D: Dimension>(
    plan: &Plan,
    key: &dyn Encrypts,
    name: &str,
    data: &ArrayRef<T, D>,
    progress: &Progress,
) -> Result<Ciphertext> {
    let slot = plan.input_slot(name)?;
    let input = &plan.program().inputs[slot];
    let values = admit(plan.source(), input.map.operand, data)?;
    let description = plan.describe(Some(name), data.shape());
    plan.check_size(&description)?;
    let matrix = input.map.matrix(values);
    let value = key.encrypt(&input.layout, matrix.view(), progress)?;
    Ciphertext::new(plan, description, value)
}
