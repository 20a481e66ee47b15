//! Chooses the widths of primes.

use cipherblas_base::{Error, Result};
use cipherblas_kernels::Modulus;
use cipherblas_rlwe::levelled::{Ring, Slots};

use super::chain::Chain;

/// The bits by which the special primes pass a digit, so that a key's errors stay below the rounding.
pub const SPECIAL_MARGIN: u32 = 4;
/// A long chain is cut into no fewer digits than this. More special primes would cost more than they save.
const LEAST_DIGITS: u32 = 3;

/// There are enough primes from this width on, for a ring of this `degree`.
pub fn narrowest(degree: usize) -> u32 {
    degree.ilog2() + 10
}

/// The least whole bits that hold a `size`.
pub(super) fn bits(size: f64) -> u32 {
    libm::log2(size).ceil().max(0.0) as u32
}

/// The fewest primes of one width that have this many `bits`.
pub fn even(bits: u32, degree: usize) -> Vec<u32> {
    let count = bits.div_ceil(Modulus::MOST_BITS).max(1);
    vec![bits.div_ceil(count).max(narrowest(degree)); count as usize]
}

/// A chain that starts with the primes that are `given`, and goes on with primes of these `widths`. It gets the special
/// primes that make its keys smallest, within this many bits in all.
///
/// # Errors
///
/// [`Error::Limit`] if it leaves no room for a special prime, or has too many primes.
pub fn long_chain(
    degree: usize,
    slots: Slots,
    given: &[u64],
    widths: &[u32],
    most_bits: u32,
) -> Result<Chain> {
    let bits_of = |primes: &[u64]| primes.iter().map(|prime| prime.ilog2() + 1).sum::<u32>();
    let primes = [given, &Ring::primes(slots.count(degree), widths, given)].concat();
    let bits = bits_of(&primes);
    let spare = most_bits.saturating_sub(bits);
    let most = (bits / LEAST_DIGITS)
        .min(spare)
        .div_ceil(Modulus::MOST_BITS)
        + 1;
    let with_special = |count: u32| {
        let widths = vec![Modulus::MOST_BITS.min(spare / count); count as usize];
        let special = Ring::primes(slots.count(degree), &widths, &primes);
        let is_wide = widths[0] + SPECIAL_MARGIN >= Modulus::MOST_BITS;
        let fits = special.len() == widths.len()
            && bits_of(&special) <= spare
            && primes.len() + special.len() <= Ring::MOST_PRIMES;
        (is_wide && fits).then(|| Chain::new(degree, slots, [&primes, &special]))
    };
    // Digits that are far wider than the special primes would make every rotation noisy.
    let rank = |chain: &Chain| {
        let limbs = chain.primes.len();
        (
            chain.lowering(limbs, 0, true) > NOISIEST_SWITCH * chain.noise().rounding(),
            chain.digits(limbs).key_limbs(),
        )
    };
    let chain = (1..=most)
        .filter(|_| primes.len() == given.len() + widths.len())
        .filter_map(with_special)
        .min_by_key(rank);
    chain.ok_or_else(|| {
        Error::Limit(format!(
            "the chain needs {} primes of {bits} bits and a special one, and there is room for {} of {most_bits} bits in all",
            given.len() + widths.len(),
            Ring::MOST_PRIMES
        ))
    })
}

/// A key switch under a long chain should add no more noise than this many roundings.
pub const NOISIEST_SWITCH: f64 = 4.0;
