use std::fmt;
use std::sync::Arc;

use cipherblas_base::{Error, Result, parallel};

use crate::cryptosystem::Cryptosystem;
use crate::scheme::with_cryptosystem;
use crate::{CiphertextGroup, Format, GroupTask, PublicKey, group};

/// Encrypted rows of integers, with their public key and bounds. Clones share their data.
#[derive(Clone)]
pub struct Batch {
    key: PublicKey,
    format: Format,
    bytes: Arc<Vec<u8>>,
    /// Whether its ciphertexts are known to look like fresh ones.
    pub(crate) is_fresh: bool,
}

impl Batch {
    /// Reverses [`as_bytes`](Self::as_bytes), on the current rayon pool. Nothing shows whether the key and the format are
    /// right, so prefer [`write_to`](Self::write_to).
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] if the key is for another scheme, and [`Error::Damaged`] for a wrong
    /// length or an invalid point or residue.
    #[doc(hidden)]
    pub fn from_bytes_unchecked(key: &PublicKey, format: Format, bytes: Vec<u8>) -> Result<Self> {
        let batch = Self::from_valid_bytes(key, format, bytes)?;
        with_cryptosystem!(key.scheme(), C => {
            parallel::try_for_each(batch.bytes.chunks(64 * C::CIPHERTEXT_BYTES), |chunk| {
                let valid = C::is_valid(key.inner::<C>(), chunk);
                valid.then_some(()).ok_or_else(group::invalid)
            })
        })?;
        Ok(batch)
    }

    /// Takes bytes that a [`CiphertextGroup`] has just made, and checks only their length and
    /// scheme.
    #[doc(hidden)]
    pub fn from_valid_bytes(key: &PublicKey, format: Format, bytes: Vec<u8>) -> Result<Self> {
        let scheme = format.scheme();
        let expected = format.shape()[0] * format.row_bytes();
        if scheme != key.scheme() {
            return Err(Error::Mismatch(format!(
                "the key is for {}, not {scheme}",
                key.scheme()
            )));
        }
        if bytes.len() != expected {
            let found = bytes.len();
            return Err(Error::malformed(format_args!(
                "ciphertexts have {found} bytes, not {expected}"
            )));
        }
        Ok(Self {
            key: key.clone(),
            format,
            bytes: Arc::new(bytes),
            is_fresh: false,
        })
    }

    /// Says that a fresh encryption has just been added to each ciphertext.
    #[doc(hidden)]
    #[must_use]
    pub fn marked_fresh(self) -> Self {
        Self {
            is_fresh: true,
            ..self
        }
    }

    /// All ciphertexts, row by row.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The key that the values are encrypted for.
    pub fn key(&self) -> &PublicKey {
        &self.key
    }

    /// The scheme, the shape and the bounds.
    pub fn format(&self) -> &Format {
        &self.format
    }

    /// The entrywise sum with a batch of the same key, shape and capacity. Anyone who has both
    /// can recompute it, until it is [re-randomised](Self::rerandomise).
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] for another key, [`Error::Invalid`] for another shape or capacity, and
    /// [`Error::Limit`] if the two bounds add up to more than the capacity.
    pub fn add(&self, other: &Self) -> Result<Self> {
        let bound = self.format.bounds().values() + other.format.bounds().values();
        self.add_within(other, bound)
    }

    /// The entrywise sum, which the caller knows to stay within `bound`.
    #[doc(hidden)]
    pub fn add_within(&self, other: &Self, bound: u64) -> Result<Self> {
        self.key.check_is(&other.key)?;
        let (ours, theirs) = (self.format.bounds(), other.format.bounds());
        if self.format.shape() != other.format.shape() || ours.capacity() != theirs.capacity() {
            return Err(Error::Invalid(
                "the two batches differ in shape or capacity".into(),
            ));
        }
        let format = self.format.for_result(self.format.shape()[0], bound)?;
        let bytes = self.key.with_group(Sum(&self.bytes, &other.bytes))?;
        Self::from_valid_bytes(&self.key, format, bytes)
    }

    /// The rows of several batches, one below the other. They have one key, row length and bounds.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`] if the keys differ, and [`Error::Invalid`] if the row lengths or bounds
    /// do, or there is no batch.
    pub fn stack<'a>(batches: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let batches = Vec::from_iter(batches);
        let (&first, rest) = batches
            .split_first()
            .ok_or_else(|| Error::Invalid("there is no batch to stack".into()))?;
        let form = |batch: &Self| (batch.format.shape()[1], batch.format.bounds());
        rest.iter()
            .try_for_each(|other| first.key.check_is(&other.key))?;
        if rest.iter().any(|other| form(other) != form(first)) {
            return Err(Error::Invalid(
                "the batches differ in row length or bounds".into(),
            ));
        }
        if rest.is_empty() {
            return Ok(first.clone());
        }
        let rows = batches.iter().map(|batch| batch.format.shape()[0]).sum();
        let format = first
            .format
            .for_result(rows, first.format.bounds().values())?;
        Self::from_valid_bytes(
            &first.key,
            format,
            batches
                .iter()
                .flat_map(|batch| batch.as_bytes())
                .copied()
                .collect(),
        )
    }
}

struct Sum<'a>(&'a [u8], &'a [u8]);

impl GroupTask for Sum<'_> {
    type Output = Result<Vec<u8>>;

    fn run<G: CiphertextGroup>(self, group: &G) -> Self::Output {
        let add_strips = |(left, right): (&[u8], &[u8])| {
            let mut sum = group.decode(left)?;
            group.add(&mut sum, &group.prepare(&group.decode(right)?));
            Ok(sum)
        };
        let mut bytes = self.0.to_vec();
        let chunk = 64 * G::STRIP_BYTES;
        let tasks = bytes.chunks_mut(chunk).zip(self.1.chunks(chunk));
        parallel::try_for_each(tasks, |(sums, right)| {
            let strips = sums
                .chunks(G::STRIP_BYTES)
                .zip(right.chunks(G::STRIP_BYTES));
            let elements: Vec<_> = strips.map(add_strips).collect::<Result<_>>()?;
            sums.copy_from_slice(&group.encode(&elements)?[..right.len()]);
            Ok(())
        })?;
        Ok(bytes)
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Batch");
        fields
            .field("key", &self.key)
            .field("format", &self.format)
            .finish_non_exhaustive()
    }
}
