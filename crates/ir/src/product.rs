//! A result as products of matrices. The ops that multiply whole inputs all state their work so.

use serde::{Deserialize, Serialize};

use crate::program::Folding;
use crate::source::View;

/// The claim that a target's root is `factor`·(the sum of `terms` + `bias`).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Product {
    pub target: usize,
    /// How the axes of the result make the rows and the columns of the product.
    pub folding: Folding,
    /// One chain, or one pair for each input: X·U + Y·V is [X Y]·[U; V].
    pub terms: Vec<Chain>,
    pub bias: Option<View>,
    /// The node of a number, by which the client multiplies.
    pub factor: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chain {
    /// The length of each label. The first ones are the axes of the result.
    pub lens: Vec<usize>,
    /// If two factors are stacks, the labels that count their matrices. Both have them first
    /// among their rows.
    pub batch: Vec<usize>,
    pub factors: Vec<Factor>,
}

/// A value of the graph, with the labels of its rows and of its columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Factor {
    pub view: View,
    pub folding: Folding,
}
