//! Conversions between residues and `f64`, written as loops that the compiler vectorises.

use crate::isa::dispatch;
use crate::{Isa, Word, pow2};

/// Pairs of coins in one error sample. The variance is 21/2, so the width is 3.24.
pub const BINOMIAL_PAIRS: u32 = 21;

/// Ternary values that one random word gives.
pub const TRITS_PER_WORD: usize = 8;

/// One balanced digit of a fraction: `width` bits, after the first `skip`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digit {
    /// Bits above the digit.
    pub skip: u32,
    /// Bits in the digit, at least 1.
    pub width: u32,
}

impl Digit {
    /// The fraction that one unit of this digit stands for.
    pub fn unit(self) -> f64 {
        pow2(-((self.skip + self.width) as i32))
    }

    /// The digit of `word`, in two's complement, at most 2^(width - 1) in magnitude.
    ///
    /// The bits below read as a signed remainder, so their top bit is carried into the digit.
    #[inline(always)]
    pub fn of<W: Word>(self, word: W) -> W {
        let rest = word << self.skip;
        let carry = rest << (self.width - 1) << 1 >> (W::BITS - 1);
        rest.signed_shr(W::BITS - self.width).wrapping_add(carry)
    }
}

/// Draw `index` of SplitMix64 from `seed`, as a number strictly between -1/2 and 1/2.
#[inline(always)]
fn uniform(seed: u64, index: u64) -> f64 {
    let state = seed.wrapping_add(index.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    f64::from_bits(1f64.to_bits() | mixed >> 12 | 1) - 1.5
}

impl Isa {
    /// Sets each output to `scale` times the digit of its word.
    pub fn digits<W: Word>(self, words: &[W], digit: Digit, scale: f64, out: &mut [f64]) {
        assert!(words.len() == out.len() && digit.width > 0 && digit.skip + digit.width <= W::BITS);
        dispatch!(self, {
            for (out, &word) in out.iter_mut().zip(words) {
                *out = digit.of(word).signed_to_f64() * scale;
            }
        })
    }

    /// Adds the fractional part of `scale` times each value to its word.
    pub fn add_fractions<W: Word>(self, values: &[f64], scale: f64, words: &mut [W]) {
        assert_eq!(values.len(), words.len());
        dispatch!(self, {
            for (word, &value) in words.iter_mut().zip(values) {
                *word = word.wrapping_add(W::fraction_of(value * scale));
            }
        })
    }

    /// Adds each value, rounded to an integer and in the place of this `digit`, to its word. With
    /// `subtracts`, it is taken away. The values are below 2^51 in magnitude.
    pub fn add_integers<W: Word>(
        self,
        values: &[f64],
        digit: Digit,
        subtracts: bool,
        words: &mut [W],
    ) {
        assert_eq!(values.len(), words.len());
        // Adding this rounds to the nearest integer, and leaves that in the low bits.
        const SHIFTER: f64 = 3.0 * pow2(51);
        let sign = if subtracts { -1.0 } else { 1.0 };
        let shift = W::BITS - digit.skip - digit.width;
        dispatch!(self.with_four_lanes(), {
            for (word, &value) in words.iter_mut().zip(values) {
                let integer = W::from((sign * value + SHIFTER).to_bits())
                    .wrapping_sub(W::from(SHIFTER.to_bits()));
                *word = word.wrapping_add(integer << shift);
            }
        })
    }

    /// Sets each output to −`unit`, 0 or `unit`. Output j·n + i is digit j in base 3 of word i of n, read as
    /// a fraction of 62 bits. So the chance of any outcome of a word is within a share of 2^-49 of 3^-8.
    pub fn trits(self, random: &[u64], unit: f64, out: &mut [f64]) {
        assert_eq!(random.len() * TRITS_PER_WORD, out.len());
        const FRACTION: u64 = (1 << 62) - 1;
        dispatch!(self.with_four_lanes(), {
            for (digit, out) in out.chunks_exact_mut(random.len()).enumerate() {
                let power = 3u32.pow(digit as u32);
                for (out, &random) in out.iter_mut().zip(random) {
                    let rest = random.wrapping_mul(power.into()) & FRACTION;
                    let trit = f64::from_bits(pow2(52).to_bits() | (3 * rest) >> 62);
                    *out = (trit - (pow2(52) + 1.0)) * unit;
                }
            }
        })
    }

    /// Scales each value and rounds it to the nearest integer. Returns the 1-norm, which is
    /// infinite after a NaN, and whether the rounding changed nothing.
    ///
    /// With a `dither` seed it rounds up or down at random, so that the error has no bias. An
    /// integer then stays as it is too.
    pub fn round_scaled(self, scale: f64, dither: Option<u64>, values: &mut [f64]) -> (f64, bool) {
        let mut sums = [0.0; 8];
        let mut whole = true;
        let seed = dither.unwrap_or(0);
        let width = f64::from(dither.is_some());
        dispatch!(self, {
            for (index, value) in values.iter_mut().enumerate() {
                let exact = *value * scale;
                let offset = width * uniform(seed, index as u64);
                let nearest = exact.round_ties_even();
                *value = nearest + (exact - nearest + offset).round_ties_even();
                whole &= *value == exact;
            }
            for chunk in values.chunks(sums.len()) {
                sums.iter_mut()
                    .zip(chunk)
                    .for_each(|(sum, value)| *sum += value.abs());
            }
        });
        let sum: f64 = sums.iter().sum();
        (if sum.is_nan() { f64::INFINITY } else { sum }, whole)
    }

    /// Rounds each word to its top `bits`. Ties go to even, so the error has no bias.
    pub fn round<W: Word>(self, bits: u32, words: &mut [W]) {
        assert!((1..=W::BITS).contains(&bits));
        let dropped = W::BITS - bits;
        let one = W::from(1);
        if dropped == 0 {
            return;
        }
        let below_half = (one << (dropped - 1)).wrapping_sub(one);
        let kept = !W::from(0) << dropped;
        dispatch!(self, {
            for word in words {
                *word = word
                    .wrapping_add(below_half)
                    .wrapping_add(*word >> dropped & one)
                    & kept;
            }
        })
    }

    /// Adds a centred binomial error modulo 2^`bits` to each word, from one random word each.
    pub fn add_errors<W: Word>(self, random: &[u64], bits: u32, words: &mut [W]) {
        assert!(random.len() == words.len() && (1..=W::BITS).contains(&bits));
        const COINS: u64 = (1 << BINOMIAL_PAIRS) - 1;
        dispatch!(self, {
            for (word, &random) in words.iter_mut().zip(random) {
                // heads(first) - heads(second) = heads(first) + tails(second) - pairs.
                let count = ((random ^ COINS) & (COINS << BINOMIAL_PAIRS | COINS)).count_ones();
                let error = W::from(count.into()).wrapping_sub(W::from(BINOMIAL_PAIRS.into()));
                *word = word.wrapping_add(error << (W::BITS - bits));
            }
        })
    }
}
