//! What a plan stores of this step, and what follows from that.

use std::fmt;

use cipherblas_formula::product::Product;
use cipherblas_rlwe::slots::Params;
use serde::{Deserialize, Serialize};

use super::pair::Pair;
use super::variant::Variant;
use crate::layout::{Layout, PowerCopy};

pub const LARGEST_DEGREE: usize = 16384;

pub const MOST_LIMBS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CoefficientProduct {
    pub variant: Variant,
    pub scales: [f64; 2],
    pub kept_bits: [u32; 2],
}

/// The plan's bound when the product has this error. Integers are rounded, and so are exact.
pub fn promise(product: &Product, error: f64) -> Option<f64> {
    match product.tolerance {
        Some(_) => Some(error),
        None => (error < 0.5).then_some(0.0),
    }
}

impl CoefficientProduct {
    /// The result is multiplied by the spare primes, so that it is stored at the top level.
    pub(crate) fn result_scale(&self, params: &Params) -> f64 {
        let spare = params
            .chain()
            .into_iter()
            .rev()
            .take(self.variant.spare_primes());
        spare.fold(self.scales[0] * self.scales[1], |scale, prime| {
            scale * prime as f64
        })
    }

    /// Of each encrypted operand, and then of the result.
    pub fn layouts(&self, product: &Product, pair: &Pair, params: &Params) -> Vec<Layout> {
        let spreads = self.variant.spreads(pair, params.degree());
        let exact = product.tolerance.is_none();
        let input = |input: usize| {
            let sides = 0..if self.variant.has_twins(pair) { 1 } else { 2 };
            let copies = sides.filter_map(|side| {
                let source = product.factors[side]
                    .source
                    .filter(|source| source.input == input)?;
                let spread = if source.transposed {
                    spreads[side].transposed()
                } else {
                    spreads[side]
                };
                Some(PowerCopy {
                    spread,
                    scale: self.scales[side],
                })
            });
            Layout::Powers {
                copies: copies.collect(),
                exact,
                kept_bits: None,
            }
        };
        let copies = vec![PowerCopy {
            spread: spreads[2],
            scale: self.result_scale(params),
        }];
        let result = Layout::Powers {
            copies,
            exact,
            kept_bits: Some(self.kept_bits),
        };
        (0..product.interface.inputs.len())
            .map(input)
            .chain([result])
            .collect()
    }
}

impl fmt::Display for CoefficientProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [mask_bits, body_bits] = self.kept_bits;
        write!(
            f,
            "{}, keeping {mask_bits} + {body_bits} bits",
            self.variant
        )
    }
}
