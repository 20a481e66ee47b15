//! Turns instructions into ops.

use cipherblas_formula::interface::{Folding, InputMap};
use cipherblas_formula::source::Source;
use cipherblas_ir::{self as ir, Layout};
use cipherblas_program::family::slots::{copy_of, folding};
use cipherblas_program::operation::Operation;
use cipherblas_program::ops::tables::Placement;
use cipherblas_program::ops::tables::add::Add;
use cipherblas_program::ops::tables::add_plain::AddPlain;
use cipherblas_program::ops::tables::expand::Expand;
use cipherblas_program::ops::tables::gather::Gather;
use cipherblas_program::ops::tables::mask::Mask;
use cipherblas_program::ops::tables::multiply::Multiply;
use cipherblas_program::ops::tables::multiply_plain::MultiplyPlain;
use cipherblas_program::ops::tables::rescale::Rescale;
use cipherblas_program::ops::tables::scale::Scale;
use cipherblas_program::ops::tables::shift::Shift;
use cipherblas_program::ops::tables::sum::Sum;
use cipherblas_program::ops::tables::windows::Windows;

use super::instruction::{Instruction, Kind, Program, Side};
use super::lower::free_axis;
use crate::search::ops::Ops;

/// The ops up to each result's matrix.
pub(super) fn ops(source: &Source, program: &Program) -> Ops {
    let mut free = source.free.clone();
    free.retain(|own| Some(own.result) == free_axis(source));
    let as_input = |node| InputMap::new(&source.graph, node, Folding::default());
    let mut maps = Vec::from_iter(source.computed_nodes().into_iter().filter_map(as_input));
    maps.sort_by_key(|map| map.operand);

    // An operand is encrypted once for each instruction that reads it.
    let mut copies = vec![Vec::new(); maps.len()];
    let mut ops = Vec::new();
    for instruction in &program.instructions {
        let input = maps.iter().position(|map| map.node == instruction.node);
        if let (Kind::Input, Some(input)) = (&instruction.kind, input) {
            ops.push(
                Expand {
                    copy: copies[input].len(),
                }
                .on([input]),
            );
            copies[input].push(copy_of(
                &instruction.spans,
                &instruction.lens,
                instruction.scale,
            ));
        } else {
            ops.push(op(program, instruction, maps.len()));
        }
    }
    let mut results = Vec::new();
    for (target, table) in program.results.iter().enumerate() {
        results.push(maps.len() + ops.len());
        ops.push(Gather { target }.on([maps.len() + table]));
    }

    let input = |(mut map, copies): (InputMap, _)| {
        let own = free.iter().find(|free| free.operand == map.operand);
        map.folding = folding(map.shape.len(), own.map(|free| free.axis));
        map.stored(Layout::Tensor {
            copies,
            exact: source.computes_integers(),
            depth: 0,
            kept_bits: None,
        })
    };
    Ops {
        inputs: maps.into_iter().zip(copies).map(input).collect(),
        free: free.iter().map(Into::into).collect(),
        ops,
        results,
    }
}

/// The values of instructions come after those of this many `inputs`.
fn op(program: &Program, instruction: &Instruction, inputs: usize) -> ir::Op {
    let args = Vec::from_iter(instruction.reads().map(|read| inputs + read.node));
    let placement = Placement {
        node: instruction.node,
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
            let from = &program.instructions[left.node];
            let shifted = (0..instruction.rank)
                .find(|&axis| from.spans.get(axis) != Some(&instruction.spans[axis]));
            if let Some(axis) = shifted.filter(|_| from.node == instruction.node) {
                Shift {
                    axis,
                    to: instruction.spans[axis].shift,
                    split: rotations.giants.start,
                    scale,
                }
                .on(args)
            } else if from.node == instruction.node {
                Mask {
                    axes: plain.labels,
                    scale,
                }
                .on(args)
            } else if plain.view.is_none() {
                Sum(placement).on(args)
            } else {
                MultiplyPlain {
                    placement,
                    scale,
                    diagonals: rotations.diagonals,
                }
                .on(args)
            }
        }
    }
}
