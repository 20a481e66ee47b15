//! Bootstrappers and their keys in files. Keys are written and read one at a time.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::sync::Arc;

use cipherblas_base::standalone::{ObjectReader, ObjectType, ObjectWriter};
use cipherblas_base::{Error, Fingerprint, Result};
use cipherblas_rlwe::levelled::{RaisingKey, SwitchingKey};

use super::bootstrapper::Bootstrapper;
use super::keys::{BootstrapKeys, KeySet};

const BOOTSTRAPPER: ObjectType = ObjectType::public("a bootstrapper for CKKS");
const KEYS: ObjectType = ObjectType::public("a set of bootstrapping keys for CKKS");

impl Bootstrapper {
    /// Writes its parameters. Keep that with its keys, since another release may choose other parameters for the same options.
    ///
    /// # Errors
    ///
    /// It fails if the `sink` does.
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        let mut writer = ObjectWriter::new(
            sink,
            BOOTSTRAPPER,
            self.shared.fingerprint,
            Fingerprint::NONE,
        )?;
        writer.value(&self.shared.parameters)?;
        writer.finish(&[])
    }

    /// Reverses [`write_to`](Self::write_to), and derives the error bound again.
    ///
    /// # Errors
    ///
    /// It refuses a file that is damaged or of another kind, and parameters below 128 bits of security.
    pub fn read_from(source: impl Read) -> Result<Self> {
        Self::read(source, true)
    }

    /// Reads a bootstrapper of any ring, for tests. Its keys may be easy to break.
    #[doc(hidden)]
    pub fn read_insecure(source: impl Read) -> Result<Self> {
        Self::read(source, false)
    }

    fn read(source: impl Read, must_be_secure: bool) -> Result<Self> {
        let mut reader = ObjectReader::new(source, BOOTSTRAPPER)?;
        let parameters = reader.value()?;
        reader.finish(0)?;
        Self::of(parameters, must_be_secure).map_err(Error::in_a_file)
    }

    /// The size of its keys in a file, without the file's framing. They take about two and a half times that in memory.
    pub fn key_bytes(&self) -> u64 {
        let ring = &self.shared.ring;
        let switching = self
            .key_limbs()
            .values()
            .map(|&limbs| SwitchingKey::bytes(ring, limbs));
        switching
            .chain([RaisingKey::bytes(ring, ring.limbs())])
            .map(|bytes| bytes as u64)
            .sum()
    }
}

impl BootstrapKeys {
    /// Writes the keys with the name of their secret.
    ///
    /// # Errors
    ///
    /// It fails if the `sink` does.
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        let keys = &self.0;
        let mut writer = ObjectWriter::new(sink, KEYS, keys.parameters, keys.secret)?;
        let mut bytes = Vec::new();
        for key in keys.switching.values() {
            key.write(&mut bytes);
            writer.bytes(&[&bytes])?;
            bytes.clear();
        }
        keys.raising.write(&mut bytes);
        writer.finish(&bytes)
    }

    /// Reverses [`write_to`](Self::write_to).
    ///
    /// # Errors
    ///
    /// It refuses a file that is damaged, of another kind or of another `bootstrapper`.
    pub fn read_from(bootstrapper: &Bootstrapper, source: impl Read) -> Result<Self> {
        let ring = &bootstrapper.shared.ring;
        let parameters = bootstrapper.shared.fingerprint;
        let mut reader = ObjectReader::new(source, KEYS)?.under(parameters)?;
        let secret = reader.key();
        let mut switching = BTreeMap::new();
        for (&switch, &limbs) in bootstrapper.key_limbs() {
            let bytes = reader.bytes(SwitchingKey::bytes(ring, limbs) as u64)?;
            switching.insert(switch, SwitchingKey::read(ring, switch, limbs, &bytes)?);
        }
        let bytes = reader.finish(RaisingKey::bytes(ring, ring.limbs()) as u64)?;
        let raising = RaisingKey::read(ring, ring.limbs(), &bytes)?;
        Ok(Self(Arc::new(KeySet {
            ring: ring.clone(),
            parameters,
            secret,
            switching,
            raising,
        })))
    }
}
