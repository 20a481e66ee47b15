//! How a key switch cuts a mask into digits.

use std::ops::Range;

/// A digit takes further primes while it stays this many times below the special ones. A key's errors are then smaller
/// than the rounding that ends the switch.
const MARGIN: f64 = 8.0;

/// The digits of a mask under some primes. Those under fewer primes are the first of them, if the special ones stay.
#[derive(Clone, Debug)]
pub struct Digits {
    /// The special primes that are used. More than the mask has primes would lower no noise.
    pub special: usize,
    /// The primes of each digit.
    pub primes: Vec<Range<usize>>,
    /// The sum of the squares of the digits' moduli, each over that of the special primes.
    pub(super) squares: f64,
}

impl Digits {
    /// For a key with these sizes of primes. Each digit has at least as many primes as there are special ones.
    pub fn new(chain: &[f64], special: &[f64]) -> Self {
        let special = &special[..special.len().min(chain.len())];
        let mut digits = Self {
            special: special.len(),
            primes: Vec::new(),
            squares: 0.0,
        };
        let mut start = 0;
        while start < chain.len() {
            let mut end = chain.len().min(start + special.len().max(1));
            // Either product alone could overflow.
            let padded = chain[start..end].iter().chain(std::iter::repeat(&1.0));
            let mut ratio: f64 = special
                .iter()
                .zip(padded)
                .map(|(special, prime)| prime / special)
                .product();
            while chain
                .get(end)
                .is_some_and(|prime| ratio * prime * MARGIN <= 1.0)
            {
                ratio *= chain[end];
                end += 1;
            }
            digits.primes.push(start..end);
            digits.squares += ratio * ratio;
            start = end;
        }
        digits
    }

    /// The limbs in the bodies of a key.
    pub fn key_limbs(&self) -> usize {
        self.primes.len() * (self.primes.last().map_or(0, |last| last.end) + self.special)
    }
}
