//! Dense storage of residues: the top bits of each word, as one little-endian bit stream.

use crate::isa::dispatch;
use crate::{Isa, Word};

/// Bytes that hold `count` values of `bits` each.
pub fn packed_bytes(count: usize, bits: u32) -> usize {
    // Eight values fill `bits` bytes. Counting all the bits would overflow a 32-bit `usize` sooner.
    count / 8 * bits as usize + (count % 8 * bits as usize).div_ceil(8)
}

/// Stores the top `bits` of each word. Spare bits of the last byte are zero.
pub fn pack<W: Word>(isa: Isa, words: &[W], bits: u32, bytes: &mut [u8]) {
    assert!((1..=W::BITS).contains(&bits) && bytes.len() == packed_bytes(words.len(), bits));
    dispatch!(isa, {
        let mut stream = BitWriter {
            bytes,
            written: 0,
            pending: 0,
            pending_bits: 0,
        };
        let value = |word: W| word >> (W::BITS - bits);
        let mut rest = words;
        if bits <= 32 {
            // Shrunk results are this narrow, and two at a time halves the serial work.
            let (pairs, odd) = words.as_chunks();
            for &[first, second] in pairs {
                stream.push((value(first) | value(second) << bits).low_u64(), 2 * bits);
            }
            rest = odd;
        }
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
        let positions = (0..).step_by(bits as usize);
        if bits <= 57 {
            // After any shift within a byte, one 8-byte load still holds the whole value.
            for (word, bit) in words.iter_mut().zip(positions) {
                let value = u64::from_le_bytes(window(bytes, bit / 8)) >> (bit % 8);
                *word = W::from(value) << (W::BITS - bits);
            }
        } else {
            let limb = |bit: usize| {
                W::from((u128::from_le_bytes(window(bytes, bit / 8)) >> (bit % 8)) as u64)
            };
            for (word, bit) in words.iter_mut().zip(positions) {
                let high = if W::BITS > 64 {
                    limb(bit + 64) << 64
                } else {
                    W::from(0)
                };
                *word = (high | limb(bit)) << (W::BITS - bits);
            }
        }
    })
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
