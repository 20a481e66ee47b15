//! The public keys of a bounded number of clients.
//!
//! Keys are filed under a random token. Their fingerprint would not do: it is only a name that
//! the sender writes, so a stranger could claim another client's and replace its keys.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use cipherblas::PublicKeys;

use super::refusal::Refusal;

pub struct KeyStore {
    capacity: usize,
    entries: Mutex<HashMap<String, Entry>>,
}

struct Entry {
    keys: PublicKeys,
    last_used: Instant,
}

impl KeyStore {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            entries: Mutex::default(),
        }
    }

    /// Gives a new token. A full store forgets the client that has been idle longest, which can
    /// register again. Refusing instead would let abandoned keys shut everyone out for good.
    pub fn insert(&self, keys: PublicKeys) -> Result<String, Refusal> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(Refusal::internal)?;
        let token = format!("{:032x}", u128::from_le_bytes(random));

        let mut entries = self.entries();
        if entries.len() >= self.capacity {
            let idlest = entries.iter().min_by_key(|(_, entry)| entry.last_used);
            if let Some(idlest) = idlest.map(|(token, _)| token.clone()) {
                entries.remove(&idlest);
            }
        }
        entries.insert(
            token.clone(),
            Entry {
                keys,
                last_used: Instant::now(),
            },
        );
        Ok(token)
    }

    pub fn get(&self, token: &str) -> Option<PublicKeys> {
        let mut entries = self.entries();
        let entry = entries.get_mut(token)?;
        entry.last_used = Instant::now();
        Some(entry.keys.clone())
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<String, Entry>> {
        // The map is valid after every step, so a panic elsewhere cannot have spoilt it.
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
