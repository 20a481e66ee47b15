//! The plaintext modulus of BFV.

use cipherblas_base::{Error, Result};
use cipherblas_kernels::Modulus;

/// A modulus p^r, for an odd prime p.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PrimePower {
    pub(super) prime: Modulus,
    pub(super) exponent: u32,
    pub(super) modulus: Modulus,
}

impl PrimePower {
    pub(super) fn new(value: u64) -> Result<Self> {
        let with_exponent = |exponent: u32| {
            // A root of a number below 2^50 is found to far better than 1/2, and it is checked.
            let root = (value as f64).powf(f64::from(exponent).recip()).round() as u64;
            let prime = Modulus::prime(root)?;
            let modulus = prime.raised_to(exponent)?;
            (modulus.value() == value).then_some(Self {
                prime,
                exponent,
                modulus,
            })
        };
        (1..Modulus::MOST_BITS)
            .find_map(with_exponent)
            .ok_or_else(|| {
                Error::Invalid(format!(
                    "a plaintext modulus is an odd prime or a power of one, below 2^50, and {value} is not"
                ))
            })
    }
}
