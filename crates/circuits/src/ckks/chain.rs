//! The sizes of a ring's primes. The planner tries sizes before it looks for primes.

#![allow(missing_docs, reason = "the module is internal")]

use cipherblas_base::{Error, Result};
use cipherblas_rlwe::levelled::noise::Noise;
use cipherblas_rlwe::levelled::{Digits, Ring, Slots};

/// Refuses settings under which a circuit could give a wrong value.
pub(super) fn require(condition: bool) -> Result<()> {
    if condition {
        Ok(())
    } else {
        Err(Error::Invalid(
            "the settings of a circuit do not fit its primes".into(),
        ))
    }
}

#[derive(Clone, Debug)]
pub struct Chain {
    pub degree: usize,
    pub slots: Slots,
    /// From the one that is dropped last.
    pub primes: Vec<f64>,
    pub special: Vec<f64>,
}

impl Chain {
    pub fn new(degree: usize, slots: Slots, [primes, special]: [&[u64]; 2]) -> Self {
        let sizes = |primes: &[u64]| primes.iter().map(|&prime| prime as f64).collect();
        Self {
            degree,
            slots,
            primes: sizes(primes),
            special: sizes(special),
        }
    }

    pub fn of(ring: &Ring) -> Self {
        Self::new(
            ring.degree(),
            ring.slots(),
            [&ring.params().chain(), &ring.params().special()],
        )
    }

    /// The chain and the special primes, if their sizes are those of real primes.
    pub fn integers(&self) -> [Vec<u64>; 2] {
        [&self.primes, &self.special].map(|own| own.iter().map(|&prime| prime as u64).collect())
    }

    pub fn slot_count(&self) -> usize {
        self.slots.count(self.degree)
    }

    pub fn noise(&self) -> Noise {
        Noise(self.slot_count())
    }

    /// Those of a key for this many `limbs`.
    pub fn digits(&self, limbs: usize) -> Digits {
        Digits::new(&self.primes[..limbs], &self.special)
    }

    /// The product of the last `drops` of the first `limbs` primes.
    pub fn divisor(&self, limbs: usize, drops: usize) -> f64 {
        self.primes[limbs - drops..limbs].iter().product()
    }

    /// The largest deviation that a key switch adds, under any number of limbs.
    pub fn noisiest_switch(&self) -> f64 {
        (1..=self.primes.len())
            .map(|limbs| self.lowering(limbs, 0, true))
            .fold(0.0, f64::max)
    }

    /// The deviation that bringing a sum down by `drops` primes adds to it, after any key switch that it `switches` by.
    pub fn lowering(&self, limbs: usize, drops: usize, switches: bool) -> f64 {
        let noise = self.noise();
        let of_key = if switches {
            noise.key_errors(&self.primes[..limbs], &self.special)
        } else {
            0.0
        };
        of_key / self.divisor(limbs, drops)
            + if switches || drops > 0 {
                noise.rounding()
            } else {
                0.0
            }
    }
}
