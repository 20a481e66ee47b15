//! What a client sends along with an operand for itself alone, and gets back with a result.

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use cipherblas_base::{Entropy, Error, Result, Seed, limits};
use cipherblas_ir::encode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::place::BlockName;

const NONCE_BYTES: usize = 24;

/// Names are padded to this many bytes each, so that their size tells only their number. Longer ones
/// show their total within a factor of two.
const PADDED_NAME_BYTES: usize = 64;

/// A message that only the key's holder can read or change. Each kind has a key of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sealed {
    pub(crate) operand: String,
    /// The row block that it is about, if it is about one.
    pub(crate) block: Option<BlockName>,
    nonce: [u8; NONCE_BYTES],
    sealed: Vec<u8>,
}

impl Sealed {
    pub(crate) fn new(
        key: &Seed,
        operand: &str,
        block: Option<BlockName>,
        message: &[u8],
    ) -> Result<Self> {
        let mut nonce = [0; NONCE_BYTES];
        nonce.copy_from_slice(&Entropy::from_os()?.seed()[..NONCE_BYTES]);
        let payload = Payload {
            msg: message,
            aad: &encode(&(operand, block))?,
        };
        let sealed = XChaCha20Poly1305::new(key.into()).encrypt(&nonce.into(), payload);
        Ok(Self {
            operand: operand.into(),
            block,
            nonce,
            sealed: sealed.expect("the message is within the cipher's limit"),
        })
    }

    /// The names of an operand's columns.
    pub(crate) fn names(key: &Seed, operand: &str, names: &[String]) -> Result<Self> {
        let mut message = encode(&names)?;
        let least = (PADDED_NAME_BYTES * names.len()).min(limits::NAME_BYTES as usize);
        message.resize(message.len().max(least).next_power_of_two(), 0);
        Self::new(key, operand, None, &message)
    }

    pub(crate) fn open<T: DeserializeOwned>(&self, key: &Seed) -> Result<T> {
        let payload = Payload {
            msg: &self.sealed,
            aad: &encode(&(&self.operand, self.block))?,
        };
        let message = XChaCha20Poly1305::new(key.into()).decrypt(&self.nonce.into(), payload);
        let message =
            message.map_err(|_| Error::malformed("what was sealed in it has been changed"))?;
        let (content, _padding) = postcard::take_from_bytes(&message).map_err(Error::malformed)?;
        Ok(content)
    }
}
