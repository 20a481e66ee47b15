//! What the keys do: encrypting and decrypting matrices.

use std::any::Any;
use std::sync::Arc;

use cipherblas_base::{Fingerprint, Progress, Result};
use cipherblas_formula::element::Numbers;
use cipherblas_ir::Layout;
use cipherblas_rlwe::defence::Blur;
use cipherblas_rlwe::{Entropy, PublicKey, SecretKey};
use cipherblas_rlwe_matmul::EncryptedMatrix;
use ndarray::ArrayView2;

use super::layouts::{parts, sharing};
use super::lines::Lines;
use crate::family::traits::{Blurring, Encrypts, Public, Secret, Value, downcast};

impl Encrypts for SecretKey {
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value> {
        let (lines, encoding, _) = parts(layout)?;
        if layout.has_own_secrets() {
            return Ok(Arc::new(Lines::with_own_secrets(
                self, values, encoding, progress,
            )?));
        }
        let entropy = &mut Entropy::from_os()?;
        let matrix = match sharing(layout) {
            1 => EncryptedMatrix::encrypt(self, values, lines, encoding, entropy, progress)?,
            _ => EncryptedMatrix::encrypt_shared(self, values, lines, encoding, entropy, progress)?,
        };
        Ok(Arc::new(Lines::new(matrix, None)))
    }
}

impl Secret for SecretKey {
    fn write(&self, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        sink(&self.to_bytes())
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
            Numbers::Exact(lines.decrypt(self, None, progress)?.into_dyn())
        } else {
            Numbers::Approximate(lines.decrypt(self, blur.as_ref(), progress)?.into_dyn())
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
