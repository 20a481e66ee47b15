//! Polynomials as bytes. Files hold coefficients, so that no file depends on a transform.

use std::ops::Range;

use cipherblas_base::{Error, Keystream, Result};
use cipherblas_kernels::{Isa, Modulus, pack, packed_bytes, unpack};

use super::{Basis, Coefficients, Poly, Rns};

/// The size of one stored limb: each residue from 0 to p - 1, in as many bits as p has.
pub fn limb_bytes(degree: usize, prime: Modulus) -> usize {
    packed_bytes(degree, prime.bits())
}

/// Refuses a stored limb with a residue that is too large, and gives its residues otherwise.
pub fn check_limb(degree: usize, prime: Modulus, bytes: &[u8]) -> Result<Vec<u64>> {
    let mut words = vec![0u64; degree];
    unpack(Isa::best(), bytes, prime.bits(), &mut words);
    words
        .iter_mut()
        .for_each(|word| *word >>= u64::BITS - prime.bits());
    let all_fit = words
        .iter()
        .fold(true, |fits, &word| fits & (word < prime.value()));
    if !all_fit {
        return Err(Error::malformed("a residue is not below its prime"));
    }
    Ok(words)
}

/// What is stored of a rounded polynomial: the top `bits` of some coefficients. Those are `runs[0]`
/// runs of `runs[1]` neighbours, which start `stride` apart.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub struct Kept {
    pub bits: u32,
    pub runs: [usize; 2],
    pub stride: usize,
}

impl Kept {
    /// The number of coefficients.
    pub fn count(self) -> usize {
        self.runs[0] * self.runs[1]
    }

    fn ranges(self) -> impl Iterator<Item = Range<usize>> {
        (0..self.runs[0]).map(move |run| run * self.stride..run * self.stride + self.runs[1])
    }
}

fn append(isa: Isa, words: &[u64], bits: u32, bytes: &mut Vec<u8>) {
    let start = bytes.len();
    bytes.resize(start + packed_bytes(words.len(), bits), 0);
    pack(isa, words, bits, &mut bytes[start..]);
}

fn centre(prime: Modulus, residue: u64) -> f64 {
    let wraps = if residue > prime.value() / 2 {
        prime.value()
    } else {
        0
    };
    residue.wrapping_sub(wraps) as i64 as f64
}

impl Poly<Coefficients> {
    /// A uniform public polynomial. Limb after limb, each coefficient is the top bits of the next
    /// little-endian word of `stream` in which they are below the prime. Files depend on this.
    pub fn uniform(ring: &Rns, basis: Basis, stream: &mut Keystream) -> Self {
        let mut poly = Self::unset(ring, basis);
        let mut words = [0u64; 256];
        for (_, prime, limb) in poly.limbs_mut() {
            let mut filled = 0;
            while filled < limb.len() {
                let words = &mut words[..(limb.len() - filled).min(256)];
                stream.fill(bytemuck::cast_slice_mut(words));
                for word in words {
                    let residue = u64::from_le(*word) >> (u64::BITS - prime.bits());
                    limb[filled] = centre(prime, residue);
                    filled += usize::from(residue < prime.value());
                }
            }
        }
        poly
    }

    /// Appends every limb.
    pub fn write(&self, bytes: &mut Vec<u8>) {
        for index in self.basis().iter() {
            let prime = self.ring.prime(index);
            let word = |&residue| prime.canonical(residue) << (u64::BITS - prime.bits());
            let words: Vec<u64> = self.limb(index).iter().map(word).collect();
            append(self.isa(), &words, prime.bits(), bytes);
        }
    }

    /// Reverses [`write`](Self::write), and moves `bytes` past what it has read.
    pub fn read(ring: &Rns, basis: Basis, bytes: &mut &[u8]) -> Result<Self> {
        let mut poly = Self::unset(ring, basis);
        for (_, prime, limb) in poly.limbs_mut() {
            let stored = take(bytes, limb_bytes(limb.len(), prime))?;
            let residues = check_limb(limb.len(), prime, stored)?;
            limb.iter_mut()
                .zip(residues)
                .for_each(|(out, residue)| *out = centre(prime, residue));
        }
        Ok(poly)
    }

    /// Appends each kept coefficient x as the nearest integer to x·2^`bits`/Q, for 1 to 64 bits.
    pub fn write_rounded(mut self, kept @ Kept { bits, .. }: Kept, bytes: &mut Vec<u8>) {
        // That integer is (x·2^bits - r)/Q for the remainder r, so it is -r/Q modulo 2^bits.
        let modulus = self.modulus_word();
        // Each of Newton's steps doubles the bits that are right, from 3.
        let inverse = (0..5).fold(modulus, |x, _| {
            x.wrapping_mul(2u64.wrapping_sub(modulus.wrapping_mul(x)))
        });
        self.scale(|prime| prime.pow(2, bits.into()));
        let isa = self.isa();
        let factor = inverse.wrapping_neg() << (u64::BITS - bits);
        let all = self.into_mixed_radix().to_words();
        let mut words = Vec::with_capacity(kept.count());
        kept.ranges()
            .for_each(|run| words.extend(all[run].iter().map(|word| word.wrapping_mul(factor))));
        append(isa, &words, bits, bytes);
    }

    /// Reverses [`write_rounded`](Self::write_rounded), to the nearest integer. Coefficients that
    /// were not kept are zero.
    pub fn read_rounded(
        ring: &Rns,
        basis: Basis,
        kept @ Kept { bits, .. }: Kept,
        bytes: &mut &[u8],
    ) -> Result<Self> {
        let mut poly = Self::unset(ring, basis);
        let mut words = vec![0u64; ring.degree()];
        let mut stored = vec![0u64; kept.count()];
        unpack(
            ring.0.isa,
            take(bytes, packed_bytes(kept.count(), bits))?,
            bits,
            &mut stored,
        );
        kept.ranges()
            .zip(stored.chunks(kept.runs[1]))
            .for_each(|(run, stored)| words[run].copy_from_slice(stored));
        // The same identity, with the two moduli swapped. The remainder is split to fit floats.
        let modulus = poly.modulus_word();
        let remainder = |word: &u64| word.wrapping_mul(modulus) as i64 >> (u64::BITS - bits);
        let (high, low): (Vec<f64>, Vec<f64>) = words
            .iter()
            .map(remainder)
            .map(|r| ((r >> 32) as f64, f64::from(r as u32)))
            .unzip();
        for (_, prime, limb) in poly.limbs_mut() {
            let factor = prime.negate(prime.invert(prime.pow(2, bits.into())));
            let terms = [(&high[..], prime.mul(factor, 1 << 32)), (&low, factor)];
            ring.0.isa.combine(prime, 0, terms, limb);
        }
        Ok(poly)
    }

    /// Q modulo 2^64.
    fn modulus_word(&self) -> u64 {
        self.basis()
            .iter()
            .map(|index| self.ring.prime(index).value())
            .fold(1, u64::wrapping_mul)
    }
}

fn take<'a>(bytes: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    bytes
        .split_off(..len)
        .ok_or_else(|| Error::malformed("a polynomial is cut short"))
}
