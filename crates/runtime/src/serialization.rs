//! The feature `serde`. Each object travels as the bytes of its file, so the only way back is through its loader.

use std::fmt;
use std::marker::PhantomData;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cipherblas_base::Result;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ciphertext::Ciphertext;
use crate::keys::PublicKeys;
use crate::plan::Plan;

/// [`PublicKeys`] or a [`Ciphertext`] in a message that has been deserialized. Checking those takes their plan, which
/// serde cannot supply, so they have no `Deserialize` of their own. `check` is the only way to the object.
///
/// ```
/// use cipherblas_runtime::{Ciphertext, Plan, Result, Unchecked};
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Request {
///     account: u64,
///     x: Unchecked<Ciphertext>,
/// }
///
/// fn operand(plan: &Plan, request: &Request) -> Result<Ciphertext> {
///     request.x.check(plan)
/// }
/// ```
#[derive(Clone)]
pub struct Unchecked<T> {
    file: Vec<u8>,
    object: PhantomData<T>,
}

impl<T> Unchecked<T> {
    fn new(file: Vec<u8>) -> Self {
        Self {
            file,
            object: PhantomData,
        }
    }
}

impl Unchecked<PublicKeys> {
    /// Loads the keys, and checks them against `plan`.
    ///
    /// # Errors
    ///
    /// It refuses what [`PublicKeys::from_bytes`] does.
    pub fn check(&self, plan: &Plan) -> Result<PublicKeys> {
        PublicKeys::from_bytes(plan, &self.file)
    }
}

impl Unchecked<Ciphertext> {
    /// Loads the ciphertext, and checks it against `plan`.
    ///
    /// # Errors
    ///
    /// It refuses what [`Ciphertext::from_bytes`] does.
    pub fn check(&self, plan: &Plan) -> Result<Ciphertext> {
        Ciphertext::from_bytes(plan, &self.file)
    }
}

impl From<&PublicKeys> for Unchecked<PublicKeys> {
    fn from(keys: &PublicKeys) -> Self {
        Self::new(keys.to_bytes())
    }
}

impl From<&Ciphertext> for Unchecked<Ciphertext> {
    fn from(ciphertext: &Ciphertext) -> Self {
        Self::new(ciphertext.to_bytes())
    }
}

impl<T> fmt::Debug for Unchecked<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Unchecked({} bytes)", self.file.len())
    }
}

impl<T> Serialize for Unchecked<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_file(&self.file, serializer)
    }
}

impl<'de, T> Deserialize<'de> for Unchecked<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_file(deserializer).map(Self::new)
    }
}

impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_file(&self.to_bytes(), serializer)
    }
}

/// Checks the plan as [`Plan::from_bytes`] does. The risks that its sender had accepted are not carried over.
impl<'de> Deserialize<'de> for Plan {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_bytes(&deserialize_file(deserializer)?).map_err(de::Error::custom)
    }
}

/// The keys deserialize as [`Unchecked<PublicKeys>`].
impl Serialize for PublicKeys {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_file(&self.to_bytes(), serializer)
    }
}

/// The ciphertext deserializes as [`Unchecked<Ciphertext>`].
impl Serialize for Ciphertext {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_file(&self.to_bytes(), serializer)
    }
}

/// A format of text, such as JSON, gets Base64.
fn serialize_file<S: Serializer>(file: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    if serializer.is_human_readable() {
        serializer.serialize_str(&BASE64_STANDARD.encode(file))
    } else {
        serializer.serialize_bytes(file)
    }
}

fn deserialize_file<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    if deserializer.is_human_readable() {
        deserializer.deserialize_str(FileVisitor)
    } else {
        deserializer.deserialize_byte_buf(FileVisitor)
    }
}

/// It takes both forms, because serde calls every format human-readable inside a tagged enum or a flattened struct.
struct FileVisitor;

impl Visitor<'_> for FileVisitor {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a cipherblas file, as bytes or as Base64")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<u8>, E> {
        BASE64_STANDARD.decode(text).map_err(E::custom)
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.into())
    }

    fn visit_byte_buf<E: de::Error>(self, bytes: Vec<u8>) -> Result<Vec<u8>, E> {
        Ok(bytes)
    }
}
