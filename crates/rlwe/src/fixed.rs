//! Encryption under masks that never change and secrets that always do, as in SimplePIR by Henzinger et al.
//!
//! A linear map of the masks is then the same for every request, so a server computes it once.

use std::fmt;
use std::sync::OnceLock;

use cipherblas_base::{Entropy, Error, Fingerprint, Progress, Result, Seed, parallel};
use cipherblas_ring::{Ring, Transformed, sample};
use ndarray::ArrayView2;

use crate::batch::Masks;
use crate::encrypt::SeededMasks;
use crate::{Batch, Encoding, Format, Params, SecretKey, with_word};

/// A client keeps the transforms of as many masks as fit these bytes.
const KEPT_BYTES: u64 = 1 << 27;

/// One public mask for each column of a matrix.
///
/// All clients use these masks, so an attacker can spread work on them over all their secrets. Keep the
/// modulus two bits below the security table for that.
pub struct FixedMasks {
    params: Params,
    seed: Seed,
    count: usize,
    transforms: OnceLock<Vec<Transformed>>,
}

impl FixedMasks {
    /// The masks of `count` columns. Nobody may be able to choose the `seed`, so take it from a hash.
    pub fn new(params: Params, seed: Seed, count: usize) -> Self {
        Self {
            params,
            seed,
            count,
            transforms: OnceLock::new(),
        }
    }

    /// The seed that they are expanded from.
    pub fn seed(&self) -> &Seed {
        &self.seed
    }

    /// A batch with these masks and one zero in each body. It decrypts to nothing useful.
    #[doc(hidden)]
    pub fn batch(&self) -> Result<Batch> {
        let format = Format::seeded(self.params, Encoding::real(1.0)?, self.count)?;
        let mut batch = Batch::zeros(format, Fingerprint::NONE, 1)?;
        batch.masks = Masks::Seeded(self.seed);
        Ok(batch)
    }

    /// The memory that encrypting keeps, for this many columns.
    pub fn kept_bytes(params: Params, count: usize) -> u64 {
        (count as u64)
            .saturating_mul(Self::transform_bytes(params))
            .min(KEPT_BYTES)
    }

    fn transform_bytes(params: Params) -> u64 {
        u64::from(Ring::digits(params.degree(), params.log_q()))
            * (params.degree() * size_of::<f64>()) as u64
    }

    fn transforms(&self, ring: &Ring) -> &[Transformed] {
        // Work on the pool inside `get_or_init` could be handed another call of this, and would wait for itself.
        if let Some(kept) = self.transforms.get() {
            return kept;
        }
        let params = self.params;
        let count = Self::kept_bytes(params, self.count) / Self::transform_bytes(params);
        let all = parallel::map(0..count as usize, |index| {
            let mut transformed = Transformed::default();
            with_word!(params, W => {
                let mut mask = vec![W::default(); params.degree()];
                sample::mask(&self.seed, index, 0, params.log_q(), &mut mask);
                ring.transform(&mask, params.log_q(), &mut transformed);
            });
            transformed
        });
        self.transforms.get_or_init(|| all)
    }
}

impl fmt::Debug for FixedMasks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FixedMasks")
            .field("params", &self.params)
            .field("count", &self.count)
            .finish_non_exhaustive()
    }
}

impl SecretKey {
    /// Encrypts up to [`Format::MOST_SHARING`] times N rows under these `masks`, with a new secret for each N
    /// rows. It returns the nonce from which [`for_request`](Self::for_request) derives those, and the batches.
    ///
    /// Two encryptions with one mask and one secret would show the difference of their values. So each call
    /// takes its nonce from the operating system, and no caller can choose or repeat one.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] if the masks are for other parameters or another number of columns.
    #[doc(hidden)]
    pub fn encrypt_with_fixed_masks(
        &self,
        masks: &FixedMasks,
        values: ArrayView2<f64>,
        encoding: Encoding,
        progress: &Progress,
    ) -> Result<(Seed, Vec<Batch>)> {
        if masks.params != self.params || masks.count != values.ncols() {
            return Err(Error::Mismatch(
                "the fixed masks are for another ring or another number of columns".into(),
            ));
        }
        let entropy = &mut Entropy::from_os()?;
        let nonce = *entropy.seed();
        let seeded = SeededMasks {
            seed: masks.seed,
            transforms: masks.transforms(&self.ring),
        };
        let batches = self
            .for_request(&nonce)
            .encrypt_run(seeded, values, encoding, entropy, progress)?;
        Ok((nonce, batches))
    }
}
