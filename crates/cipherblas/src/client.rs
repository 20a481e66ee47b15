use std::io::{Read, Write};
use std::sync::Arc;

use cipherblas_base::container::FileKind;
use ndarray::{Array, ArrayRef, Dimension};

use crate::ciphertext::Description;
use crate::family::{Encrypts, Public};
use crate::keys::KeyPair;
use crate::{Ciphertext, Element, Error, Plan, Progress, PublicKeys, Result, values};

/// The holder of a secret key. Clones share the key, which is wiped when the last is dropped.
#[derive(Clone, Debug)]
pub struct Client {
    plan: Plan,
    keys: Arc<KeyPair>,
    progress: Progress,
}

impl Client {
    /// Makes new keys for `plan`, from the operating system's randomness.
    pub fn generate(plan: &Plan) -> Result<Self> {
        KeyPair::generate(plan).map(|keys| Self::new(plan, keys))
    }

    /// Rebuilds a client from what [`write_secret_key`](Self::write_secret_key) stored.
    pub fn read_secret_key(plan: &Plan, reader: impl Read) -> Result<Self> {
        KeyPair::read_from(plan, reader).map(|keys| Self::new(plan, keys))
    }

    fn new(plan: &Plan, keys: KeyPair) -> Self {
        Self { plan: plan.clone(), keys: Arc::new(keys), progress: Progress::new() }
    }

    /// Stores the secret key, unencrypted. Whoever reads it can decrypt everything under it.
    pub fn write_secret_key(&self, writer: impl Write) -> Result<()> {
        self.keys.write_to(writer)
    }

    /// The keys to give to the server.
    pub fn public_keys(&self) -> &PublicKeys {
        &self.keys.public
    }

    /// The same client, reporting to `progress` and cancelled by it.
    #[must_use]
    pub fn with_progress(&self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self.clone() }
    }

    /// Encrypts the operand `name`. Data outside the plan's shape or bounds is refused.
    pub fn encrypt<T: Element, D: Dimension>(
        &self,
        name: &str,
        data: &ArrayRef<T, D>,
    ) -> Result<Ciphertext> {
        encrypt(&self.plan, &*self.keys.secret, name, data, &self.progress)
    }

    /// Decrypts a result into the element type and rank asked for, or refuses if they cannot
    /// hold it.
    ///
    /// `f64` is within the plan's error bound, and `f32` within its tolerance. An exact result
    /// goes into any type that holds every entry exactly, and `i64` always does.
    pub fn decrypt<T: Element, D: Dimension>(&self, result: &Ciphertext) -> Result<Array<T, D>> {
        result.check_belongs(&self.plan, self.keys.public.fingerprint())?;
        if let Some(name) = result.operand() {
            return Err(Error::Mismatch(format!(
                "this is the encrypted operand `{name}`, not a result; evaluate it first"
            )));
        }
        let layout = &self.plan.schedule().result;
        let numbers = self.keys.secret.decrypt(layout, &result.value, &self.progress)?;
        let numbers = self.plan.problem().interface.result(numbers, result.shape());
        numbers.convert(result.shape(), self.plan.slack())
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
    /// An RLWE plan must have been made with [`public_encryption`](crate::Job::public_encryption).
    pub fn new(plan: &Plan, keys: &PublicKeys) -> Result<Self> {
        plan.check_owns(FileKind::PublicKeys, keys.plan)?;
        // A plan that floods has the same key, but no room for the noise of its ciphertexts.
        if plan.family().has_seeds() && !plan.problem().interface.public_encryption {
            return Err(Error::Mismatch(
                "under this plan only the secret key encrypts; use that, or plan again with public encryption".into(),
            ));
        }
        Ok(Self { plan: plan.clone(), key: keys.inner.clone(), progress: Progress::new() })
    }

    /// The same encryptor, reporting to `progress` and cancelled by it.
    #[must_use]
    pub fn with_progress(&self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self.clone() }
    }

    /// Encrypts the operand `name`. Data outside the plan's shape or bounds is refused.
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
    let (input, intake) = (&plan.schedule().inputs[slot], &plan.problem().interface.inputs[slot]);
    let values = values::admit(plan, input.operand, data)?;
    Description::planned(plan, Some(name), data.shape()).check_size(plan)?;
    let matrix = intake.matrix(values);
    let value = key.encrypt(&input.layout, matrix.view(), progress)?;
    Ciphertext::new(plan, Some(name), data.shape(), value)
}
