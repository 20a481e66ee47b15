//! Paillier's scheme with the generator 1 + N: the plaintext V becomes (1 + V·N)·r^N mod N².
//!
//! Stored integers are little-endian.

#[cfg_attr(feature = "gmp", path = "arithmetic_gmp.rs")]
mod arithmetic;
mod fractions;
mod powers;
mod primes;
mod random;
mod search;
mod slots;

use cipherblas_base::{Keystream, Progress, Result};
use cipherblas_kernels::SquareModulus;
use crypto_bigint::modular::{FixedMontyForm, FixedMontyParams};
use crypto_bigint::{Odd, U3072, U6144};
use fractions::Fractions;
use num_bigint::BigUint;
use num_integer::Integer;
use powers::Powers;
use primes::Primes;
use random::random_uints;
use slots::Slots;
use zeroize::Zeroizing;

use crate::cryptosystem::Cryptosystem;
use crate::{Bounds, GroupTask};

pub(crate) struct Paillier;

pub(crate) struct Public {
    modulus: Odd<U3072>,
    square: FixedMontyParams<{ U6144::LIMBS }>,
    group: Fractions,
    powers: Powers<{ U3072::LIMBS }, { U6144::LIMBS }>,
}

impl Public {
    fn new(modulus: U3072) -> Option<Self> {
        let square =
            FixedMontyParams::new_vartime(modulus.concatenating_square().to_odd().into_option()?);
        let modulus = modulus.to_odd().into_option()?;
        Some(Self {
            modulus,
            square,
            group: Fractions::new(&square),
            powers: Powers::new(&modulus, &square),
        })
    }

    fn hide(&self, plaintext: &U3072, mask: &U6144) -> U6144 {
        let lifted = Zeroizing::new(
            plaintext
                .concatenating_mul(&self.modulus)
                .wrapping_add(&U6144::ONE),
        );
        let [lifted, mask] = [&*lifted, mask]
            .map(|factor| Zeroizing::new(FixedMontyForm::new(factor, &self.square)));
        (*lifted * *mask).retrieve()
    }
}

impl Cryptosystem for Paillier {
    type Public = Public;
    type Secret = Primes;

    const CIPHERTEXT_BYTES: usize = U6144::BYTES;
    const PUBLIC_KEY_BYTES: usize = U3072::BYTES;
    const SECRET_KEY_BYTES: usize = U3072::BYTES;
    const LARGEST_VALUE: u64 = i64::MAX as u64;
    const CHUNK: usize = SquareModulus::LANES;

    fn slots(bounds: Bounds) -> usize {
        Slots::new(bounds).count()
    }

    fn generate(random: &mut Keystream) -> Zeroizing<Vec<u8>> {
        Primes::generate(random)
    }

    fn load_secret(bytes: &[u8]) -> Option<(Primes, Vec<u8>)> {
        let primes = Primes::from_bytes(bytes)?;
        let modulus = primes.modulus().to_le_bytes().to_vec();
        Some((primes, modulus))
    }

    fn load_public(bytes: &[u8]) -> Option<Public> {
        Some(U3072::from_le_slice(bytes))
            .filter(|modulus| modulus.leading_zeros() == 0)
            .and_then(Public::new)
    }

    fn encrypt(
        key: &Public,
        primes: Option<&Primes>,
        bounds: Bounds,
        values: &[i64],
        random: &mut Keystream,
        ciphertexts: &mut [u8],
    ) {
        let slots = Slots::new(bounds);
        let count = ciphertexts.len() / U6144::BYTES;
        let masks = match primes {
            Some(primes) => primes.random_masks(random, count),
            // A base is uniform modulo N. It is a unit, unless it has found a factor of N.
            None => key.powers.nth_powers(&random_uints(random, count)),
        };
        let places = values
            .chunks(slots.count())
            .zip(ciphertexts.chunks_mut(U6144::BYTES));
        for ((values, ciphertext), mask) in places.zip(&masks) {
            let plaintext = slots.pack(values, &key.modulus);
            ciphertext.copy_from_slice(&key.hide(&plaintext, mask).to_le_bytes());
        }
    }

    fn is_valid(key: &Public, ciphertexts: &[u8]) -> bool {
        let modulus = BigUint::from_bytes_le(&key.modulus.to_le_bytes());
        let square = &modulus * &modulus;
        // All are units if their product is one, which takes one gcd.
        let mut residues = ciphertexts.chunks(U6144::BYTES).map(BigUint::from_bytes_le);
        let product = residues.try_fold(BigUint::from(1u8), |product, residue| {
            (residue < square).then(|| product * residue % &modulus)
        });
        product.is_some_and(|product| product.gcd(&modulus) == BigUint::from(1u8))
    }

    fn decryptor(
        key: &Public,
        primes: &Primes,
        bounds: Bounds,
        _: usize,
        _: &Progress,
    ) -> Result<impl Fn(&[u8], &mut [i64]) -> Result<()> + Sync> {
        let slots = Slots::new(bounds);
        Ok(move |ciphertexts: &[u8], values: &mut [i64]| {
            let ciphertexts =
                Vec::from_iter(ciphertexts.chunks(U6144::BYTES).map(U6144::from_le_slice));
            let plaintexts = primes.decrypt(&ciphertexts);
            for (plaintext, values) in plaintexts.iter().zip(values.chunks_mut(slots.count())) {
                slots.unpack(plaintext, &key.modulus, values);
            }
            Ok(())
        })
    }

    fn with_group<T: GroupTask>(key: &Public, task: T) -> T::Output {
        task.run(&key.group)
    }
}

#[cfg(test)]
mod tests {
    use cipherblas_cussen::{Group, ladder};
    use crypto_bigint::U1536;

    use super::*;
    use crate::group::CiphertextGroup;

    #[test]
    fn a_worked_example_with_tiny_primes_holds() {
        let primes = Primes::new([1009, 1013].map(U1536::from_u32)).unwrap();
        let key = Public::new(primes.modulus()).unwrap();
        let encrypt = |plaintext, base| {
            key.hide(
                &U3072::from_u32(plaintext),
                &key.powers.nth_powers(&[U6144::from_u32(base)])[0],
            )
        };
        let (first, second) = (encrypt(42, 23), encrypt(1009 * 1013 - 5, 101));
        assert_eq!(
            [first, second],
            [709_683_436_245, 855_587_127_067].map(U6144::from_u64)
        );

        let group = &key.group;
        let times = |ciphertext: U6144, scalar| {
            ladder(
                group,
                &group.decode(&ciphertext.to_le_bytes()).unwrap(),
                scalar,
                3,
            )
        };
        let (mut sum, mut difference) = (times(first, 3), times(first, 3));
        group.add(&mut sum, &times(second, 7));
        group.subtract(&mut difference, &times(second, 7));
        let bytes = group
            .encode(&[difference.clone(), sum, difference])
            .unwrap();
        let results: Vec<_> = bytes
            .chunks(U6144::BYTES)
            .map(U6144::from_le_slice)
            .collect();
        assert_eq!(results[1], U6144::from_u64(518_793_455_939));
        assert!(
            primes
                .decrypt(&results)
                .iter()
                .map(|plaintext| **plaintext)
                .eq([161, 91, 161].map(U3072::from_u32))
        );
    }
}
