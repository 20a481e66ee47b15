//! A chain of bicyclic products as a step, with its bias and the shrinking of its result.

mod draft;
mod prepared;
mod search;
mod tiling;

use std::fmt;

use cipherblas_base::limits;
use cipherblas_rlwe_matmul::bicyclic::{Chain, Cycle, Estimate};
use prepared::PreparedChain;
use serde::{Deserialize, Serialize};
use tiling::Tiling;

use super::{Method, Prepared, ProductStep, Step, overflow};
use crate::Result;
use crate::family::slots::{Ring, tile_copy};
use crate::planner::{Candidate, Wish};
use crate::product::Product;
use crate::schedule::{Key, Layout, Parameters, Schedule};
use crate::values::Values;

/// The failure probability is a union bound over this many keys in this large a ring.
const MOST_KEYS: usize = 512;
const LARGEST_DEGREE: usize = 32768;
/// The longest chain of primes, and of matrices.
const MOST_LIMBS: usize = 16;
const MOST_LINKS: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BicyclicProduct {
    tiling: Tiling,
    /// Of each link. An exact plan has none.
    scales: Vec<f64>,
    kept_bits: [u32; 2],
}

impl BicyclicProduct {
    fn chain(&self, product: &Product, ring: &Ring) -> Result<Chain> {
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
            return Err(crate::method::unsuited());
        }
        let cycle = if ring.plain_modulus.is_some() {
            Cycle::bfv
        } else {
            Cycle::ckks
        };
        self.tiling.chain(cycle(degree / 2)?)
    }

    /// `None` if nothing can be promised.
    fn error_bound(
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

    fn result_scale(&self) -> Option<f64> {
        self.scales
            .iter()
            .copied()
            .reduce(|product, scale| product * scale)
    }

    /// Of each encrypted operand, and then of the result.
    fn layouts(&self, product: &Product, chain: &Chain) -> Vec<Layout> {
        let input = |input: usize| {
            let sources = product
                .factors
                .iter()
                .enumerate()
                .filter_map(|(at, of)| Some((at, of.source?)));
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

impl ProductStep for BicyclicProduct {
    fn computes(product: &Product) -> bool {
        product.batch == 1 && !product.is_sum()
    }

    fn propose(product: &Product, wish: &Wish) -> Vec<Candidate> {
        search::propose(product, wish)
    }

    fn into_step(self) -> Step {
        Step::Bicyclic(self)
    }

    fn algorithm(&self) -> Method {
        Method::Bicyclic
    }

    fn product_summary(&self) -> &'static str {
        "tiles of the matrices are rotated and multiplied entry by entry"
    }

    fn product_memory(&self, product: &Product, schedule: &Schedule) -> Result<u64> {
        let params = Ring::of(&schedule.parameters)?.params;
        let limbs = params.top_level() + 1;
        Ok(self
            .tiling
            .bytes(&product.lens, params.degree(), limbs, schedule.keys.len()))
    }

    fn product_keys(&self, product: &Product, parameters: &Parameters) -> Result<Vec<Key>> {
        let ring = Ring::of(parameters)?;
        let rotations = self
            .chain(product, &ring)?
            .rotations(&product.encrypted())
            .into_iter();
        let keys =
            rotations.map(|steps| Key::Automorphism(ring.cube.shift(steps as isize).exponent()));
        Ok(keys
            .chain(product.relinearises().then_some(Key::Relinearisation))
            .collect())
    }

    fn check(
        &self,
        product: &Product,
        parameters: &Parameters,
        _: &[Layout],
    ) -> Result<(Vec<Layout>, f64)> {
        let ring = Ring::of(parameters)?;
        let (params, limbs) = (&ring.params, ring.params.top_level() + 1);
        limits::check(
            "the ring degree",
            params.degree() as u64,
            LARGEST_DEGREE as u64,
        )?;
        limits::check("the number of primes", limbs as u64, MOST_LIMBS as u64)?;
        limits::check(
            "the number of special primes",
            params.special().len() as u64,
            1,
        )?;
        let (chain, keys) = (
            self.chain(product, &ring)?,
            self.product_keys(product, parameters)?.len(),
        );
        limits::check(
            "the number of keys",
            keys as u64,
            (MOST_KEYS * params.special().len()) as u64,
        )?;
        product.interface.limits.check_memory(self.tiling.bytes(
            &product.lens,
            params.degree(),
            limbs,
            keys,
        ))?;

        let (bias, model) = (
            product.largest_bias,
            ring.model(product.interface.hide_plain),
        );
        let estimate = Estimate::new(model, &chain, &product.factor_bounds(), bias)?;
        let holds = |prime: u64| 2.0 * product.largest_number() < prime as f64;
        let is_real = ring.plain_modulus.is_none() && product.tolerance.is_some();
        let values_fit = is_real && estimate.values_fit(&self.scales);
        let scale = self.result_scale().unwrap_or(1.0);
        let bound = self
            .error_bound(product, &estimate, ring.plain_modulus, self.kept_bits)
            .filter(|_| ring.plain_modulus.is_none_or(holds))
            .map_or_else(
                || overflow::bound_of_any_value(&ring, scale, values_fit),
                Ok,
            )?;
        Ok((self.layouts(product, &chain), bound))
    }

    fn prepare_product(&self, product: &Product, plain: &mut Values) -> Result<Box<dyn Prepared>> {
        Ok(Box::new(PreparedChain::new(self, product, plain)?))
    }
}

impl fmt::Display for BicyclicProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [mask_bits, body_bits] = self.kept_bits;
        write!(f, "{}, keeping {mask_bits} + {body_bits} bits", self.tiling)
    }
}
