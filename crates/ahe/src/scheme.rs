use std::fmt;

use crate::Bounds;
use crate::cryptosystem::Cryptosystem;

/// An additively homomorphic scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scheme {
    /// EC-ElGamal on Ristretto255, with 64 bytes for each value. Decrypting takes a search.
    Ristretto,
    /// EC-ElGamal on NIST P-256, with 66 bytes for each value. It is slower than Ristretto.
    P256,
    /// Paillier with a 3072-bit modulus, with 768 bytes for as many values as fit in it.
    Paillier,
}

/// Runs `$body` with `$name` naming the [`Cryptosystem`] of `$scheme`.
macro_rules! with_cryptosystem {
    ($scheme:expr, $name:ident => $body:expr) => {
        match $scheme {
            $crate::Scheme::Ristretto => {
                type $name = $crate::elgamal::ElGamal<$crate::elgamal::Ristretto>;
                $body
            }
            $crate::Scheme::P256 => {
                type $name = $crate::elgamal::ElGamal<$crate::elgamal::P256>;
                $body
            }
            $crate::Scheme::Paillier => {
                type $name = $crate::paillier::Paillier;
                $body
            }
        }
    };
}
pub(crate) use with_cryptosystem;

impl Scheme {
    /// The size of one ciphertext.
    pub fn ciphertext_bytes(self) -> usize {
        with_cryptosystem!(self, C => C::CIPHERTEXT_BYTES)
    }

    /// The size of a public key.
    pub fn public_key_bytes(self) -> usize {
        with_cryptosystem!(self, C => C::PUBLIC_KEY_BYTES)
    }

    /// The size of a secret key.
    pub fn secret_key_bytes(self) -> usize {
        with_cryptosystem!(self, C => C::SECRET_KEY_BYTES)
    }

    /// The largest magnitude that can be decrypted: 2^40 on a curve, and 2^63 - 1 for Paillier.
    pub fn largest_value(self) -> u64 {
        with_cryptosystem!(self, C => C::LARGEST_VALUE)
    }

    /// The number of values in one ciphertext.
    pub fn slots(self, bounds: Bounds) -> usize {
        with_cryptosystem!(self, C => C::slots(bounds))
    }

    /// The most steps that a new key's search takes to decrypt this many values up to `bound`,
    /// with building its table. A step takes about a microsecond. Paillier needs no search.
    pub fn search_steps(self, values: u64, bound: u64) -> u64 {
        if self == Self::Paillier {
            0
        } else {
            crate::elgamal::search_steps(values, bound)
        }
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ristretto => "ristretto",
            Self::P256 => "p256",
            Self::Paillier => "paillier",
        })
    }
}
