//! How a formula's product reads its operands, whichever method computes it.

use ndarray::{Array2, ArrayViewD, CowArray, Ix2};
use serde::{Deserialize, Serialize};

use crate::bounds::as_matrix;
use crate::formula::Factor;
use crate::problem::Problem;
use crate::schedule::{Layout, Packing};
use crate::values::Values;
use crate::{Error, Result};

/// What a step multiplies, when one of two factors is plain.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wiring {
    /// The index of the encrypted value.
    pub(super) input: usize,
    pub(super) input_transposed: bool,
    pub(super) weights: Factor,
    pub(super) weights_on_left: bool,
    pub(super) negated: bool,
}

impl Wiring {
    pub(super) fn of(problem: &Problem) -> Self {
        let (affine, side) = (&problem.affine, problem.encrypted_side());
        Self {
            input: 0,
            input_transposed: affine.factors[side].transposed,
            weights: affine.factors[1 - side],
            weights_on_left: side == 1,
            negated: affine.negated,
        }
    }

    /// The layout of the step's input, if the step computes the whole formula from it.
    pub(super) fn audit<'a>(&self, problem: &Problem, values: &'a [Layout]) -> Result<&'a Layout> {
        match values {
            [input] if problem.is_mixed_pair() && *self == Self::of(problem) => Ok(input),
            _ => Err(Error::Invalid("a step does not compute the plan's formula".into())),
        }
    }

    /// The packings of the input and of the result, when each line of the input meets one line of
    /// weights. Choosing the first one to suit the formula is what makes every transpose free.
    pub(super) fn packings(&self) -> [Packing; 2] {
        [self.weights_on_left != self.input_transposed, self.weights_on_left]
            .map(|by_rows| if by_rows { Packing::Rows } else { Packing::Columns })
    }

    /// The plain factor as it stands in the product, from its operand.
    pub(super) fn factor<'a>(&self, operand: &'a ArrayViewD<f64>) -> CowArray<'a, f64, Ix2> {
        let mut matrix = as_matrix(operand);
        if self.weights.transposed {
            matrix.swap_axes(0, 1);
        }
        if self.negated {
            matrix.mapv_inplace(|weight| -weight);
        }
        matrix
    }
}

/// The sum of the plain terms, as a matrix that broadcasts to the product.
pub(super) fn bias(plain: &Values) -> Option<Array2<f64>> {
    let problem = Some(plain.plan.problem()).filter(|problem| problem.affine.bias.count > 0)?;
    let affine = &problem.affine;
    let bias = problem.formula.bias(&|name| plain.named(name).into(), affine.product_rank);
    // Several axes may share the product's rows. If the bias varies along one, all are spelt out.
    let mut shape = affine.shape.clone();
    for axes in [0..affine.row_axes, affine.row_axes..shape.len()] {
        if bias.shape()[axes.clone()].iter().all(|&len| len == 1) {
            shape[axes].fill(1);
        }
    }
    let spelt_out = bias.broadcast(&shape[..]).expect("the bias was checked to broadcast");
    let matrix = spelt_out.to_shape(problem.result_matrix(&shape));
    Some(matrix.expect("the number of entries is the same").into_owned())
}

/// A bound on the error of summing the plain terms, which rounds once for each unless the
/// problem is exact.
pub(super) fn bias_rounding(problem: &Problem) -> f64 {
    let terms = problem.affine.bias;
    problem.statement.tolerance.map_or(0.0, |_| terms.count as f64 * f64::EPSILON * terms.magnitude)
}

/// What is known about the operands of the product.
#[cfg(feature = "rlwe")]
pub(super) fn product_bounds(problem: &Problem) -> cipherblas_rlwe_matmul::Bounds {
    let side = problem.encrypted_side();
    let mut bounds = cipherblas_rlwe_matmul::Bounds::new(
        problem.inner(),
        problem.factor_norm(side),
        problem.factor_norm(1 - side),
    );
    bounds.bias = problem.affine.bias.magnitude;
    bounds.integer_weights = problem.factor_bounds(1 - side).integer;
    bounds.public_encryption = problem.statement.public_encryption;
    bounds
}
