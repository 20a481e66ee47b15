//! What a plan stores of this op, and what follows from that.

use std::fmt;
use std::iter::repeat_n;

use cipherblas_base::{Result, limits};
use cipherblas_formula::product::Product;
use cipherblas_rlwe::defence::{Budget, Defences, Sanitising};
use cipherblas_rlwe::readout::{Noise, Readout};
use cipherblas_rlwe::{Encoding, Format, Params};
use cipherblas_rlwe_matmul::blas;
use serde::{Deserialize, Serialize};

use crate::family::rlwe;
use crate::ops::factors::ProductBounds;
use cipherblas_ir::{KeptBits, Layout, Packing};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// Whether blocks share their masks.
    pub shared: bool,
    /// Whether each request is under secrets of its own.
    pub own_secrets: bool,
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

    /// Whether the masks and the secrets suit a product whose result gets these defences under one key.
    pub fn suits(&self, product: &Product, defences: Defences) -> bool {
        let may_share = match defences.sanitising {
            None => true,
            // Blocks that share a mask have further secrets, and only a request brings keys for those.
            Some(Sanitising::Refresh { .. }) => self.own_secrets,
            Some(Sanitising::Flood { .. }) => false,
        };
        (!self.shared || may_share && !product.public_encryption)
            && (!self.own_secrets || self.shared && product.inputs == 1)
    }

    /// Fits the defences of a result under one key to these settings.
    pub fn defences(&self, product: &Product, general: Defences) -> Defences {
        let sanitising = general.sanitising.map(|sanitising| match sanitising {
            Sanitising::Refresh { .. } => Sanitising::Refresh {
                secrets: self.sharing(),
            },
            Sanitising::Flood { .. } => Sanitising::Flood {
                values: rlwe::flooded_values(&product.shape),
            },
        });
        let of_request = Budget::Request {
            ciphertexts: product.lens[2],
        };
        let budget = general
            .budget
            .map(|of_key| if self.own_secrets { of_request } else { of_key });
        Defences { sanitising, budget }
    }

    /// The noise of the product of an `input` in this encoding, and how that is decrypted.
    pub fn noise(
        &self,
        product: &Product,
        params: Params,
        input: Encoding,
    ) -> Option<(Readout, Noise)> {
        let bounds = product.pair_bounds();
        let settings = self.unshrunk(params);
        if !self.own_secrets {
            return blas::result_noise(params, &bounds, &settings, input);
        }
        let spectral_norm = product.factors[1].spectral_norm;
        blas::request_noise(
            params,
            &bounds,
            &settings,
            input,
            product.lens[2],
            spectral_norm,
        )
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
    pub fn bytes(&self, product: &Product, params: Params, sanitised: bool) -> u64 {
        let outputs = product.lens[2];
        // Beside the weights, the digits of one mask for each column of the input are open at once.
        let open = limits::entries(&[outputs + params.degree(), product.inner(), size_of::<f64>()]);
        if !sanitised {
            return open;
        }
        // The product keeps every bit until it is sanitised.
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
        let layout = |encoding| Layout::Coefficients {
            packing: Packing::Columns,
            scale: rlwe::scale(encoding),
            kept_bits: whole,
            sharing: self.sharing(),
            own_secrets: self.own_secrets,
        };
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
