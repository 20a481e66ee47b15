//! The sizes of a ring's primes. The planner tries sizes before it looks for primes.

use cipherblas_rlwe::real::noise::Noise;
use cipherblas_rlwe::slots::Params;

#[derive(Clone, Debug)]
pub struct Chain {
    pub degree: usize,
    /// From the one that is dropped last.
    pub primes: Vec<f64>,
    pub special: Vec<f64>,
}

impl Chain {
    pub fn of(params: &Params) -> Self {
        let sizes = |primes: Vec<u64>| primes.into_iter().map(|prime| prime as f64).collect();
        Self {
            degree: params.degree(),
            primes: sizes(params.chain()),
            special: sizes(params.special()),
        }
    }

    pub fn noise(&self) -> Noise {
        Noise(self.degree)
    }

    /// The product of the last `drops` of the first `limbs` primes.
    pub fn divisor(&self, limbs: usize, drops: usize) -> f64 {
        self.primes[limbs - drops..limbs].iter().product()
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
