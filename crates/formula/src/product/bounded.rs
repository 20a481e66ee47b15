//! A product of matrices, with the bounds on its factors.

use super::chain::Piece;
use crate::graph::View;
use crate::interface::Folding;

const LONGEST_DENSE_DIAGONAL: usize = 1024;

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
    /// For each input, whether it is one row that counts for every row of the product. The op checks how often the
    /// client repeats that.
    pub single_rows: Vec<bool>,
    /// The terms of the first inner dimension that do not belong to a diagonal matrix.
    pub dense_inner: usize,
    /// The blocks of a plain factor that is block-diagonal, or else 1. The factor then stands for its blocks side by
    /// side, and [`dense_inner`](Self::dense_inner) and the norms are those of one block.
    pub blocks: usize,
    /// Whether its columns are the rows of the source's index, so that it is right for fewer of them.
    pub follows_index: bool,
    /// Whether the product is computed as integers, with no error.
    pub exact: bool,
    pub public_encryption: bool,
}

#[derive(Clone, Debug)]
pub struct Factor {
    /// `None` for a plain factor.
    pub source: Option<Use>,
    /// If it is an input plus a plain term, the largest magnitude of that term.
    pub offset: Option<f64>,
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
    pub pieces: Vec<Piece>,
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

    /// The node of its first piece.
    pub fn node(&self) -> usize {
        self.pieces[0].view.node
    }

    /// Makes this factor the left part of one with `other` beside it.
    pub(super) fn append(&mut self, other: Self) {
        self.integer &= other.integer;
        self.offset = self.offset.or(other.offset);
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
        self.batch == 1
            && !self.has_offsets()
            && matches!(self.factors[..], [_, Factor { source: None, .. }])
    }

    pub fn has_offsets(&self) -> bool {
        self.factors.iter().any(|factor| factor.offset.is_some())
    }

    /// For each input of a linear product, whether it meets a diagonal matrix.
    pub fn meets_a_diagonal(&self) -> impl Iterator<Item = bool> {
        self.factors[1]
            .pieces
            .iter()
            .map(|piece| piece.diagonal.is_some())
    }

    /// Whether writing out its diagonal matrices, with all their zeros, takes little time and memory.
    pub fn may_be_dense(&self) -> bool {
        self.blocks == 1
            && (self.dense_inner == self.inner() || self.lens[2] <= LONGEST_DENSE_DIAGONAL)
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
