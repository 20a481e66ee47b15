//! CP-MM as a step: the product, its bias and the shrinking of its result, fused so
//! that each tile is finished while it is in cache.

mod cost;
mod search;
mod shortening;

use std::fmt;
use std::iter::repeat_n;
use std::sync::Arc;

use cipherblas_base::limits;
use cipherblas_rlwe::{Encoding, Entropy, Format, Params};
use cipherblas_rlwe_matmul::blas::{self, Settings, Weights};
use serde::{Deserialize, Serialize};

use super::{Method, Prepared, ProductStep, Step, overflow, unsuited};
use crate::family::{Public, Value, downcast, rlwe};
use crate::planner::{Candidate, Wish};
use crate::product::Product;
use crate::schedule::{Layout, Packing, Parameters, Schedule};
use crate::values::Values;
use crate::{Progress, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlainProduct {
    /// Whether blocks share their masks.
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

    /// Blocks that share a mask have secrets of their own, which no public key encrypts for.
    fn may_share(product: &Product) -> bool {
        !product.interface.public_encryption && !product.interface.hide_plain
    }

    fn sharing(&self) -> usize {
        if self.shared { Format::MOST_SHARING } else { 1 }
    }

    fn error_bound(&self, product: &Product, params: Params, input: Encoding) -> Option<f64> {
        let (bounds, settings) = (product.pair_bounds(), self.settings(params));
        if !product.interface.hide_plain {
            return blas::error_bound(params, &bounds, &settings, input);
        }
        let values = rlwe::flooded_values(&product.interface.shape) as f64;
        blas::survives_flood(params, &bounds, &settings, (input, values)).then_some(0.0)
    }

    /// The coefficients in the masks of one column of the result, and in its bodies.
    fn coefficients(&self, product: &Product, params: Params) -> [usize; 2] {
        let rows = product.lens[0];
        [
            rows.div_ceil(self.sharing() * params.degree()) * params.degree(),
            rows,
        ]
    }

    /// An estimate of the memory for the prepared weights and one evaluation.
    fn bytes(&self, product: &Product, params: Params) -> u64 {
        let outputs = product.lens[2];
        // Beside the weights, the digits of one mask for each column of the input are open at once.
        let open = limits::entries(&[outputs + params.degree(), product.inner(), size_of::<f64>()]);
        if !product.interface.hide_plain {
            return open;
        }
        // The product keeps every bit until it is flooded.
        let [masks, bodies] = self.coefficients(product, params);
        let width = params.log_q().div_ceil(8) as usize;
        open.saturating_add(limits::entries(&[outputs, masks + bodies, width]))
    }

    /// Of each input, and then of the result.
    fn layouts(&self, product: &Product, params: Params, input: Encoding) -> Result<Vec<Layout>> {
        let inputs = repeat_n((input, [params.log_q(); 2]), product.interface.inputs.len());
        let result = (input.scaled(self.weight_scale_log2)?, self.kept_bits);
        let layout =
            |(encoding, bits)| rlwe::layout(Packing::Columns, encoding, bits, self.sharing());
        Ok(inputs.chain([result]).map(layout).collect())
    }
}

impl ProductStep for PlainProduct {
    fn computes(product: &Product) -> bool {
        // A repeated row would fix the number of rows, which `tensor` leaves free.
        product.is_linear()
            && product
                .interface
                .inputs
                .iter()
                .all(|input| input.repeats == 1)
    }

    fn propose(product: &Product, wish: &Wish) -> Vec<Candidate> {
        search::propose(product, wish)
    }

    fn into_step(self) -> Step {
        Step::Blas(self)
    }

    fn algorithm(&self) -> Method {
        Method::Blas
    }

    fn product_summary(&self) -> &'static str {
        "CP-MM, which runs ordinary matrix multiplications on the encrypted numbers"
    }

    fn product_memory(&self, product: &Product, schedule: &Schedule) -> Result<u64> {
        Ok(self.bytes(product, rlwe::params(&schedule.parameters)?))
    }

    fn check(
        &self,
        product: &Product,
        parameters: &Parameters,
        values: &[Layout],
    ) -> Result<(Vec<Layout>, f64)> {
        let params = rlwe::params(parameters)?;
        product
            .interface
            .limits
            .check_memory(limits::entries(&product.lens[1..]).saturating_mul(8))?;
        let (_, encoding, _) = rlwe::parts(values.first().ok_or_else(unsuited)?)?;
        let in_range = self
            .gemms
            .iter()
            .all(|gemms| (1..=search::MOST_GEMMS).contains(gemms));
        let shortened = || shortening::error_bound(self, product, params, encoding);
        let bound = in_range.then(|| {
            self.error_bound(product, params, encoding)
                .or_else(shortened)
        });
        let bound = bound.flatten().ok_or_else(overflow::refusal)?;
        if self.shared && !Self::may_share(product) {
            return Err(unsuited());
        }
        Ok((self.layouts(product, params, encoding)?, bound))
    }

    fn prepare_product(&self, product: &Product, plain: &mut Values) -> Result<Box<dyn Prepared>> {
        let params = rlwe::params(&plain.plan.schedule().parameters)?;
        let (mut settings, flooded) = (self.settings(params), product.interface.hide_plain);
        if flooded {
            settings.kept_bits = [params.log_q(); 2];
        }
        let mut matrix = product.factors[1].matrix(plain);
        let (_, encoding, _) = rlwe::parts(&plain.plan.schedule().inputs[0].layout)?;
        if self.error_bound(product, params, encoding).is_none() {
            shortening::shorten(self, product, &mut matrix);
        }
        let mut weights = Weights::right(matrix.view(), settings)?;
        if let Some(bias) = product.bias(plain) {
            weights = weights.with_bias(bias.view())?;
        }
        Ok(Box::new(PreparedProduct {
            weights,
            after_flood: flooded.then_some(self.kept_bits),
        }))
    }
}

impl fmt::Display for PlainProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([mask_gemms, body_gemms], [mask_bits, body_bits]) = (self.gemms, self.kept_bits);
        let format = if self.shared { "shared-a" } else { "shared-s" };
        let narrow = if self.narrow {
            " or in 8-bit dot products"
        } else {
            ""
        };
        write!(
            f,
            "CP-MM on {format} blocks in {mask_gemms} + {body_gemms} GEMMs{narrow}, weights scaled by 2^{}, keeping {mask_bits} + {body_bits} bits",
            self.weight_scale_log2
        )
    }
}

#[derive(Debug)]
struct PreparedProduct {
    weights: Weights,
    /// The bits that are kept, if the product is flooded first.
    after_flood: Option<[u32; 2]>,
}

impl Prepared for PreparedProduct {
    fn method(&self) -> Method {
        Method::Blas
    }

    fn run(&self, values: &[Value], keys: &dyn Public, progress: &Progress) -> Result<Value> {
        let terms: Vec<_> = values.iter().map(downcast).collect();
        let product = blas::cp_mm_sum(&terms, &self.weights, progress)?;
        let Some(kept_bits) = self.after_flood else {
            return Ok(Arc::new(product));
        };
        let (key, entropy) = (rlwe::encryption_key(keys), &mut Entropy::from_os()?);
        Ok(Arc::new(
            product.flooded(key, kept_bits, entropy, progress)?,
        ))
    }
}
