//! The primes for some squarings in a row, at scales that are a little too large for one prime.
//!
//! A level that divides by only one prime leaves a larger scale than it needs to, and the next level takes that back with two
//! wide primes. So two levels take three primes in place of four, for a few more bits.

use cipherblas_kernels::{Modulus, pow2};

use crate::ckks::widths::{bits, even};

/// A prime costs as much time as this many bits of the modulus, which the special primes would otherwise have.
const BITS_OF_A_PRIME: u32 = 40;

pub(super) struct Squarings {
    /// That of the first value, and that after each level.
    pub(super) scales: Vec<f64>,
    /// The widths of each level's primes.
    pub(super) primes: Vec<Vec<u32>>,
}

impl Squarings {
    /// The ways to have at least the `least` scales, and just the first and the last of them.
    pub(super) fn all(least: &[f64], degree: usize) -> impl Iterator<Item = Self> {
        let levels = least.len() - 1;
        // Each bit of a pattern tells whether one level, short of the last, saves a prime.
        (0..1usize << levels.saturating_sub(1)).map(move |pattern| {
            let mut own = Self {
                scales: vec![least[0]],
                primes: Vec::new(),
            };
            for level in 0..levels {
                let square = own.scales[level] * own.scales[level];
                let mut primes = even(bits(square / least[level + 1]), degree);
                let mut scale = least[level + 1];
                if pattern >> level & 1 == 1 && primes.len() > 1 {
                    primes = vec![Modulus::MOST_BITS; primes.len() - 1];
                    scale = square / pow2(primes.iter().sum::<u32>() as i32);
                }
                own.scales.push(scale);
                own.primes.push(primes);
            }
            own
        })
    }
}

/// The cheapest of these `choices`, each of which has the widths of each level's primes.
pub(super) fn fewest_primes(choices: impl Iterator<Item = Vec<Vec<u32>>>) -> Vec<Vec<u32>> {
    let cost = |levels: &Vec<Vec<u32>>| {
        levels
            .iter()
            .flatten()
            .map(|width| width + BITS_OF_A_PRIME)
            .sum::<u32>()
    };
    choices.min_by_key(cost).expect("there is a choice")
}
