//! Hybrid key switching.
//!
//! A mask c is cut into digits d_k, each congruent to it modulo a few primes. Key k encrypts P·s'
//! modulo those primes and zero modulo the others. So Σ d_k·key_k encrypts P·c·s' modulo QP, and
//! dividing by P shrinks the noise. A pair modulo QP that is P times too large is *raised*.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cipherblas_base::{Entropy, Error, Result, Seed};
use cipherblas_ring::rns::{Basis, Pair, Permutation, Poly, Values};

use super::keys::hide;
use super::stored::take_seed;
use super::{Automorphism, Engine, Params, SecretKey};

pub(super) fn key_bytes(params: &Params) -> usize {
    let digits = params.digits(params.top_level()).count();
    size_of::<Seed>() + digits * params.poly_bytes(params.primes.len())
}

/// The digits of a mask, modulo QP.
#[derive(Debug)]
pub struct Digits(pub Vec<Poly<Values>>);

impl Engine {
    pub(super) fn check_switches(&self) -> Result<()> {
        if self.special().is_empty() {
            return Err(Error::Invalid(
                "key switching needs a special prime; add one to the parameters".into(),
            ));
        }
        Ok(())
    }

    #[doc(hidden)]
    pub fn digits(&self, mask: &Poly<Values>) -> Digits {
        let groups = self.params().digits(mask.basis().len() - 1);
        let raised = mask.basis() | self.special();
        Digits(
            groups
                .map(|primes| mask.extended(Basis::of(primes), raised))
                .collect(),
        )
    }

    /// Divides a raised pair by P.
    #[doc(hidden)]
    pub fn lower(&self, raised: &Pair) -> Pair {
        raised
            .each_ref()
            .map(|part| part.divided_by_primes(self.special()))
    }
}

/// One key. That of an automorphism θ switches from s to θ^-1(s), so that θ is applied last, to
/// two polynomials, and not to every digit.
pub struct SwitchingKey {
    engine: Engine,
    seed: Seed,
    pairs: Vec<Pair>,
    permutation: Option<Permutation>,
    uses: AtomicUsize,
}

impl SwitchingKey {
    fn new(engine: &Engine, purpose: Option<Automorphism>, seed: Seed, pairs: Vec<Pair>) -> Self {
        let permutation =
            purpose.map(|map| Permutation::new(engine.params().degree(), map.exponent()));
        Self {
            engine: engine.clone(),
            seed,
            pairs,
            permutation,
            uses: AtomicUsize::new(0),
        }
    }

    pub(super) fn generate(
        key: &SecretKey,
        purpose: Option<Automorphism>,
        entropy: &mut Entropy,
    ) -> Self {
        let engine = &key.engine;
        let secret = &key.secret;
        let seed = *entropy.seed();
        let [from, to] = match purpose.map(|map| engine.hypercube().invert(map).exponent()) {
            None => [secret.times(secret), secret.clone()],
            Some(inverse) => [
                secret.clone(),
                secret.permuted(&Permutation::new(engine.params().degree(), inverse)),
            ],
        };
        Self::new(
            engine,
            purpose,
            seed,
            key_pairs(engine, [&from, &to], &seed, entropy),
        )
    }

    /// A key from one secret to another. A seed must not be used twice towards one secret.
    pub fn between(
        engine: &Engine,
        secrets: [&Poly<Values>; 2],
        seed: Seed,
        entropy: &mut Entropy,
    ) -> Result<Self> {
        engine.check_switches()?;
        Ok(Self::new(
            engine,
            None,
            seed,
            key_pairs(engine, secrets, &seed, entropy),
        ))
    }

    /// A key that was computed from others. It has no seed, and cannot be stored.
    pub fn from_pairs(engine: &Engine, pairs: Vec<Pair>) -> Self {
        Self::new(engine, None, Seed::default(), pairs)
    }

    /// The key switches that it has done.
    pub(super) fn uses(&self) -> usize {
        self.uses.load(Relaxed)
    }

    /// One for each digit.
    pub fn pairs(&self) -> &[Pair] {
        &self.pairs
    }

    /// The seed of its masks, and then its bodies.
    pub(super) fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.seed);
        self.pairs
            .iter()
            .for_each(|[body, _]| body.clone().into_coefficients().write(bytes));
    }

    pub(super) fn read(
        engine: &Engine,
        purpose: Option<Automorphism>,
        mut bytes: &[u8],
    ) -> Result<Self> {
        let params = engine.params();
        let seed = take_seed(&mut bytes)?;
        let basis = engine.basis(params.top_level()) | engine.special();
        let pairs = params
            .digits(params.top_level())
            .enumerate()
            .map(|(digit, _)| {
                Ok([
                    Poly::read(engine.ring(), basis, &mut bytes)?.into_values(),
                    engine.mask(basis, &seed, digit),
                ])
            });
        Ok(Self::new(
            engine,
            purpose,
            seed,
            pairs.collect::<Result<_>>()?,
        ))
    }

    /// The raised pair for a mask with these digits and a raised body, before any automorphism.
    pub fn switch(&self, body: Option<&Poly<Values>>, Digits(digits): &Digits) -> Pair {
        self.uses.fetch_add(1, Relaxed);
        [(0, body), (1, None)].map(|(part, start)| {
            let products = digits
                .iter()
                .zip(&self.pairs)
                .map(|(digit, key)| [digit, &key[part]]);
            Poly::sum_of_products(self.engine.ring(), digits[0].basis(), start, products)
        })
    }

    fn permuted(&self, pair: Pair) -> Pair {
        match &self.permutation {
            Some(permutation) => pair.map(|part| part.permuted(permutation)),
            None => pair,
        }
    }

    /// The image of a ciphertext, raised.
    pub fn switch_raised(&self, body: &Poly<Values>, digits: &Digits) -> Pair {
        self.permuted(self.switch(Some(body), digits))
    }

    /// The image of a ciphertext, modulo Q.
    pub fn switch_and_lower(&self, body: &Poly<Values>, digits: &Digits) -> Pair {
        self.permuted(self.engine.lower(&self.switch(Some(body), digits)))
    }
}

fn key_pairs(
    engine: &Engine,
    [from, to]: [&Poly<Values>; 2],
    seed: &Seed,
    entropy: &mut Entropy,
) -> Vec<Pair> {
    let params = engine.params();
    let basis = to.basis();
    let pairs = params
        .digits(params.top_level())
        .enumerate()
        .map(|(digit, primes)| {
            let mut phase = from.clone().with_secrecy(true);
            phase.scale(|prime| {
                if params.primes[primes.clone()].contains(&prime) {
                    engine.ring().product(engine.special(), prime)
                } else {
                    0
                }
            });
            phase.add(1.0, &engine.error(basis, entropy).into_values());
            hide(phase, engine.mask(basis, seed, digit), to)
        });
    pairs.collect()
}

impl fmt::Debug for SwitchingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SwitchingKey(..)")
    }
}
