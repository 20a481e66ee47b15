//! Turns instructions into ops.

use cipherblas_ir::{self as ir, KeptBits, Layout};
use cipherblas_program::family::slots::copy_of;
use cipherblas_program::operation::Operation;
use cipherblas_program::ops::tables::add::Add;
use cipherblas_program::ops::tables::add_plain::AddPlain;
use cipherblas_program::ops::tables::expand::Expand;
use cipherblas_program::ops::tables::gather::Gather;
use cipherblas_program::ops::tables::mask::Mask;
use cipherblas_program::ops::tables::multiply::Multiply;
use cipherblas_program::ops::tables::multiply_plain::MultiplyPlain;
use cipherblas_program::ops::tables::rescale::Rescale;
use cipherblas_program::ops::tables::scale::Scale;
use cipherblas_program::ops::tables::sum::Sum;
use cipherblas_program::ops::tables::windows::Windows;
use cipherblas_program::ops::tables::{Diagonals, Placement};

use super::instruction::{Instruction, Kind, Program, Side};
use crate::problem::Problem;
use crate::renumbering::Renumbering;

impl Program {
    /// The ops up to the result's matrix.
    pub(crate) fn ops(&self, problem: &Problem, numbers: &Renumbering) -> Vec<ir::Op> {
        let inputs = problem.inputs.len();
        let mut copies = vec![0; inputs];
        let mut ops = Vec::new();
        for instruction in &self.instructions {
            if let Some(input) = problem
                .inputs
                .iter()
                .position(|&node| node == instruction.node)
                && let Kind::Input = instruction.kind
            {
                ops.push(
                    Expand {
                        copy: copies[input],
                    }
                    .on([input]),
                );
                copies[input] += 1;
            } else {
                ops.push(self.op(instruction, inputs, numbers));
            }
        }
        ops.push(Gather { target: 0 }.on([inputs + self.result.node]));
        ops
    }

    fn op(&self, instruction: &Instruction, inputs: usize, numbers: &Renumbering) -> ir::Op {
        let args = Vec::from_iter(instruction.reads().iter().map(|read| inputs + read.node));
        let placement = Placement {
            node: numbers.node(instruction.node),
            spans: instruction.spans.clone(),
        };
        match instruction.kind {
            Kind::Input => unreachable!("every input is an encrypted operand"),
            Kind::Add(_, Side::Secret(_)) => Add(placement).on(args),
            Kind::Add(_, Side::Plain(ref plain)) => AddPlain {
                placement,
                padded: plain.labels,
            }
            .on(args),
            Kind::Windows(_) => Windows(placement).on(args),
            Kind::Multiply(_, by) => Scale {
                placement,
                by,
                scale: instruction.scale,
            }
            .on(args),
            Kind::Rescale(_) => Rescale.on(args),
            Kind::Product(_, Side::Secret(_), _) => Multiply(placement).on(args),
            Kind::Product(ref left, Side::Plain(ref plain), ref rotations) => {
                let scale = plain.scale;
                if self.instructions[left.node].node == instruction.node {
                    return Mask {
                        axes: plain.labels,
                        scale,
                    }
                    .on(args);
                }
                if plain.is_ones {
                    return Sum(placement).on(args);
                }
                let split = rotations.babies.end;
                let diagonals = rotations.sharing.map(|[summed, kept]| Diagonals {
                    summed,
                    kept,
                    split,
                });
                MultiplyPlain {
                    placement,
                    scale,
                    diagonals,
                }
                .on(args)
            }
        }
    }

    /// Version 1 states a result at the top level, with its scale times the primes that were divided
    /// out. Its bytes are fractions of the modulus, so they read alike at its own level.
    pub(crate) fn result_layout(&self, problem: &Problem, kept_bits: KeptBits) -> Layout {
        let last = &self.instructions[self.result.node];
        Layout::Tensor {
            copies: vec![copy_of(&self.spans, &problem.shape, last.scale)],
            exact: problem.is_exact(),
            depth: last.depth,
            kept_bits: Some(kept_bits),
        }
    }
}
