//! The ring and the primes for data that is to be kept.
//!
//! They depend on the options and not on the data, so that tables which are stored alike can share a key and a formula.

use cipherblas_base::Security;
use cipherblas_circuits::ckks::bootstrap::Design;
use cipherblas_formula::graph::volume;
use cipherblas_formula::magnitude::{NORM_SLACK, power_of_two};
use cipherblas_ir::{Parameters, WIDEST_PRIME};
use cipherblas_program::family::slots::Ring;
use cipherblas_program::ops::tables::{LARGEST_DEGREE, LARGEST_EXACT_DEGREE, exact_fresh};
use cipherblas_rlwe::defence::{Defences, Sanitising};
use cipherblas_rlwe::levelled;
use cipherblas_rlwe::slots::Params;
use cipherblas_rlwe::slots::noise::Model;

use super::precision::{Precision, rescaling_lift};
use crate::search::ops::Task;
use crate::search::rings::Budget;
use crate::search::tables::bits;

/// Under CKKS a sum over rows grows by the number of its blocks. These bits hold 2^24 rows of a thousand columns, with
/// the sign and the rounding of sizes to whole bits.
const SUM_BITS: i32 = 26;
/// The part of those that any value needs.
const LEAST_HEADROOM_BITS: i32 = 4;
/// Under BFV, the noise of a sum grows by the number of its terms. These bits hold 2^24 rows of 64 columns.
const EXACT_SUM_BITS: i32 = 30;
/// The largest integer in kept data under BFV, unless it is a running total with no room for products. Its prime is just
/// above twice this, where the chain has none.
const LARGEST_INTEGER: f64 = (1u64 << 48) as f64;
/// Under BFV, the special prime may be this much narrower than the others. Products have far more noise than its keys.
const EXACT_SPECIAL_SHORTFALL: u32 = 8;

/// A network takes up to five primes of kept data for its first bootstrap, and two to mask its rows.
const LEAST_UNLIMITED_PRIMES: usize = 7;

/// What the parameters must have room for.
#[derive(Clone, Copy)]
pub(super) struct Needs {
    /// Multiplications in a row.
    pub(super) depth: u32,
    pub(super) precision: i32,
    /// If given, only a total of this many terms. Otherwise sums over millions of rows.
    pub(super) terms: Option<u64>,
    /// Whether key switches must add little noise.
    pub(super) switches_keys: bool,
    pub(super) least_degree: usize,
    /// Whether a later plan must be able to bootstrap.
    pub(super) is_unlimited: bool,
}

impl Needs {
    /// The bits by which sums may grow.
    fn sum_bits(&self, task: &Task, of_tables: i32) -> i32 {
        let source = &task.problem.source;
        let Some(terms) = self.terms else {
            return of_tables;
        };
        let nodes = source
            .computed_nodes()
            .into_iter()
            .map(|node| &source.graph[node]);
        let longest_sum = nodes
            .map(|node| volume(&node.lens, node.summed()))
            .fold(1.0, f64::max);
        let own = bits(terms as f64 * longest_sum) + LEAST_HEADROOM_BITS;
        if self.depth == 0 {
            own
        } else {
            own + of_tables
        }
    }
}

/// The least parameters that meet the `needs`, if any are secure.
pub(super) fn parameters(task: Task, needs: Needs) -> Option<Parameters> {
    if needs.is_unlimited {
        return unlimited(task, needs);
    }
    let largest_degree = if task.tolerance.is_none() {
        LARGEST_EXACT_DEGREE
    } else {
        LARGEST_DEGREE
    };
    let mut budgets =
        Budget::all(task, largest_degree).filter(|budget| budget.degree >= needs.least_degree);
    budgets.find_map(|budget| {
        // A bit stays in hand for shown results under every scheme, so that any later plan may share the key.
        let most_bits = budget.most_bits + task.reserved_bits() - 1;
        let plain_modulus = if budget.is_exact() {
            Some(plain_modulus(&budget, &needs)?)
        } else {
            None
        };
        let is_enough = |chain: &Vec<u32>| match plain_modulus {
            Some(prime) => chain.iter().sum::<u32>() as i32 >= exact_bits(&budget, &needs, prime),
            None => holds_squarings(&budget, &needs, chain),
        };
        let chain = (budget.narrowest_prime()..=most_bits)
            .map(even_chain)
            .find(is_enough)?;
        let special = most_bits.checked_sub(chain.iter().sum())?.min(WIDEST_PRIME);
        let shortfall = if budget.is_exact() {
            EXACT_SPECIAL_SHORTFALL
        } else {
            0
        };
        let least_special = if needs.switches_keys {
            chain[0].saturating_sub(shortfall)
        } else {
            0
        };
        (special >= least_special.max(budget.narrowest_prime())).then_some(())?;
        let params =
            Params::new(budget.degree, &chain, &[special], task.preferences.security).ok()?;
        Some(Ring::new(params, plain_modulus).ok()?.parameters())
    })
}

/// The parameters in the ring of a bootstrap. Their primes suit the real ring too, and become the bottom of a later network's chain.
fn unlimited(task: Task, needs: Needs) -> Option<Parameters> {
    let budget = Budget::insecure(task).or_else(|| Budget::all(task, LARGEST_DEGREE).last())?;
    let degree = budget.degree;
    let mut chains = (LEAST_UNLIMITED_PRIMES..levelled::Ring::MOST_PRIMES)
        .map(|count| vec![Design::BOTTOM_BITS; count]);
    let widths = chains.find(|chain| holds_squarings(&budget, &needs, chain))?;
    let [chain, special] =
        [&widths[..], &[WIDEST_PRIME]].map(|widths| levelled::Ring::primes(degree, widths, &[]));
    let params = Params::with_primes(degree, &chain, &special, Security::Bits128).ok()?;
    Some(Ring::new(params, None).ok()?.parameters())
}

/// The fewest primes of one width that have this many `bits`.
fn even_chain(bits: u32) -> Vec<u32> {
    let count = bits.div_ceil(WIDEST_PRIME);
    vec![bits.div_ceil(count); count as usize]
}

/// Whether a fresh value can be squared as often as needed under this `chain`, and then summed. No other multiplications
/// take more room.
fn holds_squarings(budget: &Budget, needs: &Needs, chain: &[u32]) -> bool {
    let model = Model::of_sizes(budget.degree, &[], &[]).defended(budget.task.defences());
    let precision = Precision::new(model, needs.precision);
    let prime = chain[0] as i32;
    let mut modulus = prime * chain.len() as i32;
    let mut size = precision.fresh_bits(budget.task.problem.statement().public_encryption);
    for _ in 0..needs.depth {
        while let Some(lift) =
            rescaling_lift(size - precision.rescaled_bits(), prime).filter(|_| modulus > prime)
        {
            size += lift - prime;
            modulus -= prime;
        }
        size *= 2;
        if size > modulus {
            return false;
        }
    }
    size + needs.sum_bits(&budget.task, SUM_BITS) <= modulus
}

fn plain_modulus(budget: &Budget, needs: &Needs) -> Option<u64> {
    let own = budget.task.problem.largest_result() * NORM_SLACK;
    match needs.terms {
        Some(terms) if needs.depth == 0 => budget.plain_modulus(own * terms as f64),
        // This prime has all slots in every ring.
        _ => Budget {
            degree: LARGEST_EXACT_DEGREE,
            ..*budget
        }
        .plain_modulus(LARGEST_INTEGER),
    }
}

/// About the bits of a modulus under which BFV decrypts rightly after all that is needed, with its reply protected.
fn exact_bits(budget: &Budget, needs: &Needs, prime: u64) -> i32 {
    let widest = power_of_two(WIDEST_PRIME as i32);
    let sanitising = budget
        .task
        .defences()
        .sanitising
        .or(Some(Sanitising::Refresh { secrets: 1 }));
    let model = Model::of_sizes(budget.degree, &[widest; 16], &[widest]).defended(Defences {
        sanitising,
        budget: None,
    });
    let mut deviation = exact_fresh(&model, budget.task.problem.statement().public_encryption);
    for _ in 0..needs.depth {
        let product = model
            .bfv_product(deviation, deviation, prime)
            .max(model.bfv_plain_peak(deviation, prime));
        deviation = product + model.key_switch();
    }
    let summed = deviation * power_of_two(needs.sum_bits(&budget.task, EXACT_SUM_BITS));
    let [noise, later] = [summed, model.rounding()].map(|own| model.coefficient_bound(own));
    bits(4.0 * prime as f64 * model.half_step(noise, later))
}
