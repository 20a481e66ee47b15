//! Structs as bytes, in postcard's encoding.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// The bytes of a value.
pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| std::io::Error::other(error).into())
}

/// The value that takes up all of these bytes.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match postcard::take_from_bytes(bytes).map_err(Error::malformed)? {
        (value, []) => Ok(value),
        _ => Err(Error::malformed("a block has bytes to spare")),
    }
}
