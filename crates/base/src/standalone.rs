//! The files of the scheme and matrix crates, which belong to no plan.
//!
//! The first block names the type of the object. The others are values in postcard's encoding, or raw bytes.

use std::io::{Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;
use zeroize::Zeroizing;

use crate::container::{FileKind, Header, Reader, Writer};
use crate::encoding::{decode, encode};
use crate::{Entropy, Error, Fingerprint, Result, limits};

/// The first format version that has these files.
const VERSION: u16 = 2;

/// What a file holds.
#[derive(Clone, Copy, Debug)]
pub struct ObjectType {
    /// Its name in the file and in messages, with its article.
    name: &'static str,
    kind: FileKind,
}

impl ObjectType {
    /// A type that holds nothing secret.
    pub const fn public(name: &'static str) -> Self {
        Self {
            name,
            kind: FileKind::Standalone,
        }
    }

    /// A type of secret key. The program never replaces such a file.
    pub const fn secret(name: &'static str) -> Self {
        Self {
            name,
            kind: FileKind::SecretKey,
        }
    }
}

/// Writes one object. It must be [finished](Self::finish).
#[derive(Debug)]
pub struct ObjectWriter<W>(Writer<W>);

impl<W: Write> ObjectWriter<W> {
    /// Starts an object that belongs to these `parameters` and this `key`.
    pub fn new(
        sink: W,
        object: ObjectType,
        parameters: Fingerprint,
        key: Fingerprint,
    ) -> Result<Self> {
        let header = Header {
            kind: object.kind,
            plan: parameters,
            key,
            object: Fingerprint::from_bytes(*Entropy::from_os()?.seed()),
        };
        let mut writer = Writer::with_version(sink, &header, VERSION)?;
        writer.block(&[object.name.as_bytes()], false)?;
        Ok(Self(writer))
    }

    /// Writes a block with one value.
    pub fn value(&mut self, value: &impl Serialize) -> Result<()> {
        self.bytes(&[&encode(value)?])
    }

    /// Writes a block with these parts.
    pub fn bytes(&mut self, parts: &[&[u8]]) -> Result<()> {
        self.0.block(parts, false)
    }

    /// Writes the last block, which has these bytes.
    pub fn finish(mut self, bytes: &[u8]) -> Result<()> {
        self.0.block(&[bytes], true)
    }
}

/// Reads one object, and not a byte past its end.
#[derive(Debug)]
pub struct ObjectReader<R>(Reader<R>);

impl<R: Read> ObjectReader<R> {
    /// Refuses a file of any other type.
    pub fn new(source: R, object: ObjectType) -> Result<Self> {
        let mut reader = Reader::new(source)?;
        let kind = reader.header().kind;
        let is_standalone = matches!(kind, FileKind::Standalone | FileKind::SecretKey);
        let name = if is_standalone {
            reader.block(limits::PLAN_BYTES)?
        } else {
            Vec::new()
        };
        if kind == object.kind && name == object.name.as_bytes() {
            return Ok(Self(reader));
        }
        let is_legible =
            (1..100).contains(&name.len()) && name.iter().all(|byte| (b' '..=b'~').contains(byte));
        let found = if is_legible {
            String::from_utf8_lossy(&name)
        } else {
            format!("a plan's {kind}").into()
        };
        Err(Error::Mismatch(format!(
            "this is {found}, but {} is needed",
            object.name
        )))
    }

    /// Refuses an object that belongs to other `parameters`.
    pub fn under(self, parameters: Fingerprint) -> Result<Self> {
        if self.0.header().plan != parameters {
            return Err(Error::Mismatch(
                "this file belongs to another scheme or other parameters".into(),
            ));
        }
        Ok(self)
    }

    /// The key that the object belongs to.
    pub fn key(&self) -> Fingerprint {
        self.0.header().key
    }

    /// Reads a block with one value.
    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        decode(&self.bytes(limits::DESCRIPTION_BYTES)?)
    }

    /// Reads a block of at most this many bytes.
    pub fn bytes(&mut self, most: u64) -> Result<Vec<u8>> {
        self.0.block(most)
    }

    /// Reads the last block, which has at most this many bytes. They are wiped on drop.
    pub fn finish(mut self, most: u64) -> Result<Zeroizing<Vec<u8>>> {
        self.0.only_block(most)
    }
}
