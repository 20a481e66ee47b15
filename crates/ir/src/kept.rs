//! What kept ciphertexts say about themselves. A plan that reads some stores the same.

use serde::{Deserialize, Serialize};

use crate::parameters::Parameters;
use crate::span::Span;

/// All that a plan must know of kept data, beside the bounds on its values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    pub parameters: Parameters,
    pub holding: Holding,
    pub history: History,
    /// The rows of each part. A part starts a new block of rows.
    pub parts: Vec<usize>,
}

/// How an array lies in kept ciphertexts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    pub form: KeptForm,
    pub exact: bool,
    /// What the stored values are multiplied by in the ciphertexts.
    pub scale: f64,
    /// The primes that are gone from the top of the chain.
    pub depth: usize,
    /// An entry is its stored value times powers of two. Each axis has their exponents, or an empty list.
    pub exponents: Vec<Vec<i32>>,
    pub room: Room,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum KeptForm {
    /// One axis lies along the slots, in blocks. Each place along the other axes has a ciphertext in each block.
    Rows {
        axis: usize,
        /// Whether the slots past the last row of a block hold zeros.
        has_zero_spares: bool,
    },
    /// The entries lie in evenly spaced coefficients. Each axis has a field in their numbers.
    Packed(Vec<Span>),
    /// Each entry is one ciphertext of an additive scheme, in row-major order.
    Entries,
}

/// What the planner has set aside for later plans. No bound on an error relies on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Room {
    /// The multiplications in a row that may still follow.
    pub multiplications: u32,
    /// Those that have gone into the values.
    pub spent: u32,
    /// Under CKKS, the bits by which a factor is to be larger than its noise.
    pub precision: i32,
    /// Whether a later plan may bootstrap them, so that no depth is too great. Their key then has 128 bits of security.
    pub is_unlimited: bool,
}

/// What has gone into kept ciphertexts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub errors: Errors,
    /// Whether they are as their sender made them, so that all their noises are independent.
    pub is_fresh: bool,
    /// Whether a plain operand went into them, or an operand of anyone but the key's holder.
    pub has_other_parties: bool,
    /// Whether bad rows have been left out, so that the others are no longer in their places.
    pub has_gaps: bool,
    /// Whether their key gives results no protection.
    pub private_result: bool,
}

/// The error of each stored value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Errors {
    /// The deviation of its random part. Under BFV, that of the noise in the ring.
    pub noise: f64,
    /// A bound on the rest.
    pub drift: f64,
    /// A bound on the part of that rest which depends on secrets.
    pub keyed_drift: f64,
}

/// What a plan is asked to keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Keep {
    /// The multiplications in a row that its results must have room for.
    pub depth: u32,
    /// How often it may add to its own result.
    pub terms: Option<u64>,
    /// Whether later plans may go past that depth, by bootstrapping.
    pub is_unlimited: bool,
}

impl Holding {
    /// The axis that lies along the slots, if one does.
    pub fn row_axis(&self) -> Option<usize> {
        match self.form {
            KeptForm::Rows { axis, .. } => Some(axis),
            KeptForm::Packed(_) | KeptForm::Entries => None,
        }
    }
}

impl Errors {
    pub fn parts(self) -> [f64; 3] {
        [self.noise, self.drift, self.keyed_drift]
    }

    pub fn times(self, factor: f64) -> Self {
        Self {
            noise: self.noise * factor,
            drift: self.drift * factor,
            keyed_drift: self.keyed_drift * factor,
        }
    }

    /// The least errors that cover these and the `other` ones.
    pub fn covering(self, other: Self) -> Self {
        Self {
            noise: self.noise.max(other.noise),
            drift: self.drift.max(other.drift),
            keyed_drift: self.keyed_drift.max(other.keyed_drift),
        }
    }
}
