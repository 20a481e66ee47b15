//! CP-MM and PC-MM as a step: the product, its bias and the shrinking of its result, fused so
//! that each tile is finished while it is in cache.

mod search;

use std::fmt;

use cipherblas_rlwe::{Encoding, Params};
use cipherblas_rlwe_matmul::EncryptedMatrix;
use cipherblas_rlwe_matmul::blas::{self, Bounds, Settings, Weights};
use ndarray::Array2;
pub(super) use search::Search;
use serde::{Deserialize, Serialize};

use super::{Method, Operation, Prepared};
use crate::bounds::as_matrix;
use crate::formula::Factor;
use crate::problem::Problem;
use crate::schedule::{Layout, Packing};
use crate::values::Values;
use crate::{Error, Progress, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlainProduct {
    wiring: Wiring,
    weight_scale_log2: i32,
    gemms: [u32; 2],
    kept_bits: [u32; 2],
}

/// What the step multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Wiring {
    /// The index of the encrypted value.
    input: usize,
    input_transposed: bool,
    weights: Factor,
    weights_on_left: bool,
    negated: bool,
    /// Whether the formula's plain terms are added.
    adds_bias: bool,
}

impl Wiring {
    fn of(problem: &Problem) -> Self {
        let (affine, side) = (&problem.affine, problem.encrypted_side());
        Self {
            input: 0,
            input_transposed: affine.factors[side].transposed,
            weights: affine.factors[1 - side],
            weights_on_left: side == 1,
            negated: affine.negated,
            adds_bias: affine.bias.count > 0,
        }
    }

    /// The packings of the input and of the result. Choosing the first one to suit the formula
    /// is what makes every transpose free.
    fn packings(&self) -> [Packing; 2] {
        [self.weights_on_left != self.input_transposed, self.weights_on_left]
            .map(|by_rows| if by_rows { Packing::Rows } else { Packing::Columns })
    }
}

fn bounds(problem: &Problem) -> Bounds {
    let side = problem.encrypted_side();
    let mut bounds =
        Bounds::new(problem.inner(), problem.factor_norm(side), problem.factor_norm(1 - side));
    bounds.bias = problem.affine.bias.magnitude;
    bounds.integer_weights = problem.factor_bounds(1 - side).integer;
    bounds.public_encryption = problem.statement.public_encryption;
    bounds
}

impl PlainProduct {
    fn settings(&self, params: Params) -> Settings {
        let mut settings = Settings::new(params, self.weight_scale_log2);
        (settings.gemms, settings.kept_bits) = (self.gemms, self.kept_bits);
        settings
    }

    fn error_bound(&self, problem: &Problem, params: Params, input: Encoding) -> Option<f64> {
        let product = blas::error_bound(params, &bounds(problem), &self.settings(params), input)?;
        // Summing the plain terms rounds once for each, unless they are integers.
        let terms = problem.affine.bias;
        let roundings = if input.integer_bits().is_some() { 0 } else { terms.count };
        Some(product + roundings as f64 * f64::EPSILON * terms.magnitude)
    }

    fn result(&self, input: Encoding) -> Result<Layout> {
        let scale = input.scaled(self.weight_scale_log2)?.into();
        Ok(Layout { packing: self.wiring.packings()[1], scale, kept_bits: self.kept_bits })
    }
}

impl Operation for PlainProduct {
    fn method(&self) -> Method {
        Method::Blas
    }

    fn audit(&self, problem: &Problem, params: Params, values: &[Layout]) -> Result<(Layout, f64)> {
        let wiring = Wiring::of(problem);
        let input = values
            .get(self.wiring.input)
            .filter(|input| self.wiring == wiring && input.packing == wiring.packings()[0])
            .filter(|_| {
                values.len() == 1
                    && self.gemms.iter().all(|gemms| (1..=search::MOST_GEMMS).contains(gemms))
            })
            .ok_or_else(|| Error::Invalid("a step does not compute the plan's formula".into()))?
            .encoding()?;
        let bound = self.error_bound(problem, params, input);
        let bound =
            bound.ok_or_else(|| Error::Invalid("a step could overflow its modulus".into()))?;
        Ok((self.result(input)?, bound))
    }

    fn prepare(
        &self,
        problem: &Problem,
        params: Params,
        plain: &Values,
    ) -> Result<Box<dyn Prepared>> {
        let wiring = self.wiring;
        let operand = plain.get(wiring.weights.operand);
        let mut matrix = as_matrix(&operand);
        if wiring.weights.transposed {
            matrix.swap_axes(0, 1);
        }
        if wiring.negated {
            matrix.mapv_inplace(|weight| -weight);
        }
        let mut weights = match wiring.weights_on_left {
            true => Weights::left(matrix.view(), self.settings(params))?,
            false => Weights::right(matrix.view(), self.settings(params))?,
        };
        if wiring.adds_bias {
            weights = weights.with_bias(bias_matrix(problem, plain).view())?;
        }
        Ok(Box::new(PreparedProduct { wiring, weights }))
    }
}

/// The sum of the plain terms, as a matrix that broadcasts to the product.
fn bias_matrix(problem: &Problem, plain: &Values) -> Array2<f64> {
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
    matrix.expect("the number of entries is the same").into_owned()
}

impl fmt::Display for PlainProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.wiring.weights_on_left { "PC-MM" } else { "CP-MM" };
        let ([mask_gemms, body_gemms], [mask_bits, body_bits]) = (self.gemms, self.kept_bits);
        write!(
            f,
            "{name} in {mask_gemms} + {body_gemms} GEMMs, weights scaled by 2^{}, keeping {mask_bits} + {body_bits} bits",
            self.weight_scale_log2
        )
    }
}

#[derive(Debug)]
struct PreparedProduct {
    wiring: Wiring,
    weights: Weights,
}

impl Prepared for PreparedProduct {
    fn run(&self, values: &[EncryptedMatrix], progress: &Progress) -> Result<EncryptedMatrix> {
        let input = &values[self.wiring.input];
        let input = if self.wiring.input_transposed { input.t() } else { input.clone() };
        match self.wiring.weights_on_left {
            true => blas::pc_mm(&self.weights, &input, progress),
            false => blas::cp_mm(&input, &self.weights, progress),
        }
    }
}
