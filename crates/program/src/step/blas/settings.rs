//! What a plan stores of this step, and what follows from that.

use std::fmt;
use std::iter::repeat_n;

use cipherblas_base::{Result, limits};
use cipherblas_formula::product::Product;
use cipherblas_rlwe::{Encoding, Format, Params};
use cipherblas_rlwe_matmul::blas;
use cipherblas_rlwe_matmul::blas::Settings;
use serde::{Deserialize, Serialize};

use crate::family::rlwe;
use crate::layout::{Layout, Packing};
use crate::step::factors::ProductBounds;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlainProduct {
    /// Whether blocks share their masks.
    pub shared: bool,
    /// Whether the weights are integers within ±128, which usually fit a byte.
    pub narrow: bool,
    pub weight_scale_log2: i32,
    pub gemms: [u32; 2],
    pub kept_bits: [u32; 2],
}

impl PlainProduct {
    pub fn settings(&self, params: Params) -> Settings {
        let mut settings = Settings::new(params, self.weight_scale_log2);
        settings.gemms = self.gemms;
        settings.kept_bits = self.kept_bits;
        settings
    }

    /// Blocks that share a mask have secrets of their own, which no public key encrypts for.
    pub fn may_share(product: &Product) -> bool {
        !product.interface.public_encryption && !product.interface.hide_plain
    }

    pub(crate) fn sharing(&self) -> usize {
        if self.shared { Format::MOST_SHARING } else { 1 }
    }

    pub fn error_bound(&self, product: &Product, params: Params, input: Encoding) -> Option<f64> {
        let bounds = product.pair_bounds();
        let settings = self.settings(params);
        if !product.interface.hide_plain {
            return blas::error_bound(params, &bounds, &settings, input);
        }
        let values = rlwe::flooded_values(&product.interface.shape) as f64;
        blas::survives_flood(params, &bounds, &settings, (input, values)).then_some(0.0)
    }

    /// The coefficients in the masks of one column of the result, and in its bodies.
    pub fn coefficients(&self, product: &Product, params: Params) -> [usize; 2] {
        let rows = product.lens[0];
        [
            rows.div_ceil(self.sharing() * params.degree()) * params.degree(),
            rows,
        ]
    }

    /// An estimate of the memory for the prepared weights and one evaluation.
    pub fn bytes(&self, product: &Product, params: Params) -> u64 {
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
    pub fn layouts(
        &self,
        product: &Product,
        params: Params,
        input: Encoding,
    ) -> Result<Vec<Layout>> {
        let inputs = repeat_n((input, [params.log_q(); 2]), product.interface.inputs.len());
        let result = (input.scaled(self.weight_scale_log2)?, self.kept_bits);
        let layout =
            |(encoding, bits)| rlwe::layout(Packing::Columns, encoding, bits, self.sharing());
        Ok(inputs.chain([result]).map(layout).collect())
    }
}

impl fmt::Display for PlainProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [mask_gemms, body_gemms] = self.gemms;
        let [mask_bits, body_bits] = self.kept_bits;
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

/// The most GEMMs for a mask or for a body.
pub const MOST_GEMMS: u32 = 32;
