//! The geometry of the slots: sections 2 and 3 of Halevi and Shoup, *Faster Homomorphic Linear
//! Transformations in HElib*, for the ring X^N + 1.

use std::fmt;
use std::iter::successors;

use cipherblas_base::{Error, Result};
use cipherblas_kernels::Modulus;

use super::Layout;
use super::params::check_degree;

/// The map X → X^t for an odd t below 2N. Applying it to a ciphertext takes one key switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Automorphism(usize);

impl Automorphism {
    /// The map that changes nothing, and needs no key.
    pub const IDENTITY: Self = Self(1);

    /// t.
    pub fn exponent(self) -> usize {
        self.0
    }
}

impl fmt::Display for Automorphism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "X → X^{}", self.0)
    }
}

/// How slots are arranged: one or two rows of equal length, which rotate together.
///
/// Slot e of row b has the number b·D + e, for rows of D slots, and holds the plaintext's value
/// at ζ^t with t = 5^e·(-1)^b. That value has d *coordinates*: the coefficients of 1, ζ, …, ζ^(d-1)
/// under BFV, and the real and the imaginary part under CKKS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hypercube {
    degree: usize,
    coordinates: usize,
    rows: usize,
    frobenius: usize,
}

impl Hypercube {
    /// One row of N/2 complex slots. Conjugation plays the part of Frobenius.
    pub fn ckks(degree: usize) -> Result<Self> {
        check_degree(degree)?;
        Ok(Self {
            degree,
            coordinates: 2,
            rows: 1,
            frobenius: 2 * degree - 1,
        })
    }

    /// N/d slots in GF(p^d), where d is the order of the odd prime p modulo 2N. They are in two
    /// rows if p is 1 modulo 4. Every power of p has the hypercube of p.
    pub fn bfv(degree: usize, prime: u64) -> Result<Self> {
        check_degree(degree)?;
        if Modulus::prime(prime).is_none() {
            return Err(Error::Invalid(format!(
                "the plaintext prime is an odd prime below 2^50, and {prime} is not"
            )));
        }
        let frobenius = (prime % (2 * degree as u64)) as usize;
        let mut cube = Self {
            degree,
            coordinates: 1,
            rows: if frobenius % 4 == 1 { 2 } else { 1 },
            frobenius,
        };
        while cube.power(frobenius, cube.coordinates) != 1 {
            cube.coordinates *= 2;
        }
        Ok(cube)
    }

    /// The ring degree N.
    pub fn degree(&self) -> usize {
        self.degree
    }

    /// The number of slots.
    pub fn slots(&self) -> usize {
        self.degree / self.coordinates
    }

    /// d, the number of coordinates in a slot.
    pub fn coordinates(&self) -> usize {
        self.coordinates
    }

    /// 1 or 2.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// D, the number of slots in a row.
    pub fn row_len(&self) -> usize {
        self.slots() / self.rows
    }

    /// Whether one automorphism rotates the rows. In a bad dimension, the slots that wrap around
    /// also pick up a power of Frobenius, and a rotation takes two automorphisms and a mask.
    pub fn is_good(&self) -> bool {
        self.row_len() == 1 || self.unwind() == Automorphism::IDENTITY
    }

    /// The map X → X^`exponent`, for an odd exponent.
    pub fn automorphism(&self, exponent: usize) -> Result<Automorphism> {
        match exponent % 2 {
            1 => Ok(Automorphism(exponent % (2 * self.degree))),
            _ => Err(Error::Invalid(format!(
                "X → X^{exponent} is no automorphism; the exponent is odd"
            ))),
        }
    }

    /// θ^`steps`, which moves each slot that many places to the left.
    pub fn shift(&self, steps: isize) -> Automorphism {
        Automorphism(self.power(5, steps.rem_euclid(self.degree as isize / 2) as usize))
    }

    /// θ^-D, which removes the Frobenius from slots that have wrapped around.
    pub fn unwind(&self) -> Automorphism {
        self.shift(-(self.row_len() as isize))
    }

    /// X → X^-1. It swaps two rows, and conjugates complex slots.
    pub fn conjugation(&self) -> Automorphism {
        Automorphism(2 * self.degree - 1)
    }

    /// σ^`power`, where σ sends ζ to ζ^p in every slot, or conjugates it under CKKS. Modulo a prime, that raises
    /// each slot to the power p.
    pub fn frobenius(&self, power: usize) -> Automorphism {
        Automorphism(self.power(self.frobenius, power))
    }

    /// The keys that [`Ciphertext::rotate`](super::Ciphertext::rotate) needs for these steps.
    pub fn rotation_keys(&self, steps: isize) -> Vec<Automorphism> {
        match steps.rem_euclid(self.row_len() as isize) {
            0 => Vec::new(),
            steps if self.is_good() => vec![self.shift(steps)],
            steps => vec![self.shift(steps), self.unwind()],
        }
    }

    /// One map after the other.
    pub fn compose(&self, first: Automorphism, second: Automorphism) -> Automorphism {
        Automorphism(self.times(first.0, second.0))
    }

    /// The map that undoes this one.
    pub fn invert(&self, map: Automorphism) -> Automorphism {
        Automorphism(self.power(map.0, self.degree - 1))
    }

    /// For each slot in order, the t for which it holds the value at ζ^t.
    pub fn exponents(&self) -> Vec<usize> {
        let row = |first| successors(Some(first), |&t| Some(self.times(t, 5))).take(self.row_len());
        [1, 2 * self.degree - 1]
            .into_iter()
            .take(self.rows)
            .flat_map(row)
            .collect()
    }

    /// The widest layout in which each slot is one integer, under BFV.
    #[doc(hidden)]
    pub fn integer_layout(&self) -> Layout {
        if self.coordinates == 1 {
            Layout::Slots
        } else {
            Layout::Thin
        }
    }

    /// Says what a map does, for a message.
    pub(super) fn describe(&self, map: Automorphism) -> String {
        let steps = (1..self.row_len() as isize).find(|&steps| self.shift(steps) == map);
        let power = (1..self.coordinates).find(|&power| self.frobenius(power) == map);
        match (steps, power) {
            _ if map == self.conjugation() => format!("conjugation ({map})"),
            _ if map == self.unwind() => format!("the wrap of a bad dimension ({map})"),
            (Some(steps), _) => format!("rotation by {steps} ({map})"),
            (_, Some(power)) => format!("Frobenius to the power {power} ({map})"),
            _ => map.to_string(),
        }
    }

    fn times(&self, a: usize, b: usize) -> usize {
        a.wrapping_mul(b) & (2 * self.degree - 1)
    }

    fn power(&self, base: usize, exponent: usize) -> usize {
        // The order of every odd number divides N, and 2N divides the word's modulus.
        base.wrapping_pow((exponent % self.degree) as u32) & (2 * self.degree - 1)
    }
}
