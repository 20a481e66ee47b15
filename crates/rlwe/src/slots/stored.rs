//! Ciphertexts as bytes.

use std::ops::RangeInclusive;

use cipherblas_base::{Error, Fingerprint, Result, Seed};
use cipherblas_kernels::{packed_bytes, pow2};
use cipherblas_ring::rns::{Coefficients, Kept, Poly, check_limb, limb_bytes};

use super::{Ciphertext, Engine, Params};

/// How a ciphertext is stored. The mask comes first, and then the body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A seed stands for the mask. Only a fresh secret-key ciphertext has one.
    Seeded,
    /// Every residue.
    Whole,
    /// The top bits of each coefficient of the mask and of the body, from 1 to 96. It adds noise.
    /// Under CKKS the body is rounded at random, so the bytes differ from one call to the next.
    Shrunk([u32; 2]),
    /// The top bits of the mask, and of only some coefficients of the body, rounded to the
    /// nearest. It suits values in the coefficients, and the others decrypt to junk.
    Thinned {
        /// As for `Shrunk`.
        kept_bits: [u32; 2],
        /// The number of runs of neighbouring coefficients, and their length.
        runs: [usize; 2],
        /// The distance between the starts of the runs, from the first coefficient on.
        stride: usize,
    },
    /// Every residue of the mask and of some coefficients of the body. The others decrypt to junk.
    Sparse {
        /// Whether a seed stands for the mask.
        is_seeded: bool,
        /// The distance between those coefficients, from the first on. It is a power of two up to N.
        stride: usize,
    },
}

impl Format {
    /// What a rounded format keeps of the mask and of the body.
    fn kept(self, degree: usize) -> Option<[Kept; 2]> {
        let whole = |bits| Kept {
            bits,
            runs: [1, degree],
            stride: degree,
        };
        match self {
            Self::Seeded | Self::Whole | Self::Sparse { .. } => None,
            Self::Shrunk(kept_bits) => Some(kept_bits.map(whole)),
            Self::Thinned {
                kept_bits: [mask, bits],
                runs,
                stride,
            } => Some([whole(mask), Kept { bits, runs, stride }]),
        }
    }

    /// Whether a seed stands for the mask.
    pub fn is_seeded(self) -> bool {
        matches!(
            self,
            Self::Seeded
                | Self::Sparse {
                    is_seeded: true,
                    ..
                }
        )
    }

    /// The distance between the body's coefficients, in a format that rounds nothing.
    fn stride(self) -> usize {
        match self {
            Self::Sparse { stride, .. } => stride,
            _ => 1,
        }
    }

    /// The size of the mask, in a format that rounds nothing.
    fn mask_bytes(self, params: &Params, level: usize) -> usize {
        if self.is_seeded() {
            size_of::<Seed>()
        } else {
            params.poly_bytes(level + 1)
        }
    }

    /// The size of a ciphertext at this level.
    pub fn bytes(self, params: &Params, level: usize) -> Result<usize> {
        params.check_level(level)?;
        let fits = |&Kept {
                        bits,
                        runs: [count, len],
                        stride,
                    }: &Kept| {
            let end = count
                .wrapping_sub(1)
                .saturating_mul(stride)
                .saturating_add(len);
            (1..=Kept::MOST_BITS).contains(&bits)
                && (1..=stride).contains(&len)
                && end <= params.degree()
        };
        match self.kept(params.degree()) {
            None if self.stride().is_power_of_two() && self.stride() <= params.degree() => {
                let count = params.degree() / self.stride();
                let body = params.primes[..=level]
                    .iter()
                    .map(|&prime| limb_bytes(count, prime));
                Ok(self.mask_bytes(params, level) + body.sum::<usize>())
            }
            Some(parts) if parts.iter().all(fits) => Ok(parts
                .iter()
                .map(|kept| packed_bytes(kept.count(), kept.bits))
                .sum()),
            _ => Err(Error::Invalid(
                "a polynomial keeps 1 to 96 bits of 1 to N coefficients".into(),
            )),
        }
    }

    /// Refuses bytes that are no ciphertext, for less work than loading them.
    pub fn check(self, params: &Params, level: usize, bytes: &[u8]) -> Result<()> {
        self.check_len(params, level, bytes)?;
        if self.kept(params.degree()).is_some() {
            return Ok(());
        }
        let mask = (!self.is_seeded()).then_some(params.degree());
        let mut rest = &bytes[if self.is_seeded() {
            size_of::<Seed>()
        } else {
            0
        }..];
        for count in mask.into_iter().chain([params.degree() / self.stride()]) {
            for &prime in &params.primes[..=level] {
                check_limb(count, prime, rest)?;
                rest = &rest[limb_bytes(count, prime)..];
            }
        }
        Ok(())
    }

    fn check_len(self, params: &Params, level: usize, bytes: &[u8]) -> Result<()> {
        match (bytes.len(), self.bytes(params, level)?) {
            (found, expected) if found == expected => Ok(()),
            (found, expected) => Err(Error::malformed(format_args!(
                "a ciphertext has {found} bytes, not {expected}"
            ))),
        }
    }
}

impl Ciphertext {
    /// The polynomials alone, with no checksum. A reader needs the key's fingerprint, the level and the scale too, so
    /// prefer [`write_to`](Self::write_to).
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a computed result, since these bytes would not protect it. Call
    /// [`unchecked`](Self::unchecked) first if that is meant. Also if the ciphertext is still to be relinearised, if it has no seed for
    /// [`Format::Seeded`], or if the format keeps bits or coefficients that do not exist.
    pub fn to_bytes(&self, format: Format) -> Result<Vec<u8>> {
        if self.facts.as_ref().is_some_and(|facts| facts.is_computed) {
            return Err(crate::facts::unprotected());
        }
        self.polynomial_bytes(format)
    }

    pub(super) fn polynomial_bytes(&self, format: Format) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(format.bytes(self.engine.params(), self.level())?);
        let [body, mask] = self
            .linear_pair()?
            .each_ref()
            .map(|part| || part.clone().into_coefficients());
        match format.kept(self.engine.params().degree()) {
            None => {
                if format.is_seeded() {
                    let unseeded =
                        || Error::Invalid("only a fresh secret-key ciphertext has a seed".into());
                    bytes.extend(self.seed.ok_or_else(unseeded)?);
                } else {
                    mask().write(&mut bytes);
                }
                body().write_every(format.stride(), &mut bytes);
            }
            Some([kept_mask, kept_body]) => {
                mask().write_rounded(kept_mask, &mut bytes);
                let mut body = body();
                if self.engine.plain_modulus().is_none() && matches!(format, Format::Shrunk(_)) {
                    body.add(1.0, &self.dither(kept_body.bits));
                }
                body.write_rounded(kept_body, &mut bytes);
            }
        }
        Ok(bytes)
    }

    /// Uniform coefficients within half the step that keeping `bits` bits rounds to.
    ///
    /// A body is uniform only if its mask is. A product with zero weights has the mask 0, and its
    /// body is then the encoded bias. Rounding that to the nearest can lose the same small amount
    /// in every coefficient, which adds up in one slot to √N times the usual error. With this
    /// added, the rounding has no bias whatever the body is. The draws need not be secret.
    fn dither(&self, bits: u32) -> Poly<Coefficients> {
        let params = self.engine.params();
        let step = params.product(0..self.level() + 1) * pow2(-(bits as i32));
        // The product is infinite for a modulus past the range of `f64`.
        let step = step.min(pow2(1000));
        let mut rng = fastrand::Rng::new();
        let draw = |_| ((rng.f64() - 0.5) * step).round_ties_even();
        let draws = Vec::from_iter((0..params.degree()).map(draw));
        let basis = self.engine.basis(self.level());
        Poly::from_integers(
            self.engine.ring(),
            basis,
            &draws,
            step.max(1.0).log2() as u32 + 1,
        )
    }

    /// Reverses [`to_bytes`](Self::to_bytes). Nothing shows whether the key, the level and the scale are right, and the
    /// ciphertext is unchecked until you [state its facts](Self::with_facts_unchecked).
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] for a wrong length, or a residue that is not below its prime.
    #[doc(hidden)]
    pub fn from_bytes_unchecked(
        engine: &Engine,
        key: Fingerprint,
        level: usize,
        scale: f64,
        format: Format,
        bytes: &[u8],
    ) -> Result<Self> {
        let lowered = Self::lowered_from_bytes(engine, key, level..=level, format, bytes)?;
        engine.check_scale(scale)?;
        Ok(Self { scale, ..lowered })
    }

    /// Reads a ciphertext that was stored at the last of these `levels`, and switches its modulus to the first. It
    /// expands no limb above that. Its scale is taken to be 1. Only CKKS in a format that rounds nothing may be lowered.
    #[doc(hidden)]
    pub fn lowered_from_bytes(
        engine: &Engine,
        key: Fingerprint,
        levels: RangeInclusive<usize>,
        format: Format,
        mut bytes: &[u8],
    ) -> Result<Self> {
        let (level, stored_level) = levels.into_inner();
        format.check_len(engine.params(), stored_level, bytes)?;
        let ring = engine.ring();
        let basis = engine.basis(level);
        let mut seed = None;
        let pair = if let Some([kept_mask, kept_body]) = format.kept(ring.degree()) {
            let mask = Poly::read_rounded(ring, basis, kept_mask, &mut bytes)?;
            [
                Poly::read_rounded(ring, basis, kept_body, &mut bytes)?,
                mask,
            ]
            .map(Poly::into_values)
        } else {
            let (mut of_mask, mut of_body) =
                bytes.split_at(format.mask_bytes(engine.params(), stored_level));
            let mask = if format.is_seeded() {
                engine.mask(basis, seed.insert(take_seed(&mut of_mask)?), 0)
            } else {
                Poly::read(ring, basis, &mut of_mask)?.into_values()
            };
            [
                Poly::read_every(ring, basis, format.stride(), &mut of_body)?.into_values(),
                mask,
            ]
        };
        Ok(Self {
            engine: engine.clone(),
            key,
            scale: 1.0,
            pair,
            square: None,
            seed,
            facts: None,
        })
    }
}

pub(crate) fn take_seed(bytes: &mut &[u8]) -> Result<Seed> {
    let (seed, rest) = bytes
        .split_first_chunk()
        .ok_or_else(|| Error::malformed("a seed is cut short"))?;
    *bytes = rest;
    Ok(*seed)
}
