//! A product of matrices, with the bounds on its factors.

use super::chain::Piece;
use crate::graph::View;
use crate::interface::Folding;

#[derive(Clone, Debug)]
pub struct Product {
    /// No two neighbours are plain. Of two, the first is encrypted.
    pub factors: Vec<Factor>,
    /// The length of each axis. Factor i lies between axes i and i + 1.
    pub lens: Vec<usize>,
    /// The pairs of matrices if two factors are stacks, whose rows all count in the first axis.
    pub batch: usize,
    pub bias: Option<View>,
    /// The largest magnitudes of the plain term and of the result.
    pub largest_bias: f64,
    pub largest_result: f64,
    /// The number of the result, its declared shape, and how that becomes the product's matrix.
    pub target: usize,
    pub shape: Vec<usize>,
    pub folding: Folding,
    /// What the client multiplies the product by.
    pub factor: f64,
    /// The most that computing the plain factors and the bias in `f64` moves an entry.
    pub rounding: f64,
    /// The number of encrypted operands.
    pub inputs: usize,
    /// Whether the client repeats the one row of an input, which fixes the number of rows.
    pub repeats_a_row: bool,
    /// Whether the product is computed as integers, with no error.
    pub exact: bool,
    pub public_encryption: bool,
}

#[derive(Clone, Debug)]
pub struct Factor {
    /// `None` for a plain factor.
    pub source: Option<Use>,
    pub integer: bool,
    pub range: [f64; 2],
    /// A positive bound on the 2-norm of each row of the first factor, or column of any other.
    pub norm: f64,
    /// A bound on its spectral norm, if one is known.
    pub spectral_norm: Option<f64>,
    /// If given, all other [diagonals](crate::diagonals) are zero.
    pub diagonals: Option<Vec<i64>>,
    /// The plain operand that it is, if nothing is computed from that first.
    pub operand: Option<usize>,
    /// One, or in a sum of products one for each input.
    pub(crate) pieces: Vec<Piece>,
}

/// Where the ciphertexts of an encrypted factor are.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    /// Its place among the product's inputs.
    pub input: usize,
    /// The earlier factors that are the same input.
    pub copy: usize,
    pub transposed: bool,
}

impl Factor {
    pub fn magnitude(&self) -> f64 {
        self.range[0].abs().max(self.range[1].abs())
    }

    /// Makes this factor the left part of one with `other` beside it.
    pub(super) fn append(&mut self, other: Self) {
        self.integer &= other.integer;
        self.range[0] = self.range[0].min(other.range[0]);
        self.range[1] = self.range[1].max(other.range[1]);
        self.norm = (self.norm * self.norm + other.norm * other.norm)
            .sqrt()
            .next_up();
        self.spectral_norm = None;
        self.diagonals = None;
        self.operand = None;
        self.pieces.extend(other.pieces);
    }
}

impl Product {
    /// Whether all inputs, side by side, meet one plain matrix.
    pub fn is_linear(&self) -> bool {
        self.batch == 1 && matches!(self.factors[..], [_, Factor { source: None, .. }])
    }

    /// Whether the first factor is several inputs side by side.
    pub fn is_sum(&self) -> bool {
        self.factors[0].pieces.len() > 1
    }

    /// Whether one encrypted matrix meets a plain one.
    pub fn is_mixed_pair(&self) -> bool {
        self.is_linear() && !self.is_sum()
    }

    /// The inner dimension of the first product.
    pub fn inner(&self) -> usize {
        self.lens[1]
    }
}
