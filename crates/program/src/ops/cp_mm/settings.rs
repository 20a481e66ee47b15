//! What a plan stores of this op, and what follows from that.

use std::fmt;
use std::iter::repeat_n;

use cipherblas_base::{Result, limits};
use cipherblas_formula::product::Product;
use cipherblas_kernels::Panels;
use cipherblas_rlwe::defence::{Budget, Defences, Sanitising};
use cipherblas_rlwe::readout::{Noise, Readout};
use cipherblas_rlwe::{Encoding, Format, Params};
use cipherblas_rlwe_matmul::blas;
use serde::{Deserialize, Serialize};

use crate::family::rlwe;
use crate::ops::factors::ProductBounds;
use cipherblas_ir::{KeptBits, Layout, Packing, Secrets};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// Whether blocks share their masks.
    pub shared: bool,
    pub secrets: Secrets,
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
        let is_own = self.secrets != Secrets::OfKey;
        let may_share = match defences.sanitising {
            None => true,
            // Blocks that share a mask have further secrets, and only a request brings keys for those. Under
            // fixed masks, each block of a protected reply gets a mask of its own.
            Some(Sanitising::Refresh { .. }) => is_own && !self.secrets.has_fixed_masks(),
            Some(Sanitising::Flood { .. }) => false,
        };
        let may_own = product.inputs == 1
            && !product.public_encryption
            && (self.secrets.has_zero_keys() || defences.sanitising.is_none());
        // A repeated row is under the secret of the first block alone.
        let has_one_secret = product.public_encryption || product.single_rows.contains(&true);
        (!self.shared || may_share && !has_one_secret) && (!is_own || may_own)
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
        let budget = general.budget.map(|of_key| {
            if self.secrets == Secrets::OfKey {
                of_key
            } else {
                of_request
            }
        });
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
        if self.secrets == Secrets::OfKey {
            return blas::result_noise(params, &bounds, &settings, input);
        }
        let spectral_norm = product.factors[1].spectral_norm;
        blas::request_noise(
            params,
            &bounds,
            &settings,
            input,
            // A block-diagonal matrix stretches a vector no more than one of its blocks does.
            product.lens[2] / product.blocks,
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
        // Beside the weights, the digits of one strip of each column of the input are open at once.
        let strip = Panels::ROWS * self.gemms[0] as usize;
        let open = limits::entries(&[outputs + strip, product.dense_inner, size_of::<f64>()]);
        let width = params.log_q().div_ceil(8) as usize;
        let fixed = self.secrets.has_fixed_masks().then_some(params.degree());
        // The product keeps every bit until it is sanitised.
        let [masks, bodies] = self.coefficients(product, params);
        let coefficients = if sanitised {
            fixed.unwrap_or(masks) + bodies
        } else {
            fixed.unwrap_or(0)
        };
        open.saturating_add(limits::entries(&[outputs, coefficients, width]))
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
            secrets: self.secrets,
        };
        Ok(encodings.map(layout).collect())
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [mask_gemms, body_gemms] = self.gemms;
        let format = match (self.secrets.has_fixed_masks(), self.shared) {
            (true, _) => "fixed masks",
            (false, true) => "shared-a blocks",
            (false, false) => "shared-s blocks",
        };
        let narrow = if self.narrow {
            " or in 8-bit dot products"
        } else {
            ""
        };
        write!(
            f,
            "CP-MM on {format} in {mask_gemms} + {body_gemms} GEMMs{narrow}, weights scaled by 2^{}",
            self.weight_scale_log2
        )
    }
}

/// The most GEMMs for a mask or for a body.
pub const MOST_GEMMS: u32 = 32;
