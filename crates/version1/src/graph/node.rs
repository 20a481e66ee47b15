//! One operation of a graph, and the bounds on its value.

use cipherblas_formula::graph::{Labels, Op, first};

use super::norms::Norms;

/// Products stay between the reciprocal of this and itself.
const PRODUCT_MAGNITUDE: f64 = 1e220;

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    /// The length of each label.
    pub lens: Vec<usize>,
    pub rank: usize,
    pub encrypted: bool,
    pub integer: bool,
    pub norms: Norms,
    /// Computing the plain parts in `f64` moves an entry by this many roundings of its bound.
    pub roundings: f64,
}

impl Node {
    pub fn shape(&self) -> &[usize] {
        &self.lens[..self.rank]
    }

    pub fn summed(&self) -> Labels {
        first(self.lens.len()) & !first(self.rank)
    }

    pub fn magnitude(&self) -> f64 {
        self.norms.magnitude()
    }

    pub fn number(&self) -> Option<f64> {
        match self.op {
            Op::Number(bits, _) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn is_moderate(&self) -> bool {
        !matches!(self.op, Op::Product(_)) || is_moderate(self.magnitude())
    }
}

pub(super) fn is_moderate(magnitude: f64) -> bool {
    (1.0 / PRODUCT_MAGNITUDE..PRODUCT_MAGNITUDE).contains(&magnitude)
}
