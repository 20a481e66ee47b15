//! What a plan stores of this step, and what follows from that.

use std::fmt;

use cipherblas_base::{Result, limits};
use cipherblas_formula::problem::Problem;
use cipherblas_rlwe::slots::noise::Model;
use serde::{Deserialize, Serialize};

use super::choices::LayoutChoices;
use super::levels::Levels;
use super::lower;
use super::program::Program;
use crate::family::slots::Ring;
use crate::step::operation::unsuited;

pub const LARGEST_DEGREE: usize = 32768;

pub const MOST_LIMBS: usize = 28;

/// Plain factors that are the same in all slots stay below 2^50.
pub const MOST_PRECISION: i32 = 46;

/// The program follows from these, by rules that are therefore part of the file format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TensorProgram {
    pub choices: Vec<u8>,
    /// Under CKKS, the bits by which each factor is larger than its noise.
    pub precision: i32,
    pub kept_bits: [u32; 2],
}

impl TensorProgram {
    pub fn program(&self, problem: &Problem, ring: &Ring) -> Result<Program> {
        let params = &ring.params;
        let choices = LayoutChoices::of(problem, ring.cube.slots());
        limits::check(
            "the ring degree",
            params.degree() as u64,
            LARGEST_DEGREE as u64,
        )?;
        limits::check(
            "the number of primes",
            params.chain().len() as u64,
            MOST_LIMBS as u64,
        )?;
        let sound = choices.admit(&self.choices)
            && (0..=MOST_PRECISION).contains(&self.precision)
            && params.degree() >= 2048
            && ring
                .plain_modulus
                .is_none_or(|prime| prime % (2 * params.degree() as u64) == 1)
            && ring.plain_modulus.is_some() == problem.tolerance().is_none();
        let levels = Levels::with_primes(problem, params.degree(), self.precision, &params.chain());
        let program = sound
            .then(|| lower::lower(problem, &choices, &self.choices, levels))
            .flatten();
        program
            .filter(|program| params.special().len() == usize::from(program.key_count() > 0))
            .ok_or_else(unsuited)
    }
}

/// The model at each depth.
pub fn models(ring: &Ring) -> Vec<Model> {
    (0..=ring.params.top_level())
        .rev()
        .map(|level| Model::new(&ring.params, level))
        .collect()
}

impl fmt::Display for TensorProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [mask_bits, body_bits] = self.kept_bits;
        write!(f, "keeping {mask_bits} + {body_bits} bits")
    }
}
