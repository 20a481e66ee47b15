//! Ciphertexts as bytes.

use cipherblas_base::{Error, Fingerprint, Result, Seed};
use cipherblas_kernels::packed_bytes;
use cipherblas_ring::rns::{Poly, check_limb, limb_bytes};

use super::{Ciphertext, Engine, Params};

/// How a ciphertext is stored. The mask comes first, and then the body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A seed stands for the mask. Only a fresh secret-key ciphertext has one.
    Seeded,
    /// Every residue.
    Whole,
    /// The top bits of each coefficient of the mask and of the body, from 1 to 64. It adds noise.
    Shrunk([u32; 2]),
}

impl Format {
    /// The size of a ciphertext at this level.
    pub fn bytes(self, params: &Params, level: usize) -> Result<usize> {
        params.check_level(level)?;
        match self {
            Self::Seeded => Ok(size_of::<Seed>() + params.poly_bytes(level + 1)),
            Self::Whole => Ok(2 * params.poly_bytes(level + 1)),
            Self::Shrunk(bits @ [1..=64, 1..=64]) => {
                Ok(bits.iter().map(|&bits| packed_bytes(params.degree(), bits)).sum())
            }
            Self::Shrunk(_) => Err(Error::Invalid("a coefficient keeps 1 to 64 bits".into())),
        }
    }

    /// Refuses bytes that are no ciphertext, for less work than loading them.
    pub fn check(self, params: &Params, level: usize, bytes: &[u8]) -> Result<()> {
        self.check_len(params, level, bytes)?;
        let whole = match self {
            Self::Seeded => 1,
            Self::Whole => 2,
            Self::Shrunk(_) => 0,
        };
        let mut rest = &bytes[bytes.len() - whole * params.poly_bytes(level + 1)..];
        for &prime in (0..whole).flat_map(|_| &params.primes[..=level]) {
            check_limb(params.degree(), prime, rest)?;
            rest = &rest[limb_bytes(params.degree(), prime)..];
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
    /// The polynomials alone. A reader needs the key's fingerprint, the level and the scale too.
    pub fn to_bytes(&self, format: Format) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(format.bytes(self.engine.params(), self.level())?);
        let [body, mask] =
            self.linear_pair()?.each_ref().map(|part| || part.clone().into_coefficients());
        match format {
            Format::Seeded => {
                bytes.extend(self.seed.ok_or_else(|| {
                    Error::Invalid("only a fresh secret-key ciphertext has a seed".into())
                })?);
                body().write(&mut bytes);
            }
            Format::Whole => [mask(), body()].iter().for_each(|part| part.write(&mut bytes)),
            Format::Shrunk([mask_bits, body_bits]) => {
                mask().write_rounded(mask_bits, &mut bytes);
                body().write_rounded(body_bits, &mut bytes);
            }
        }
        Ok(bytes)
    }

    /// Reverses [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(
        engine: &Engine,
        key: Fingerprint,
        level: usize,
        scale: f64,
        format: Format,
        mut bytes: &[u8],
    ) -> Result<Self> {
        format.check_len(engine.params(), level, bytes)?;
        engine.check_scale(scale)?;
        let (ring, basis, mut seed) = (engine.ring(), engine.basis(level), None);
        let read = |part: usize, bytes: &mut &[u8]| match format {
            Format::Shrunk(bits) => Poly::read_rounded(ring, basis, bits[part], bytes),
            _ => Poly::read(ring, basis, bytes),
        };
        let mask = match format {
            Format::Seeded => engine.mask(basis, seed.insert(take_seed(&mut bytes)?), 0),
            _ => read(0, &mut bytes)?.into_values(),
        };
        let pair = [read(1, &mut bytes)?.into_values(), mask];
        Ok(Self { engine: engine.clone(), key, scale, pair, square: None, seed })
    }
}

pub(super) fn take_seed(bytes: &mut &[u8]) -> Result<Seed> {
    let (seed, rest) =
        bytes.split_first_chunk().ok_or_else(|| Error::malformed("a seed is cut short"))?;
    *bytes = rest;
    Ok(*seed)
}
