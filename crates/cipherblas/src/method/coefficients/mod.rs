//! The products of the `blas` method that work modulo primes, as a step with its bias and the
//! shrinking of its result.

mod cost;
mod prepared;
mod search;
#[cfg(test)]
mod tests;
mod variant;

use std::fmt;

use cipherblas_base::limits;
use cipherblas_rlwe::slots::Params;
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe_matmul::FactorBounds;
use cipherblas_rlwe_matmul::blas::primes::Packed;
use prepared::PreparedProduct;
pub(super) use search::propose;
use serde::{Deserialize, Serialize};
use variant::Variant;

use super::links::Links;
use super::wiring::bias_rounding;
use super::{Method, Operation, Prepared};
use crate::family::slots::Ring;
use crate::planner::check_memory;
use crate::problem::Problem;
use crate::schedule::{Key, Layout, Parameters, PowerCopy};
use crate::values::Values;
use crate::{Error, Result};

const LARGEST_DEGREE: usize = 16384;
const MOST_LIMBS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CoefficientProduct {
    variant: Variant,
    scales: [f64; 2],
    kept_bits: [u32; 2],
}

/// A formula that is one product, once neighbouring plain factors are multiplied.
#[derive(Clone, Copy, Debug)]
struct Pair {
    bounds: [FactorBounds; 2],
    /// The sizes of one product, and the number of products.
    lens: [usize; 3],
    batch: usize,
    bias: f64,
    /// Whether the factors are an operand and its transpose.
    is_gram: bool,
}

impl Pair {
    fn of(problem: &Problem) -> Option<Self> {
        let (links, factors) = (Links::of(problem), &problem.affine.factors);
        let batch = links.batch;
        let [rows, inner, columns] = links.lens.try_into().ok()?;
        Some(Self {
            bounds: links.bounds.try_into().ok()?,
            lens: [rows / batch, inner, columns],
            batch,
            bias: problem.affine.bias.magnitude,
            is_gram: factors[0].operand == factors[1].operand
                && factors[0].transposed != factors[1].transposed,
        })
    }

    fn checked(problem: &Problem) -> Result<Self> {
        Self::of(problem)
            .ok_or_else(|| Error::Invalid("a step does not compute the plan's formula".into()))
    }

    /// Whether a polynomial product is laid out as (Bᵀ·Aᵀ)ᵀ, so that a plain factor is on the right.
    fn is_flipped(&self) -> bool {
        !self.bounds[0].encrypted
    }

    /// The layout for a tile that has been checked.
    fn packed(&self, degree: usize, [rows, inner, columns]: [usize; 3]) -> Packed {
        let tile = if self.is_flipped() { [columns, inner, rows] } else { [rows, inner, columns] };
        Packed::new(degree, tile).expect("it was checked")
    }

    fn is_secret(&self) -> bool {
        self.bounds.iter().all(|factor| factor.encrypted)
    }
}

/// The plan's bound when the product has this error. Integers are rounded, and so are exact.
fn promise(problem: &Problem, error: f64) -> Option<f64> {
    match problem.statement.tolerance {
        Some(_) => Some(error + bias_rounding(problem)),
        None => (error < 0.5).then_some(0.0),
    }
}

impl CoefficientProduct {
    /// The result is multiplied by the spare primes, so that it is stored at the top level.
    fn result_scale(&self, params: &Params) -> f64 {
        let spare = params.chain().into_iter().rev().take(self.variant.spare_primes());
        spare.fold(self.scales[0] * self.scales[1], |scale, prime| scale * prime as f64)
    }

    /// Of each encrypted operand, and then of the result.
    fn layouts(&self, problem: &Problem, pair: &Pair, params: &Params) -> Vec<Layout> {
        let (links, spreads) = (Links::of(problem), self.variant.spreads(pair, params.degree()));
        let exact = problem.statement.tolerance.is_none();
        let input = |input: usize| {
            let sides = 0..if self.variant.has_twins(pair) { 1 } else { 2 };
            let copies = sides.filter_map(|side| {
                let source = links.source(problem, side).filter(|source| source.input == input)?;
                let spread =
                    if source.transposed { spreads[side].transposed() } else { spreads[side] };
                Some(PowerCopy { spread, scale: self.scales[side] })
            });
            Layout::Powers { copies: copies.collect(), exact, kept_bits: None }
        };
        let copies = vec![PowerCopy { spread: spreads[2], scale: self.result_scale(params) }];
        let result = Layout::Powers { copies, exact, kept_bits: Some(self.kept_bits) };
        (0..problem.encrypted_operands().count()).map(input).chain([result]).collect()
    }
}

impl Operation for CoefficientProduct {
    fn method(&self) -> Method {
        Method::Blas
    }

    fn keys(&self, problem: &Problem, parameters: &Parameters) -> Result<Vec<Key>> {
        Ok(self.variant.keys(&Pair::checked(problem)?, Ring::of(parameters)?.cube))
    }

    fn audit(
        &self,
        problem: &Problem,
        parameters: &Parameters,
        values: &[Layout],
    ) -> Result<(Layout, f64)> {
        let (pair, ring) = (Pair::checked(problem)?, Ring::of(parameters)?);
        let (params, degree, limbs) =
            (&ring.params, ring.params.degree(), ring.params.top_level() + 1);
        limits::check("the ring degree", degree as u64, LARGEST_DEGREE as u64)?;
        limits::check("the number of primes", limbs as u64, MOST_LIMBS as u64)?;
        self.variant.check(&pair, degree, limbs)?;
        let keys = self.variant.keys(&pair, ring.cube).len();
        check_memory(self.variant.bytes(&pair, degree, limbs, keys))?;

        let sound = ring.plain_modulus.is_none()
            && degree >= 2048
            && params.special().len() == usize::from(keys > 0)
            && (self.scales[0] == self.scales[1] || !self.variant.has_twins(&pair))
            && self.result_scale(params).is_normal();
        let bound = self
            .variant
            .estimate(&pair, Model::new(params, limbs))
            .bound(self.scales, self.kept_bits);
        let bound = bound.and_then(|error| promise(problem, error)).filter(|_| sound);
        let bound =
            bound.ok_or_else(|| Error::Invalid("a step could overflow its modulus".into()))?;
        match self.layouts(problem, &pair, params).split_last() {
            Some((result, inputs)) if inputs == values => Ok((result.clone(), bound)),
            _ => Err(Error::Invalid("a step cannot read its input".into())),
        }
    }

    fn prepare(&self, plain: &Values) -> Result<Box<dyn Prepared>> {
        Ok(Box::new(PreparedProduct::new(self, plain)?))
    }
}

impl fmt::Display for CoefficientProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [mask_bits, body_bits] = self.kept_bits;
        write!(f, "{}, keeping {mask_bits} + {body_bits} bits", self.variant)
    }
}
