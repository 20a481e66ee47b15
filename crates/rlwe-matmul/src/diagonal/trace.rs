//! The slot-wise trace, by the three methods of section 8 of the paper.
//!
//! With v(s) for the sum of the first s images of v under Frobenius, each uses v(s + t) = σ^t(v(s)) + v(t).

use cipherblas_base::Result;
use cipherblas_rlwe::slots::{
    Automorphism, Ciphertext, EvaluationKeys, Hypercube, KeyList, Layout,
};

/// A way to replace each slot by the sum of its d images under Frobenius.
///
/// Under BFV that sum is an integer, so the result has [thin slots](Layout::Thin). Under CKKS it is twice the real part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trace {
    /// d - 1 keys, whose key switches share their digits.
    Hoisted,
    /// log2 d keys and key switches, each of which doubles the images in the sum.
    Doubling,
    /// Two keys, for σ and σ^g with g near √d, and g + d/g - 2 key switches.
    MinimalKeys,
}

/// A sum of the first `count` powers of σ^`power`. A trace is a product of such sums.
struct Series {
    power: usize,
    count: usize,
}

impl Trace {
    /// The keys that it uses on these slots, and no others.
    pub fn keys(self, cube: Hypercube) -> KeyList {
        KeyList::new(self.automorphisms(cube))
    }

    fn automorphisms(self, cube: Hypercube) -> Vec<Automorphism> {
        let powers = match self {
            Self::Hoisted => Vec::from_iter(0..cube.coordinates()),
            _ => Vec::from_iter(self.series(cube).iter().map(|series| series.power)),
        };
        Vec::from_iter(powers.into_iter().map(|power| cube.frobenius(power)))
    }

    /// The sums that follow each other, where nothing is hoisted.
    fn series(self, cube: Hypercube) -> Vec<Series> {
        let bits = cube.coordinates().ilog2();
        let step = if self == Self::Doubling {
            1
        } else {
            bits.div_ceil(2).max(1)
        };
        let series = |first: u32| Series {
            power: 1 << first,
            count: 1 << step.min(bits - first),
        };
        (0..bits).step_by(step as usize).map(series).collect()
    }

    /// The trace of every slot.
    ///
    /// # Errors
    ///
    /// [`Error::Mismatch`](cipherblas_base::Error::Mismatch) for a missing key, or for values that do not lie in slots.
    /// [`Error::Limit`](cipherblas_base::Error::Limit) if the sum could overflow or drown in noise.
    pub fn apply(self, input: &Ciphertext, keys: &EvaluationKeys) -> Result<Ciphertext> {
        let engine = input.engine();
        let cube = engine.hypercube();
        if let Some(layout) = input.layout() {
            layout.check_is(&Layout::Slots)?;
        }
        let mut sum = input.clone();
        if self == Self::Hoisted {
            for image in input.apply_hoisted(&self.automorphisms(cube)[1..], keys)? {
                sum = sum.add(&image)?;
            }
        } else {
            for Series { power, count } in self.series(cube) {
                let term = sum.clone();
                for _ in 1..count {
                    sum = sum.frobenius(power, keys)?.add(&term)?;
                }
            }
        }
        if engine.plain_modulus().is_none() {
            return Ok(sum);
        }
        let bound = sum.bound();
        Ok(sum.restated(Layout::Thin, bound))
    }
}
