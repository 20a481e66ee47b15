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
        /// If it reads kept data, the chain and the special primes of that. They are in the usual ring of this degree.
        kept: Option<[Vec<u64>; 2]>,
    },
}

impl Parameters {
    /// Those of the kept data that a plan with these parameters reads or makes.
    pub fn of_kept_data(&self) -> Self {
        match self {
            Self::Real {
                degree,
                kept: Some([chain, special]),
                ..
            } => Self::Primes {
                degree: *degree,
                chain: chain.clone(),
                special: special.clone(),
                plain_modulus: None,
                second_modulus: None,
            },
            other => other.clone(),
        }
    }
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
    /// To raise the modulus in a bootstrap, by way of a sparse secret.
    Raising,
    /// To take kept data into the real ring.
    Conversion,
}
