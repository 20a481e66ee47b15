use std::fmt;

use cipherblas_base::{Entropy, Fingerprint, Result, Seed};
use cipherblas_kernels::Isa;
use cipherblas_ring::{Ring, Ternary, Transformed};

use zeroize::Zeroizing;

use crate::{Batch, Encoding, Format, Params, ternary};

/// A uniform ternary secret. It is wiped on drop and hidden from `Debug`.
pub struct SecretKey {
    pub(crate) params: Params,
    pub(crate) fingerprint: Fingerprint,
    pub(crate) ring: Ring,
    coefficients: Zeroizing<Vec<i8>>,
}

impl SecretKey {
    /// Draws a new key.
    pub fn generate(params: Params, entropy: &mut Entropy) -> Self {
        let coefficients = ternary::draw(params.degree(), entropy);
        Self::new(
            params,
            Fingerprint::from_bytes(*entropy.seed()),
            coefficients,
        )
    }

    fn new(params: Params, fingerprint: Fingerprint, coefficients: Zeroizing<Vec<i8>>) -> Self {
        Self {
            params,
            fingerprint,
            ring: Ring::new(params.degree()),
            coefficients,
        }
    }

    /// A key for one request, which has this key's fingerprint. Whoever learns it learns nothing of
    /// this one. The `nonce` is public, and must be random.
    #[doc(hidden)]
    #[must_use]
    pub fn for_request(&self, nonce: &Seed) -> Self {
        let coefficients = ternary::for_request(&self.coefficients, nonce);
        Self {
            params: self.params,
            fingerprint: self.fingerprint,
            ring: self.ring.clone(),
            coefficients,
        }
    }

    /// The secret of a batch at this place among those that share a mask, transformed.
    pub(crate) fn secret(&self, place: usize) -> Ternary {
        let sibling = (place > 0).then(|| ternary::sibling(&self.coefficients, place));
        let mut transformed = self.ring.zero_ternary();
        self.ring.set_ternary(
            sibling.as_ref().unwrap_or(&self.coefficients),
            &mut transformed,
        );
        transformed
    }

    /// Reverses [`to_bytes`](Self::to_bytes).
    #[doc(hidden)]
    pub fn from_bytes_unchecked(
        params: Params,
        fingerprint: Fingerprint,
        bytes: &[u8],
    ) -> Result<Self> {
        Ok(Self::new(
            params,
            fingerprint,
            ternary::from_bytes(params.degree(), bytes)?,
        ))
    }

    /// The coefficients, one signed byte each.
    pub fn to_bytes(&self) -> Zeroizing<Vec<u8>> {
        ternary::to_bytes(&self.coefficients)
    }

    /// A random public name for this key. It says nothing about the secret.
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretKey")
            .field("fingerprint", &self.fingerprint)
            .finish_non_exhaustive()
    }
}

/// A seeded encryption of zero, with which anyone can encrypt.
pub struct PublicKey {
    pub(crate) zero: Batch,
    pub(crate) ring: Ring,
    pub(crate) mask: Transformed,
    pub(crate) body: Transformed,
}

impl PublicKey {
    pub(crate) fn format(params: Params) -> Result<Format> {
        Format::seeded(params, Encoding::integer(1)?, 1)
    }

    pub(crate) fn new(zero: Batch) -> Self {
        let params = zero.format.params();
        let ring = Ring::new(params.degree());
        let mut mask = Transformed::default();
        let mut body = Transformed::default();
        crate::with_word!(params, W => {
            let mut poly = vec![W::default(); params.degree()];
            zero.read_mask(Isa::best(), 0, 0, &mut poly);
            ring.transform(&poly, params.log_q(), &mut mask);
            zero.read_body(Isa::best(), 0, 0, &mut poly);
            ring.transform(&poly, params.log_q(), &mut body);
        });
        Self {
            zero,
            ring,
            mask,
            body,
        }
    }

    /// The length of [`to_bytes`](Self::to_bytes).
    pub fn size(params: Params) -> Result<u64> {
        Self::format(params)?.bytes(params.degree())
    }

    /// Reverses [`to_bytes`](Self::to_bytes). `fingerprint` is the secret key's.
    #[doc(hidden)]
    pub fn from_bytes_unchecked(
        params: Params,
        fingerprint: Fingerprint,
        bytes: &[u8],
    ) -> Result<Self> {
        Batch::from_bytes_unchecked(Self::format(params)?, fingerprint, params.degree(), bytes)
            .map(Self::new)
    }

    /// The seed of the mask, then the body.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.zero.to_bytes_unchecked().concat()
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PublicKey")
            .field("fingerprint", &self.zero.key)
            .finish_non_exhaustive()
    }
}
