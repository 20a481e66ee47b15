//! How large the overflow can be, which the sine must cover.
//!
//! Over the lowest prime, a coefficient of the phase is a sum of uniform numbers in ±1/2: one from the body, and one from the
//! mask for each term of the sparse secret. In the real ring each term X^j + X^-j brings two, and in coefficient 0 those are
//! equal. Its shared cell adds two coefficients. Chernoff's bound gives the tail of each kind of sum.

use cipherblas_kernels::pow2;
use cipherblas_rlwe::levelled::{SPARSE_WEIGHT, Slots};

/// One bootstrap fails with at most this probability.
pub const FAILURE: f64 = pow2(-64);

/// Entries whose sums are alike.
#[derive(Clone, Copy, Debug)]
struct Class {
    entries: usize,
    /// The mask's uniform numbers that count once, and those that count twice.
    once: usize,
    twice: usize,
    bodies: usize,
}

/// The overflows of one bootstrap.
#[derive(Clone, Debug)]
pub struct Overflow {
    classes: Vec<Class>,
    /// The chance that two of the mask's numbers in one sum are the same coefficient.
    collision: f64,
}

impl Overflow {
    /// In a ring of this `degree`, for the factors that take these `groups` of bits.
    pub fn new(degree: usize, slots: Slots, groups: &[u32]) -> Self {
        let period = 1 << groups.iter().sum::<u32>();
        let class = |entries, [once, twice]: [usize; 2], bodies| Class {
            entries,
            once: once * SPARSE_WEIGHT,
            twice: twice * SPARSE_WEIGHT,
            bodies,
        };
        match slots {
            Slots::Complex => Self {
                classes: vec![class(2 * period, [1, 0], 1)],
                collision: 0.0,
            },
            Slots::Real => Self {
                classes: vec![
                    class(period, [2, 0], 1),
                    class((2 * period) >> groups[0], [4, 0], 2),
                    class(1, [2, 1], 2),
                ],
                collision: (degree as f64).recip(),
            },
        }
    }

    /// A bound on the probability that any overflow has a magnitude above `limit`.
    pub fn tail(&self, limit: u32) -> f64 {
        let of_class = |class: &Class| {
            let of_mask = f64::from(limit) + 0.5 - 0.5 * class.bodies as f64;
            let terms = (class.once + class.twice) as f64;
            let exponent = |slope: f64| {
                let moment =
                    |weight: f64| libm::sinh(slope * weight / 2.0) / (slope * weight / 2.0);
                // The collisions are about a Poisson number, and each makes two numbers one that counts twice.
                let of_collisions = self.collision * terms * terms / 2.0
                    * (moment(2.0) / (moment(1.0) * moment(1.0)) - 1.0);
                class.once as f64 * libm::log(moment(1.0))
                    + class.twice as f64 * libm::log(moment(2.0))
                    + of_collisions
                    - slope * of_mask
            };
            let least = (1..=200)
                .map(|step| exponent(f64::from(step) / 8.0))
                .fold(0.0, f64::min);
            2.0 * class.entries as f64 * libm::exp(least)
        };
        self.classes.iter().map(of_class).sum()
    }

    /// The least limit that fails with no more than the probability [`FAILURE`].
    pub fn limit(&self) -> u32 {
        let limits = Vec::from_iter(0..4 * SPARSE_WEIGHT as u32);
        limits.partition_point(|&limit| self.tail(limit) > FAILURE) as u32
    }

    /// That of the most common entries.
    pub(super) fn deviation(&self) -> f64 {
        let Class { once, bodies, .. } = self.classes[0];
        ((once + bodies) as f64 / 12.0).sqrt()
    }
}
