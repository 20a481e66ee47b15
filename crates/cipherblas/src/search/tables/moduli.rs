//! The primes that a program needs.

use cipherblas_formula::magnitude::NORM_SLACK;
use cipherblas_ir::{KeptBits, WIDEST_PRIME};
use cipherblas_program::ops::tables::{ExactFactor, exact_fresh, exact_product};
use cipherblas_rlwe::slots::noise::Model;

use super::instruction::{Kind, Plain, Program, Side};
use super::levels::{bits, nominal_prime};
use crate::search::prices::Prices;
use crate::search::primes::Moduli;
use crate::search::rings::Budget;

/// A value's modulus has this many bits more than the value: one for its sign, and two for the
/// rounding of both to whole bits.
const HEADROOM_BITS: i32 = 3;

/// A special prime that is this much wider than any other keeps the keys' errors near a rounding.
const SPECIAL_MARGIN: u32 = 3;

/// The most special primes that are tried.
const MOST_SPECIALS: usize = 12;

/// The moduli for a program that was lowered with no primes. They may pass the ring's bits. Under BFV,
/// the modulus gets `spare_bits` more than its noise is estimated to need.
pub(super) fn moduli(budget: &Budget, program: &Program, spare_bits: i32) -> Moduli {
    let upper = Vec::from_iter(program.divisors.iter().map(|&prime| bits(prime)));
    let needed = if budget.is_exact() {
        exact_bits(budget, program) + spare_bits
    } else {
        let above = |depth: usize| upper[depth..].iter().sum::<i32>();
        let each = program
            .instructions
            .iter()
            .map(|own| bits(own.room()) + HEADROOM_BITS - above(own.depth));
        each.max().unwrap_or(0)
    };
    let needed = needed.clamp(1, 2000) as u32;
    let count = needed.div_ceil(WIDEST_PRIME);
    let mut chain = vec![needed.div_ceil(count).max(budget.narrowest_prime()); count as usize];
    chain.extend(upper.iter().rev().map(|&width| width as u32));
    let special = if program.key_count() > 0 {
        special_primes(budget, program, &chain)
    } else {
        Vec::new()
    };
    Moduli { chain, special }
}

/// With k special primes a digit has k primes, so keys are smaller and a switch has fewer transforms.
/// The bits that the chain leaves go to as many as make a switch and its key cheapest.
fn special_primes(budget: &Budget, program: &Program, chain: &[u32]) -> Vec<u32> {
    let spare = budget.most_bits.saturating_sub(chain.iter().sum());
    let widest = chain.iter().copied().max().unwrap_or(0);
    let full = (widest + SPECIAL_MARGIN).min(WIDEST_PRIME);
    if spare < 2 * full {
        // The keys' errors matter little once a product has raised the scale.
        let least = if program.rotates_factors() {
            widest
        } else {
            budget.narrowest_prime()
        };
        return vec![spare.min(full).max(least)];
    }
    let price = |special: &Vec<u32>| {
        let moduli = Moduli {
            chain: chain.into(),
            special: special.clone(),
        };
        let widths = moduli.widths(budget, KeptBits::MOST);
        let prices = Prices::new(budget.degree, budget.rates(), widths, false, true);
        prices.giant + prices.key
    };
    let most = ((spare / full) as usize)
        .min(MOST_SPECIALS)
        .min(chain.len());
    let options = (1..=most).map(|count| vec![full; count]);
    options
        .min_by(|one, other| price(one).total_cmp(&price(other)))
        .unwrap_or_default()
}

/// What BFV's plaintext modulus must hold: the results, and all that is encoded. Values on the way
/// may wrap around.
pub(super) fn largest_integer(budget: &Budget, program: &Program) -> f64 {
    let problem = budget.task.problem;
    let encoded = program.instructions.iter().map(|instruction| {
        match (&instruction.kind, instruction.side()) {
            (Kind::Input, _) => instruction.magnitude,
            (
                _,
                Some(Side::Plain(Plain {
                    view: Some(view), ..
                })),
            ) => problem.source.graph[view].magnitude(),
            _ => 1.0,
        }
    });
    encoded.fold(problem.largest_result(), f64::max) * NORM_SLACK
}

/// About the bits of a modulus under which BFV decrypts rightly. The checker has the last word.
fn exact_bits(budget: &Budget, program: &Program) -> i32 {
    let widest = nominal_prime(WIDEST_PRIME as i32, 0);
    let range = 2.0 * largest_integer(budget, program);
    // Past the widest prime, two share the range.
    let prime = if range < widest { range } else { range.sqrt() };
    let prime = prime.clamp(8.0 * budget.degree as f64, widest);
    let model = Model::of_sizes(budget.degree, &[widest; 16], &[2.0 * widest]);
    let deviation = exact_deviation(budget, program, &model, prime as u64);
    let [noise, later] = [deviation, model.rounding()].map(|own| model.coefficient_bound(own));
    bits(
        4.0 * prime
            * model
                .defended(budget.task.defences())
                .half_step(noise, later),
    )
}

/// The largest deviation of any result, by the ops' own rules.
fn exact_deviation(budget: &Budget, program: &Program, model: &Model, prime: u64) -> f64 {
    let source = &budget.task.problem.source;
    let mut all = Vec::<f64>::new();
    for instruction in &program.instructions {
        all.push(match &instruction.kind {
            Kind::Input => exact_fresh(model, source.statement.public_encryption),
            Kind::Add(left, Side::Secret(right)) => all[left.node] + all[right.node],
            Kind::Add(left, Side::Plain(_)) => all[left.node] + model.bfv_encoding(),
            Kind::Windows(from) | Kind::Rescale(from) => all[from.node],
            Kind::Multiply(from, by) => all[from.node] * by.abs(),
            Kind::Product(left, side, rotations) => {
                let factor = match side {
                    Side::Secret(right) => ExactFactor::Secret(all[right.node]),
                    Side::Plain(Plain {
                        is_scalar: true,
                        view,
                        ..
                    }) => ExactFactor::Number(
                        view.as_ref()
                            .map_or(1.0, |view| source.graph[view].magnitude()),
                    ),
                    Side::Plain(_) => ExactFactor::Plaintext,
                };
                exact_product(
                    model,
                    prime,
                    all[left.node],
                    factor,
                    instruction.terms(),
                    rotations,
                )
            }
        });
    }
    program
        .results
        .iter()
        .map(|&result| all[result])
        .fold(0.0, f64::max)
}
