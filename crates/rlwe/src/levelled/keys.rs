//! Hybrid key switching, with each key at the level where it is used.

use std::fmt;
use std::ops::Range;

use cipherblas_base::{Entropy, Error, Result, Seed, parallel};
use cipherblas_ring::rns::{Basis, Decomposed, KeyPairs, Pair, Permutation, Poly, Values};

use super::ciphertext::Ciphertext;
use super::encryption::{Secret, hidden};
use super::ring::{Ring, Slots};
use crate::slots::take_seed;

/// What a switching key does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Switch {
    /// It turns the three parts of a product into two.
    Relinearisation,
    /// It moves every slot this many places to the left.
    Rotation(usize),
    /// It conjugates complex slots.
    Conjugation,
}

impl Switch {
    /// The automorphism that it applies, if any.
    fn permutation(self, ring: &Ring) -> Option<Permutation> {
        let degree = ring.degree();
        let slots = ring.slots().count(degree);
        let exponent = match self {
            Self::Relinearisation => return None,
            Self::Rotation(steps) => 5usize.wrapping_pow((steps % slots) as u32) & (4 * slots - 1),
            Self::Conjugation => 4 * slots - 1,
        };
        Some(match ring.slots() {
            Slots::Real => Permutation::conjugate_invariant(degree, exponent),
            Slots::Complex => Permutation::new(degree, exponent),
        })
    }

    fn inverse(self, ring: &Ring) -> Self {
        let slots = ring.slots().count(ring.degree());
        match self {
            Self::Rotation(steps) => Self::Rotation(slots - steps % slots),
            other => other,
        }
    }
}

/// A key for the automorphism θ switches from s to θ^-1(s), so that θ comes last and the digits of a mask serve every
/// rotation.
pub struct SwitchingKey {
    special: Basis,
    /// The primes of each digit.
    digits: Vec<Range<usize>>,
    seed: Seed,
    pairs: Vec<Pair>,
    permutation: Option<Permutation>,
}

impl SwitchingKey {
    /// A key that has no pairs yet, and the primes that those will have.
    fn empty(
        ring: &Ring,
        limbs: usize,
        seed: Seed,
        permutation: Option<Permutation>,
    ) -> (Self, Basis) {
        let digits = ring.digits(limbs);
        let special = ring.special(digits.special);
        let key = Self {
            special,
            digits: digits.primes,
            seed,
            pairs: Vec::new(),
            permutation,
        };
        (key, Basis::of(0..limbs) | special)
    }

    /// A key for up to this many `limbs`. The ring has a special prime.
    pub fn generate(key: &Secret, switch: Switch, limbs: usize, entropy: &mut Entropy) -> Self {
        let ring = key.ring();
        let secret = key
            .values
            .restricted(Basis::of(0..limbs) | ring.special(ring.digits(limbs).special));
        let secrets = match switch.inverse(ring).permutation(ring) {
            None => [secret.times(&secret), secret],
            Some(inverse) => [secret.clone(), secret.permuted(&inverse)],
        };
        Self {
            permutation: switch.permutation(ring),
            ..Self::between(ring, secrets.each_ref(), limbs, entropy)
        }
    }

    /// A key from one secret to another, for up to this many `limbs`.
    pub(super) fn between(
        ring: &Ring,
        [from, to]: [&Poly<Values>; 2],
        limbs: usize,
        entropy: &mut Entropy,
    ) -> Self {
        let (mut key, basis) = Self::empty(ring, limbs, *entropy.seed(), None);
        for (digit, primes) in key.digits.iter().enumerate() {
            // The special primes make the message zero modulo themselves, and the digit modulo all others but its own.
            let own = from
                .restricted(Basis::of(primes.clone()))
                .multiplied_by_primes(key.special);
            let mut phase = ring.error(basis, entropy).into_values();
            phase.add_to_limbs(&own);
            key.pairs.push(hidden(
                phase,
                ring.mask(basis, &key.seed, digit).into_values(),
                to,
            ));
        }
        key
    }

    /// The size of a stored key for this many `limbs`.
    pub fn bytes(ring: &Ring, limbs: usize) -> usize {
        let (key, basis) = Self::empty(ring, limbs, Seed::default(), None);
        size_of::<Seed>() + key.digits.len() * ring.poly_bytes(basis)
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
    pub fn read(ring: &Ring, switch: Switch, limbs: usize, mut bytes: &[u8]) -> Result<Self> {
        if bytes.len() != Self::bytes(ring, limbs) {
            return Err(Error::malformed("a key has the wrong length"));
        }
        let (mut key, basis) = Self::empty(
            ring,
            limbs,
            take_seed(&mut bytes)?,
            switch.permutation(ring),
        );
        for digit in 0..key.digits.len() {
            let body = Poly::read(ring.rns(), basis, &mut bytes)?;
            key.pairs
                .push([body, ring.mask(basis, &key.seed, digit)].map(Poly::into_values));
        }
        Ok(key)
    }

    fn decomposed<'a>(&self, mask: &'a Poly<Values>) -> Decomposed<'a> {
        let digits = self
            .digits
            .iter()
            .map(|primes| Basis::of(primes.clone()) & mask.basis());
        Decomposed::new(mask, digits.filter(|digit| !digit.is_empty()), self.special)
    }

    /// Its pairs, for sums whose automorphism waits until they have fewer limbs.
    fn unpermuted(&self) -> KeyPairs<'_> {
        KeyPairs {
            pairs: &self.pairs,
            permutation: None,
        }
    }

    /// The images of a ciphertext under `keys` that have the same special primes, and still times those. Its `body` has been
    /// multiplied by them, and its `mask` has not.
    pub(super) fn rotate_raised(
        keys: &[&Self],
        body: &Poly<Values>,
        mask: &Poly<Values>,
    ) -> Vec<Pair> {
        let pairs = keys.iter().map(|key| KeyPairs {
            pairs: &key.pairs,
            permutation: key.permutation.as_ref(),
        });
        keys[0]
            .decomposed(mask)
            .products(&Vec::from_iter(pairs), std::slice::from_ref(body))
    }

    /// Divides a `raised` pair by the special primes and by the last `drops` others, and applies the automorphism.
    fn lowered(&self, raised: Pair, drops: usize) -> Ciphertext {
        let limbs = (raised[0].basis() - self.special).len();
        let divisor = self.special | Basis::of(limbs - drops..limbs);
        Ciphertext(
            raised
                .map(|part| part.divided_and_permuted(divisor, self.permutation.as_ref()))
                .into(),
        )
    }

    /// The `staying` parts of a ciphertext plus its switched `mask`, divided by the last `drops` primes.
    pub(super) fn switched(
        &self,
        staying: &[Poly<Values>],
        mask: &Poly<Values>,
        drops: usize,
    ) -> Ciphertext {
        let mut raised = self
            .decomposed(mask)
            .products(&[self.unpermuted()], staying);
        self.lowered(raised.swap_remove(0), drops)
    }

    /// A `product` of three parts as two, divided by its last `drops` primes.
    pub fn relinearise(&self, product: &Ciphertext, drops: usize) -> Ciphertext {
        self.switched(&product.0[..2], &product.0[2], drops)
    }

    /// The image of a `ciphertext` under the key's automorphism.
    pub fn rotate(&self, ciphertext: &Ciphertext) -> Ciphertext {
        self.switched(&ciphertext.0[..1], &ciphertext.0[1], 0)
    }

    /// The `ciphertext` under each of these `keys`. Neighbours with the same special primes share their digits, which
    /// Halevi and Shoup call hoisting.
    pub fn rotate_hoisted(keys: &[&Self], ciphertext: &Ciphertext) -> Vec<Ciphertext> {
        let of_run = |keys: &[&Self]| {
            let pairs = Vec::from_iter(keys.iter().map(|key| key.unpermuted()));
            let raised = keys[0]
                .decomposed(&ciphertext.0[1])
                .products(&pairs, &ciphertext.0[..1]);
            parallel::map(keys.iter().zip(raised), |(key, raised)| {
                key.lowered(raised, 0)
            })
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
