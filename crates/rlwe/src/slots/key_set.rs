use cipherblas_base::{Error, Fingerprint, Result, parallel};

use super::switching::key_bytes;
use super::{Ciphertext, Engine, SwitchingKey};

/// Keys that move ciphertexts from some secrets to others, in the order that one algorithm needs.
/// They hold nothing secret.
#[derive(Debug)]
pub struct KeySet {
    engine: Engine,
    /// The names of the secrets that ciphertexts come from, and of those that they go to.
    names: [Vec<Fingerprint>; 2],
    keys: Vec<SwitchingKey>,
}

const NAME_BYTES: usize = size_of::<Fingerprint>();

impl KeySet {
    #[doc(hidden)]
    pub fn new(engine: &Engine, names: [Vec<Fingerprint>; 2], keys: Vec<SwitchingKey>) -> Self {
        Self {
            engine: engine.clone(),
            names,
            keys,
        }
    }

    /// The two numbers of names as 4 bytes each, the names, and then each key.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes: Vec<u8> = self
            .names
            .iter()
            .flat_map(|names| (names.len() as u32).to_le_bytes())
            .collect();
        self.names
            .iter()
            .flatten()
            .for_each(|name| bytes.extend(name.as_bytes()));
        self.keys.iter().for_each(|key| key.write(&mut bytes));
        bytes
    }

    /// Reverses [`to_bytes`](Self::to_bytes).
    #[doc(hidden)]
    pub fn from_bytes_unchecked(engine: &Engine, bytes: &[u8]) -> Result<Self> {
        let short = || Error::malformed("a set of keys is cut short");
        let (counts, mut rest) = bytes.split_first_chunk::<8>().ok_or_else(short)?;
        let mut names = |count: [u8; 4]| {
            let names = rest
                .split_off(..(u32::from_le_bytes(count) as usize).saturating_mul(NAME_BYTES))
                .ok_or_else(short)?;
            Ok::<_, Error>(
                names
                    .as_chunks()
                    .0
                    .iter()
                    .copied()
                    .map(Fingerprint::from_bytes)
                    .collect(),
            )
        };
        let counts = counts.as_chunks().0;
        let names: [Vec<_>; 2] = [names(counts[0])?, names(counts[1])?];
        let size = key_bytes(engine.params());
        if names.iter().any(Vec::is_empty) || !rest.len().is_multiple_of(size) {
            return Err(short());
        }
        engine.check_switches()?;
        let keys = parallel::try_map(rest.chunks(size), |bytes| {
            SwitchingKey::read(engine, None, bytes)
        })?;
        Ok(Self::new(engine, names, keys))
    }

    /// The keys, if they are `count` and start from the secrets of the `sources`.
    #[doc(hidden)]
    pub fn keys_for(&self, sources: &[&Ciphertext], count: usize) -> Result<&[SwitchingKey]> {
        if self.keys.len() != count || self.names[0].len() != sources.len() {
            return Err(Error::Mismatch(
                "these keys were made for another size or purpose".into(),
            ));
        }
        let mut pairs = sources.iter().zip(&self.names[0]);
        pairs.try_for_each(|(source, &name)| {
            source.check_under(&self.engine, name, "the set of keys")
        })?;
        Ok(&self.keys)
    }

    /// The names of the secrets that ciphertexts come from, and of those that they go to.
    #[doc(hidden)]
    pub fn names(&self) -> &[Vec<Fingerprint>; 2] {
        &self.names
    }

    #[doc(hidden)]
    pub fn keys(&self) -> &[SwitchingKey] {
        &self.keys
    }

    /// The engine that they belong to.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }
}
