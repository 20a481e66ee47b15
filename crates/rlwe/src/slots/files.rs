//! Engines, keys and ciphertexts in files, each with the name of its key and with checksums.

use std::io::{Read, Write};

use cipherblas_base::encoding::encode;
use cipherblas_base::standalone::{ObjectReader, ObjectType, ObjectWriter};
use cipherblas_base::{Error, Fingerprint, Result, Security, limits};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::facts::{Facts, Rules};
use super::{
    Ciphertext, Engine, EvaluationKeys, Format, KeyList, KeySet, Params, PublicKey, SecretKey,
};
use crate::facts::unprotected;

const ENGINE: ObjectType = ObjectType::public("an engine");
const SECRET_KEY: ObjectType = ObjectType::secret("a secret key for slots");
const PUBLIC_KEY: ObjectType = ObjectType::public("a public key for slots");
const EVALUATION_KEYS: ObjectType = ObjectType::public("a set of evaluation keys");
const KEY_SET: ObjectType = ObjectType::public("a set of switching keys");
const CIPHERTEXT: ObjectType = ObjectType::public("a ciphertext of slots");

/// What keys and ciphertexts depend on.
#[derive(Serialize, Deserialize)]
struct Ring {
    degree: usize,
    chain: Vec<u64>,
    special: Vec<u64>,
    plain_modulus: Option<u64>,
}

/// The rest of an engine.
#[derive(Serialize, Deserialize)]
struct Settings {
    scale: f64,
    primes_per_rescaling: usize,
    rules: Rules,
}

/// What comes before a ciphertext's polynomials.
#[derive(Serialize, Deserialize)]
struct Head {
    level: usize,
    scale: f64,
    is_seeded: bool,
    facts: Option<Facts>,
}

impl Head {
    fn format(&self) -> Format {
        if self.is_seeded {
            Format::Seeded
        } else {
            Format::Whole
        }
    }
}

impl Engine {
    fn stored_ring(&self) -> Ring {
        let params = self.params();
        Ring {
            degree: params.degree(),
            chain: params.chain(),
            special: params.special(),
            plain_modulus: self.plain_modulus(),
        }
    }

    fn fingerprint(&self) -> Result<Fingerprint> {
        Ok(Fingerprint::of(&encode(&self.stored_ring())?))
    }

    fn writer<W: Write>(
        &self,
        sink: W,
        object: ObjectType,
        key: Fingerprint,
    ) -> Result<ObjectWriter<W>> {
        ObjectWriter::new(sink, object, self.fingerprint()?, key)
    }

    fn reader<R: Read>(&self, source: R, object: ObjectType) -> Result<ObjectReader<R>> {
        ObjectReader::new(source, object)?.under(self.fingerprint()?)
    }

    /// Writes its parameters, its limit and its tolerance. Keep that with its keys, since another release may choose
    /// other parameters for the same [`Needs`](super::Needs).
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        let mut writer = self.writer(sink, ENGINE, Fingerprint::NONE)?;
        writer.value(&self.stored_ring())?;
        writer.value(&Settings {
            scale: self.scale(),
            primes_per_rescaling: self.primes_per_rescaling(),
            rules: self.rules,
        })?;
        writer.finish(&[])
    }

    /// Reverses [`write_to`](Self::write_to). The engine always checks.
    ///
    /// # Errors
    ///
    /// It refuses a file that is damaged or of another kind, and parameters below 128 bits of security.
    pub fn read_from(source: impl Read) -> Result<Self> {
        let mut reader = ObjectReader::new(source, ENGINE)?;
        let ring: Ring = reader.value()?;
        let settings: Settings = reader.value()?;
        reader.finish(0)?;
        let params =
            Params::with_primes(ring.degree, &ring.chain, &ring.special, Security::Bits128)?;
        let engine = match ring.plain_modulus {
            Some(prime) => Self::bfv_unchecked(params, prime)?,
            None => Self::ckks_in_steps(params, settings.scale, settings.primes_per_rescaling)?,
        };
        engine.with_rules(settings.rules)
    }
}

impl SecretKey {
    /// Writes this key, unencrypted.
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        self.engine
            .writer(sink, SECRET_KEY, self.fingerprint)?
            .finish(&self.to_bytes())
    }

    /// Reverses [`write_to`](Self::write_to). It refuses a file that is damaged, or of another kind or engine.
    pub fn read_from(engine: &Engine, source: impl Read) -> Result<Self> {
        let reader = engine.reader(source, SECRET_KEY)?;
        Self::from_bytes_unchecked(
            engine,
            reader.key(),
            &reader.finish(engine.params().degree() as u64)?,
        )
    }
}

impl PublicKey {
    /// Writes this key.
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        self.0
            .engine
            .writer(sink, PUBLIC_KEY, self.0.key)?
            .finish(&self.to_bytes())
    }

    /// Reverses [`write_to`](Self::write_to). It refuses a file that is damaged, or of another kind or engine.
    pub fn read_from(engine: &Engine, source: impl Read) -> Result<Self> {
        let reader = engine.reader(source, PUBLIC_KEY)?;
        Self::from_bytes_unchecked(
            engine,
            reader.key(),
            &reader.finish(Self::size(engine.params()) as u64)?,
        )
    }
}

impl EvaluationKeys {
    /// Writes these keys, with what each is for.
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        let mut writer = self
            .engine
            .writer(sink, EVALUATION_KEYS, self.fingerprint())?;
        let purposes = self
            .keys
            .keys()
            .map(|purpose| purpose.map(|map| map.exponent()));
        writer.value(&Vec::from_iter(purposes))?;
        writer.finish(&self.to_bytes())
    }

    /// Reverses [`write_to`](Self::write_to). It refuses a file that is damaged, or of another kind or engine.
    pub fn read_from(engine: &Engine, source: impl Read) -> Result<Self> {
        let mut reader = engine.reader(source, EVALUATION_KEYS)?;
        let purposes: Vec<Option<usize>> = reader.value()?;
        let maps = purposes
            .iter()
            .flatten()
            .map(|&exponent| engine.hypercube().automorphism(exponent));
        let mut list = KeyList::new(maps.collect::<Result<Vec<_>>>()?);
        if purposes.contains(&None) {
            list = list.with_relinearisation();
        }
        Self::from_bytes_unchecked(
            engine,
            reader.key(),
            &list,
            &reader.finish(list.bytes(engine.params()) as u64)?,
        )
    }
}

impl KeySet {
    /// Writes these keys.
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        self.engine()
            .writer(sink, KEY_SET, Fingerprint::NONE)?
            .finish(&self.to_bytes())
    }

    /// Reverses [`write_to`](Self::write_to). It refuses a file that is damaged, or of another kind or engine.
    pub fn read_from(engine: &Engine, source: impl Read) -> Result<Self> {
        Self::from_bytes_unchecked(
            engine,
            &engine.reader(source, KEY_SET)?.finish(limits::MAP_BYTES)?,
        )
    }
}

impl Ciphertext {
    /// Writes a ciphertext as it was encrypted or read, with its key's name, its level, its scale and its bounds.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a computed result, which could reveal the other operands. That takes
    /// [`write_reply_to`](Self::write_reply_to).
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        self.check_is_safe()?;
        self.write_unprotected_to(sink)
    }

    /// Writes a result for the holder of this `key`'s secret, who learns its entries and nothing else of how it was
    /// computed. That adds some noise, which the file's bounds count.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if there is no room for that noise, and [`Error::Mismatch`] for another key.
    pub fn write_reply_to(&self, key: &PublicKey, sink: impl Write) -> Result<()> {
        key.protect(self, None)?.write_unprotected_to(sink)
    }

    /// Writes any ciphertext as it is. From a computed one, the key's holder can learn the other operands, so use this
    /// where those are public, or for a server's own storage.
    pub fn write_unprotected_to(&self, sink: impl Write) -> Result<()> {
        Self::write_all_to(CIPHERTEXT, &(), std::slice::from_ref(self), sink)
    }

    /// Reads what any of the three forms of [`write_to`](Self::write_to) has written.
    ///
    /// # Errors
    ///
    /// It refuses a file that is damaged, or of another kind or engine. Another key is refused on use.
    pub fn read_from(engine: &Engine, source: impl Read) -> Result<Self> {
        let ((), all) = Self::read_all_from(CIPHERTEXT, engine, source)?;
        let [only] = all
            .try_into()
            .map_err(|_| Error::malformed("it does not hold one ciphertext"))?;
        Ok(only)
    }

    /// Refuses a ciphertext that may show how it was computed.
    #[doc(hidden)]
    pub fn check_is_safe(&self) -> Result<()> {
        if self.known("write_unprotected_to")?.is_computed {
            Err(unprotected())
        } else {
            Ok(())
        }
    }

    /// Writes an object that has a `note` and at least one ciphertext.
    #[doc(hidden)]
    pub fn write_all_to(
        object: ObjectType,
        note: &impl Serialize,
        all: &[Self],
        sink: impl Write,
    ) -> Result<()> {
        for ciphertext in all {
            all[0].check_under(&ciphertext.engine, ciphertext.key, "another ciphertext")?;
            ciphertext.linear_pair()?;
        }
        let mut writer = all[0].engine.writer(sink, object, all[0].key)?;
        writer.value(&(note, all.len()))?;
        for ciphertext in all {
            let head = Head {
                level: ciphertext.level(),
                scale: ciphertext.scale,
                is_seeded: ciphertext.seed.is_some(),
                facts: ciphertext.facts.clone(),
            };
            writer.value(&head)?;
            writer.bytes(&[&ciphertext.polynomial_bytes(head.format())?])?;
        }
        writer.finish(&[])
    }

    /// Reverses [`write_all_to`](Self::write_all_to).
    #[doc(hidden)]
    pub fn read_all_from<T: DeserializeOwned>(
        object: ObjectType,
        engine: &Engine,
        source: impl Read,
    ) -> Result<(T, Vec<Self>)> {
        let mut reader = engine.reader(source, object)?;
        let (note, count): (T, usize) = reader.value()?;
        let mut all = Vec::new();
        for _ in 0..count {
            let head: Head = reader.value()?;
            let bytes = reader.bytes(
                head.format()
                    .bytes(engine.params(), head.level)
                    .map_err(Error::in_a_file)? as u64,
            )?;
            let ciphertext = Self::from_bytes_unchecked(
                engine,
                reader.key(),
                head.level,
                head.scale,
                head.format(),
                &bytes,
            )?;
            let admit = |facts: Facts| {
                let is_sound = [facts.bound, facts.deviation, facts.drift, facts.cover]
                    .iter()
                    .all(|figure| *figure >= 0.0);
                is_sound
                    .then_some(())
                    .ok_or_else(|| Error::malformed("a bound is negative"))?;
                ciphertext.stage().admit(facts)
            };
            let facts = head.facts.map(admit).transpose()?;
            all.push(ciphertext.with_facts(facts));
        }
        reader.finish(0)?;
        Ok((note, all))
    }
}
