//! A digest of all that this crate derives from a plan's bytes.

use cipherblas_base::{Fingerprint, Result};
use cipherblas_formula::graph::{Op, volume};
use cipherblas_formula::limits::Limits;
use cipherblas_ir::{self as ir, encode};

use crate::product::Product;
use crate::program::{Derived, Form};
#[cfg(feature = "rlwe")]
use crate::tensor::{Kind, Program};

/// A hash of the layouts, the step, and the numbers that the client multiplies by before it encrypts
/// and after it decrypts. Tests hold stored plans to the digests that their release gave them.
///
/// # Errors
///
/// It refuses bytes that are no plan of version 1.
pub fn digest(bytes: &[u8]) -> Result<Fingerprint> {
    let derived = Derived::new(bytes, Limits::default())?;
    let problem = &derived.problem;
    let interface = derived.interface();

    let mut bytes = encode(&derived.schedule)?;
    bytes.extend(match &derived.form {
        Form::Product(product) => product_bytes(product)?,
        #[cfg(feature = "rlwe")]
        Form::Tensor(program) => tensor_bytes(program)?,
    });
    for (&node, reading) in problem.inputs.iter().zip(&interface.readings) {
        if let Op::Operand(operand, form) = &problem.graph[node].op {
            let window = reading
                .window
                .map(|window| [window.kernel, window.stride, window.padding]);
            let multipliers = (form.scales.as_ref().map(ir::Scales::from), form.unit);
            bytes.extend(encode(&(operand, multipliers, window, &reading.folding.0))?);
        }
    }
    let unit = problem.fixed_point.as_ref().map(|(unit, _)| unit);
    let multipliers = (interface.factor, &problem.exponents, unit);
    bytes.extend(encode(&(
        multipliers,
        &problem.shape,
        &interface.folding.0,
    ))?);
    Ok(Fingerprint::of(&bytes))
}

fn product_bytes(product: &Product) -> Result<Vec<u8>> {
    let first = &product.chains[0];
    let mut lens = first.matrix_lens();
    lens[1] = product
        .chains
        .iter()
        .map(|chain| chain.matrix_lens()[1])
        .sum();
    encode(&(
        lens,
        volume(&first.lens, first.batch) as usize,
        &product.uses,
    ))
}

#[cfg(feature = "rlwe")]
fn tensor_bytes(program: &Program) -> Result<Vec<u8>> {
    let instructions = program.instructions.iter().map(|instruction| {
        let reads = Vec::from_iter(
            instruction
                .reads()
                .into_iter()
                .map(|read| (read.node, &read.axes)),
        );
        let (kind, rotations) = match &instruction.kind {
            Kind::Input => ("input", None),
            Kind::Add(..) => ("add", None),
            Kind::Product(.., bits) => ("product", Some([&bits.babies, &bits.giants, &bits.folds])),
            Kind::Windows(_) => ("windows", None),
            Kind::Multiply(..) => ("multiply", None),
            Kind::Rescale(_) => ("rescale", None),
        };
        (
            kind,
            reads,
            rotations,
            &instruction.spans,
            instruction.depth,
            instruction.scale,
        )
    });
    encode(&Vec::from_iter(instructions))
}
