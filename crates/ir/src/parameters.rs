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
    /// CKKS in the conjugate-invariant ring, whose N slots are real.
    Real {
        degree: usize,
        chain: Vec<u64>,
        special: Vec<u64>,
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
    /// A key in the real ring, for ciphertexts with up to this many primes.
    Levelled {
        purpose: Purpose,
        limbs: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Purpose {
    /// To give a reply a fresh mask.
    Refreshing,
    Relinearisation,
    /// To move every slot this many places to the left.
    Rotation(usize),
}
