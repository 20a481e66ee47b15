//! An encrypted matrix, which may be under secrets of its own.
//!
//! CP-MM needs no evaluation keys, so a request can have fresh secrets. What is shown of its results then
//! says nothing of the key or of other requests, and needs far less blur. Its masks may then be fixed too.

use std::sync::Arc;

use cipherblas_base::{Entropy, Error, Fingerprint, Progress, Result, Seed, parallel};
use cipherblas_ir::{KeptBits, Layout};
use cipherblas_rlwe::defence::Blur;
use cipherblas_rlwe::{Decoded, EncryptionKey, FixedMasks, Params, PublicKey, SecretKey, ZeroKey};
use cipherblas_rlwe_matmul::{EncryptedMatrix, Orientation};
use ndarray::{Array2, ArrayView2, Axis};

use super::layouts::{parts, sharing};
use crate::family::traits::Encrypted;

#[derive(Debug)]
pub struct Lines {
    pub matrix: EncryptedMatrix,
    secrets: Option<Arc<OwnSecrets>>,
}

/// What travels with a request, for each *run* of its blocks that share their masks.
#[derive(Debug)]
pub(super) struct OwnSecrets {
    /// The blocks in a run.
    sharing: usize,
    /// With the client's key, they give the secrets. A reply brings them back.
    nonces: Vec<Seed>,
    /// They let the server sanitise the reply, whose file has none.
    zero_keys: Vec<ZeroKey>,
}

/// The runs of one stored matrix.
#[derive(Clone, Copy)]
pub(super) struct Runs {
    pub(super) params: Params,
    pub(super) blocks: usize,
    pub(super) sharing: usize,
    pub(super) has_zero_keys: bool,
}

impl Runs {
    fn count(self) -> usize {
        self.blocks.div_ceil(self.sharing)
    }

    /// The blocks in each run that has a key.
    fn with_keys(self) -> impl Iterator<Item = usize> {
        let blocks = if self.has_zero_keys { self.blocks } else { 0 };
        (0..blocks)
            .step_by(self.sharing)
            .map(move |first| self.sharing.min(blocks - first))
    }

    /// The bytes of their nonces and keys.
    pub(super) fn size(self) -> Result<u64> {
        let keys = self
            .with_keys()
            .map(|places| ZeroKey::size(self.params, places));
        Ok((self.count() * size_of::<Seed>()) as u64 + keys.sum::<Result<u64>>()?)
    }

    pub(super) fn read(self, key: Fingerprint, bytes: &[u8]) -> Result<OwnSecrets> {
        if bytes.len() as u64 != self.size()? {
            return Err(Error::malformed("its nonces and keys have the wrong size"));
        }
        let (nonces, mut rest) = bytes.split_at(self.count() * size_of::<Seed>());
        let zero_keys = self
            .with_keys()
            .map(|places| ZeroKey::read(self.params, key, places, &mut rest));
        Ok(OwnSecrets {
            sharing: self.sharing,
            nonces: nonces.as_chunks().0.into(),
            zero_keys: zero_keys.collect::<Result<_>>()?,
        })
    }
}

impl Lines {
    pub(super) fn new(matrix: EncryptedMatrix, secrets: Option<OwnSecrets>) -> Self {
        Self {
            matrix,
            secrets: secrets.map(Arc::new),
        }
    }

    /// A matrix that was computed from this one, block by block.
    pub(crate) fn with_matrix(&self, matrix: EncryptedMatrix) -> Self {
        Self {
            matrix,
            secrets: self.secrets.clone(),
        }
    }

    /// Encrypts each run of the columns of `values` under new secrets, and with new masks unless they are `fixed`.
    pub(super) fn with_own_secrets(
        key: &SecretKey,
        layout: &Layout,
        fixed: Option<&FixedMasks>,
        values: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Self> {
        let (_, encoding, _) = parts(layout)?;
        let degree = key.params().degree();
        let sharing = sharing(layout);
        progress.expect(values.nrows().div_ceil(degree) * values.ncols());
        let encrypt = |run| {
            let entropy = &mut Entropy::from_os()?;
            let (nonce, blocks) = match fixed {
                Some(masks) => key.encrypt_with_fixed_masks(masks, run, encoding, progress)?,
                None => {
                    let nonce = *entropy.seed();
                    (
                        nonce,
                        key.for_request(&nonce)
                            .encrypt_shared(run, encoding, entropy, progress)?,
                    )
                }
            };
            let zero_key = || key.for_request(&nonce).zero_key(blocks.len(), entropy);
            Ok((
                nonce,
                layout
                    .secrets()
                    .has_zero_keys()
                    .then(zero_key)
                    .transpose()?,
                blocks,
            ))
        };
        let runs = parallel::try_map(values.axis_chunks_iter(Axis(0), sharing * degree), encrypt)?;
        let (nonces, zero_keys, blocks): (_, Vec<_>, Vec<_>) = runs.into_iter().collect();
        let secrets = OwnSecrets {
            sharing,
            nonces,
            zero_keys: zero_keys.into_iter().flatten().collect(),
        };
        let matrix = EncryptedMatrix::from_blocks(
            blocks.into_iter().flatten().collect(),
            Orientation::ColumnWise,
        )?;
        Ok(Self::new(matrix, Some(secrets)))
    }

    /// The blocks in a run. Without secrets of its own, a matrix that is sanitised shares no masks.
    fn sharing(&self) -> usize {
        self.secrets.as_ref().map_or(1, |secrets| secrets.sharing)
    }

    pub(super) fn decrypt<T: Decoded>(
        &self,
        key: &SecretKey,
        blur: Option<&Blur>,
        progress: &Progress,
    ) -> Result<Array2<T>> {
        let nonces = self.secrets.iter().flat_map(|secrets| &secrets.nonces);
        let own = Vec::from_iter(nonces.map(|nonce| key.for_request(nonce)));
        let key_of = |block: usize| own.get(block / self.sharing()).unwrap_or(key);
        self.matrix.decrypt_blurred(&key_of, blur, progress)
    }

    /// Adds fresh encryptions of zero whose errors have this `width`, or else a flood. Without secrets of its
    /// own, a matrix needs the client's `key`.
    pub(crate) fn sanitised(
        &self,
        key: Option<&PublicKey>,
        width: Option<f64>,
        kept_bits: KeptBits,
        progress: &Progress,
    ) -> Result<Self> {
        let of_client = Vec::from_iter(key.map(ZeroKey::from));
        let keys = self
            .secrets
            .as_ref()
            .map_or(&of_client, |secrets| &secrets.zero_keys);
        let entropy = &mut Entropy::from_os()?;
        let mut blocks = Vec::new();
        for (run, key) in self
            .matrix
            .blocks()
            .chunks(self.sharing())
            .zip(keys.iter().cycle())
        {
            match width {
                Some(width) => {
                    blocks.extend(key.refresh(run, width, kept_bits.into(), entropy, progress)?)
                }
                None => blocks.push(key.flood(&run[0], kept_bits.into(), entropy, progress)?),
            }
        }
        Ok(self.with_matrix(EncryptedMatrix::from_blocks(
            blocks,
            self.matrix.orientation(),
        )?))
    }
}

impl Encrypted for Lines {
    fn key(&self) -> Fingerprint {
        self.matrix.blocks()[0].key()
    }

    fn is_seeded(&self) -> bool {
        self.matrix.format().is_seeded()
    }

    fn blocks(&self) -> Vec<Vec<&[u8]>> {
        let of_secrets = self.secrets.as_ref().map(|secrets| {
            let mut parts = vec![secrets.nonces.as_flattened()];
            if self.is_seeded() {
                parts.extend(secrets.zero_keys.iter().flat_map(ZeroKey::to_bytes));
            }
            parts
        });
        let of_batches = self
            .matrix
            .blocks()
            .iter()
            .map(|batch| batch.to_bytes_unchecked().into());
        of_secrets.into_iter().chain(of_batches).collect()
    }
}
