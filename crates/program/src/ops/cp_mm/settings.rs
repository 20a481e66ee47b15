//! What a plan stores of this op, and what follows from that.

use std::fmt;
use std::iter::repeat_n;

use cipherblas_base::{Result, limits};
use cipherblas_formula::product::Product;
use cipherblas_rlwe::{Encoding, Format, Params};
use cipherblas_rlwe_matmul::blas;
use serde::{Deserialize, Serialize};

use crate::family::rlwe;
use cipherblas_ir::{KeptBits, Layout, Packing};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// Whether blocks share their masks.
    pub shared: bool,
    /// Whether the weights are integers within ±128, which usually fit a byte.
    pub narrow: bool,
    pub weight_scale_log2: i32,
    pub gemms: [u32; 2],
}

impl Settings {
    /// The settings of a product that keeps every bit.
    pub fn unshrunk(&self, params: Params) -> blas::Settings {
        let mut settings = blas::Settings::new(params, self.weight_scale_log2);
        settings.gemms = self.gemms;
        settings.kept_bits = [params.log_q(); 2];
        settings
    }

    /// Blocks that share a mask have secrets of their own, which no public key encrypts or floods for.
    pub fn may_share(product: &Product, flooded: bool) -> bool {
        !product.public_encryption && !flooded
    }

    pub(crate) fn sharing(&self) -> usize {
        if self.shared { Format::MOST_SHARING } else { 1 }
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
    pub fn bytes(&self, product: &Product, params: Params, flooded: bool) -> u64 {
        let outputs = product.lens[2];
        // Beside the weights, the digits of one mask for each column of the input are open at once.
        let open = limits::entries(&[outputs + params.degree(), product.inner(), size_of::<f64>()]);
        if !flooded {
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
        let encodings =
            repeat_n(input, product.inputs).chain([input.scaled(self.weight_scale_log2)?]);
        let whole = KeptBits::both(params.log_q());
        let layout = |encoding| rlwe::layout(Packing::Columns, encoding, whole, self.sharing());
        Ok(encodings.map(layout).collect())
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [mask_gemms, body_gemms] = self.gemms;
        let format = if self.shared { "shared-a" } else { "shared-s" };
        let narrow = if self.narrow {
            " or in 8-bit dot products"
        } else {
            ""
        };
        write!(
            f,
            "CP-MM on {format} blocks in {mask_gemms} + {body_gemms} GEMMs{narrow}, weights scaled by 2^{}",
            self.weight_scale_log2
        )
    }
}

/// The most GEMMs for a mask or for a body.
pub const MOST_GEMMS: u32 = 32;
