use std::fmt;
use std::sync::Arc;

use cipherblas_base::{Error, Fingerprint, Result, Seed, limits};
use cipherblas_kernels::{Isa, Word, packed_bytes};
use cipherblas_ring::{Packed, sample};

use crate::facts::Facts;
use crate::readout::Readout;
use crate::{Encoding, Params};

/// What a reader must know to make sense of a [`Batch`]'s bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    params: Params,
    encoding: Encoding,
    count: usize,
    /// `None` when a seed stands for the masks.
    pub(crate) mask_bits: Option<u32>,
    pub(crate) body_bits: u32,
    /// Its place among the batches that share one set of masks.
    place: usize,
}

impl Format {
    /// The most batches that share one set of masks.
    pub const MOST_SHARING: usize = 16;

    /// `count` fresh secret-key ciphertexts, whose masks come from one seed.
    pub fn seeded(params: Params, encoding: Encoding, count: usize) -> Result<Self> {
        Self {
            params,
            encoding,
            count,
            mask_bits: None,
            body_bits: params.log_q(),
            place: 0,
        }
        .checked()
    }

    /// `count` ciphertexts that keep this many top bits of each mask and body coefficient.
    pub fn stored(
        params: Params,
        encoding: Encoding,
        count: usize,
        [mask_bits, body_bits]: [u32; 2],
    ) -> Result<Self> {
        Self {
            params,
            encoding,
            count,
            mask_bits: Some(mask_bits),
            body_bits,
            place: 0,
        }
        .checked()
    }

    /// The format of the batch at this place in the shared-a format. Each place has a secret of its
    /// own, and all use the masks of place 0, so the others store none.
    pub fn at_place(self, place: usize) -> Result<Self> {
        limits::check(
            "the last place of a shared mask",
            place as u64,
            Self::MOST_SHARING as u64 - 1,
        )?;
        Ok(Self { place, ..self })
    }

    /// Its place among the batches that share one set of masks. It is 0 unless masks are shared.
    pub fn place(&self) -> usize {
        self.place
    }

    fn checked(self) -> Result<Self> {
        let log_q = self.params.log_q();
        if self.count == 0 {
            return Err(Error::Invalid(
                "a batch needs at least one ciphertext".into(),
            ));
        }
        if ![self.mask_bits(), self.body_bits]
            .iter()
            .all(|bits| (1..=log_q).contains(bits))
        {
            return Err(Error::Invalid(format!(
                "a coefficient keeps 1 to {log_q} bits"
            )));
        }
        if self.encoding.integer_bits() > Some(log_q) {
            return Err(Error::Invalid(format!(
                "the integers are wider than the {log_q}-bit modulus"
            )));
        }
        Ok(Self {
            encoding: self.encoding.unchecked(),
            ..self
        })
    }

    #[doc(hidden)]
    pub fn readout(&self) -> Readout {
        Readout::PowerOfTwo {
            params: self.params,
            encoding: self.encoding,
        }
    }

    /// The ring and modulus.
    pub fn params(&self) -> Params {
        self.params
    }

    /// How the values are scaled.
    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// The number of ciphertexts.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether a seed stands for the masks.
    pub fn is_seeded(&self) -> bool {
        self.mask_bits.is_none()
    }

    pub(crate) fn mask_bits(&self) -> u32 {
        self.mask_bits.unwrap_or(self.params.log_q())
    }

    fn mask_bytes(&self) -> u64 {
        match self.mask_bits {
            _ if self.place > 0 => 0,
            None => size_of::<Seed>() as u64,
            Some(bits) => {
                (self.count as u64).saturating_mul(packed_bytes(self.params.degree(), bits) as u64)
            }
        }
    }

    /// The size of a batch with `len` values in each ciphertext, which must be from 1 to N.
    pub fn bytes(&self, len: usize) -> Result<u64> {
        let degree = self.params.degree();
        if !(1..=degree).contains(&len) {
            return Err(Error::Invalid(format!(
                "a ciphertext holds 1 to {degree} values, not {len}"
            )));
        }
        let body = (self.count as u64).saturating_mul(packed_bytes(len, self.body_bits) as u64);
        let bytes = body.saturating_add(self.mask_bytes());
        limits::check(
            "the size in bytes of one block of ciphertexts",
            bytes,
            limits::BLOCK_BYTES,
        )?;
        Ok(bytes)
    }
}

#[derive(Clone, PartialEq)]
pub(crate) enum Masks {
    Seeded(Seed),
    /// Results of fixed masks all have the same, and so share them.
    Stored(Arc<Packed>),
    /// They are those of the batch at place 0.
    Shared,
}

/// Ciphertexts under one key that each hold the same number of values.
///
/// A body keeps only the coefficients that hold values. A mask needs all N.
#[derive(Clone)]
pub struct Batch {
    pub(crate) format: Format,
    pub(crate) key: Fingerprint,
    pub(crate) len: usize,
    pub(crate) masks: Masks,
    pub(crate) bodies: Packed,
    pub(crate) facts: Option<Facts>,
}

/// Two batches are equal if their ciphertexts are, whatever is known of their values.
impl PartialEq for Batch {
    fn eq(&self, other: &Self) -> bool {
        (self.format, self.key, self.len) == (other.format, other.key, other.len)
            && self.to_bytes_unchecked() == other.to_bytes_unchecked()
    }
}

impl Batch {
    /// Ciphertexts whose masks and bodies are all zero, to be filled in.
    #[doc(hidden)]
    pub fn zeros(format: Format, key: Fingerprint, len: usize) -> Result<Self> {
        format.bytes(len)?;
        let masks = match format.mask_bits {
            _ if format.place > 0 => Masks::Shared,
            None => Masks::Seeded(Seed::default()),
            Some(bits) => {
                Masks::Stored(Packed::zeros(format.count, format.params.degree(), bits).into())
            }
        };
        Ok(Self {
            format,
            key,
            len,
            masks,
            bodies: Packed::zeros(format.count, len, format.body_bits),
            facts: None,
        })
    }

    /// Reverses [`to_bytes_unchecked`](Self::to_bytes_unchecked), given its two parts joined. Nothing shows whether the format and the
    /// key are right, and the batch is unchecked.
    #[doc(hidden)]
    pub fn from_bytes_unchecked(
        format: Format,
        key: Fingerprint,
        len: usize,
        bytes: &[u8],
    ) -> Result<Self> {
        let expected = format.bytes(len)?;
        if bytes.len() as u64 != expected {
            let found = bytes.len();
            return Err(Error::malformed(format_args!(
                "ciphertexts have {found} bytes, not {expected}"
            )));
        }
        let (masks, bodies) = bytes.split_at(format.mask_bytes() as usize);
        let masks = match format.mask_bits {
            _ if format.place > 0 => Masks::Shared,
            None => Masks::Seeded(masks.try_into().map_err(Error::malformed)?),
            Some(bits) => Masks::Stored(
                Packed::from_bytes(masks.to_vec(), format.params.degree(), bits).into(),
            ),
        };
        let bodies = Packed::from_bytes(bodies.to_vec(), len, format.body_bits);
        Ok(Self {
            format,
            key,
            len,
            masks,
            bodies,
            facts: None,
        })
    }

    /// The masks or their seed, then the bodies, with no checksum. Those of a product can reveal its weights, so prefer
    /// [`write_to`](Self::write_to).
    #[doc(hidden)]
    pub fn to_bytes_unchecked(&self) -> [&[u8]; 2] {
        match &self.masks {
            Masks::Seeded(seed) => [seed, self.bodies.bytes()],
            Masks::Stored(masks) => [masks.bytes(), self.bodies.bytes()],
            Masks::Shared => [&[], self.bodies.bytes()],
        }
    }

    /// The parameters, the encoding and the number of ciphertexts.
    pub fn format(&self) -> &Format {
        &self.format
    }

    /// The fingerprint of the key that decrypts this batch.
    pub fn key(&self) -> Fingerprint {
        self.key
    }

    /// The largest error in any value that `decrypt` gives, except with probability 2^-40. It is 0 for integers, and
    /// infinite for an unchecked batch.
    pub fn error_bound(&self) -> f64 {
        self.facts.map_or(f64::INFINITY, |facts| {
            facts.decryption(self.format.readout(), true).0
        })
    }

    /// How often its values can still double. It is 0 for an unchecked batch.
    pub fn bits_left(&self) -> f64 {
        self.facts
            .map_or(0.0, |facts| facts.bits_left(self.format.readout()))
    }

    #[doc(hidden)]
    pub fn facts(&self) -> Option<Facts> {
        self.facts
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_facts(self, facts: Option<Facts>) -> Self {
        Self { facts, ..self }
    }

    /// Its facts, for what no unchecked batch may do. `raw` is the call that takes one.
    pub(crate) fn known(&self, raw: &str) -> Result<Facts> {
        self.facts.ok_or_else(|| {
            Error::Invalid(format!(
                "these ciphertexts are unchecked, so nothing is known of their values; call `{raw}`"
            ))
        })
    }

    /// The number of values in each ciphertext.
    pub fn values_each(&self) -> usize {
        self.len
    }

    /// These ciphertexts with only their first `len` values.
    #[doc(hidden)]
    #[must_use]
    pub fn truncated(&self, len: usize) -> Self {
        Self {
            len,
            masks: self.masks.clone(),
            bodies: self.bodies.truncated(len),
            ..*self
        }
    }

    /// Reads the mask of ciphertext `index` from coefficient `first` on, a multiple of 8.
    #[doc(hidden)]
    pub fn read_mask<W: Word>(&self, isa: Isa, index: usize, first: usize, out: &mut [W]) {
        match &self.masks {
            Masks::Seeded(seed) => sample::mask(seed, index, first, self.format.mask_bits(), out),
            Masks::Stored(masks) => masks.read(isa, index, first, out),
            Masks::Shared => unreachable!("masks are read from the batch at place 0"),
        }
    }

    /// Reads the body of ciphertext `index` from coefficient `first` on, a multiple of 8.
    #[doc(hidden)]
    pub fn read_body<W: Word>(&self, isa: Isa, index: usize, first: usize, out: &mut [W]) {
        self.bodies.read(isa, index, first, out);
    }

    /// The seed of its masks, if it has one.
    pub fn seed(&self) -> Option<&Seed> {
        match &self.masks {
            Masks::Seeded(seed) => Some(seed),
            _ => None,
        }
    }

    /// Its masks, if it stores them.
    #[doc(hidden)]
    pub fn masks(&self) -> Option<&Arc<Packed>> {
        match &self.masks {
            Masks::Stored(masks) => Some(masks),
            _ => None,
        }
    }

    /// Replaces the masks that it stores by others of the same format.
    #[doc(hidden)]
    pub fn set_masks(&mut self, masks: &Arc<Packed>) {
        if let Masks::Stored(own) = &mut self.masks {
            assert!(own.bits() == masks.bits() && own.bytes().len() == masks.bytes().len());
            *own = masks.clone();
        }
    }

    /// The masks, unless they are seeded or shared, and the bodies.
    #[doc(hidden)]
    pub fn parts_mut(&mut self) -> (Option<&mut Packed>, &mut Packed) {
        match &mut self.masks {
            Masks::Seeded(_) | Masks::Shared => (None, &mut self.bodies),
            Masks::Stored(masks) => (Some(Arc::make_mut(masks)), &mut self.bodies),
        }
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("format", &self.format)
            .field("key", &self.key)
            .field("values_each", &self.len)
            .finish_non_exhaustive()
    }
}
