//! The keys that a computation draws on.

use super::ciphertext::Ciphertext;
use super::keys::{Switch, SwitchingKey};
use super::raising::RaisingKey;
use super::ring::Ring;

/// Keys under one secret. Whoever has planned the computation has made all that it asks for.
pub trait Keys: Sync {
    /// The ring that they belong to.
    fn ring(&self) -> &Ring;
    /// The key that does this `switch`.
    fn switching(&self, switch: Switch) -> &SwitchingKey;
    /// The key with which a bootstrap raises the modulus.
    fn raising(&self) -> &RaisingKey;

    /// A `sum` in two parts, divided by its last `drops` primes.
    fn lowered(&self, sum: Ciphertext, drops: usize) -> Ciphertext {
        if sum.is_linear() {
            sum.rescaled(drops)
        } else {
            self.switching(Switch::Relinearisation)
                .relinearise(&sum, drops)
        }
    }

    /// A `ciphertext` with its slots moved this many `steps` to the left.
    fn rotated(&self, ciphertext: &Ciphertext, steps: usize) -> Ciphertext {
        self.switching(Switch::Rotation(steps)).rotate(ciphertext)
    }

    /// Adds to a `sum` its own rotation by each of these `steps` in turn.
    fn folded(&self, mut sum: Ciphertext, steps: &mut dyn Iterator<Item = usize>) -> Ciphertext {
        steps.for_each(|steps| sum.add(&self.rotated(&sum, steps)));
        sum
    }
}
