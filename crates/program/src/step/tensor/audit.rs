//! Checks the step against its problem, derives its bound, and prepares it.

use cipherblas_base::Result;
use cipherblas_formula::problem::Problem;
use cipherblas_formula::values::Values;

use super::memory::working_bytes;
use super::noise;
use super::prepared::PreparedProgram;
use super::program::Kind;
use super::settings::{TensorProgram, models};
use crate::family::slots::Ring;
use crate::layout::Layout;
use crate::method::Method;
use crate::parameters::{Key, Parameters};
use crate::step::operation::{Context, Operation, Prepared, result_after};
use crate::step::overflow;
use crate::stored::encode;

impl Operation for TensorProgram {
    fn method(&self) -> Method {
        Method::Tensor
    }

    fn derived(&self, problem: &Problem, parameters: &Parameters) -> Result<Vec<u8>> {
        let program = self.program(problem, &Ring::of(parameters)?)?;
        let instructions = program.instructions.iter().map(|instruction| {
            let reads = Vec::from_iter(instruction.reads().map(|read| (read.node, &read.axes)));
            let (kind, rotation_bits) = match &instruction.kind {
                Kind::Input => ("input", None),
                Kind::Add(..) => ("add", None),
                Kind::Product(.., rotation_bits) => (
                    "product",
                    Some([
                        &rotation_bits.babies,
                        &rotation_bits.giants,
                        &rotation_bits.folds,
                    ]),
                ),
                Kind::Windows(..) => ("windows", None),
                Kind::Multiply { .. } => ("multiply", None),
                Kind::Rescale(_) => ("rescale", None),
            };
            (
                kind,
                reads,
                rotation_bits,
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
        problem.interface.limits.check_memory(working_bytes(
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

    fn memory(&self, context: Context) -> Result<u64> {
        let ring = Ring::of(context.parameters)?;
        let program = self.program(context.problem, &ring)?;
        Ok(working_bytes(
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

    fn prepare(&self, context: Context, plain: &mut Values) -> Result<Box<dyn Prepared>> {
        let ring = Ring::of(context.parameters)?;
        let program = self.program(context.problem, &ring)?;
        Ok(Box::new(PreparedProgram::new(
            program,
            ring.engine()?,
            context,
            plain,
        )?))
    }
}
