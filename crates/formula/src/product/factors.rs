//! A product of matrices, with the bounds on its factors.

use super::chain::ChainFactor;
use crate::error_budget::ErrorBudget;
use crate::graph::View;
use crate::interface::Interface;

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
    /// The error that a step may have, or `None` for exact integers.
    pub tolerance: Option<f64>,
    pub interface: Interface,
    pub errors: ErrorBudget,
}

#[derive(Clone, Debug)]
pub struct Factor {
    /// `None` for a plain factor.
    pub source: Option<Source>,
    pub integer: bool,
    pub range: [f64; 2],
    /// A positive bound on the 2-norm of each row of the first factor, or column of any other.
    pub norm: f64,
    /// If given, all other [diagonals](crate::diagonals) are zero.
    pub diagonals: Option<Vec<i64>>,
    /// The plain operand that it is, if nothing is computed from that first.
    pub operand: Option<usize>,
    /// One, or in a sum of products one for each input.
    pub(crate) pieces: Vec<ChainFactor>,
}

/// Where the ciphertexts of an encrypted factor are.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub input: usize,
    /// The earlier factors that are the same input.
    pub copy: usize,
    pub transposed: bool,
}

impl Factor {
    pub fn magnitude(&self) -> f64 {
        self.range[0].abs().max(self.range[1].abs())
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
