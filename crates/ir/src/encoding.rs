//! The encoding of plans and descriptions inside a file's blocks.

use cipherblas_base::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| std::io::Error::other(error).into())
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match postcard::take_from_bytes(bytes).map_err(Error::malformed)? {
        (value, []) => Ok(value),
        _ => Err(Error::malformed("a block has bytes to spare")),
    }
}
