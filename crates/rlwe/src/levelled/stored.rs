//! The forms in which a ciphertext is stored.

use cipherblas_base::{Error, Keystream, Result, Seed};
use cipherblas_kernels::packed_bytes;
use cipherblas_ring::rns::{Basis, Coefficients, Kept, Pair, Poly};

use super::ciphertext::Ciphertext;
use super::ring::Ring;
use crate::slots::take_seed;

/// How a ciphertext is stored. Its mask comes before its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A seed stands for the mask.
    Seeded,
    /// Both polynomials, with every residue.
    Whole,
    /// This many top bits of each coefficient of the mask and of the body.
    Shrunk([u32; 2]),
}

fn wrong_length() -> Error {
    Error::malformed("a ciphertext has the wrong length")
}

/// A stored ciphertext, which is expanded from its first limb on.
pub(super) struct LimbReader<'a> {
    ring: Ring,
    mask: Mask<'a>,
    body: &'a [u8],
}

enum Mask<'a> {
    Drawn(Box<Keystream>),
    Stored(&'a [u8]),
}

impl LimbReader<'_> {
    /// The body and the mask under the primes of a `basis`, which come next.
    pub(super) fn next(&mut self, basis: Basis) -> Result<[Poly<Coefficients>; 2]> {
        let rns = self.ring.rns();
        let mask = match &mut self.mask {
            Mask::Drawn(stream) => Poly::uniform(rns, basis, stream),
            Mask::Stored(bytes) => Poly::read(rns, basis, bytes)?,
        };
        Ok([Poly::read(rns, basis, &mut self.body)?, mask])
    }
}

impl Ring {
    fn all_of(&self, bits: u32) -> Kept {
        Kept {
            bits,
            runs: [1, self.degree()],
            stride: self.degree(),
        }
    }

    /// The size of a stored ciphertext with this many `limbs`.
    pub fn ciphertext_bytes(&self, limbs: usize, format: Format) -> usize {
        let poly = self.poly_bytes(Basis::of(0..limbs));
        match format {
            Format::Seeded => size_of::<Seed>() + poly,
            Format::Whole => 2 * poly,
            Format::Shrunk(bits) => bits
                .iter()
                .map(|&bits| packed_bytes(self.degree(), bits))
                .sum(),
        }
    }

    /// Starts to read a ciphertext that was stored with this many `limbs`, and is not shrunk.
    pub(super) fn limb_reader<'a>(
        &self,
        limbs: usize,
        format: Format,
        bytes: &'a [u8],
    ) -> Result<LimbReader<'a>> {
        if bytes.len() != self.ciphertext_bytes(limbs, format) {
            return Err(wrong_length());
        }
        let (mut of_mask, body) =
            bytes.split_at(bytes.len() - self.poly_bytes(Basis::of(0..limbs)));
        let mask = match format {
            Format::Seeded => Mask::Drawn(Box::new(Keystream::new(&take_seed(&mut of_mask)?, 0))),
            _ => Mask::Stored(of_mask),
        };
        Ok(LimbReader {
            ring: self.clone(),
            mask,
            body,
        })
    }

    /// The body and the mask of a shrunk ciphertext with this many `limbs`.
    fn read_shrunk(
        &self,
        limbs: usize,
        bits @ [of_mask, of_body]: [u32; 2],
        mut bytes: &[u8],
    ) -> Result<[Poly<Coefficients>; 2]> {
        if bytes.len() != self.ciphertext_bytes(limbs, Format::Shrunk(bits)) {
            return Err(wrong_length());
        }
        let basis = Basis::of(0..limbs);
        let mask = Poly::read_rounded(self.rns(), basis, self.all_of(of_mask), &mut bytes)?;
        Ok([
            Poly::read_rounded(self.rns(), basis, self.all_of(of_body), &mut bytes)?,
            mask,
        ])
    }

    /// Expands a stored ciphertext. Of the two counts of `limbs`, it was stored with the first and gets the second.
    ///
    /// # Errors
    ///
    /// It refuses a wrong length, and a residue that is not below its prime.
    pub fn read(
        &self,
        [stored_limbs, limbs]: [usize; 2],
        format: Format,
        bytes: &[u8],
    ) -> Result<Ciphertext> {
        let parts = match format {
            Format::Shrunk(bits) => self.read_shrunk(limbs, bits, bytes)?,
            _ => self
                .limb_reader(stored_limbs, format, bytes)?
                .next(Basis::of(0..limbs))?,
        };
        Ok(Ciphertext(parts.map(Poly::into_values).into()))
    }

    /// A linear `ciphertext` with these top `bits`, under [`Format::Shrunk`].
    pub fn shrink(&self, ciphertext: Ciphertext, [of_mask, of_body]: [u32; 2]) -> Vec<u8> {
        let [body, mask]: Pair = ciphertext.0.try_into().expect("a reply is linear");
        let mut bytes = Vec::new();
        mask.into_coefficients()
            .write_rounded(self.all_of(of_mask), &mut bytes);
        body.into_coefficients()
            .write_rounded(self.all_of(of_body), &mut bytes);
        bytes
    }
}
