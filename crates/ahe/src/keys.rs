use std::any::Any;
use std::fmt;
use std::sync::Arc;

use cipherblas_base::{Entropy, Error, Fingerprint, Keystream, Result};
use num_bigint::BigUint;
use zeroize::Zeroizing;

use crate::cryptosystem::Cryptosystem;
use crate::scheme::with_cryptosystem;
use crate::{GroupTask, Scheme};

/// A key with which anyone can encrypt and compute. Clones share its tables.
#[derive(Clone)]
pub struct PublicKey {
    scheme: Scheme,
    bytes: Arc<[u8]>,
    /// The scheme's own form of the key.
    inner: Arc<dyn Any + Send + Sync>,
}

impl PublicKey {
    /// Reverses [`as_bytes`](Self::as_bytes).
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] for a wrong length, an invalid point, the identity, or a modulus that is
    /// even or short.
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

    pub(crate) fn inner<C: Cryptosystem>(&self) -> &C::Secret {
        self.inner
            .downcast_ref()
            .expect("a key has its scheme's type")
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
