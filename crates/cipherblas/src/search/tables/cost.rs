//! Estimated seconds for a program.

use super::instruction::{Instruction, Kind, Program, Side};
use super::memory::plaintexts;
use crate::search::prices::Prices;

/// The whole job in this many `passes`. `prices` has those at each depth.
pub(super) fn job(program: &Program, prices: &[Prices], passes: usize, exact: bool) -> f64 {
    let each = |instruction: &Instruction| {
        let price = &prices[instruction.depth];
        let count = instruction.ciphertexts();
        let work = match &instruction.kind {
            Kind::Input => count * price.input,
            Kind::Add(_, Side::Plain(_)) => count * (price.transform + 5.0 * price.pass),
            Kind::Add(..) | Kind::Multiply(..) => count * 4.0 * price.pass,
            Kind::Windows(..) => 0.0,
            Kind::Rescale(_) => {
                count * 2.0 * (prices[instruction.depth - 1].transform + 3.0 * price.pass)
            }
            Kind::Product(left, side, rotations) => {
                let [babies, giants] = rotations.steps().map(|steps| steps as f64);
                let sources = program.instructions[left.node].ciphertexts();
                let (term, loads, finish) = match side {
                    Side::Plain(plain) if plain.is_scalar => (2.0 * price.term, 0.0, 0.0),
                    Side::Plain(_) => (
                        2.0 * price.term,
                        plaintexts(instruction) * price.product[0],
                        0.0,
                    ),
                    Side::Secret(right) => {
                        let both = sources + program.instructions[right.node].ciphertexts();
                        let widening = if exact { price.widening } else { 0.0 };
                        let term = price.term * if exact { 9.0 } else { 4.0 };
                        (
                            term,
                            both * 2.0 * (price.pass + widening),
                            price.giant + 6.0 * widening,
                        )
                    }
                };
                let switches = sources * (babies - 1.0)
                    + count * (giants - 1.0 + rotations.folds.len() as f64);
                count * (instruction.terms() * term + giants * (6.0 * price.pass + finish))
                    + loads
                    + switches * price.giant
            }
        };
        work * if instruction.varies() {
            passes as f64
        } else {
            1.0
        } + plaintexts(instruction) * prices[0].constant
    };
    let output = |&result: &usize| {
        let table = &program.instructions[result];
        table.ciphertexts() * prices[table.depth].output
    };
    program.instructions.iter().map(each).sum::<f64>()
        + passes as f64 * program.results.iter().map(output).sum::<f64>()
        + program.key_count() as f64 * prices[0].key
}
