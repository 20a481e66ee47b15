//! The public keys of a bounded number of clients.
//!
//! Keys are filed under a random id. Their fingerprint would not do: it is only a name that the sender writes, so a stranger
//! could claim another client's and replace its keys.

use std::sync::{Mutex, MutexGuard, PoisonError};

use axum::http::StatusCode;
use cipherblas_base::Entropy;
use cipherblas_runtime::{Fingerprint, PublicKeys};
use lru::LruCache;

use super::caller::Caller;
use super::limits::{Allowance, ServiceLimits};
use super::refusal::Refusal;

pub(super) struct KeyStore {
    total: Allowance,
    per_caller: Allowance,
    entries: Mutex<LruCache<String, Entry>>,
}

pub(super) struct Entry {
    pub(super) keys: PublicKeys,
    pub(super) plan: Fingerprint,
    pub(super) owner: Caller,
    /// The memory that the keys take.
    pub(super) bytes: u64,
}

/// What some entries take.
#[derive(Default)]
pub(super) struct Usage {
    pub(super) keys: u64,
    pub(super) bytes: u64,
}

impl Usage {
    fn add(&mut self, entry: &Entry) {
        self.keys += 1;
        self.bytes += entry.bytes;
    }

    fn has_room_for(&self, entry: &Entry, allowance: &Allowance) -> bool {
        self.keys < allowance.keys && self.bytes + entry.bytes <= allowance.key_bytes
    }
}

impl KeyStore {
    pub(super) fn new(limits: &ServiceLimits) -> Self {
        Self {
            total: limits.total,
            per_caller: limits.per_caller,
            entries: Mutex::new(LruCache::unbounded()),
        }
    }

    /// Gives a new id. A full store forgets the keys that have been idle longest, whose client can register again.
    /// Refusing instead would let abandoned keys shut everyone out for good.
    pub(super) fn insert(&self, entry: Entry) -> Result<String, Refusal> {
        let random = Entropy::from_os()?.seed();
        let id = String::from_iter(random[..16].iter().map(|byte| format!("{byte:02x}")));
        let owner = entry.owner.clone();
        let mut entries = self.entries();
        entries.put(id.clone(), entry);
        // The owner's own keys go first, so that one caller cannot displace all others.
        evict(&mut entries, &self.per_caller, |entry| entry.owner == owner);
        evict(&mut entries, &self.total, |_| true);
        Ok(id)
    }

    /// The keys under `id`, if they are for this `plan`. That counts as a use of them.
    pub(super) fn get(&self, id: &str, plan: Fingerprint) -> Result<PublicKeys, Refusal> {
        let mut entries = self.entries();
        let entry = entries.get(id).filter(|entry| entry.plan == plan);
        entry.map(|entry| entry.keys.clone()).ok_or_else(|| {
            Refusal::new(
                StatusCode::GONE,
                "the service has no such keys for this plan; register the public keys again",
            )
        })
    }

    pub(super) fn remove(&self, id: &str) {
        self.entries().pop(id);
    }

    pub(super) fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        for (_, entry) in self.entries().iter() {
            usage.add(entry);
        }
        usage
    }

    fn entries(&self) -> MutexGuard<'_, LruCache<String, Entry>> {
        // The cache is valid after every step, so a panic elsewhere cannot have spoilt it.
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Of the entries that count, keeps the most recently used that fit the `allowance`.
fn evict(
    entries: &mut LruCache<String, Entry>,
    allowance: &Allowance,
    counts: impl Fn(&Entry) -> bool,
) {
    let mut kept = Usage::default();
    let mut surplus = Vec::new();
    for (id, entry) in entries.iter().filter(|(_, entry)| counts(entry)) {
        if kept.has_room_for(entry, allowance) {
            kept.add(entry);
        } else {
            surplus.push(id.clone());
        }
    }
    for id in surplus {
        entries.pop(&id);
    }
}
