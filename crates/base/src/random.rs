use std::{fmt, io};

use aes::Aes256Enc;
use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};
use ctr::Ctr64LE;
use zeroize::Zeroizing;

use crate::Result;

/// The key of a family of [`Keystream`]s.
pub type Seed = [u8; 32];

/// A secret seed for one `purpose`, from some `material` of which a part is secret and has enough
/// entropy. The parts are hashed end to end.
pub fn derive_seed<'a>(
    purpose: &str,
    material: impl IntoIterator<Item = &'a [u8]>,
) -> Zeroizing<Seed> {
    let mut hasher = Zeroizing::new(blake3::Hasher::new_derive_key(purpose));
    for part in material {
        hasher.update(part);
    }
    Zeroizing::new(hasher.finalize().into())
}

/// The keystream that a seed and an index name. Distinct indices are independent.
pub struct Keystream(Cipher);

enum Cipher {
    ChaCha(ChaCha20),
    Aes(Box<Ctr64LE<Aes256Enc>>),
}

impl Keystream {
    /// The ChaCha20 stream, which files depend on. Its nonce is `index` in little-endian order, padded with zeros.
    pub fn new(seed: &Seed, index: u64) -> Self {
        let mut nonce = [0; 12];
        nonce[..8].copy_from_slice(&index.to_le_bytes());
        Self(Cipher::ChaCha(ChaCha20::new(seed.into(), &nonce.into())))
    }

    /// AES-256 in counter mode, for noise that no other party expands. Processors with instructions for it
    /// run it several times as fast.
    pub fn for_noise(seed: &Seed, index: u64) -> Self {
        // The low half of a block counts, so streams with different indices never share a block.
        let first_block = (u128::from(index) << u64::BITS).to_le_bytes();
        Self(Cipher::Aes(Box::new(Ctr64LE::new(
            seed.into(),
            &first_block.into(),
        ))))
    }

    /// Moves to this byte of the stream.
    pub fn seek(&mut self, offset: usize) {
        match &mut self.0 {
            Cipher::ChaCha(cipher) => cipher.seek(offset as u64),
            Cipher::Aes(cipher) => cipher.seek(offset as u64),
        }
    }

    /// Overwrites `bytes` with the next bytes of the stream.
    pub fn fill(&mut self, bytes: &mut [u8]) {
        match &mut self.0 {
            Cipher::ChaCha(cipher) => cipher.write_keystream(bytes),
            Cipher::Aes(cipher) => cipher.write_keystream(bytes),
        }
    }
}

impl fmt::Debug for Keystream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Keystream(..)")
    }
}

/// A cryptographic random generator for keys and encryptions.
///
/// It cannot be cloned, because a copy would repeat masks. For the same reason, make a new one
/// after a `fork`.
#[derive(Debug)]
pub struct Entropy(Keystream);

impl Entropy {
    /// A generator seeded by the operating system.
    ///
    /// # Errors
    ///
    /// [`Error::Io`](crate::Error::Io) if the operating system's random source fails.
    pub fn from_os() -> Result<Self> {
        let mut seed = Zeroizing::new([0; 32]);
        getrandom::fill(&mut *seed).map_err(io::Error::from)?;
        Ok(Self(Keystream::new(&seed, 0)))
    }

    /// A repeatable generator for tests. Anyone can recompute what it yields.
    pub fn insecure_from_seed(seed: u64) -> Self {
        Self(Keystream::new(&[0; 32], seed))
    }

    /// An independent generator, for work that runs on another thread.
    pub fn split(&mut self) -> Self {
        Self(Keystream::new(&self.seed(), 0))
    }

    /// A seed that is never given out again.
    #[doc(hidden)]
    pub fn seed(&mut self) -> Zeroizing<Seed> {
        let mut seed = Zeroizing::new([0; 32]);
        self.0.fill(&mut *seed);
        seed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keystream_is_chacha20() {
        // The well-known start of the stream for the all-zero key and nonce.
        let mut bytes = [0; 8];
        Keystream::new(&[0; 32], 0).fill(&mut bytes);
        assert_eq!(bytes, [0x76, 0xb8, 0xe0, 0xad, 0xa0, 0xf1, 0x3d, 0x90]);
    }

    #[test]
    fn noise_is_aes_256_and_its_streams_share_no_block() {
        let blocks = |index| {
            let mut blocks = [[0; 16]; 64];
            Keystream::for_noise(&[0; 32], index).fill(blocks.as_flattened_mut());
            blocks
        };
        // The well-known image of the zero block under the all-zero key.
        assert_eq!(blocks(0)[0][..4], [0xdc, 0x95, 0xc0, 0x78]);
        let distinct = std::collections::HashSet::<_>::from_iter((0..4).flat_map(blocks));
        assert_eq!(distinct.len(), 4 * 64);
    }

    #[test]
    fn seeds_never_repeat() {
        let (mut one, mut other) = (Entropy::from_os().unwrap(), Entropy::from_os().unwrap());
        let first = one.seed();
        assert_ne!(first, one.seed());
        assert_ne!(first, other.seed());
    }
}
