//! The form that methods work from: one chain of products, plus plain terms.

use serde::{Deserialize, Serialize};

use crate::problem::Declared;

/// An operand as it enters a product. Its matrix has the operand's last axis as columns, and all
/// other axes as rows, so a vector is one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Factor {
    pub(crate) operand: usize,
    pub(crate) transposed: bool,
}

/// The factors of a product's transpose.
pub(super) fn transposed(factors: &[Factor]) -> Vec<Factor> {
    factors
        .iter()
        .rev()
        .map(|factor| Factor { transposed: !factor.transposed, ..*factor })
        .collect()
}

/// `±(first @ second @ …) + bias`, with an encrypted factor and a plain bias.
#[derive(Clone, Debug)]
pub(crate) struct Affine {
    pub(crate) factors: Vec<Factor>,
    /// The pairs of matrices, if the two factors are stacks of them, and otherwise 1.
    pub(crate) batch: usize,
    pub(crate) negated: bool,
    /// The result is the product of the matrices, reshaped to this.
    pub(crate) shape: Vec<usize>,
    /// How many leading axes of `shape` make up the product's rows.
    pub(crate) row_axes: usize,
    /// The rank of the product, before broadcasting adds axes to it.
    pub(crate) product_rank: usize,
    pub(crate) bias: Terms,
    /// The shape of the bias, with as many axes as the result.
    pub(super) bias_shape: Vec<usize>,
}

/// An axis of an encrypted operand that may have any length.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FreeAxis {
    pub(crate) operand: usize,
    pub(crate) axis: usize,
    /// The same axis in the result.
    pub(crate) result: usize,
}

impl Affine {
    /// The rows of the first factor and the columns of the last, unless the operand is used again
    /// or the bias differs along them.
    pub(crate) fn free_axes(&self, operands: &[Declared]) -> Vec<FreeAxis> {
        let ends = [self.factors[0], self.factors[self.factors.len() - 1]];
        if operands[ends[1].operand].bounds.shape.len() > 2 {
            return Vec::new();
        }
        let free = |(end, Factor { operand, transposed }): (usize, Factor)| {
            let Declared { encrypted, bounds, .. } = &operands[operand];
            let uses = self.factors.iter().filter(|factor| factor.operand == operand).count();
            let leading = bounds.shape.len().checked_sub(1).filter(|&axes| axes > 0)?;
            let result = if end == 0 { self.row_axes - leading } else { self.row_axes };
            let axis = end ^ usize::from(transposed);
            (*encrypted && uses == 1 && self.bias_shape[result] == 1).then_some(FreeAxis {
                operand,
                axis,
                result,
            })
        };
        ends.into_iter().enumerate().filter_map(free).collect()
    }
}

/// What is known about a sum of plain terms.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Terms {
    pub(crate) count: usize,
    /// A bound on the sum, and on every partial sum.
    pub(crate) magnitude: f64,
    pub(crate) has_fractional_number: bool,
}

impl Terms {
    pub(super) fn one(magnitude: f64) -> Self {
        Self { count: 1, magnitude, has_fractional_number: false }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            magnitude: self.magnitude + other.magnitude,
            has_fractional_number: self.has_fractional_number || other.has_fractional_number,
        }
    }
}
