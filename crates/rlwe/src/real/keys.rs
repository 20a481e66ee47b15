//! Hybrid key switching, with each key at the level where it is used.

use std::fmt;
use std::ops::Range;

use cipherblas_base::{Entropy, Error, Result, Seed};
use cipherblas_ring::rns::{Basis, Pair, Permutation, Poly, Values};

use super::ciphertext::Ciphertext;
use super::encryption::{Secret, hidden, take_seed};
use super::ring::Ring;

/// A key that relinearises, or that rotates the slots to the left. One for the map θ switches from s to θ^-1(s), so
/// that θ comes last and the digits of a mask serve every rotation.
pub struct SwitchingKey {
    ring: Ring,
    special: Basis,
    seed: Seed,
    pairs: Vec<Pair>,
    permutation: Option<Permutation>,
}

/// The primes of each digit of a mask with this many `limbs`.
fn digit_primes(limbs: usize, special: Basis) -> impl Iterator<Item = Range<usize>> {
    (0..limbs)
        .step_by(special.len())
        .map(move |first| first..limbs.min(first + special.len()))
}

/// The map that moves each slot this many `steps` to the left.
fn rotation(degree: usize, steps: usize) -> Permutation {
    Permutation::conjugate_invariant(
        degree,
        5usize.wrapping_pow((steps % degree) as u32) & (4 * degree - 1),
    )
}

impl SwitchingKey {
    fn new(ring: &Ring, steps: Option<usize>, limbs: usize, seed: Seed, pairs: Vec<Pair>) -> Self {
        Self {
            ring: ring.clone(),
            special: ring.special(limbs),
            seed,
            pairs,
            permutation: steps.map(|steps| rotation(ring.degree(), steps)),
        }
    }

    /// A key for up to this many `limbs`. With no `steps`, it relinearises. The ring has a special prime.
    pub fn generate(
        key: &Secret,
        steps: Option<usize>,
        limbs: usize,
        entropy: &mut Entropy,
    ) -> Self {
        let ring = key.ring();
        let special = ring.special(limbs);
        let basis = Basis::of(0..limbs) | special;
        let secret = key.values.restricted(basis);
        let [from, to] = match steps {
            None => [secret.times(&secret), secret],
            Some(steps) => [
                secret.clone(),
                secret.permuted(&rotation(ring.degree(), ring.degree() - steps)),
            ],
        };
        let seed = *entropy.seed();
        let pair = |(digit, primes): (usize, Range<usize>)| {
            let own = Vec::from_iter(primes.map(|index| ring.rns().prime(index)));
            let mut phase = from.clone();
            phase.scale(|prime| {
                if own.contains(&prime) {
                    ring.rns().product(special, prime)
                } else {
                    0
                }
            });
            phase.add(1.0, &ring.error(basis, entropy).into_values());
            hidden(phase, ring.mask(basis, &seed, digit).into_values(), &to)
        };
        let pairs = digit_primes(limbs, special).enumerate().map(pair).collect();
        Self::new(ring, steps, limbs, seed, pairs)
    }

    /// The size of a stored key for this many `limbs`.
    pub fn bytes(ring: &Ring, limbs: usize) -> usize {
        let special = ring.special(limbs);
        size_of::<Seed>()
            + digit_primes(limbs, special).count() * ring.poly_bytes(Basis::of(0..limbs) | special)
    }

    /// Appends the seed of its masks, and then its bodies.
    pub fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.seed);
        self.pairs
            .iter()
            .for_each(|[body, _]| body.clone().into_coefficients().write(bytes));
    }

    /// Reverses [`write`](Self::write).
    pub fn read(ring: &Ring, steps: Option<usize>, limbs: usize, mut bytes: &[u8]) -> Result<Self> {
        if bytes.len() != Self::bytes(ring, limbs) {
            return Err(Error::malformed("a key has the wrong length"));
        }
        let seed = take_seed(&mut bytes)?;
        let special = ring.special(limbs);
        let basis = Basis::of(0..limbs) | special;
        let pair = |digit| {
            Ok([
                Poly::read(ring.rns(), basis, &mut bytes)?,
                ring.mask(basis, &seed, digit),
            ]
            .map(Poly::into_values))
        };
        let pairs = (0..digit_primes(limbs, special).count())
            .map(pair)
            .collect::<Result<_>>()?;
        Ok(Self::new(ring, steps, limbs, seed, pairs))
    }

    fn digits(&self, mask: &Poly<Values>) -> Vec<Poly<Values>> {
        let raised = mask.basis() | self.special;
        digit_primes(mask.basis().len(), self.special)
            .map(|primes| mask.extended(Basis::of(primes), raised))
            .collect()
    }

    /// Adds the switched `digits` to the parts that stay, and divides by the special primes and the last `drops` others.
    fn switched(
        &self,
        staying: &[Poly<Values>],
        digits: &[Poly<Values>],
        drops: usize,
    ) -> Ciphertext {
        let limbs = staying[0].basis().len();
        let part = |part: usize| {
            let start = staying
                .get(part)
                .map(|own| own.multiplied_by_primes(self.special));
            let products = digits
                .iter()
                .zip(&self.pairs)
                .map(|(digit, key)| [digit, &key[part]]);
            let raised =
                Poly::sum_of_products(self.ring.rns(), digits[0].basis(), start.as_ref(), products);
            let lowered = raised.divided_by_primes(self.special | Basis::of(limbs - drops..limbs));
            match &self.permutation {
                Some(map) => lowered.permuted(map),
                None => lowered,
            }
        };
        Ciphertext((0..2).map(part).collect())
    }

    /// A `product` of three parts as two, divided by its last `drops` primes.
    pub fn relinearise(&self, product: &Ciphertext, drops: usize) -> Ciphertext {
        self.switched(&product.0[..2], &self.digits(&product.0[2]), drops)
    }

    /// The rotated `ciphertext`.
    pub fn rotate(&self, ciphertext: &Ciphertext) -> Ciphertext {
        self.switched(&ciphertext.0[..1], &self.digits(&ciphertext.0[1]), 0)
    }

    /// The `ciphertext` under each of these `keys`. Neighbours with the same special primes share their digits, which
    /// Halevi and Shoup call hoisting.
    pub fn rotate_hoisted(keys: &[&Self], ciphertext: &Ciphertext) -> Vec<Ciphertext> {
        let of_run = |keys: &[&Self]| {
            let digits = keys[0].digits(&ciphertext.0[1]);
            cipherblas_base::parallel::map(keys, |key| key.switched(&ciphertext.0[..1], &digits, 0))
        };
        keys.chunk_by(|one, other| one.special == other.special)
            .flat_map(of_run)
            .collect()
    }
}

impl fmt::Debug for SwitchingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SwitchingKey(..)")
    }
}
