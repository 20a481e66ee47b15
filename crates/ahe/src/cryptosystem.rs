//! What each scheme implements.

use cipherblas_base::{Keystream, Progress, Result};
use zeroize::Zeroizing;

use crate::{Bounds, GroupTask};

/// What decryption writes where it finds no value. It is outside every bound.
pub(crate) const NOT_FOUND: i64 = i64::MIN;

/// What a scheme implements. Ciphertexts are bytes, and each holds [`slots`](Self::slots) values.
/// Callers have checked all lengths and bounds.
pub(crate) trait Cryptosystem {
    type Public: Send + Sync + 'static;
    type Secret: Send + Sync + 'static;

    const CIPHERTEXT_BYTES: usize;
    const PUBLIC_KEY_BYTES: usize;
    const SECRET_KEY_BYTES: usize;
    /// The largest magnitude that can be decrypted.
    const LARGEST_VALUE: u64;
    /// Ciphertexts that one task encrypts or decrypts.
    const CHUNK: usize;

    fn slots(bounds: Bounds) -> usize;

    /// The bytes of a new secret key.
    fn generate(random: &mut Keystream) -> Zeroizing<Vec<u8>>;
    /// Checks a secret key, and also gives the bytes of its public key.
    fn load_secret(bytes: &[u8]) -> Option<(Self::Secret, Vec<u8>)>;
    fn load_public(bytes: &[u8]) -> Option<Self::Public>;

    /// The secret, if it is at hand, makes this faster and changes nothing else.
    fn encrypt(
        key: &Self::Public,
        secret: Option<&Self::Secret>,
        bounds: Bounds,
        values: &[i64],
        random: &mut Keystream,
        ciphertexts: &mut [u8],
    );
    fn is_valid(key: &Self::Public, ciphertexts: &[u8]) -> bool;

    /// Does the work that this many `ciphertexts` share, and returns what decrypts some of them.
    fn decryptor(
        key: &Self::Public,
        secret: &Self::Secret,
        bounds: Bounds,
        ciphertexts: usize,
        progress: &Progress,
    ) -> Result<impl Fn(&[u8], &mut [i64]) -> Result<()> + Sync>;

    fn with_group<T: GroupTask>(key: &Self::Public, task: T) -> T::Output;
}
