//! CP-MM and PC-MM as a step: the product, its bias and the shrinking of its result, fused so
//! that each tile is finished while it is in cache.

mod cost;
mod search;

use std::fmt;
use std::sync::Arc;

use cipherblas_base::limits;
use cipherblas_rlwe::{Encoding, Format, Params};
use cipherblas_rlwe_matmul::EncryptedMatrix;
use cipherblas_rlwe_matmul::blas::{self, Settings, Weights};
pub(super) use search::propose;
use serde::{Deserialize, Serialize};

use super::wiring::{self, Wiring, bias_rounding, product_bounds};
use super::{Method, Operation, Prepared};
use crate::family::{Public, Value, downcast, rlwe};
use crate::planner::check_memory;
use crate::problem::Problem;
use crate::schedule::{Layout, Parameters};
use crate::values::Values;
use crate::{Error, Progress, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlainProduct {
    wiring: Wiring,
    /// Whether blocks share their masks, which takes the secret key.
    shared: bool,
    /// Whether the weights are integers within ±128, which usually fit a byte.
    narrow: bool,
    weight_scale_log2: i32,
    gemms: [u32; 2],
    kept_bits: [u32; 2],
}

impl PlainProduct {
    fn settings(&self, params: Params) -> Settings {
        let mut settings = Settings::new(params, self.weight_scale_log2);
        (settings.gemms, settings.kept_bits) = (self.gemms, self.kept_bits);
        settings
    }

    fn sharing(&self) -> usize {
        if self.shared { Format::MOST_SHARING } else { 1 }
    }

    fn error_bound(&self, problem: &Problem, params: Params, input: Encoding) -> Option<f64> {
        let product =
            blas::error_bound(params, &product_bounds(problem), &self.settings(params), input)?;
        Some(product + bias_rounding(problem))
    }

    /// Of the input and of the result.
    fn layouts(&self, params: Params, input: Encoding) -> Result<[Layout; 2]> {
        let (packings, result) = (self.wiring.packings(), input.scaled(self.weight_scale_log2)?);
        Ok([
            rlwe::layout(packings[0], input, [params.log_q(); 2], self.sharing()),
            rlwe::layout(packings[1], result, self.kept_bits, self.sharing()),
        ])
    }
}

impl Operation for PlainProduct {
    fn method(&self) -> Method {
        Method::Blas
    }

    fn audit(
        &self,
        problem: &Problem,
        parameters: &Parameters,
        values: &[Layout],
    ) -> Result<(Layout, f64)> {
        let (params, given) = (rlwe::params(parameters)?, self.wiring.audit(problem, values)?);
        check_memory(
            limits::entries(&problem.factor_bounds(1 - problem.encrypted_side()).shape)
                .saturating_mul(8),
        )?;
        let (_, encoding, _) = rlwe::parts(given)?;
        let in_range = self.gemms.iter().all(|gemms| (1..=search::MOST_GEMMS).contains(gemms));
        let bound = in_range.then(|| self.error_bound(problem, params, encoding)).flatten();
        let bound =
            bound.ok_or_else(|| Error::Invalid("a step could overflow its modulus".into()))?;
        let [input, result] = self.layouts(params, encoding)?;
        if *given != input || self.shared && problem.statement.public_encryption {
            return Err(Error::Invalid("a step cannot read its input".into()));
        }
        Ok((result, bound))
    }

    fn prepare(&self, plain: &Values) -> Result<Box<dyn Prepared>> {
        let (wiring, params) = (self.wiring, rlwe::params(&plain.plan.schedule().parameters)?);
        let prepare = if wiring.weights_on_left { Weights::left } else { Weights::right };
        let mut weights = prepare(
            wiring.factor(&plain.get(wiring.weights.operand)).view(),
            self.settings(params),
        )?;
        if let Some(bias) = wiring::bias(plain) {
            weights = weights.with_bias(bias.view())?;
        }
        Ok(Box::new(PreparedProduct { wiring, weights }))
    }
}

impl fmt::Display for PlainProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.wiring.weights_on_left { "PC-MM" } else { "CP-MM" };
        let ([mask_gemms, body_gemms], [mask_bits, body_bits]) = (self.gemms, self.kept_bits);
        let format = if self.shared { "shared-a" } else { "shared-s" };
        let narrow = if self.narrow { " or in 8-bit dot products" } else { "" };
        write!(
            f,
            "{name} on {format} blocks in {mask_gemms} + {body_gemms} GEMMs{narrow}, weights scaled by 2^{}, keeping {mask_bits} + {body_bits} bits",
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
    fn method(&self) -> Method {
        Method::Blas
    }

    fn run(&self, values: &[Value], _: &dyn Public, progress: &Progress) -> Result<Value> {
        let input: &EncryptedMatrix = downcast(&values[self.wiring.input]);
        let input = if self.wiring.input_transposed { input.t() } else { input.clone() };
        Ok(Arc::new(match self.wiring.weights_on_left {
            true => blas::pc_mm(&self.weights, &input, progress)?,
            false => blas::cp_mm(&input, &self.weights, progress)?,
        }))
    }
}
