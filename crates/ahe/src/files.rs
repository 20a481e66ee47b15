//! Keys and batches in files, each with its scheme, the name of its key and checksums.

use std::io::{Read, Write};

use cipherblas_base::standalone::{ObjectReader, ObjectType, ObjectWriter};
use cipherblas_base::{Entropy, Error, Fingerprint, Progress, Result};

use crate::{Batch, Bounds, Format, PublicKey, Scheme, SecretKey};

const SECRET_KEY: ObjectType = ObjectType::secret("an additive secret key");
const PUBLIC_KEY: ObjectType = ObjectType::public("an additive public key");
const BATCH: ObjectType = ObjectType::public("an additive batch");

/// A file names its scheme by its place here.
const SCHEMES: [Scheme; 3] = [Scheme::Ristretto, Scheme::P256, Scheme::Paillier];

fn writer<W: Write>(sink: W, object: ObjectType, key: &PublicKey) -> Result<ObjectWriter<W>> {
    let mut writer = ObjectWriter::new(sink, object, Fingerprint::NONE, key.fingerprint())?;
    writer.value(
        &SCHEMES
            .iter()
            .position(|&scheme| scheme == key.scheme())
            .expect("every scheme is listed"),
    )?;
    Ok(writer)
}

fn reader<R: Read>(source: R, object: ObjectType) -> Result<(Scheme, ObjectReader<R>)> {
    let mut reader = ObjectReader::new(source, object)?;
    let scheme = SCHEMES
        .get(reader.value::<usize>()?)
        .ok_or_else(|| Error::malformed("its scheme is unknown"))?;
    Ok((*scheme, reader))
}

impl SecretKey {
    /// Writes this key, unencrypted.
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        writer(sink, SECRET_KEY, self.public_key())?.finish(self.as_bytes())
    }

    /// Reverses [`write_to`](Self::write_to). It refuses a file that is damaged or of another kind.
    pub fn read_from(source: impl Read) -> Result<Self> {
        let (scheme, reader) = reader(source, SECRET_KEY)?;
        Self::from_bytes(scheme, &reader.finish(scheme.secret_key_bytes() as u64)?)
    }
}

impl PublicKey {
    /// Writes this key.
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        writer(sink, PUBLIC_KEY, self)?.finish(self.as_bytes())
    }

    /// Reverses [`write_to`](Self::write_to). It refuses a file that is damaged or of another kind.
    pub fn read_from(source: impl Read) -> Result<Self> {
        let (scheme, reader) = reader(source, PUBLIC_KEY)?;
        Self::from_bytes(scheme, &reader.finish(scheme.public_key_bytes() as u64)?)
    }
}

impl Batch {
    /// Writes this batch, with its key's name, its shape and its bounds. One that could show how it was computed is
    /// [re-randomised](Self::rerandomise) first.
    pub fn write_to(&self, sink: impl Write) -> Result<()> {
        if self.is_fresh {
            return self.write_unprotected_to(sink);
        }
        self.rerandomise(&mut Entropy::from_os()?, &Progress::new())?
            .write_unprotected_to(sink)
    }

    /// Writes this batch as it is. Whoever has the operands of a computed one can test guesses of the weights against it.
    pub fn write_unprotected_to(&self, sink: impl Write) -> Result<()> {
        let bounds = self.format().bounds();
        let mut writer = writer(sink, BATCH, self.key())?;
        writer.value(&(
            self.format().shape(),
            bounds.values(),
            bounds.capacity(),
            self.is_fresh,
        ))?;
        writer.bytes(&[self.as_bytes()])?;
        writer.finish(&[])
    }

    /// Reads what either form of [`write_to`](Self::write_to) has written.
    ///
    /// # Errors
    ///
    /// It refuses a file that is damaged, of another kind or under another `key`.
    pub fn read_from(key: &PublicKey, source: impl Read) -> Result<Self> {
        let (scheme, mut reader) = reader(source, BATCH)?;
        if reader.key() != key.fingerprint() {
            return Err(Error::Mismatch(format!(
                "wrong key: the ciphertexts are under key {}, but this is key {}",
                reader.key(),
                key.fingerprint()
            )));
        }
        let (shape, values, capacity, is_fresh): ([usize; 2], u64, u64, bool) = reader.value()?;
        let format = Format::new(scheme, shape, Bounds::new(values, capacity)?)?;
        let bytes = reader.bytes(shape[0] as u64 * format.row_bytes() as u64)?;
        reader.finish(0)?;
        let batch = Self::from_bytes_unchecked(key, format, bytes)?;
        Ok(if is_fresh {
            batch.marked_fresh()
        } else {
            batch
        })
    }
}
