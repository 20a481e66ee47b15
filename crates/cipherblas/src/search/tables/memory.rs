//! The memory that a program takes, by estimate.

use super::instruction::{Instruction, Kind, Program, Side};
use crate::search::prices::Widths;

/// The plaintexts of an instruction, if they are polynomials.
pub fn plaintexts(instruction: &Instruction) -> f64 {
    match (instruction.side(), &instruction.kind) {
        (Some(Side::Plain(plain)), Kind::Product(.., rotations)) if !plain.is_scalar => {
            instruction.count(plain.labels) * rotations.steps().iter().product::<usize>() as f64
        }
        (Some(Side::Plain(plain)), Kind::Add(..)) => instruction.count(plain.labels),
        _ => 0.0,
    }
}

/// The keys, the plaintexts, and the tables that are alive at once in one pass.
pub fn working_bytes(program: &Program, degree: usize, widths: Widths) -> u64 {
    let limbs = widths.limbs;
    let table = |instruction: &Instruction| match instruction.kind {
        Kind::Windows(..) => 0.0,
        _ => 2.0 * instruction.ciphertexts() * (limbs - instruction.depth) as f64,
    };
    let mut ending = vec![0.0; program.instructions.len()];
    let last_uses = program.last_uses();
    let mut alive = 0.0;
    let mut peak = 0.0;
    let mut kept = 0.0;
    for (at, instruction) in program.instructions.iter().enumerate() {
        let working = match &instruction.kind {
            Kind::Product(left, _, rotations) => {
                let [babies, giants] = rotations.steps().map(|steps| steps as f64);
                babies * table(&program.instructions[left.node]) + giants * table(instruction)
            }
            _ => 0.0,
        };
        alive += table(instruction);
        peak = f64::max(peak, alive + working);
        alive -= ending[at];
        ending
            .get_mut(last_uses[at])
            .into_iter()
            .for_each(|freed| *freed += table(instruction));
        let numbers = if let Some(Side::Plain(plain)) = instruction.side() {
            instruction.count(plain.labels)
        } else {
            0.0
        };
        kept += plaintexts(instruction)
            * if let Kind::Add(..) = instruction.kind {
                1.0
            } else {
                limbs as f64
            };
        kept += (numbers + 4.0 * instruction.ciphertexts() * instruction.terms().sqrt())
            / degree as f64;
    }
    let keys = (2 * program.key_count() * widths.digits() * (limbs + widths.specials)) as f64;
    ((peak + kept + keys) * (degree * size_of::<f64>()) as f64) as u64
}
