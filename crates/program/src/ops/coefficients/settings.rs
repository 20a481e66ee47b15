//! What a plan stores of this op, and what follows from that.

use cipherblas_formula::product::Product;
use cipherblas_rlwe::slots::Params;
use serde::{Deserialize, Serialize};

use super::pair::Pair;
use super::variant::Variant;
use cipherblas_ir::{KeptBits, Layout, PowerCopy};

pub const LARGEST_DEGREE: usize = 16384;

pub const MOST_LIMBS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub variant: Variant,
    pub scales: [f64; 2],
}

impl Settings {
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
        let exact = product.exact;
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
            kept_bits: Some(KeptBits::MOST),
        };
        (0..product.inputs).map(input).chain([result]).collect()
    }
}
