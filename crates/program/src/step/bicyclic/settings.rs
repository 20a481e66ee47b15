//! What a plan stores of this step, and what follows from that.

use std::fmt;

use cipherblas_base::{Result, limits};
use cipherblas_formula::product::Product;
use cipherblas_rlwe_matmul::bicyclic::{Chain, Cycle, Estimate};
use serde::{Deserialize, Serialize};

use super::tiling::Tiling;
use crate::family::slots::{Ring, tile_copy};
use crate::layout::Layout;
use crate::step::operation::unsuited;

/// The failure probability is a union bound over this many keys in this large a ring.
pub const MOST_KEYS: usize = 512;

pub const LARGEST_DEGREE: usize = 32768;

/// The longest chain of primes, and of matrices.
pub const MOST_LIMBS: usize = 16;

pub const MOST_LINKS: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BicyclicProduct {
    pub tiling: Tiling,
    /// Of each link. An exact plan has none.
    pub scales: Vec<f64>,
    pub kept_bits: [u32; 2],
}

impl BicyclicProduct {
    pub fn chain(&self, product: &Product, ring: &Ring) -> Result<Chain> {
        let degree = ring.params.degree();
        limits::check(
            "the number of factors",
            product.factors.len() as u64,
            MOST_LINKS as u64,
        )?;
        if self.tiling.sizes.len() != product.lens.len()
            || ring
                .plain_modulus
                .is_some_and(|prime| prime % (2 * degree as u64) != 1)
        {
            return Err(unsuited());
        }
        let cycle = if ring.plain_modulus.is_some() {
            Cycle::bfv
        } else {
            Cycle::ckks
        };
        self.tiling.chain(cycle(degree / 2)?)
    }

    /// `None` if nothing can be promised.
    pub fn error_bound(
        &self,
        product: &Product,
        estimate: &Estimate,
        plain_modulus: Option<u64>,
        kept_bits: [u32; 2],
    ) -> Option<f64> {
        match (plain_modulus, product.tolerance) {
            (None, Some(_)) => estimate.real_bound(&self.scales, kept_bits),
            (Some(prime), None) => {
                (self.scales.is_empty() && estimate.is_exact(prime, kept_bits)).then_some(0.0)
            }
            _ => None,
        }
    }

    pub(crate) fn result_scale(&self) -> Option<f64> {
        self.scales
            .iter()
            .copied()
            .reduce(|product, scale| product * scale)
    }

    /// Of each encrypted operand, and then of the result.
    pub fn layouts(&self, product: &Product, chain: &Chain) -> Vec<Layout> {
        let input = |input: usize| {
            let sources = product
                .factors
                .iter()
                .enumerate()
                .filter_map(|(at, factor)| Some((at, factor.source?)));
            let copies = sources
                .filter(|(_, source)| source.input == input)
                .map(|(at, source)| {
                    let tile = chain.tiles()[at];
                    tile_copy(
                        if source.transposed { tile.t() } else { tile },
                        self.scales.get(at).copied(),
                    )
                });
            Layout::Tiles {
                copies: copies.collect(),
                kept_bits: None,
            }
        };
        let copies = vec![tile_copy(chain.result(), self.result_scale())];
        let result = Layout::Tiles {
            copies,
            kept_bits: Some(self.kept_bits),
        };
        (0..product.interface.inputs.len())
            .map(input)
            .chain([result])
            .collect()
    }
}

impl fmt::Display for BicyclicProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [mask_bits, body_bits] = self.kept_bits;
        write!(f, "{}, keeping {mask_bits} + {body_bits} bits", self.tiling)
    }
}
