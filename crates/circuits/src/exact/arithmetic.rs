//! What digit extraction computes with.

use cipherblas_base::Result;
use cipherblas_rlwe::slots::Engine;

/// Integers in slots, modulo a power of p. A circuit is written once over this, and runs on ciphertexts and on
/// estimates of their noise.
pub(super) trait Arithmetic: Clone {
    fn level(&self) -> usize;

    /// These values at a level that is not above their own.
    fn lowered(&self, level: usize) -> Result<Self>;

    /// The sum, at the lower level of the two.
    fn add(&self, other: &Self) -> Result<Self>;

    /// The product, relinearised and without the primes that its noise has used up.
    fn multiply(&self, other: &Self) -> Result<Self>;

    /// The product with an integer.
    fn times(&self, factor: f64) -> Self;

    /// Multiples of p divided by p, in the `engine` whose plaintext modulus is p times smaller. Under BFV that changes
    /// neither the polynomials nor the noise, since (Q/p^k)·(p·m) is (Q/p^(k-1))·m.
    fn divided(self, engine: &Engine) -> Self;
}
