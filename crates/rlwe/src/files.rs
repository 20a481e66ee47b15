//! Keys and batches modulo a power of two in files, each with the name of its key and with checksums.

use std::io::{Read, Write};

use cipherblas_base::standalone::{ObjectReader, ObjectType, ObjectWriter};
use cipherblas_base::{Error, Fingerprint, Result, Security};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::facts::{Facts, Origin, unprotected};
use crate::{Batch, Encoding, Format, Params, PublicKey, SecretKey, ZeroKey};

const SECRET_KEY: ObjectType = ObjectType::secret("a secret key for coefficients");
const PUBLIC_KEY: ObjectType = ObjectType::public("a public key for coefficients");
const ZERO_KEY: ObjectType = ObjectType::public("a key for shared masks");
const BATCH: ObjectType = ObjectType::public("a batch of coefficients");

/// What comes before a batch's polynomials.
#[derive(Serialize, Deserialize)]
struct Head {
    scale: f64,
    integer_bits: Option<u32>,
    count: usize,
    mask_bits: Option<u32>,
    body_bits: u32,
    place: usize,
    len: usize,
    facts: Option<Facts>,
}

impl Head {
    fn of(batch: &Batch) -> Self {
        let format = batch.format;
        Self {
            scale: format.encoding().scale(),
            integer_bits: format.encoding().integer_bits(),
            count: format.count(),
            mask_bits: format.mask_bits,
            body_bits: format.body_bits,
            place: format.place(),
            len: batch.len,
            facts: batch.facts,
        }
    }

    fn format(&self, params: Params) -> Result<Format> {
        let encoding = self
            .integer_bits
            .map_or(Encoding::real(self.scale), Encoding::integer)?;
        let format = match self.mask_bits {
            None => Format::seeded(params, encoding, self.count),
            Some(mask_bits) => {
                Format::stored(params, encoding, self.count, [mask_bits, self.body_bits])
            }
        };
        format?.at_place(self.place)
    }
}

impl Params {
    /// Starts a file whose first value is these parameters.
    #[doc(hidden)]
    pub fn writer<W: Write>(
        self,
        sink: W,
        object: ObjectType,
        key: Fingerprint,
    ) -> Result<ObjectWriter<W>> {
        let mut writer = ObjectWriter::new(sink, object, Fingerprint::NONE, key)?;
        writer.value(&(self.degree(), self.log_q()))?;
        Ok(writer)
    }

    /// Opens such a file.
    #[doc(hidden)]
    pub fn reader<R: Read>(source: R, object: ObjectType) -> Result<(Self, ObjectReader<R>)> {
        let mut reader = ObjectReader::new(source, object)?;
        let (degree, log_q) = reader.value()?;
        Ok((Self::new(degree, log_q, Security::Bits128)?, reader))
    }
}

impl SecretKey {
    /// Writes this key with its parameters, unencrypted.
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        self.params
            .writer(sink, SECRET_KEY, self.fingerprint)?
            .finish(&self.to_bytes())
    }

    /// Reverses [`write_to`](Self::write_to). It refuses a file that is damaged or of another kind.
    pub fn read_from(source: impl Read) -> Result<Self> {
        let (params, reader) = Params::reader(source, SECRET_KEY)?;
        Self::from_bytes_unchecked(
            params,
            reader.key(),
            &reader.finish(params.degree() as u64)?,
        )
    }
}

impl PublicKey {
    /// Writes this key with its parameters.
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        self.zero
            .format
            .params()
            .writer(sink, PUBLIC_KEY, self.zero.key)?
            .finish(&self.to_bytes())
    }

    /// Reverses [`write_to`](Self::write_to). It refuses a file that is damaged or of another kind.
    pub fn read_from(source: impl Read) -> Result<Self> {
        let (params, reader) = Params::reader(source, PUBLIC_KEY)?;
        Self::from_bytes_unchecked(params, reader.key(), &reader.finish(Self::size(params)?)?)
    }
}

impl ZeroKey {
    /// Writes this key with its parameters.
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        let first = &self.0[0];
        let mut writer = first.format.params().writer(sink, ZERO_KEY, first.key)?;
        writer.value(&self.0.len())?;
        writer.finish(&Vec::from_iter(self.to_bytes()).concat())
    }

    /// Reverses [`write_to`](Self::write_to). It refuses a file that is damaged or of another kind.
    pub fn read_from(source: impl Read) -> Result<Self> {
        let (params, mut reader) = Params::reader(source, ZERO_KEY)?;
        let places = reader.value::<usize>()?.max(1);
        Self::read(
            params,
            reader.key(),
            places,
            &mut &reader.finish(Self::size(params, places)?)?[..],
        )
    }
}

impl Batch {
    /// Writes a batch as it was encrypted or read, with its key's name, its format and its bounds.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a product, which could reveal its weights. That takes
    /// [`write_reply_to`](Self::write_reply_to).
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        self.check_is_safe()?;
        self.write_unprotected_to(sink)
    }

    /// Writes a product for the holder of this `key`'s secret, who learns its values and nothing else of the weights.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if there is no room for the noise that this adds, and [`Error::Mismatch`] for another key.
    pub fn write_reply_to(&self, key: &PublicKey, sink: impl Write) -> Result<()> {
        Self::write_all_to(
            BATCH,
            &(),
            &ZeroKey::from(key).protect(std::slice::from_ref(self))?,
            sink,
        )
    }

    /// Writes any batch as it is. From a product, the key's holder can learn the weights.
    pub fn write_unprotected_to(&self, sink: impl Write) -> Result<()> {
        Self::write_all_to(BATCH, &(), std::slice::from_ref(self), sink)
    }

    /// Reads what any of the three forms of [`write_to`](Self::write_to) has written. It refuses a file that is
    /// damaged or of another kind.
    pub fn read_from(source: impl Read) -> Result<Self> {
        let ((), all) = Self::read_all_from(BATCH, source)?;
        let [only] = all
            .try_into()
            .map_err(|_| Error::malformed("it does not hold one batch"))?;
        Ok(only)
    }

    /// Refuses a batch that may show how it was computed.
    #[doc(hidden)]
    pub fn check_is_safe(&self) -> Result<()> {
        if self.known("write_unprotected_to")?.origin == Origin::Product {
            Err(unprotected())
        } else {
            Ok(())
        }
    }

    /// Writes an object that has a `note` and at least one batch, all under one key.
    #[doc(hidden)]
    pub fn write_all_to(
        object: ObjectType,
        note: &impl Serialize,
        all: &[Self],
        sink: impl Write,
    ) -> Result<()> {
        let mut writer = all[0].format.params().writer(sink, object, all[0].key)?;
        writer.value(&(note, all.len()))?;
        for batch in all {
            writer.value(&Head::of(batch))?;
            writer.bytes(&batch.to_bytes_unchecked())?;
        }
        writer.finish(&[])
    }

    /// Reverses [`write_all_to`](Self::write_all_to).
    #[doc(hidden)]
    pub fn read_all_from<T: DeserializeOwned>(
        object: ObjectType,
        source: impl Read,
    ) -> Result<(T, Vec<Self>)> {
        let (params, mut reader) = Params::reader(source, object)?;
        let (note, count): (T, usize) = reader.value()?;
        let mut all = Vec::new();
        for _ in 0..count {
            let head: Head = reader.value()?;
            let format = head.format(params).map_err(Error::in_a_file)?;
            let bytes = reader.bytes(format.bytes(head.len).map_err(Error::in_a_file)?)?;
            let admit = |facts: Facts| {
                let is_sound = [facts.limit, facts.norm, facts.deviation, facts.drift]
                    .iter()
                    .all(|figure| *figure >= 0.0);
                is_sound
                    .then_some(())
                    .ok_or_else(|| Error::malformed("a bound is negative"))?;
                facts.admit(format.readout())
            };
            let facts = head.facts.map(admit).transpose()?;
            all.push(
                Self::from_bytes_unchecked(format, reader.key(), head.len, &bytes)?
                    .with_facts(facts),
            );
        }
        reader.finish(0)?;
        Ok((note, all))
    }
}
