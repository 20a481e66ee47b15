//! Takes a ciphertext from the lowest prime to a higher modulus, by way of an ephemeral sparse secret.
//!
//! Read under more primes, a phase gains a multiple I of the lowest one. The fewer coefficients a secret has, the smaller
//! I is. So the ciphertext is switched to a sparse secret, raised, and switched back, as in Bossuat, Troncoso-Pastoriza and
//! Hubaux, *Bootstrapping for Approximate Homomorphic Encryption with Negligible Failure-Probability by Using Sparse-Secret
//! Encapsulation*. The only sample under the sparse secret has two primes, so its modulus is below 2^100.

use std::fmt;

use cipherblas_base::{Entropy, Error, Result, Seed};
use cipherblas_ring::rns::{Basis, Pair, Poly, Values};

use super::ciphertext::Ciphertext;
use super::encryption::{Secret, hidden};
use super::ring::Ring;
use crate::slots::take_seed;
use crate::ternary::{self, SPARSE_WEIGHT};

/// The keys to the sparse secret and back. That secret is wiped as soon as they are made.
pub struct RaisingKey {
    ring: Ring,
    seed: Seed,
    /// Each has one digit, which is the lowest prime, and one special prime.
    pairs: [Pair; 2],
}

/// The primes of the key to the sparse secret, and of the key back, which serves this many `limbs`.
fn bases(ring: &Ring, limbs: usize) -> [Basis; 2] {
    [1, limbs].map(|limbs| Basis::of(0..limbs) | ring.special(1))
}

impl RaisingKey {
    /// A key that raises to this many `limbs`. The ring has a special prime, and a degree above [`SPARSE_WEIGHT`].
    pub fn generate(key: &Secret, limbs: usize, entropy: &mut Entropy) -> Self {
        let ring = key.ring();
        let bases = bases(ring, limbs);
        let sparse = ring.ternary(
            bases[1],
            &ternary::draw_sparse(ring.degree(), SPARSE_WEIGHT, entropy),
        );
        let secrets = [&key.values, &sparse];
        let seed = *entropy.seed();
        let pairs = [0, 1].map(|step| {
            let basis = bases[step];
            let special = ring.special(1);
            let mut phase = secrets[step]
                .restricted(basis - special)
                .multiplied_by_primes(special);
            phase.add(1.0, &ring.error(basis, entropy).into_values());
            hidden(
                phase,
                ring.mask(basis, &seed, step).into_values(),
                secrets[1 - step],
            )
        });
        Self {
            ring: ring.clone(),
            seed,
            pairs,
        }
    }

    /// The size of a stored key for this many `limbs`.
    pub fn bytes(ring: &Ring, limbs: usize) -> usize {
        size_of::<Seed>()
            + bases(ring, limbs)
                .map(|basis| ring.poly_bytes(basis))
                .iter()
                .sum::<usize>()
    }

    /// Appends the seed of its masks, and then its bodies.
    pub fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.seed);
        self.pairs
            .iter()
            .for_each(|[body, _]| body.clone().into_coefficients().write(bytes));
    }

    /// Reverses [`write`](Self::write).
    ///
    /// # Errors
    ///
    /// It refuses a wrong length, and a residue that is not below its prime.
    pub fn read(ring: &Ring, limbs: usize, mut bytes: &[u8]) -> Result<Self> {
        if bytes.len() != Self::bytes(ring, limbs) {
            return Err(Error::malformed("a key has the wrong length"));
        }
        let seed = take_seed(&mut bytes)?;
        let mut pair = |step: usize| {
            let basis = bases(ring, limbs)[step];
            let body = Poly::read(ring.rns(), basis, &mut bytes)?;
            Ok::<_, Error>([body, ring.mask(basis, &seed, step)].map(Poly::into_values))
        };
        Ok(Self {
            ring: ring.clone(),
            seed,
            pairs: [pair(0)?, pair(1)?],
        })
    }

    /// A linear `ciphertext` with only the lowest prime q, under all the key's primes. Its phase gains q·I.
    pub fn raise(&self, ciphertext: Ciphertext) -> Ciphertext {
        let lowest = Basis::of(0..1);
        let special = self.ring.special(1);
        let switched = |Ciphertext(parts): Ciphertext, key: &Pair| {
            let basis = key[0].basis();
            let body = parts[0]
                .extended(lowest, basis - special)
                .multiplied_by_primes(special);
            let mask = parts[1].extended(lowest, basis);
            let part = |start: Option<&Poly<Values>>, of_key: &Poly<Values>| {
                Poly::sum_of_products(self.ring.rns(), basis, start, [[&mask, of_key]])
                    .divided_by_primes(special)
            };
            Ciphertext(vec![part(Some(&body), &key[0]), part(None, &key[1])])
        };
        self.pairs.iter().fold(ciphertext, switched)
    }
}

impl fmt::Debug for RaisingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RaisingKey(..)")
    }
}
