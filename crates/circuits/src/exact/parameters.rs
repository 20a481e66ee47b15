//! Secure parameters for a bootstrap.

use cipherblas_base::{Error, Result, Security};
use cipherblas_kernels::Modulus;
use cipherblas_rlwe::slots::{Engine, Params};

use super::Settings;
use super::estimate::Estimate;

/// Smaller rings do not allow a key to the sparse secret with primes of full width.
const LEAST_DEGREE: usize = 32768;

/// A checked engine follows the noise in up to 1000 bits.
const MOST_CHAIN_PRIMES: usize = 20;

/// Each special prime takes this many primes of the chain, where the ring has room. A key has that many digits.
const PRIMES_PER_SPECIAL: usize = 2;

impl Settings {
    /// The engine with the shortest chain that bootstraps at 128-bit security, with room for this many `products` in a
    /// row between two bootstraps. Its arithmetic wraps around the `plain_modulus`, which is an odd prime or a power of
    /// one.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] if no secure ring serves, with the condition that fails in the largest. [`Error::Invalid`] for
    /// any other plaintext modulus.
    pub fn engine(&self, plain_modulus: u64, products: usize) -> Result<Engine> {
        let mut refusal = None;
        let rings = Params::largest(Security::Bits128);
        for (degree, bits) in rings.filter(|&(degree, _)| degree >= LEAST_DEGREE) {
            let most_primes = (bits / Modulus::MOST_BITS) as usize;
            for chain in 2..=MOST_CHAIN_PRIMES.min(most_primes - 1) {
                let special = chain.div_ceil(PRIMES_PER_SPECIAL).min(most_primes - chain);
                let [chain, special] = [chain, special].map(|len| vec![Modulus::MOST_BITS; len]);
                let params = Params::new(degree, &chain, &special, Security::Bits128)?;
                let engine = Engine::bfv_unchecked(params, plain_modulus)?.wrapping()?;
                match self.check_room(&engine, products) {
                    Ok(()) => return Ok(engine),
                    Err(cause) => refusal = Some(cause),
                }
            }
        }
        let cause = refusal.expect("the security table has such rings");
        Err(Error::Limit(format!(
            "no secure ring bootstraps modulo {plain_modulus} with {products} products in between. In the largest, {cause}"
        )))
    }

    fn check_room(&self, engine: &Engine, products: usize) -> Result<()> {
        let room = Estimate::new(engine, self)?.products();
        if room < products {
            return Err(Error::Limit(format!("there is room for {room}")));
        }
        Ok(())
    }
}
