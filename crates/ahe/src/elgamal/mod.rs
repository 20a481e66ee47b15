//! EC-ElGamal with the value in the exponent: v becomes (r·G, r·H + v·G) under the key H = x·G.

mod comb;
mod curve;
mod nist;
mod ristretto;
mod search;

use std::marker::PhantomData;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cipherblas_base::{Keystream, Progress, Result};
use comb::Comb;
use curve::Curve;
pub(crate) use nist::P256;
pub(crate) use ristretto::Ristretto;
use search::BabySteps;
pub(crate) use search::search_steps;
use zeroize::Zeroizing;

use crate::cryptosystem::Cryptosystem;
use crate::{Bounds, CiphertextGroup, GroupTask, group};

/// Checks that bytes are all points.
struct AreValid<'a>(&'a [u8]);

impl GroupTask for AreValid<'_> {
    type Output = bool;

    fn run<G: CiphertextGroup>(self, group: &G) -> bool {
        self.0
            .chunks(G::STRIP_BYTES)
            .all(|strip| group.decode(strip).is_ok())
    }
}

pub(crate) struct ElGamal<C>(PhantomData<C>);

pub(crate) struct Public<C: Curve> {
    point: C::Point,
    /// Made by the first encryption.
    tables: OnceLock<Tables<C>>,
}

struct Tables<C: Curve> {
    generator: C::Table,
    key: C::Table,
    half: C::Scalar,
    half_generator: Comb<C::Point>,
}

pub(crate) struct Secret<C: Curve> {
    scalar: Zeroizing<C::Scalar>,
    baby_steps: Mutex<Option<Arc<BabySteps<C>>>>,
}

fn random_scalar<C: Curve>(random: &mut Keystream) -> Zeroizing<C::Scalar> {
    let mut bytes = Zeroizing::new([0; 64]);
    random.fill(&mut *bytes);
    Zeroizing::new(C::reduce(&bytes))
}

impl<C: Curve> Public<C> {
    /// Half of the ciphertext of `value` whose randomness is twice `blinding`.
    fn half_ciphertext(
        &self,
        secret: Option<&Secret<C>>,
        value: i64,
        bound: u64,
        blinding: &C::Scalar,
    ) -> [C::Point; 2] {
        let tables = self.tables.get_or_init(|| Tables {
            generator: C::table(C::generator()),
            key: C::table(self.point),
            half: C::half(),
            half_generator: Comb::new(C::generator() * C::half(), u64::BITS),
        });
        let second = match secret {
            None => {
                C::times(&tables.key, blinding) + tables.half_generator.times_signed(value, bound)
            }
            Some(secret) => {
                // Flipping the top bit adds 2^63, so the sign needs no branch.
                let value = C::Scalar::from(value as u64 ^ 1 << 63) - C::Scalar::from(1 << 63);
                let exponent = Zeroizing::new(*blinding * *secret.scalar + value * tables.half);
                C::times(&tables.generator, &exponent)
            }
        };
        [C::times(&tables.generator, blinding), second]
    }
}

impl<C: Curve> Secret<C> {
    /// The kept table, or a larger one if these values need it.
    fn baby_steps(
        &self,
        values: u64,
        bound: u64,
        progress: &Progress,
    ) -> Result<Arc<BabySteps<C>>> {
        // No lock is held while building: a rayon thread that waits there may start another
        // decryption under this key.
        let kept = || {
            self.baby_steps
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let len = search::table_len(values, bound);
        let reused = kept().clone().filter(|table| table.len() >= len);
        if let Some(table) = reused {
            return Ok(table);
        }
        let table = Arc::new(BabySteps::new(len, progress)?);
        *kept() = Some(table.clone());
        Ok(table)
    }
}

impl<C: Curve> Cryptosystem for ElGamal<C> {
    type Public = Public<C>;
    type Secret = Secret<C>;

    const CIPHERTEXT_BYTES: usize = 2 * C::POINT_BYTES;
    const PUBLIC_KEY_BYTES: usize = C::POINT_BYTES;
    const SECRET_KEY_BYTES: usize = 32;
    /// The search for one such value takes seconds.
    const LARGEST_VALUE: u64 = 1 << 40;
    const CHUNK: usize = 64;

    fn slots(_: Bounds) -> usize {
        1
    }

    fn generate(random: &mut Keystream) -> Zeroizing<Vec<u8>> {
        Zeroizing::new(C::scalar_to_le_bytes(&random_scalar::<C>(random)).into())
    }

    fn load_secret(bytes: &[u8]) -> Option<(Secret<C>, Vec<u8>)> {
        let scalar = Zeroizing::new(C::scalar_from_le_bytes(bytes.try_into().ok()?)?);
        let public = C::encode_doubles(&[C::generator() * (*scalar * C::half())]);
        Some((
            Secret {
                scalar,
                baby_steps: Mutex::new(None),
            },
            public,
        ))
    }

    fn load_public(bytes: &[u8]) -> Option<Public<C>> {
        let point = C::decode_point(bytes).filter(|point| *point != C::Point::default())?;
        Some(Public {
            point,
            tables: OnceLock::new(),
        })
    }

    fn encrypt(
        key: &Public<C>,
        secret: Option<&Secret<C>>,
        bounds: Bounds,
        values: &[i64],
        random: &mut Keystream,
        ciphertexts: &mut [u8],
    ) {
        let half = |&value| {
            key.half_ciphertext(secret, value, bounds.values(), &random_scalar::<C>(random))
        };
        ciphertexts.copy_from_slice(&C::encode_doubles(
            &values.iter().flat_map(half).collect::<Vec<_>>(),
        ));
    }

    fn is_valid(_: &Public<C>, ciphertexts: &[u8]) -> bool {
        C::with_group(AreValid(ciphertexts))
    }

    fn decryptor(
        _: &Public<C>,
        secret: &Secret<C>,
        bounds: Bounds,
        ciphertexts: usize,
        progress: &Progress,
    ) -> Result<impl Fn(&[u8], &mut [i64]) -> Result<()> + Sync> {
        let bound = bounds.values();
        let baby_steps = secret.baby_steps(ciphertexts as u64, bound, progress)?;
        Ok(move |ciphertexts: &[u8], values: &mut [i64]| {
            let mut points = Zeroizing::new(Vec::with_capacity(values.len()));
            for ciphertext in ciphertexts.chunks(Self::CIPHERTEXT_BYTES) {
                let (first, second) = ciphertext.split_at(C::POINT_BYTES);
                let (first, second) = C::decode_point(first)
                    .zip(C::decode_point(second))
                    .ok_or_else(group::invalid)?;
                points.push(second - first * *secret.scalar);
            }
            baby_steps.search(&points, bound, values, progress)
        })
    }

    fn with_group<T: GroupTask>(_: &Public<C>, task: T) -> T::Output {
        C::with_group(task)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minus_one_is_2g_and_5g<C: Curve>() {
        let key = C::scalar_to_le_bytes(&3.into());
        let (secret, public) = ElGamal::<C>::load_secret(&key).unwrap();
        let public = ElGamal::<C>::load_public(&public).unwrap();
        for secret in [None, Some(&secret)] {
            let bytes = C::encode_doubles(&public.half_ciphertext(secret, -1, 1, &1.into()));
            let points = bytes
                .chunks(C::POINT_BYTES)
                .map(|point| C::decode_point(point).unwrap());
            assert!(points.eq([2, 5].map(|scalar| C::generator() * scalar.into())));
        }
    }

    #[test]
    fn a_worked_example_holds_with_either_key() {
        minus_one_is_2g_and_5g::<Ristretto>();
        minus_one_is_2g_and_5g::<P256>();
    }
}
