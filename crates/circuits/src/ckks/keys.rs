//! The keys that a bootstrapper works with.

use std::collections::BTreeMap;
use std::sync::Arc;

use cipherblas_base::Fingerprint;
use cipherblas_rlwe::levelled::{Keys, RaisingKey, Ring, Switch, SwitchingKey};

/// The keys for one [`Bootstrapper`](super::Bootstrapper) and one secret. They hold nothing secret, and clones share them.
#[derive(Clone, Debug)]
pub struct BootstrapKeys(pub(super) Arc<KeySet>);

#[derive(Debug)]
pub(super) struct KeySet {
    pub(super) ring: Ring,
    /// The hash of the bootstrapper's parameters, and the name of the secret.
    pub(super) parameters: Fingerprint,
    pub(super) secret: Fingerprint,
    pub(super) switching: BTreeMap<Switch, SwitchingKey>,
    pub(super) raising: RaisingKey,
}

impl Keys for KeySet {
    fn ring(&self) -> &Ring {
        &self.ring
    }

    fn switching(&self, switch: Switch) -> &SwitchingKey {
        &self.switching[&switch]
    }

    fn raising(&self) -> &RaisingKey {
        &self.raising
    }
}

impl BootstrapKeys {
    /// The fingerprint of the secret key.
    pub fn fingerprint(&self) -> Fingerprint {
        self.0.secret
    }
}
