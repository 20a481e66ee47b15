//! Families of schemes: their keys and ciphertexts, behind the interface that plans, clients and
//! servers use. Each family belongs to a Cargo feature.

#[cfg(feature = "additive")]
pub(crate) mod additive;
#[cfg(feature = "rlwe")]
pub(crate) mod rlwe;
#[cfg(feature = "rlwe")]
pub(crate) mod slots;

use std::any::Any;
use std::fmt::{self, Debug, Display};
use std::sync::Arc;

use ndarray::ArrayView2;

use crate::element::Numbers;
use crate::schedule::{Key, Layout, Parameters};
use crate::{Error, Fingerprint, Progress, Result, Security};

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
    pub(crate) fn is_additive(self) -> bool {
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

impl Parameters {
    /// Checks the parameters, and gives their family.
    pub(crate) fn family(&self) -> Result<Box<dyn Family>> {
        match *self {
            #[cfg(feature = "rlwe")]
            Self::PowerOfTwo { .. } => Ok(Box::new(rlwe::Rlwe(rlwe::params(self)?))),
            #[cfg(feature = "rlwe")]
            Self::Primes { .. } => Ok(Box::new(slots::Slots(slots::Ring::of(self)?.engine()?))),
            #[cfg(feature = "additive")]
            Self::Additive(scheme) => Ok(Box::new(additive::Additive(scheme))),
            #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
            _ => Err(missing_feature()),
        }
    }

    /// Refuses parameters of a family that is turned off.
    pub(crate) fn check_feature(&self) -> Result<()> {
        let is_additive = matches!(self, Self::Additive(_));
        let is_on = [cfg!(feature = "rlwe"), cfg!(feature = "additive")][usize::from(is_additive)];
        if is_on {
            Ok(())
        } else {
            Err(missing_feature())
        }
    }
}

fn missing_feature() -> Error {
    Error::Unsupported(
        "this plan needs a feature of the cipherblas crate that is turned off".into(),
    )
}

/// A matrix as it lies in a ciphertext's file.
#[derive(Clone, Copy)]
pub(crate) struct Placed<'a> {
    pub(crate) layout: &'a Layout,
    pub(crate) shape: [usize; 2],
    /// Whether seeds stand for its masks.
    pub(crate) seeded: bool,
}

/// One parameter set. It prints as the parameters in a plan's summary, after the scheme's name.
pub(crate) trait Family: Display + Send + Sync {
    fn scheme(&self, exact: bool) -> Scheme;
    fn security(&self) -> Security;
    /// The ring degree and log2 q.
    fn ring(&self) -> Option<(usize, u32)>;
    /// How many replies like this a flood covers, for a scheme that needs one to hide anything.
    fn flooded_replies(&self, result: Placed) -> Option<u64>;
    /// Whether the secret key makes seeded ciphertexts.
    fn has_seeds(&self) -> bool;

    fn secret_bytes(&self) -> usize;
    fn public_bytes(&self, keys: &[Key]) -> Result<u64>;
    fn generate(&self, keys: &[Key]) -> Result<(Box<dyn Secret>, Arc<dyn Public>)>;
    fn load_secret(&self, name: Fingerprint, bytes: &[u8]) -> Result<Box<dyn Secret>>;
    fn load_public(&self, keys: &[Key], name: Fingerprint, bytes: &[u8])
    -> Result<Arc<dyn Public>>;

    /// The number of a matrix's blocks, and their bytes in all. It fails past a limit.
    fn blocks(&self, matrix: Placed) -> Result<(u64, u64)>;
    /// `next_block` reads a block of at most the given size.
    fn load_matrix(
        &self,
        matrix: Placed,
        key: Fingerprint,
        next_block: &mut dyn FnMut(u64) -> Result<Vec<u8>>,
    ) -> Result<Value>;
}

pub(crate) trait Encrypts: Debug + Send + Sync {
    /// The values have been checked against the plan.
    fn encrypt(
        &self,
        layout: &Layout,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Value>;
}

pub(crate) trait Secret: Encrypts + Any {
    fn write(&self, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;
    /// Gives a row-major matrix.
    fn decrypt(&self, layout: &Layout, value: &Value, progress: &Progress) -> Result<Numbers>;
}

pub(crate) trait Public: Encrypts + Any {
    fn fingerprint(&self) -> Fingerprint;
    fn to_bytes(&self) -> Vec<u8>;
}

/// An encrypted matrix.
pub(crate) type Value = Arc<dyn Encrypted>;

pub(crate) trait Encrypted: Any + Debug + Send + Sync {
    fn key(&self) -> Fingerprint;
    fn is_seeded(&self) -> bool;
    /// The parts of each block of its file.
    fn blocks(&self) -> Vec<Vec<&[u8]>>;
}

/// A value as the type that its plan's steps were audited to give it.
pub(crate) fn downcast<T: Encrypted>(value: &Value) -> &T {
    (&**value as &dyn Any)
        .downcast_ref()
        .expect("a plan's values have its family's type")
}

/// The error for a layout, key or step of another family, which only a forged plan has.
pub(crate) fn foreign() -> Error {
    Error::Invalid("the plan mixes schemes".into())
}
