//! A chain of bicyclic products as a step, with its bias and the shrinking of its result.

mod draft;
mod prepared;
mod search;
mod tiling;

use std::fmt;

use cipherblas_base::limits;
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe_matmul::bicyclic::{Chain, Cycle, Estimate};
use prepared::PreparedChain;
pub(super) use search::propose;
use serde::{Deserialize, Serialize};
use tiling::Tiling;

use super::links::Links;
use super::wiring::bias_rounding;
use super::{Method, Operation, Prepared};
use crate::family::slots::{Ring, tile_copy};
use crate::planner::check_memory;
use crate::problem::Problem;
use crate::schedule::{Key, Layout, Parameters};
use crate::values::Values;
use crate::{Error, Result};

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
    fn chain(&self, links: &Links, ring: &Ring) -> Result<Chain> {
        let degree = ring.params.degree();
        limits::check("the number of factors", links.runs.len() as u64, MOST_LINKS as u64)?;
        if self.tiling.sizes.len() != links.lens.len()
            || links.batch > 1
            || ring.plain_modulus.is_some_and(|prime| prime % (2 * degree as u64) != 1)
        {
            return Err(Error::Invalid("a step does not compute the plan's formula".into()));
        }
        let cycle = if ring.plain_modulus.is_some() { Cycle::bfv } else { Cycle::ckks };
        self.tiling.chain(cycle(degree / 2)?)
    }

    /// `None` if nothing can be promised.
    fn error_bound(
        &self,
        problem: &Problem,
        estimate: &Estimate,
        plain_modulus: Option<u64>,
        kept_bits: [u32; 2],
    ) -> Option<f64> {
        match (plain_modulus, problem.statement.tolerance) {
            (None, Some(_)) => {
                Some(estimate.real_bound(&self.scales, kept_bits)? + bias_rounding(problem))
            }
            (Some(prime), None) => {
                (self.scales.is_empty() && estimate.is_exact(prime, kept_bits)).then_some(0.0)
            }
            _ => None,
        }
    }

    fn result_scale(&self) -> Option<f64> {
        self.scales.iter().copied().reduce(|product, scale| product * scale)
    }

    /// Of each encrypted operand, and then of the result.
    fn layouts(&self, problem: &Problem, links: &Links, chain: &Chain) -> Vec<Layout> {
        let input = |operand: usize| {
            let factors = links.runs.iter().map(|run| problem.affine.factors[run.start]);
            let uses = factors.enumerate().filter(|(_, factor)| factor.operand == operand);
            let copies = uses.map(|(at, factor)| {
                let tile = chain.tiles()[at];
                tile_copy(
                    if factor.transposed { tile.t() } else { tile },
                    self.scales.get(at).copied(),
                )
            });
            Layout::Tiles { copies: copies.collect(), kept_bits: None }
        };
        let copies = vec![tile_copy(chain.result(), self.result_scale())];
        let result = Layout::Tiles { copies, kept_bits: Some(self.kept_bits) };
        problem.encrypted_operands().map(input).chain([result]).collect()
    }
}

impl Operation for BicyclicProduct {
    fn method(&self) -> Method {
        Method::Bicyclic
    }

    fn keys(&self, problem: &Problem, parameters: &Parameters) -> Result<Vec<Key>> {
        let (links, ring) = (Links::of(problem), Ring::of(parameters)?);
        let rotations = self.chain(&links, &ring)?.rotations(&links.encrypted()).into_iter();
        let keys =
            rotations.map(|steps| Key::Automorphism(ring.cube.shift(steps as isize).exponent()));
        Ok(keys.chain(links.relinearises().then_some(Key::Relinearisation)).collect())
    }

    fn audit(
        &self,
        problem: &Problem,
        parameters: &Parameters,
        values: &[Layout],
    ) -> Result<(Layout, f64)> {
        let (links, ring) = (Links::of(problem), Ring::of(parameters)?);
        let (params, limbs) = (&ring.params, ring.params.top_level() + 1);
        limits::check("the ring degree", params.degree() as u64, LARGEST_DEGREE as u64)?;
        limits::check("the number of primes", limbs as u64, MOST_LIMBS as u64)?;
        limits::check("the number of special primes", params.special().len() as u64, 1)?;
        let (chain, keys) = (self.chain(&links, &ring)?, self.keys(problem, parameters)?.len());
        limits::check(
            "the number of keys",
            keys as u64,
            (MOST_KEYS * params.special().len()) as u64,
        )?;
        check_memory(self.tiling.bytes(&links.lens, params.degree(), limbs, keys))?;

        let bias = problem.affine.bias.magnitude;
        let estimate = Estimate::new(Model::new(params, limbs), &chain, &links.bounds, bias)?;
        let holds = |prime: u64| 2.0 * links.largest_number(problem) < prime as f64;
        let bound = self
            .error_bound(problem, &estimate, ring.plain_modulus, self.kept_bits)
            .filter(|_| ring.plain_modulus.is_none_or(holds))
            .ok_or_else(|| Error::Invalid("a step could overflow its modulus".into()))?;
        match self.layouts(problem, &links, &chain).split_last() {
            Some((result, inputs)) if inputs == values => Ok((result.clone(), bound)),
            _ => Err(Error::Invalid("a step cannot read its input".into())),
        }
    }

    fn prepare(&self, plain: &Values) -> Result<Box<dyn Prepared>> {
        Ok(Box::new(PreparedChain::new(self, plain)?))
    }
}

impl fmt::Display for BicyclicProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [mask_bits, body_bits] = self.kept_bits;
        write!(f, "{}, keeping {mask_bits} + {body_bits} bits", self.tiling)
    }
}
