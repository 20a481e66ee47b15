//! The keys for automorphisms and relinearisation.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cipherblas_base::{Entropy, Error, Fingerprint, Result, parallel};

use super::switching::key_bytes;
use super::{Automorphism, Ciphertext, Engine, Params, SecretKey, SwitchingKey};

/// The evaluation keys that a computation needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyList {
    automorphisms: BTreeSet<Automorphism>,
    relinearisation: bool,
}

impl KeyList {
    /// Keys for these automorphisms. The identity needs none.
    pub fn new(automorphisms: impl IntoIterator<Item = Automorphism>) -> Self {
        let needed = automorphisms
            .into_iter()
            .filter(|&map| map != Automorphism::IDENTITY);
        Self {
            automorphisms: needed.collect(),
            relinearisation: false,
        }
    }

    /// Adds the key for [`Ciphertext::relinearise`].
    #[must_use]
    pub fn with_relinearisation(self) -> Self {
        Self {
            relinearisation: true,
            ..self
        }
    }

    /// Adds the keys of another list.
    #[must_use]
    pub fn with(mut self, other: Self) -> Self {
        self.automorphisms.extend(other.automorphisms);
        self.relinearisation |= other.relinearisation;
        self
    }

    /// The size of these keys as bytes.
    pub fn bytes(&self, params: &Params) -> usize {
        self.purposes().len() * key_bytes(params)
    }

    /// In the order of their bytes. `None` stands for relinearisation.
    fn purposes(&self) -> Vec<Option<Automorphism>> {
        let automorphisms = self.automorphisms.iter().copied().map(Some);
        self.relinearisation
            .then_some(None)
            .into_iter()
            .chain(automorphisms)
            .collect()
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

/// The keys of one [`KeyList`], expanded. They hold nothing secret, and clones share them.
#[derive(Clone, Debug)]
pub struct EvaluationKeys {
    pub(super) engine: Engine,
    fingerprint: Fingerprint,
    pub(super) keys: Arc<BTreeMap<Option<Automorphism>, SwitchingKey>>,
}

impl SecretKey {
    /// Makes the keys in `list`, on the current rayon pool.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if the parameters have no special prime, and [`Error::Mismatch`] if an
    /// automorphism belongs to a larger ring.
    pub fn evaluation_keys(&self, list: &KeyList, entropy: &mut Entropy) -> Result<EvaluationKeys> {
        let purposes = list.checked_purposes(&self.engine)?.into_iter();
        let mut tasks: Vec<_> = purposes.map(|purpose| (purpose, entropy.split())).collect();
        let keys = parallel::map(&mut tasks, |(purpose, entropy)| {
            (*purpose, SwitchingKey::generate(self, *purpose, entropy))
        });
        let engine = self.engine.clone();
        let fingerprint = self.fingerprint;
        Ok(EvaluationKeys {
            engine,
            fingerprint,
            keys: Arc::new(BTreeMap::from_iter(keys)),
        })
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
    #[doc(hidden)]
    pub fn from_bytes_unchecked(
        engine: &Engine,
        fingerprint: Fingerprint,
        list: &KeyList,
        bytes: &[u8],
    ) -> Result<Self> {
        let found = bytes.len();
        let expected = list.bytes(engine.params());
        if found != expected {
            return Err(Error::malformed(format_args!(
                "the keys have {found} bytes, not {expected}"
            )));
        }
        let parts = list
            .checked_purposes(engine)?
            .into_iter()
            .zip(bytes.chunks(key_bytes(engine.params())));
        let keys = parallel::try_map(parts, |(purpose, bytes)| {
            Ok((purpose, SwitchingKey::read(engine, purpose, bytes)?))
        })?;
        Ok(Self {
            engine: engine.clone(),
            fingerprint,
            keys: Arc::new(BTreeMap::from_iter(keys)),
        })
    }

    /// The fingerprint of the secret key.
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    /// The number of key switches that these keys and their clones have done so far.
    pub fn switches(&self) -> usize {
        self.keys.values().map(SwitchingKey::uses).sum()
    }

    /// Refuses a ciphertext under another key. Under BFV, the keys serve every power of their plaintext prime.
    #[doc(hidden)]
    pub fn check_suit(&self, ciphertext: &Ciphertext) -> Result<()> {
        let what = "the set of evaluation keys";
        ciphertext.engine.check_same_ring(&self.engine, what)?;
        ciphertext.check_under(&ciphertext.engine, self.fingerprint, what)
    }

    /// Refuses a `list` with a key that these lack.
    #[doc(hidden)]
    pub fn check_has(&self, list: &KeyList) -> Result<()> {
        list.purposes()
            .into_iter()
            .try_for_each(|purpose| match purpose {
                Some(map) => self.automorphism(map).map(drop),
                None => self.relinearisation().map(drop),
            })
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
        self.keys
            .get(&None)
            .ok_or_else(|| missing("relinearisation"))
    }
}

fn missing(purpose: &str) -> Error {
    Error::Mismatch(format!(
        "there is no key for {purpose}; add it to the key list"
    ))
}
