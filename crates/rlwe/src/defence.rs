//! The noise that keeps a reply from showing how it was computed, and a result from showing the key.
//!
//! Both rest on RLWE with noisy hints, after Kim, Lee, Seo and Song. If someone sees a value of
//! variance V under Gaussian noise of variance σ², they learn at most V/2σ² nats of it. Each width
//! here follows from that. `docs/security.md` has the promises.

use cipherblas_base::{Keystream, Seed, derive_seed};
use cipherblas_kernels::pow2;
use cipherblas_ring::sample::ERROR_VARIANCE;
use zeroize::Zeroizing;

/// A cover is this many times as wide as what it hides. 2^32 covered numbers then show 1/2 nat.
pub const COVER_GAIN: f64 = pow2(16);

/// The values that may be shown under one key. They take 8 TB, so nothing counts them.
pub const KEY_VALUES: f64 = pow2(40);

/// A budget that is counted has at least this many values.
pub const LEAST_COUNTED_VALUES: u64 = 1 << 24;
/// A counted budget also holds this many results of the declared size.
pub const LEAST_COUNTED_RESULTS: u64 = 1000;

/// The replies to one request that may be shown, if it has secrets of its own.
pub const REQUEST_REPLIES: f64 = 64.0;

/// What is done to a result after it has been computed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Defences {
    /// What the server does.
    pub sanitising: Option<Sanitising>,
    /// If given, decrypting adds a [`Blur`] that is wide enough for this.
    pub budget: Option<Budget>,
}

/// How a server hides its work, once it has cleared all that is not an entry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sanitising {
    /// It adds a fresh encryption of zero with a wide error. For integers, that error also covers
    /// the old noise.
    Refresh {
        /// The secrets that share each mask.
        secrets: usize,
    },
    /// It adds a fresh encryption of zero, and a flood that hides the old noise statistically.
    Flood {
        /// The values that the flood is for.
        values: u64,
    },
}

/// How much of what is decrypted under one secret may be shown to the server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    /// [`KEY_VALUES`].
    Key,
    /// This many values, which the key's holder counts.
    Counted(u64),
    /// [`REQUEST_REPLIES`] replies.
    Request {
        /// The ciphertexts of one reply under each secret.
        ciphertexts: usize,
    },
}

impl Budget {
    /// How many times as wide a blur is as the error that depends on secrets.
    ///
    /// With 4·√(n/N) for n values, the server learns at most N/32 nats in all. The ring then needs
    /// a modulus one bit below that of the security table.
    pub fn gain(self, degree: f64) -> f64 {
        let rings = match self {
            Self::Key => KEY_VALUES / degree,
            Self::Counted(values) => (values as f64 / degree).max(1.0),
            Self::Request { ciphertexts } => REQUEST_REPLIES * ciphertexts as f64,
        };
        4.0 * rings.sqrt()
    }
}

/// The variance of e·u + e1·s in a coefficient of a fresh encryption of zero, as a mean over keys.
/// Two in three coefficients of u and of s are not zero.
pub(crate) fn zero_variance(degree: f64) -> f64 {
    2.0 * ERROR_VARIANCE * degree * 2.0 / 3.0
}

/// The deviation of the body's error in a fresh encryption of zero, when this many `secrets` share
/// its mask.
///
/// The key's holder knows e and s, so each phase is a hint of u and e1, which hide the old mask.
/// Under this error, all hints together explain under 1/64 of their variance.
pub fn hint_width(degree: f64, secrets: usize) -> f64 {
    8.0 * (zero_variance(degree) * secrets as f64).sqrt()
}

/// Gaussian noise that is added to a phase before it is decoded.
#[derive(Clone)]
pub struct Blur {
    pub(crate) width: f64,
    seed: Zeroizing<Seed>,
}

impl Blur {
    /// Noise with this deviation in each integer coefficient.
    ///
    /// The `seed` must be secret, and must differ whenever anything in the ciphertexts does. If two
    /// results share their noise, their difference gives the key away.
    pub fn new(width: f64, seed: Zeroizing<Seed>) -> Self {
        Self { width, seed }
    }

    /// Independent noise of this width, for the part of a result with this `index`.
    #[must_use]
    pub fn part(&self, index: usize) -> Self {
        let index = (index as u64).to_le_bytes();
        let seed = derive_seed("cipherblas blur parts", [&self.seed[..], &index]);
        Self::new(self.width, seed)
    }

    pub(crate) fn stream(&self, index: usize) -> Keystream {
        Keystream::for_noise(&self.seed, index as u64)
    }
}

impl std::fmt::Debug for Blur {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Blur(..)")
    }
}
