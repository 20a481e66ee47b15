//! The public keys of a bounded number of clients.
//!
//! Keys are filed under a random token. Their fingerprint would not do: it is only a name that
//! the sender writes, so a stranger could claim another client's and replace its keys.

use std::num::NonZero;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cipherblas::PublicKeys;
use lru::LruCache;

use super::refusal::Refusal;

pub struct KeyStore {
    entries: Mutex<LruCache<String, PublicKeys>>,
}

impl KeyStore {
    /// A store for this many clients, and for one at least.
    pub fn new(capacity: usize) -> Self {
        let capacity = NonZero::new(capacity).unwrap_or(NonZero::<usize>::MIN);
        Self {
            entries: Mutex::new(LruCache::new(capacity)),
        }
    }

    /// Gives a new token. A full store forgets the client that has been idle longest, which can
    /// register again. Refusing instead would let abandoned keys shut everyone out for good.
    pub fn insert(&self, keys: PublicKeys) -> Result<String, Refusal> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(Refusal::internal)?;
        let token = format!("{:032x}", u128::from_le_bytes(random));
        self.entries().put(token.clone(), keys);
        Ok(token)
    }

    /// The keys under a token. This counts as a use of them.
    pub fn get(&self, token: &str) -> Option<PublicKeys> {
        self.entries().get(token).cloned()
    }

    fn entries(&self) -> MutexGuard<'_, LruCache<String, PublicKeys>> {
        // The cache is valid after every step, so a panic elsewhere cannot have spoilt it.
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
