//! What a plan stores of this op, and what follows from that.

use cipherblas_base::{Result, limits};
use cipherblas_formula::product::Product;
use cipherblas_rlwe_matmul::bicyclic::{Chain, Cycle, Estimate};
use serde::{Deserialize, Serialize};

use super::tiling::Tiling;
use crate::family::slots::{Ring, tile_copy};
use crate::ops::factors::ProductBounds;
use crate::value::mistyped;
use cipherblas_ir::{KeptBits, Layout};
use cipherblas_rlwe::readout::{Noise, Readout};

/// The failure probability is a union bound over this many keys in this large a ring.
pub const MOST_KEYS: usize = 512;

pub const LARGEST_DEGREE: usize = 32768;

/// The longest chain of primes, and of matrices.
pub const MOST_LIMBS: usize = 16;

pub const MOST_FACTORS: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub tiling: Tiling,
    /// Of each factor. An exact plan has none.
    pub scales: Vec<f64>,
}

impl Settings {
    pub fn chain(&self, product: &Product, ring: &Ring) -> Result<Chain> {
        let degree = ring.params.degree();
        limits::check(
            "the number of factors",
            product.factors.len() as u64,
            MOST_FACTORS as u64,
        )?;
        if self.tiling.sizes.len() != product.lens.len()
            || ring
                .plain_modulus
                .is_some_and(|prime| prime % (2 * degree as u64) != 1)
        {
            return Err(mistyped());
        }
        let cycle = if ring.plain_modulus.is_some() {
            Cycle::bfv
        } else {
            Cycle::ckks
        };
        self.tiling.chain(cycle(degree / 2)?)
    }

    /// The noise of the result, unless a value could wrap around with none.
    pub fn noise(
        &self,
        product: &Product,
        estimate: &Estimate,
        plain_modulus: Option<u64>,
    ) -> Option<(Readout, Noise)> {
        let Some(prime) = plain_modulus else {
            return estimate.real_noise(&self.scales);
        };
        let (readout, mut noise) = estimate.exact_noise(prime)?;
        noise.peak = product.largest_number();
        self.scales.is_empty().then_some((readout, noise))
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
            kept_bits: Some(KeptBits::MOST),
        };
        (0..product.inputs).map(input).chain([result]).collect()
    }
}
