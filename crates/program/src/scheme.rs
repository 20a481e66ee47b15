//! The encryption schemes, as users name them.

use std::fmt;
use std::fmt::{Debug, Display};

/// An encryption scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scheme {
    /// RLWE with approximate reals.
    Ckks,
    /// RLWE with exact integers.
    Bfv,
    /// EC-ElGamal on Ristretto255: 64 bytes for each value, and results up to 2^40.
    Ristretto,
    /// EC-ElGamal on NIST P-256: 66 bytes for each value, and results up to 2^40.
    P256,
    /// Paillier at 3072 bits, with many values in each ciphertext.
    Paillier,
}

impl Scheme {
    /// Additive schemes are not post-quantum, so they compete only on request.
    pub fn is_additive(self) -> bool {
        !matches!(self, Self::Ckks | Self::Bfv)
    }
}

impl Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ckks => "ckks",
            Self::Bfv => "bfv",
            Self::Ristretto => "ristretto",
            Self::P256 => "p256",
            Self::Paillier => "paillier",
        })
    }
}
