//! Estimated seconds and memory for a program.

use super::program::{Instruction, Kind, Program, Side};
use crate::method::prices::Prices;

/// The plaintexts of an instruction, if they are polynomials.
fn plaintexts(of: &Instruction) -> f64 {
    match (of.side(), &of.kind) {
        (Some(Side::Plain(plain)), Kind::Product(.., turns)) if !plain.is_scalar => {
            of.count(plain.labels) * turns.steps().iter().product::<usize>() as f64
        }
        (Some(Side::Plain(plain)), Kind::Add(..)) => of.count(plain.labels),
        _ => 0.0,
    }
}

/// The whole job in this many `passes`. `prices` has those at each depth.
pub(super) fn job(program: &Program, prices: &[Prices], passes: usize, exact: bool) -> f64 {
    let each = |of: &Instruction| {
        let (price, count) = (&prices[of.depth], of.ciphertexts());
        let work = match &of.kind {
            Kind::Input => count * price.input,
            Kind::Add(_, Side::Plain(_)) => count * (price.transform + 5.0 * price.pass),
            Kind::Add(..) | Kind::Multiply { .. } => count * 4.0 * price.pass,
            Kind::Windows(..) => 0.0,
            Kind::Rescale(_) => count * 2.0 * (prices[of.depth - 1].transform + 3.0 * price.pass),
            Kind::Product(left, side, turns) => {
                let [babies, giants] = turns.steps().map(|steps| steps as f64);
                let sources = program.instructions[left.node].ciphertexts();
                let (term, loads, finish) = match side {
                    Side::Plain(plain) if plain.is_scalar => (2.0 * price.term, 0.0, 0.0),
                    Side::Plain(_) => (2.0 * price.term, plaintexts(of) * price.product[0], 0.0),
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
                let switches =
                    sources * (babies - 1.0) + count * (giants - 1.0 + turns.folds.len() as f64);
                count * (of.terms() * term + giants * (6.0 * price.pass + finish))
                    + loads
                    + switches * price.giant
            }
        };
        work * if of.varies() { passes as f64 } else { 1.0 } + plaintexts(of) * prices[0].constant
    };
    program.instructions.iter().map(each).sum::<f64>()
        + passes as f64 * program.last().ciphertexts() * prices[0].output
        + program.key_count() as f64 * prices[0].key
}

/// The keys, the plaintexts, and the tables that are alive at once in one pass.
pub(super) fn bytes(program: &Program, degree: usize, limbs: usize) -> u64 {
    let table = |of: &Instruction| match of.kind {
        Kind::Windows(..) => 0.0,
        _ => 2.0 * of.ciphertexts() * (limbs - of.depth) as f64,
    };
    let (mut ending, last_uses) = (vec![0.0; program.instructions.len()], program.last_uses());
    let (mut alive, mut peak, mut kept) = (0.0, 0.0, 0.0);
    for (at, of) in program.instructions.iter().enumerate() {
        let working = match &of.kind {
            Kind::Product(left, _, turns) => {
                let [babies, giants] = turns.steps().map(|steps| steps as f64);
                babies * table(&program.instructions[left.node]) + giants * table(of)
            }
            _ => 0.0,
        };
        alive += table(of);
        peak = f64::max(peak, alive + working);
        alive -= ending[at];
        ending
            .get_mut(last_uses[at])
            .into_iter()
            .for_each(|freed| *freed += table(of));
        let numbers = if let Some(Side::Plain(plain)) = of.side() {
            of.count(plain.labels)
        } else {
            0.0
        };
        kept += plaintexts(of)
            * if let Kind::Add(..) = of.kind {
                1.0
            } else {
                limbs as f64
            };
        kept += (numbers + 4.0 * of.ciphertexts() * of.terms().sqrt()) / degree as f64;
    }
    let keys = (2 * program.key_count() * limbs * (limbs + 1)) as f64;
    ((peak + kept + keys) * (degree * size_of::<f64>()) as f64) as u64
}
