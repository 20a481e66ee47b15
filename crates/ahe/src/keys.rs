use std::any::Any;
use std::fmt;
use std::sync::Arc;

use cipherblas_base::{Entropy, Error, Fingerprint, Keystream, Progress, Result, parallel};
use ndarray::{Array2, ArrayView2};
use num_bigint::BigUint;
use zeroize::Zeroizing;

use crate::scheme::{Cryptosystem, with_cryptosystem};
use crate::{Batch, Bounds, Format, GroupTask, Scheme};

/// A key with which anyone can encrypt and compute. Clones share its tables.
#[derive(Clone)]
pub struct PublicKey {
    scheme: Scheme,
    bytes: Arc<[u8]>,
    /// The scheme's own form of the key.
    inner: Arc<dyn Any + Send + Sync>,
}

impl PublicKey {
    /// Reverses [`as_bytes`](Self::as_bytes). It refuses an invalid point, the identity, and a
    /// modulus that is even or short.
    pub fn from_bytes(scheme: Scheme, bytes: &[u8]) -> Result<Self> {
        let invalid = || Error::malformed(format_args!("this is not a valid {scheme} public key"));
        let bytes = Some(bytes)
            .filter(|bytes| bytes.len() == scheme.public_key_bytes())
            .ok_or_else(invalid)?;
        let inner: Arc<dyn Any + Send + Sync> =
            with_cryptosystem!(scheme, C => Arc::new(C::load_public(bytes).ok_or_else(invalid)?));
        Ok(Self {
            scheme,
            bytes: bytes.into(),
            inner,
        })
    }

    /// A compressed point, or Paillier's modulus in little-endian order.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The scheme.
    pub fn scheme(&self) -> Scheme {
        self.scheme
    }

    /// The hash of the key's bytes.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.bytes)
    }

    /// The modulus N of a Paillier key.
    pub fn modulus(&self) -> Option<BigUint> {
        (self.scheme == Scheme::Paillier).then(|| BigUint::from_bytes_le(&self.bytes))
    }

    /// Encrypts `values` on the current rayon pool, or refuses one that is outside `bounds`.
    pub fn encrypt(
        &self,
        values: ArrayView2<i64>,
        bounds: Bounds,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Batch> {
        with_cryptosystem!(self.scheme, C => self.encrypt_in::<C>(None, values, bounds, entropy, progress))
    }

    /// Runs `task` in the group of this key's ciphertexts.
    pub fn with_group<T: GroupTask>(&self, task: T) -> T::Output {
        with_cryptosystem!(self.scheme, C => C::with_group(self.inner::<C>(), task))
    }

    pub(crate) fn inner<C: Cryptosystem>(&self) -> &C::Public {
        self.inner
            .downcast_ref()
            .expect("a key has its scheme's type")
    }

    /// Refuses a ciphertext's key unless it is this one.
    pub(crate) fn check_is(&self, other: &Self) -> Result<()> {
        if self.bytes != other.bytes {
            let (ours, theirs) = (self.fingerprint(), other.fingerprint());
            return Err(Error::Mismatch(format!(
                "wrong key: the ciphertexts are under key {theirs}, but this is key {ours}"
            )));
        }
        Ok(())
    }

    fn encrypt_in<C: Cryptosystem>(
        &self,
        secret: Option<&C::Secret>,
        values: ArrayView2<i64>,
        bounds: Bounds,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Batch> {
        let format = Format::new(self.scheme, values.dim().into(), bounds)?;
        let (seed, slots) = (entropy.seed(), C::slots(bounds));
        let mut bytes = vec![0; format.ciphertexts() * C::CIPHERTEXT_BYTES];
        progress.expect(format.ciphertexts());
        let chunks = bytes.chunks_mut(C::CHUNK * C::CIPHERTEXT_BYTES).enumerate();
        parallel::try_for_each(chunks, |(index, ciphertexts)| {
            let (first, count) = (
                index * C::CHUNK * slots,
                ciphertexts.len() / C::CIPHERTEXT_BYTES,
            );
            let value = |slot| values.get(format.place(first + slot)).copied().unwrap_or(0);
            let chunk = Zeroizing::new((0..count * slots).map(value).collect::<Vec<_>>());
            check_bound(&format, first, &chunk, "fix the data, or raise the bound")?;
            let mut random = Keystream::new(&seed, index as u64);
            C::encrypt(
                (self.inner::<C>(), secret),
                bounds,
                &chunk,
                &mut random,
                ciphertexts,
            );
            progress.advance(count)
        })?;
        Batch::from_valid_bytes(self, format, bytes)
    }
}

/// Names the place of a value that is outside the bound, but not the value.
fn check_bound(format: &Format, first_slot: usize, values: &[i64], remedy: &str) -> Result<()> {
    let bound = format.bounds().values();
    let Some(slot) = values.iter().position(|value| value.unsigned_abs() > bound) else {
        return Ok(());
    };
    let [row, column] = format.place(first_slot + slot);
    Err(Error::OutOfBounds(format!(
        "the value at row {row}, column {column} (counting from 0) is outside ±{bound}; {remedy}"
    )))
}

/// A key that decrypts. It is wiped on drop.
///
/// A curve's key keeps the table for its discrete logarithms, and builds a larger one only when
/// a batch needs it.
pub struct SecretKey {
    public: PublicKey,
    bytes: Zeroizing<Vec<u8>>,
    inner: Box<dyn Any + Send + Sync>,
}

impl SecretKey {
    /// Makes a new key. Paillier's takes about a second.
    pub fn generate(scheme: Scheme, entropy: &mut Entropy) -> Result<Self> {
        let mut random = Keystream::new(&entropy.seed(), 0);
        Self::from_bytes(
            scheme,
            &with_cryptosystem!(scheme, C => C::generate(&mut random)),
        )
    }

    /// Reverses [`as_bytes`](Self::as_bytes).
    pub fn from_bytes(scheme: Scheme, bytes: &[u8]) -> Result<Self> {
        let invalid = || Error::malformed(format_args!("this is not a valid {scheme} secret key"));
        let bytes = Some(bytes)
            .filter(|bytes| bytes.len() == scheme.secret_key_bytes())
            .ok_or_else(invalid)?;
        let (inner, public): (Box<dyn Any + Send + Sync>, _) = with_cryptosystem!(scheme, C => {
            let (secret, public) = C::load_secret(bytes).ok_or_else(invalid)?;
            (Box::new(secret), public)
        });
        let public = PublicKey::from_bytes(scheme, &public).map_err(|_| invalid())?;
        Ok(Self {
            public,
            bytes: Zeroizing::new(bytes.into()),
            inner,
        })
    }

    /// A scalar, or Paillier's two primes, in little-endian order.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The key to give to others.
    pub fn public_key(&self) -> &PublicKey {
        &self.public
    }

    /// Gives what [`PublicKey::encrypt`] gives, but faster.
    pub fn encrypt(
        &self,
        values: ArrayView2<i64>,
        bounds: Bounds,
        entropy: &mut Entropy,
        progress: &Progress,
    ) -> Result<Batch> {
        with_cryptosystem!(self.public.scheme, C => {
            self.public.encrypt_in::<C>(Some(self.inner::<C>()), values, bounds, entropy, progress)
        })
    }

    /// Decrypts on the current rayon pool. A value outside the batch's bound is an error.
    ///
    /// On a curve, the time depends on the values. Let neither it nor the error reach whoever
    /// made the ciphertexts.
    pub fn decrypt(&self, batch: &Batch, progress: &Progress) -> Result<Array2<i64>> {
        self.public.check_is(batch.key())?;
        with_cryptosystem!(self.public.scheme, C => self.decrypt_in::<C>(batch, progress))
    }

    fn inner<C: Cryptosystem>(&self) -> &C::Secret {
        self.inner
            .downcast_ref()
            .expect("a key has its scheme's type")
    }

    fn decrypt_in<C: Cryptosystem>(
        &self,
        batch: &Batch,
        progress: &Progress,
    ) -> Result<Array2<i64>> {
        let format = batch.format();
        let slots = C::slots(format.bounds());
        progress.expect(format.ciphertexts());
        let decrypt = C::decryptor(
            (self.public.inner::<C>(), self.inner::<C>()),
            format,
            progress,
        )?;
        let mut values = Zeroizing::new(vec![0; format.ciphertexts() * slots]);
        let chunks = batch.as_bytes().chunks(C::CHUNK * C::CIPHERTEXT_BYTES);
        let tasks = chunks.zip(values.chunks_mut(C::CHUNK * slots)).enumerate();
        parallel::try_for_each(tasks, |(index, (ciphertexts, values))| {
            decrypt(ciphertexts, values)?;
            let cause = "the ciphertext was not computed as its bound promises";
            check_bound(format, index * C::CHUNK * slots, values, cause)?;
            progress.advance(values.len() / slots)
        })?;
        let row_slots = format.row_ciphertexts() * slots;
        Ok(Array2::from_shape_fn(format.shape(), |(row, column)| {
            values[row * row_slots + column]
        }))
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PublicKey")
            .field(&self.scheme)
            .field(&self.fingerprint())
            .finish()
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretKey")
            .field("public", &self.public)
            .finish_non_exhaustive()
    }
}
