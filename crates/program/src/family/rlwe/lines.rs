//! An encrypted matrix, which may be under secrets of its own.
//!
//! CP-MM needs no evaluation keys, so a request can have fresh secrets. What is shown of its results then
//! says nothing of the key or of other requests, and needs far less blur.

use std::sync::Arc;

use cipherblas_base::{Entropy, Error, Fingerprint, Progress, Result, Seed, parallel};
use cipherblas_ir::KeptBits;
use cipherblas_rlwe::defence::Blur;
use cipherblas_rlwe::{Decoded, Encoding, Format, Params, PublicKey, SecretKey, ZeroKey};
use cipherblas_rlwe_matmul::{EncryptedMatrix, Orientation};
use ndarray::{Array2, ArrayView2, Axis};

use crate::family::traits::Encrypted;

/// The blocks in a *run*, which share their masks.
const RUN: usize = Format::MOST_SHARING;

#[derive(Debug)]
pub struct Lines {
    pub matrix: EncryptedMatrix,
    secrets: Option<Arc<OwnSecrets>>,
}

/// What travels with a request, for each of its runs.
#[derive(Debug)]
pub(super) struct OwnSecrets {
    /// With the client's key, they give the secrets. A reply brings them back.
    nonces: Vec<Seed>,
    /// They let the server refresh the reply, whose file has none.
    zero_keys: Vec<ZeroKey>,
}

/// The blocks in each run, out of this many.
fn runs(blocks: usize) -> impl Iterator<Item = usize> {
    (0..blocks)
        .step_by(RUN)
        .map(move |first| RUN.min(blocks - first))
}

impl OwnSecrets {
    /// The bytes that they take for this many `blocks`.
    pub(super) fn size(params: Params, blocks: usize, is_request: bool) -> Result<u64> {
        let of_run = |places| {
            let key = if is_request {
                ZeroKey::size(params, places)?
            } else {
                0
            };
            Ok(size_of::<Seed>() as u64 + key)
        };
        runs(blocks).map(of_run).sum()
    }

    pub(super) fn from_bytes(
        params: Params,
        key: Fingerprint,
        blocks: usize,
        is_request: bool,
        bytes: &[u8],
    ) -> Result<Self> {
        if bytes.len() as u64 != Self::size(params, blocks, is_request)? {
            return Err(Error::malformed("its nonces and keys have the wrong size"));
        }
        let (nonces, mut rest) = bytes.split_at(blocks.div_ceil(RUN) * size_of::<Seed>());
        let with_keys = runs(if is_request { blocks } else { 0 });
        let zero_keys = with_keys.map(|places| ZeroKey::read(params, key, places, &mut rest));
        Ok(Self {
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

    /// Encrypts each run of the columns of `values` under new secrets.
    pub(super) fn with_own_secrets(
        key: &SecretKey,
        values: ArrayView2<f64>,
        encoding: Encoding,
        progress: &Progress,
    ) -> Result<Self> {
        let degree = cipherblas_rlwe::EncryptionKey::params(key).degree();
        progress.expect(values.nrows().div_ceil(degree) * values.ncols());
        let runs = parallel::try_map(values.axis_chunks_iter(Axis(0), RUN * degree), |run| {
            let entropy = &mut Entropy::from_os()?;
            let nonce = *entropy.seed();
            let own = key.for_request(&nonce);
            let blocks = own.encrypt_shared(run, encoding, entropy, progress)?;
            Ok((nonce, own.zero_key(blocks.len(), entropy)?, blocks))
        })?;
        let (nonces, zero_keys, blocks): (_, _, Vec<_>) = runs.into_iter().collect();
        let blocks = blocks.into_iter().flatten().collect();
        let matrix = EncryptedMatrix::from_blocks(blocks, Orientation::ColumnWise)?;
        Ok(Self::new(matrix, Some(OwnSecrets { nonces, zero_keys })))
    }

    pub(super) fn decrypt<T: Decoded>(
        &self,
        key: &SecretKey,
        blur: Option<&Blur>,
        progress: &Progress,
    ) -> Result<Array2<T>> {
        let nonces = self.secrets.iter().flat_map(|secrets| &secrets.nonces);
        let own = Vec::from_iter(nonces.map(|nonce| key.for_request(nonce)));
        let key_of = |block: usize| own.get(block / RUN).unwrap_or(key);
        self.matrix.decrypt_blurred(&key_of, blur, progress)
    }

    /// Adds fresh encryptions of zero whose errors have this `width`. Without secrets of its own, a
    /// matrix shares no masks, and needs the client's `key`.
    pub(crate) fn refreshed(
        &self,
        key: Option<&PublicKey>,
        width: f64,
        kept_bits: KeptBits,
        progress: &Progress,
    ) -> Result<Self> {
        let of_client = Vec::from_iter(key.map(ZeroKey::from));
        let (keys, sharing) = match &self.secrets {
            Some(secrets) => (&secrets.zero_keys, RUN),
            None => (&of_client, 1),
        };
        let entropy = &mut Entropy::from_os()?;
        let mut blocks = Vec::new();
        for (run, key) in self
            .matrix
            .blocks()
            .chunks(sharing)
            .zip(keys.iter().cycle())
        {
            blocks.extend(key.refresh(run, width, kept_bits.into(), entropy, progress)?);
        }
        let matrix = EncryptedMatrix::from_blocks(blocks, self.matrix.orientation())?;
        Ok(self.with_matrix(matrix))
    }

    pub(crate) fn flooded(
        &self,
        key: &PublicKey,
        kept_bits: KeptBits,
        progress: &Progress,
    ) -> Result<Self> {
        let entropy = &mut Entropy::from_os()?;
        let matrix = self
            .matrix
            .flooded(key, kept_bits.into(), entropy, progress)?;
        Ok(self.with_matrix(matrix))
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
            .map(|batch| batch.to_bytes().into());
        of_secrets.into_iter().chain(of_batches).collect()
    }
}
