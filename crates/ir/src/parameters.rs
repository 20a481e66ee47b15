//! The parameters of a scheme, and the keys that its ops can use.

use serde::{Deserialize, Serialize};

pub const WIDEST_PRIME: u32 = 50;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Parameters {
    /// RLWE with the modulus 2^`log_q`.
    PowerOfTwo {
        degree: usize,
        log_q: u32,
    },
    Additive(AdditiveScheme),
    /// RLWE modulo a product of primes: BFV if it has a plaintext modulus, and otherwise CKKS.
    Primes {
        degree: usize,
        chain: Vec<u64>,
        special: Vec<u64>,
        plain_modulus: Option<u64>,
        /// A smaller plaintext modulus, under which the whole program runs again. The two residues give
        /// integers that neither prime holds.
        second_modulus: Option<u64>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AdditiveScheme {
    Ristretto,
    P256,
    Paillier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Key {
    Encryption,
    /// X → X^t for this t.
    Automorphism(usize),
    Relinearisation,
}
