//! What the keys do: encrypting and decrypting matrices.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use cipherblas_base::{Fingerprint, Progress, Result, Seed};
use cipherblas_formula::element::Numbers;
use cipherblas_ir::{Layout, Secrets};
use cipherblas_rlwe::defence::Blur;
use cipherblas_rlwe::{EncryptionKey, Entropy, FixedMasks, PublicKey, SecretKey};
use cipherblas_rlwe_matmul::EncryptedMatrix;
use ndarray::ArrayView2;

use super::layouts::{parts, sharing};
use super::lines::Lines;
use crate::family::traits::{Blurring, Encrypts, Public, Secret, Value, downcast};

/// The secret key, with what it keeps from one request to the next.
#[derive(Debug)]
pub(super) struct ClientKey {
    pub(super) key: SecretKey,
    /// The seed of the plan's fixed masks.
    seed: Seed,
    /// Those masks, once they have been used. Only a plan with one encrypted operand has them.
    masks: OnceLock<FixedMasks>,
}

impl ClientKey {
    pub(super) fn new(key: SecretKey, seed: Seed) -> Self {
        Self {
            key,
            seed,
            masks: OnceLock::new(),
        }
    }
}

impl Encrypts for ClientKey {
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value> {
        let key = &self.key;
        if layout.secrets() != Secrets::OfKey {
            let masks = || {
                self.masks
                    .get_or_init(|| FixedMasks::new(key.params(), self.seed, values.ncols()))
            };
            let fixed = layout.secrets().has_fixed_masks().then(masks);
            return Ok(Arc::new(Lines::with_own_secrets(
                key, layout, fixed, values, progress,
            )?));
        }
        let (lines, encoding, _) = parts(layout)?;
        let entropy = &mut Entropy::from_os()?;
        let matrix = match sharing(layout) {
            1 => EncryptedMatrix::encrypt(key, values, lines, encoding, entropy, progress)?,
            _ => EncryptedMatrix::encrypt_shared(key, values, lines, encoding, entropy, progress)?,
        };
        Ok(Arc::new(Lines::new(matrix, None)))
    }
}

impl Secret for ClientKey {
    fn write(&self, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        sink(&self.key.to_bytes())
    }

    fn decrypt(
        &self,
        layout: &Layout,
        value: &Value,
        blur: Option<Blurring>,
        progress: &Progress,
    ) -> Result<Numbers> {
        let lines: &Lines = downcast(value);
        let blur = blur.map(|blur| Blur::new(blur.width, blur.seed));
        Ok(if layout.is_exact() {
            Numbers::Exact(lines.decrypt(&self.key, None, progress)?.into_dyn())
        } else {
            Numbers::Approximate(
                lines
                    .decrypt(&self.key, blur.as_ref(), progress)?
                    .into_dyn(),
            )
        })
    }
}

#[derive(Debug)]
pub(super) struct Bundle {
    pub(super) name: Fingerprint,
    pub(super) encryption: Option<PublicKey>,
}

/// The key to encrypt with, if the plan lists one.
pub(crate) fn encryption_key(keys: &dyn Public) -> Option<&PublicKey> {
    (keys as &dyn Any)
        .downcast_ref::<Bundle>()?
        .encryption
        .as_ref()
}

impl Encrypts for Bundle {
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value> {
        let (lines, encoding, _) = parts(layout)?;
        let entropy = &mut Entropy::from_os()?;
        let key = self.encryption.as_ref().expect("an encryptor has a key");
        let matrix = EncryptedMatrix::encrypt(key, values, lines, encoding, entropy, progress)?;
        Ok(Arc::new(Lines::new(matrix, None)))
    }
}

impl Public for Bundle {
    fn fingerprint(&self) -> Fingerprint {
        self.name
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.encryption
            .as_ref()
            .map(PublicKey::to_bytes)
            .unwrap_or_default()
    }
}
