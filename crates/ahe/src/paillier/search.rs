//! The search for a secret prime. It is not constant-time.

use cipherblas_base::Keystream;
use crypto_bigint::{Limb, NonZero, Reciprocal, U1536};
use crypto_primes::{Flavor, is_prime};
use zeroize::Zeroizing;

use super::random::random_uint;

/// Trial division by the primes below this leaves one odd candidate in nine for the full test.
const TRIAL_LIMIT: u32 = 1 << 14;

/// A prime whose top two bits are set, so that the product of two has exactly 3072 bits.
///
/// It uses no sieve. A sieve keeps the remainders of a number near the prime, from which the prime
/// can be rebuilt, and the sieve of `crypto-primes` frees them unwiped. Here no remainder is kept,
/// and each candidate is drawn afresh, so a rejected one says nothing about the prime.
pub(super) fn random_prime(random: &mut Keystream) -> Zeroizing<U1536> {
    let fixed_bits = U1536::from_u8(3) << (U1536::BITS - 2) | U1536::ONE;
    let divisors = trial_divisors();
    loop {
        let mut candidate = random_uint(random);
        *candidate |= fixed_bits;
        let has_small_factor = divisors
            .iter()
            .any(|divisor| candidate.rem_limb_with_reciprocal(divisor) == Limb::ZERO);
        if !has_small_factor && is_prime(Flavor::Any, &*candidate) {
            return candidate;
        }
    }
}

/// The odd primes below [`TRIAL_LIMIT`], prepared for division.
fn trial_divisors() -> Vec<Reciprocal> {
    (3..TRIAL_LIMIT)
        .filter(|number| (2..=number.isqrt()).all(|factor| number % factor != 0))
        .map(|prime| Reciprocal::new(NonZero::new(Limb::from(prime)).expect("a prime is not 0")))
        .collect()
}
