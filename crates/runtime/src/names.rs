//! Column names that only the key's holder can read.

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use cipherblas_base::{Entropy, Error, Result, Seed, limits};
use cipherblas_ir::encode;
use serde::{Deserialize, Serialize};

const NONCE_BYTES: usize = 24;

/// Names are padded to this many bytes each, so that their size tells only their number. Longer ones
/// show their total within a factor of two.
const PADDED_NAME_BYTES: usize = 64;

/// The names of an operand's columns. The server passes them on to a result whose columns they name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SealedNames {
    pub(crate) operand: String,
    nonce: [u8; NONCE_BYTES],
    sealed: Vec<u8>,
}

impl SealedNames {
    pub(crate) fn new(key: &Seed, operand: &str, names: &[String]) -> Result<Self> {
        let mut message = encode(&names)?;
        let least = (PADDED_NAME_BYTES * names.len()).min(limits::NAME_BYTES as usize);
        message.resize(message.len().max(least).next_power_of_two(), 0);

        let mut nonce = [0; NONCE_BYTES];
        nonce.copy_from_slice(&Entropy::from_os()?.seed()[..NONCE_BYTES]);
        let payload = Payload {
            msg: &message,
            aad: operand.as_bytes(),
        };
        let sealed = XChaCha20Poly1305::new(key.into()).encrypt(&nonce.into(), payload);
        Ok(Self {
            operand: operand.into(),
            nonce,
            sealed: sealed.expect("the names are within the cipher's limit"),
        })
    }

    pub(crate) fn open(&self, key: &Seed) -> Result<Vec<String>> {
        let payload = Payload {
            msg: &self.sealed,
            aad: self.operand.as_bytes(),
        };
        let message = XChaCha20Poly1305::new(key.into()).decrypt(&self.nonce.into(), payload);
        let message =
            message.map_err(|_| Error::malformed("its sealed names have been changed"))?;
        let (names, _padding) = postcard::take_from_bytes(&message).map_err(Error::malformed)?;
        Ok(names)
    }
}
