//! Any formula as a step, on tables of ciphertexts whose slots are cut into fields of bits.
//!
//! Each axis of a value has a [field](crate::schedule::Span), and the value repeats along all other bits. So
//! elementwise operations and broadcasting need no rotations. An axis that is summed over takes the
//! bits above all others, where rotating and adding leaves the sum in every slot, with no junk to
//! mask. Layouts are handed down from the result, and the client encrypts each operand in those
//! that reach it. The tiles are those of Aharoni et al., *HeLayers*.

mod cost;
mod knobs;
mod levels;
mod lower;
mod noise;
mod prepared;
mod program;
mod search;
mod tables;
#[cfg(test)]
mod tests;

use std::fmt;

use cipherblas_base::limits;
use cipherblas_rlwe::slots::noise::Model;
use knobs::Knobs;
use levels::Levels;
use prepared::PreparedProgram;
use program::{Kind, Program};
pub(super) use search::propose;
use serde::{Deserialize, Serialize};

use super::{Method, Operation, Prepared, overflow, result_after, unsuited};
use crate::Result;
use crate::family::slots::Ring;
use crate::problem::Problem;
use crate::schedule::{Key, Layout, Parameters, Schedule};
use crate::stored::encode;
use crate::values::Values;

const LARGEST_DEGREE: usize = 32768;
const MOST_LIMBS: usize = 28;
/// Plain factors that are the same in all slots stay below 2^50.
const MOST_PRECISION: i32 = 46;

/// The program follows from these, by rules that are therefore part of the file format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TensorProgram {
    knobs: Vec<u8>,
    /// Under CKKS, the bits by which each factor is larger than its noise.
    precision: i32,
    kept_bits: [u32; 2],
}

impl TensorProgram {
    fn program(&self, problem: &Problem, ring: &Ring) -> Result<Program> {
        let (params, knobs) = (&ring.params, Knobs::of(problem, ring.cube.slots()));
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
        let sound = knobs.admit(&self.knobs)
            && (0..=MOST_PRECISION).contains(&self.precision)
            && params.degree() >= 2048
            && ring
                .plain_modulus
                .is_none_or(|prime| prime % (2 * params.degree() as u64) == 1)
            && ring.plain_modulus.is_some() == problem.tolerance().is_none();
        let levels = Levels::given(problem, params.degree(), self.precision, &params.chain());
        let program = sound
            .then(|| lower::lower(problem, (&knobs, &self.knobs), levels))
            .flatten();
        program
            .filter(|program| params.special().len() == usize::from(program.key_count() > 0))
            .ok_or_else(unsuited)
    }
}

/// The model at each depth.
fn models(ring: &Ring) -> Vec<Model> {
    (0..=ring.params.top_level())
        .rev()
        .map(|level| Model::new(&ring.params, level))
        .collect()
}

impl Operation for TensorProgram {
    fn method(&self) -> Method {
        Method::Tensor
    }

    fn derived(&self, problem: &Problem, parameters: &Parameters) -> Result<Vec<u8>> {
        let program = self.program(problem, &Ring::of(parameters)?)?;
        let instructions = program.instructions.iter().map(|instruction| {
            let reads = Vec::from_iter(instruction.reads().map(|read| (read.node, &read.axes)));
            let (kind, turns) = match &instruction.kind {
                Kind::Input => ("input", None),
                Kind::Add(..) => ("add", None),
                Kind::Product(.., turns) => (
                    "product",
                    Some([&turns.babies, &turns.giants, &turns.folds]),
                ),
                Kind::Windows(..) => ("windows", None),
                Kind::Multiply { .. } => ("multiply", None),
                Kind::Rescale(_) => ("rescale", None),
            };
            (
                kind,
                reads,
                turns,
                &instruction.spans,
                instruction.depth,
                instruction.scale,
            )
        });
        encode(&Vec::from_iter(instructions))
    }

    fn keys(&self, problem: &Problem, parameters: &Parameters) -> Result<Vec<Key>> {
        let ring = Ring::of(parameters)?;
        Ok(self.program(problem, &ring)?.keys(ring.cube))
    }

    /// It takes any number of rows, in blocks, but no other columns than the declared ones.
    fn adapt(&self, problem: &mut Problem) {
        let interface = &mut problem.interface;
        interface
            .free
            .retain(|free| interface.folding.0[0] == [free.result]);
    }

    fn audit(
        &self,
        problem: &Problem,
        parameters: &Parameters,
        values: &[Layout],
    ) -> Result<(Layout, f64)> {
        let ring = Ring::of(parameters)?;
        let program = self.program(problem, &ring)?;
        problem.interface.limits.check_memory(cost::bytes(
            &program,
            ring.params.degree(),
            ring.params.chain().len(),
        ))?;
        let noise = noise::Noise::of(problem, &program, &models(&ring), ring.plain_modulus);
        let values_fit = noise.values_fit() && ring.plain_modulus.is_none();
        let wrapped = || overflow::bound_of_any_value(&ring, program.stored_scale(), values_fit);
        let bound = noise.bound(self.kept_bits).map_or_else(wrapped, Ok)?;
        Ok((
            result_after(program.layouts(problem, self.kept_bits), values)?,
            bound,
        ))
    }

    fn summary(&self) -> &'static str {
        "the formula runs step by step on thousands of values at a time"
    }

    fn memory(&self, problem: &Problem, schedule: &Schedule) -> Result<u64> {
        let ring = Ring::of(&schedule.parameters)?;
        let program = self.program(problem, &ring)?;
        Ok(cost::bytes(
            &program,
            ring.params.degree(),
            ring.params.chain().len(),
        ))
    }

    fn describe(&self, problem: &Problem, parameters: &Parameters) -> String {
        let program = Ring::of(parameters).and_then(|ring| self.program(problem, &ring));
        program.map_or_else(
            |error| error.to_string(),
            |program| format!("{program}, {self}"),
        )
    }

    fn prepare(&self, plain: &mut Values) -> Result<Box<dyn Prepared>> {
        let ring = Ring::of(&plain.plan.schedule().parameters)?;
        let program = self.program(plain.plan.problem(), &ring)?;
        Ok(Box::new(PreparedProgram::new(
            program,
            ring.engine()?,
            plain,
        )?))
    }
}

impl fmt::Display for TensorProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [mask_bits, body_bits] = self.kept_bits;
        write!(f, "keeping {mask_bits} + {body_bits} bits")
    }
}
