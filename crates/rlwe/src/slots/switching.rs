//! Hybrid key switching, and the keys for it.
//!
//! A mask c is cut into digits d_k, each congruent to it modulo a few primes. Key k encrypts P·s'
//! modulo those primes and zero modulo the others. So Σ d_k·key_k encrypts P·c·s' modulo QP, and
//! dividing by P shrinks the noise. A pair modulo QP that is P times too large is *raised*.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cipherblas_base::{Entropy, Error, Fingerprint, Result, Seed};
use cipherblas_ring::rns::{Basis, Pair, Permutation, Poly, Values};
use rayon::prelude::*;

use super::keys::hide;
use super::stored::take_seed;
use super::{Automorphism, Ciphertext, Engine, Params, SecretKey};

/// The evaluation keys that a computation needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyList {
    automorphisms: BTreeSet<Automorphism>,
    relinearisation: bool,
}

impl KeyList {
    /// Keys for these automorphisms. The identity needs none.
    pub fn new(automorphisms: impl IntoIterator<Item = Automorphism>) -> Self {
        let needed = automorphisms.into_iter().filter(|&map| map != Automorphism::IDENTITY);
        Self { automorphisms: needed.collect(), relinearisation: false }
    }

    /// Adds the key for [`Ciphertext::relinearise`].
    #[must_use]
    pub fn with_relinearisation(self) -> Self {
        Self { relinearisation: true, ..self }
    }

    /// The size of these keys as bytes.
    pub fn bytes(&self, params: &Params) -> usize {
        self.purposes().len() * key_bytes(params)
    }

    /// In the order of their bytes. `None` stands for relinearisation.
    fn purposes(&self) -> Vec<Option<Automorphism>> {
        let automorphisms = self.automorphisms.iter().copied().map(Some);
        self.relinearisation.then_some(None).into_iter().chain(automorphisms).collect()
    }

    fn checked_purposes(&self, engine: &Engine) -> Result<Vec<Option<Automorphism>>> {
        if *self != Self::default() {
            engine.check_switches()?;
        }
        match self.automorphisms.last() {
            Some(map) if map.exponent() >= 2 * engine.params().degree() => {
                Err(Error::Mismatch(format!("{map} belongs to a larger ring")))
            }
            _ => Ok(self.purposes()),
        }
    }
}

pub(super) fn key_bytes(params: &Params) -> usize {
    let digits = params.digits(params.top_level()).count();
    size_of::<Seed>() + digits * params.poly_bytes(params.primes.len())
}

/// The digits of a mask, modulo QP.
#[derive(Debug)]
pub struct Digits(pub Vec<Poly<Values>>);

impl Engine {
    pub(super) fn check_switches(&self) -> Result<()> {
        match self.special().is_empty() {
            true => Err(Error::Invalid(
                "key switching needs a special prime; add one to the parameters".into(),
            )),
            false => Ok(()),
        }
    }

    #[doc(hidden)]
    pub fn digits(&self, mask: &Poly<Values>) -> Digits {
        let (groups, raised) =
            (self.params().digits(mask.basis().len() - 1), mask.basis() | self.special());
        Digits(groups.map(|primes| mask.extended(Basis::of(primes), raised)).collect())
    }

    /// Divides a raised pair by P.
    #[doc(hidden)]
    pub fn lower(&self, raised: &Pair) -> Pair {
        raised.each_ref().map(|part| part.divided_by_primes(self.special()))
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
        Self { engine: engine.clone(), seed, pairs, permutation, uses: AtomicUsize::new(0) }
    }

    fn generate(key: &SecretKey, purpose: Option<Automorphism>, entropy: &mut Entropy) -> Self {
        let (engine, secret, seed) = (&key.engine, &key.secret, *entropy.seed());
        let [from, to] = match purpose.map(|map| engine.hypercube().invert(map).exponent()) {
            None => [secret.times(secret), secret.clone()],
            Some(inverse) => [
                secret.clone(),
                secret.permuted(&Permutation::new(engine.params().degree(), inverse)),
            ],
        };
        Self::new(engine, purpose, seed, key_pairs(engine, [&from, &to], &seed, entropy))
    }

    /// A key from one secret to another. A seed must not be used twice towards one secret.
    pub fn between(
        engine: &Engine,
        secrets: [&Poly<Values>; 2],
        seed: Seed,
        entropy: &mut Entropy,
    ) -> Result<Self> {
        engine.check_switches()?;
        Ok(Self::new(engine, None, seed, key_pairs(engine, secrets, &seed, entropy)))
    }

    /// A key that was computed from others. It has no seed, and cannot be stored.
    pub fn from_pairs(engine: &Engine, pairs: Vec<Pair>) -> Self {
        Self::new(engine, None, Seed::default(), pairs)
    }

    /// One for each digit.
    pub fn pairs(&self) -> &[Pair] {
        &self.pairs
    }

    /// The seed of its masks, and then its bodies.
    pub(super) fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.seed);
        self.pairs.iter().for_each(|[body, _]| body.clone().into_coefficients().write(bytes));
    }

    pub(super) fn read(
        engine: &Engine,
        purpose: Option<Automorphism>,
        mut bytes: &[u8],
    ) -> Result<Self> {
        let (params, seed) = (engine.params(), take_seed(&mut bytes)?);
        let basis = engine.basis(params.top_level()) | engine.special();
        let pairs = params.digits(params.top_level()).enumerate().map(|(digit, _)| {
            Ok([
                Poly::read(engine.ring(), basis, &mut bytes)?.into_values(),
                engine.mask(basis, &seed, digit),
            ])
        });
        Ok(Self::new(engine, purpose, seed, pairs.collect::<Result<_>>()?))
    }

    /// The raised pair for a mask with these digits and a raised body, before any automorphism.
    pub fn switch(&self, body: Option<&Poly<Values>>, Digits(digits): &Digits) -> Pair {
        self.uses.fetch_add(1, Relaxed);
        [(0, body), (1, None)].map(|(part, start)| {
            let products = digits.iter().zip(&self.pairs).map(|(digit, key)| [digit, &key[part]]);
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
    let (params, basis) = (engine.params(), to.basis());
    let pairs = params.digits(params.top_level()).enumerate().map(|(digit, primes)| {
        let mut phase = from.clone().with_secrecy(true);
        phase.scale(|prime| match params.primes[primes.clone()].contains(&prime) {
            true => engine.ring().product(engine.special(), prime),
            false => 0,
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

/// The keys of one [`KeyList`], expanded. They hold nothing secret, and clones share them.
#[derive(Clone, Debug)]
pub struct EvaluationKeys {
    engine: Engine,
    fingerprint: Fingerprint,
    keys: Arc<BTreeMap<Option<Automorphism>, SwitchingKey>>,
}

impl SecretKey {
    /// Makes the keys in `list`, on the current rayon pool.
    pub fn evaluation_keys(&self, list: &KeyList, entropy: &mut Entropy) -> Result<EvaluationKeys> {
        let purposes = list.checked_purposes(&self.engine)?.into_iter();
        let tasks: Vec<_> = purposes.map(|purpose| (purpose, entropy.split())).collect();
        let keys = tasks.into_par_iter().map(|(purpose, mut entropy)| {
            (purpose, SwitchingKey::generate(self, purpose, &mut entropy))
        });
        let (engine, fingerprint) = (self.engine.clone(), self.fingerprint);
        Ok(EvaluationKeys { engine, fingerprint, keys: Arc::new(keys.collect()) })
    }
}

impl EvaluationKeys {
    /// Each key as the seed of its masks, and then its bodies.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.keys.len() * key_bytes(self.engine.params()));
        self.keys.values().for_each(|key| key.write(&mut bytes));
        bytes
    }

    /// Reverses [`to_bytes`](Self::to_bytes). `fingerprint` is the secret key's.
    pub fn from_bytes(
        engine: &Engine,
        fingerprint: Fingerprint,
        list: &KeyList,
        bytes: &[u8],
    ) -> Result<Self> {
        let (found, expected) = (bytes.len(), list.bytes(engine.params()));
        if found != expected {
            return Err(Error::malformed(format_args!(
                "the keys have {found} bytes, not {expected}"
            )));
        }
        let parts = list
            .checked_purposes(engine)?
            .into_par_iter()
            .zip(bytes.par_chunks(key_bytes(engine.params())));
        let keys = parts
            .map(|(purpose, bytes)| Ok((purpose, SwitchingKey::read(engine, purpose, bytes)?)));
        Ok(Self {
            engine: engine.clone(),
            fingerprint,
            keys: Arc::new(keys.collect::<Result<_>>()?),
        })
    }

    /// The fingerprint of the secret key.
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    /// The number of key switches that these keys and their clones have done so far.
    pub fn switches(&self) -> usize {
        self.keys.values().map(|key| key.uses.load(Relaxed)).sum()
    }

    /// Refuses a ciphertext under another key.
    #[doc(hidden)]
    pub fn check_suit(&self, ciphertext: &Ciphertext) -> Result<()> {
        ciphertext.check_under(&self.engine, self.fingerprint, "the set of evaluation keys")
    }

    /// The key for `map`, or `None` for the identity.
    #[doc(hidden)]
    pub fn automorphism(&self, map: Automorphism) -> Result<Option<&SwitchingKey>> {
        match self.keys.get(&Some(map)) {
            None if map != Automorphism::IDENTITY => {
                Err(missing(&self.engine.hypercube().describe(map)))
            }
            found => Ok(found),
        }
    }

    #[doc(hidden)]
    pub fn relinearisation(&self) -> Result<&SwitchingKey> {
        self.keys.get(&None).ok_or_else(|| missing("relinearisation"))
    }
}

fn missing(purpose: &str) -> Error {
    Error::Mismatch(format!("there is no key for {purpose}; add it to the key list"))
}
