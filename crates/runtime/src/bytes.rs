//! Plans, public keys and ciphertexts as strings of bytes, which are exactly their files.

use cipherblas_base::{Error, Result};

use crate::ciphertext::Ciphertext;
use crate::keys::PublicKeys;
use crate::plan::Plan;

fn written(write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes).expect("a vector takes any bytes");
    bytes
}

fn read_whole<T>(mut bytes: &[u8], read: impl FnOnce(&mut &[u8]) -> Result<T>) -> Result<T> {
    let object = read(&mut bytes)?;
    if !bytes.is_empty() {
        return Err(Error::trailing_bytes());
    }
    Ok(object)
}

impl Plan {
    /// The bytes of the plan's file.
    pub fn to_bytes(&self) -> Vec<u8> {
        written(|bytes| self.write_to(bytes))
    }

    /// Loads and checks a plan from the bytes of its file, under the default [`Limits`](crate::Limits).
    ///
    /// # Errors
    ///
    /// It refuses what [`read_from`](Self::read_from) does, and bytes that follow the plan's end.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        read_whole(bytes, |reader| Self::read_from(reader))
    }
}

impl PublicKeys {
    /// The bytes of the keys' file.
    pub fn to_bytes(&self) -> Vec<u8> {
        written(|bytes| self.write_to(bytes))
    }

    /// Loads and checks public keys of `plan` from the bytes of their file.
    ///
    /// # Errors
    ///
    /// It refuses what [`read_from`](Self::read_from) does, and bytes that follow the keys' end.
    pub fn from_bytes(plan: &Plan, bytes: &[u8]) -> Result<Self> {
        read_whole(bytes, |reader| Self::read_from(plan, reader))
    }
}

impl Ciphertext {
    /// The bytes of the ciphertext's file.
    pub fn to_bytes(&self) -> Vec<u8> {
        written(|bytes| self.write_to(bytes))
    }

    /// Loads and checks a ciphertext of `plan` from the bytes of its file.
    ///
    /// # Errors
    ///
    /// It refuses what [`read_from`](Self::read_from) does, and bytes that follow the ciphertext's end.
    pub fn from_bytes(plan: &Plan, bytes: &[u8]) -> Result<Self> {
        read_whole(bytes, |reader| Self::read_from(plan, reader))
    }
}
