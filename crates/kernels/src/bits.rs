//! Dense storage of residues: the top bits of each word, as one little-endian bit stream.

use crate::isa::dispatch;
use crate::{Isa, Modulus, Word};

/// Bytes that hold `count` values of `bits` each.
pub fn packed_bytes(count: usize, bits: u32) -> usize {
    // Eight values fill `bits` bytes. Counting all the bits would overflow a 32-bit `usize` sooner.
    count / 8 * bits as usize + (count % 8 * bits as usize).div_ceil(8)
}

/// Stores the top `bits` of each word. Spare bits of the last byte are zero.
pub fn pack<W: Word>(isa: Isa, words: &[W], bits: u32, bytes: &mut [u8]) {
    assert!((1..=W::BITS).contains(&bits) && bytes.len() == packed_bytes(words.len(), bits));
    dispatch!(isa, {
        let octets = Octets::new(bits, words.len(), bytes.len());
        let (bulk, rest) = words.split_at(8 * octets.count);
        octets.pack(bulk.as_chunks().0, bytes);
        let mut stream = BitWriter {
            bytes: &mut bytes[octets.bytes()..],
            written: 0,
            pending: 0,
            pending_bits: 0,
        };
        let value = |word: W| word >> (W::BITS - bits);
        for &word in rest {
            stream.push(value(word).low_u64(), bits.min(64));
            if W::BITS > 64 && bits > 64 {
                stream.push((value(word).into() >> 64) as u64, bits - 64);
            }
        }
        stream.finish();
    })
}

/// Reverses [`pack`], leaving the low bits of each word zero. `bytes` may run on past the values.
pub fn unpack<W: Word>(isa: Isa, bytes: &[u8], bits: u32, words: &mut [W]) {
    assert!((1..=W::BITS).contains(&bits) && bytes.len() >= packed_bytes(words.len(), bits));
    dispatch!(isa, {
        let octets = Octets::new(bits, words.len(), bytes.len());
        let (bulk, rest) = words.split_at_mut(8 * octets.count);
        octets.unpack(bytes, bulk.as_chunks_mut().0);
        let limb =
            |bit: usize| W::from((u128::from_le_bytes(window(bytes, bit / 8)) >> (bit % 8)) as u64);
        for (word, bit) in rest
            .iter_mut()
            .zip((8 * octets.bytes()..).step_by(bits as usize))
        {
            let high = if W::BITS > 64 {
                limb(bit + 64) << 64
            } else {
                W::from(0)
            };
            *word = (high | limb(bit)) << (W::BITS - bits);
        }
    })
}

/// Writes the [centred](Modulus::centre) residue in the top bits of each word, and returns whether all were below `prime`.
#[must_use]
pub fn top_residues(isa: Isa, prime: Modulus, words: &[u64], residues: &mut [f64]) -> bool {
    // An integer below 2^52 that is put into the mantissa of this number adds to it exactly. AVX2 has no such conversion.
    const OFFSET: f64 = (1u64 << 52) as f64;
    assert_eq!(words.len(), residues.len());
    let shift = u64::BITS - prime.bits();
    let modulus = prime.value() as f64;
    dispatch!(isa, {
        let mut all_fit = true;
        for (residue, word) in residues.iter_mut().zip(words) {
            let value = f64::from_bits(OFFSET.to_bits() | word >> shift) - OFFSET;
            all_fit &= value < modulus;
            *residue = if value > modulus / 2.0 {
                value - modulus
            } else {
                value
            };
        }
        all_fit
    })
}

/// Runs of eight values, which fill whole bytes. Each value is moved by one access of 8 bytes.
struct Octets {
    bits: u32,
    count: usize,
}

impl Octets {
    /// More than the accesses for any one run reach.
    const REACH: usize = 72;

    /// The runs of `len` values that stay inside this many `bytes`.
    #[inline(always)]
    fn new(bits: u32, len: usize, bytes: usize) -> Self {
        // After any shift within a byte, 8 bytes still hold a value of 57 bits. A byte has parts of two at most.
        let count = if (8..=57).contains(&bits) {
            (len / 8).min(bytes.saturating_sub(Self::REACH) / bits as usize)
        } else {
            0
        };
        Self { bits, count }
    }

    #[inline(always)]
    fn bytes(&self) -> usize {
        self.count * self.bits as usize
    }

    /// The byte at which value `at` of a run starts, and its first bit there.
    #[inline(always)]
    fn start(&self, at: usize) -> (usize, u32) {
        let bit = at * self.bits as usize;
        // The remainder changes no index. It lets the compiler drop the bounds check.
        (bit / 8 % 64, bit as u32 % 8)
    }

    #[inline(always)]
    fn pack<W: Word>(&self, runs: &[[W; 8]], bytes: &mut [u8]) {
        for (index, run) in runs.iter().enumerate() {
            let bytes = &mut bytes[index * self.bits as usize..][..Self::REACH];
            let mut previous = 0;
            for (at, &word) in run.iter().enumerate() {
                let (byte, shift) = self.start(at);
                let value = (word >> (W::BITS - 64)).low_u64() >> (64 - self.bits);
                let joined = value << shift | previous >> (self.bits - shift);
                bytes[byte..][..8].copy_from_slice(&joined.to_le_bytes());
                previous = value;
            }
        }
    }

    #[inline(always)]
    fn unpack<W: Word>(&self, bytes: &[u8], runs: &mut [[W; 8]]) {
        for (index, run) in runs.iter_mut().enumerate() {
            let bytes = &bytes[index * self.bits as usize..][..Self::REACH];
            for (at, word) in run.iter_mut().enumerate() {
                let (byte, shift) = self.start(at);
                let value = u64::from_le_bytes(window(bytes, byte)) >> shift << (64 - self.bits);
                *word = W::from(value) << (W::BITS - 64);
            }
        }
    }
}

/// `N` bytes from `start` on, with zeros past the end.
#[inline(always)]
fn window<const N: usize>(bytes: &[u8], start: usize) -> [u8; N] {
    let rest = bytes.get(start..).unwrap_or_default();
    rest.first_chunk().copied().unwrap_or_else(|| padded(rest))
}

#[cold]
fn padded<const N: usize>(tail: &[u8]) -> [u8; N] {
    let mut window = [0; N];
    window[..tail.len()].copy_from_slice(tail);
    window
}

struct BitWriter<'a> {
    bytes: &'a mut [u8],
    written: usize,
    pending: u64,
    pending_bits: u32,
}

impl BitWriter<'_> {
    /// Appends a value below 2^`bits`, for `bits` from 1 to 64.
    #[inline(always)]
    fn push(&mut self, value: u64, bits: u32) {
        let before = self.pending_bits;
        self.pending |= value << before;
        self.pending_bits += bits;
        if self.pending_bits >= 64 {
            self.bytes[self.written..][..8].copy_from_slice(&self.pending.to_le_bytes());
            self.written += 8;
            self.pending = value >> 1 >> (63 - before);
            self.pending_bits -= 64;
        }
    }

    #[inline(always)]
    fn finish(self) {
        let tail = &mut self.bytes[self.written..];
        tail.copy_from_slice(&self.pending.to_le_bytes()[..tail.len()]);
    }
}
