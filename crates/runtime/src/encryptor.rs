//! Encrypting with the public keys.

use std::sync::Arc;

use cipherblas_base::container::FileKind;
use cipherblas_base::{Error, Progress, Result};
use cipherblas_formula::element::Element;
use cipherblas_program::family::Public;
use ndarray::{ArrayRef, Dimension};

use crate::bad_rows::BadRows;
use crate::ciphertext::Ciphertext;
use crate::encryption::Encryption;
use crate::keys::PublicKeys;
use crate::plan::Plan;

/// Encrypts for a client with its public keys alone.
#[derive(Clone, Debug)]
pub struct Encryptor {
    plan: Plan,
    pub(crate) key: Arc<dyn Public>,
    bad_rows: BadRows,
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
            bad_rows: BadRows::Refuse,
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

    /// An encryptor with these keys, which treats rows outside the plan's bounds in this way.
    ///
    /// # Errors
    ///
    /// It refuses [`BadRows::Skip`], since only the secret key can seal the list of skipped rows.
    pub fn with_bad_rows(&self, bad_rows: BadRows) -> Result<Self> {
        if bad_rows == BadRows::Skip {
            return Err(Error::Unsupported(
                "rows cannot be skipped with the public keys, because the result could not say which they were; \
                 use the secret key, or clip or remove them"
                    .into(),
            ));
        }
        Ok(Self {
            bad_rows,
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
        self.encryption().encrypt(name, data, None)
    }

    pub(crate) fn encryption(&self) -> Encryption<'_> {
        Encryption {
            plan: &self.plan,
            key: &*self.key,
            bad_rows: self.bad_rows,
            sealing_key: None,
            progress: &self.progress,
        }
    }
}
