//! Polynomials as bytes. Files hold coefficients, so that no file depends on a transform.

use std::ops::Range;

use cipherblas_base::{Error, Keystream, Result};
use cipherblas_kernels::{Isa, Modulus, Word, pack, packed_bytes, top_residues, unpack};

use super::{Basis, Coefficients, Poly, Rns};

/// The words that are converted at a time. They stay in the first cache, and fill whole bytes at any width.
const RUN: usize = 1024;

/// The size of one stored limb: each residue from 0 to p - 1, in as many bits as p has.
pub fn limb_bytes(degree: usize, prime: Modulus) -> usize {
    packed_bytes(degree, prime.bits())
}

/// Refuses a stored limb of this many residues if one is too large.
pub fn check_limb(count: usize, prime: Modulus, bytes: &[u8]) -> Result<()> {
    read_limb(prime, bytes, &mut vec![0.0; count])
}

fn read_limb(prime: Modulus, bytes: &[u8], residues: &mut [f64]) -> Result<()> {
    let isa = Isa::best();
    let mut words = [0u64; RUN];
    for (run, residues) in residues.chunks_mut(RUN).enumerate() {
        let words = &mut words[..residues.len()];
        unpack(
            isa,
            &bytes[limb_bytes(run * RUN, prime)..],
            prime.bits(),
            words,
        );
        if !top_residues(isa, prime, words, residues) {
            return Err(Error::malformed("a residue is not below its prime"));
        }
    }
    Ok(())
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
    /// The most bits that a coefficient can keep.
    pub const MOST_BITS: u32 = 96;

    /// The number of coefficients.
    pub fn count(self) -> usize {
        self.runs[0] * self.runs[1]
    }

    fn ranges(self) -> impl Iterator<Item = Range<usize>> {
        (0..self.runs[0]).map(move |run| run * self.stride..run * self.stride + self.runs[1])
    }
}

fn append<W: Word>(isa: Isa, words: &[W], bits: u32, bytes: &mut Vec<u8>) {
    let start = bytes.len();
    bytes.resize(start + packed_bytes(words.len(), bits), 0);
    pack(isa, words, bits, &mut bytes[start..]);
}

impl Poly<Coefficients> {
    /// A uniform public polynomial. Limb after limb, each coefficient is the top bits of the next
    /// little-endian word of `stream` in which they are below the prime. Files depend on this.
    pub fn uniform(ring: &Rns, basis: Basis, stream: &mut Keystream) -> Self {
        let mut poly = Self::unset(ring, basis);
        let isa = poly.isa();
        let mut words = [0u64; RUN];
        for (_, prime, limb) in poly.limbs_mut() {
            let mut filled = 0;
            while filled < limb.len() {
                let words = &mut words[..(limb.len() - filled).min(RUN)];
                stream.fill(bytemuck::cast_slice_mut(words));
                words
                    .iter_mut()
                    .for_each(|word| *word = u64::from_le(*word));
                if top_residues(isa, prime, words, &mut limb[filled..][..words.len()]) {
                    filled += words.len();
                    continue;
                }
                // Most primes are just below a power of two, so few runs have a word to leave out.
                let shift = u64::BITS - prime.bits();
                let first = filled;
                for (place, word) in (first..).zip(words) {
                    limb[filled] = limb[place];
                    filled += usize::from(*word >> shift < prime.value());
                }
            }
        }
        poly
    }

    /// Appends every limb.
    pub fn write(&self, bytes: &mut Vec<u8>) {
        self.write_every(1, bytes);
    }

    /// Appends the coefficients of every limb at the multiples of `stride`, which is a power of two.
    pub fn write_every(&self, stride: usize, bytes: &mut Vec<u8>) {
        for index in self.basis().iter() {
            let prime = self.ring.prime(index);
            let shift = u64::BITS - prime.bits();
            let word = |&residue| prime.canonical(residue) << shift;
            let limb = self.limb(index);
            // Without the step, the compiler vectorises the loop.
            let words: Vec<u64> = if stride == 1 {
                limb.iter().map(word).collect()
            } else {
                limb.iter().step_by(stride).map(word).collect()
            };
            append(self.isa(), &words, prime.bits(), bytes);
        }
    }

    /// Reverses [`write`](Self::write), and moves `bytes` past what it has read.
    pub fn read(ring: &Rns, basis: Basis, bytes: &mut &[u8]) -> Result<Self> {
        Self::read_every(ring, basis, 1, bytes)
    }

    /// Reverses [`write_every`](Self::write_every). The other coefficients are zero.
    pub fn read_every(ring: &Rns, basis: Basis, stride: usize, bytes: &mut &[u8]) -> Result<Self> {
        let mut poly = Self::unset(ring, basis);
        let count = ring.degree() / stride;
        for (_, prime, limb) in poly.limbs_mut() {
            let stored = take(bytes, limb_bytes(count, prime))?;
            if stride == 1 {
                read_limb(prime, stored, limb)?;
            } else {
                let mut residues = vec![0.0; count];
                read_limb(prime, stored, &mut residues)?;
                limb.fill(0.0);
                limb.iter_mut()
                    .step_by(stride)
                    .zip(residues)
                    .for_each(|(out, residue)| *out = residue);
            }
        }
        Ok(poly)
    }

    /// Appends each kept coefficient x as the nearest integer to x·2^`bits`/Q.
    pub fn write_rounded(self, kept: Kept, bytes: &mut Vec<u8>) {
        if kept.bits <= u64::BITS {
            self.write_rounded_in::<u64>(kept, bytes);
        } else {
            self.write_rounded_in::<u128>(kept, bytes);
        }
    }

    fn write_rounded_in<W: Word>(mut self, kept @ Kept { bits, .. }: Kept, bytes: &mut Vec<u8>) {
        // That integer is (x·2^bits - r)/Q for the remainder r, so it is -r/Q modulo 2^bits.
        let modulus: W = self.modulus_word();
        // Each of Newton's steps doubles the bits that are right, from 3.
        let inverse = (0..6).fold(modulus, |x, _| {
            x.wrapping_mul(W::from(2).wrapping_sub(modulus.wrapping_mul(x)))
        });
        self.scale(|prime| prime.pow(2, bits.into()));
        let isa = self.isa();
        let factor = W::from(0).wrapping_sub(inverse) << (W::BITS - bits);
        let all: Vec<W> = self.into_mixed_radix().to_words();
        let mut words = Vec::with_capacity(kept.count());
        kept.ranges()
            .for_each(|run| words.extend(all[run].iter().map(|word| word.wrapping_mul(factor))));
        append(isa, &words, bits, bytes);
    }

    /// Reverses [`write_rounded`](Self::write_rounded), to the nearest integer. Coefficients that
    /// were not kept are zero.
    pub fn read_rounded(ring: &Rns, basis: Basis, kept: Kept, bytes: &mut &[u8]) -> Result<Self> {
        let bytes = take(bytes, packed_bytes(kept.count(), kept.bits))?;
        let mut poly = Self::unset(ring, basis);
        if kept.bits <= u64::BITS {
            poly.read_rounded_in::<u64>(kept, bytes);
        } else {
            poly.read_rounded_in::<u128>(kept, bytes);
        }
        Ok(poly)
    }

    fn read_rounded_in<W: Word>(&mut self, kept @ Kept { bits, .. }: Kept, bytes: &[u8]) {
        const HALF: u32 = Kept::MOST_BITS / 2;
        let isa = self.isa();
        let mut words = vec![W::default(); self.ring.degree()];
        let mut stored = vec![W::default(); kept.count()];
        unpack(isa, bytes, bits, &mut stored);
        kept.ranges()
            .zip(stored.chunks(kept.runs[1]))
            .for_each(|(run, stored)| words[run].copy_from_slice(stored));
        // The same identity, with the two moduli swapped. The remainder is split to fit floats.
        let modulus: W = self.modulus_word();
        let halves = |word: &W| {
            let remainder = word.wrapping_mul(modulus).signed_shr(W::BITS - bits);
            let high = remainder.signed_shr(HALF).low_u64() as i64;
            let low = remainder.low_u64() as i64 & ((1 << HALF) - 1);
            (high as f64, low as f64)
        };
        let (high, low): (Vec<f64>, Vec<f64>) = words.iter().map(halves).unzip();
        for (_, prime, limb) in self.limbs_mut() {
            let factor = prime.negate(prime.invert(prime.pow(2, bits.into())));
            let terms = [(&high[..], prime.mul(factor, 1 << HALF)), (&low, factor)];
            isa.combine(prime, 0, terms, limb);
        }
    }

    /// Q modulo the size of a word.
    fn modulus_word<W: Word>(&self) -> W {
        let primes = self
            .basis()
            .iter()
            .map(|index| W::from(self.ring.prime(index).value()));
        primes.fold(W::from(1), W::wrapping_mul)
    }
}

fn take<'a>(bytes: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    bytes
        .split_off(..len)
        .ok_or_else(|| Error::malformed("a polynomial is cut short"))
}
