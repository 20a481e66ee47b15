//! The search for the primes of one ring, which every method modulo primes shares.
//!
//! A method gives a *draft*: ops whose layouts are chosen, but whose scales are open. A draft has a
//! ladder of *precisions*, each with wider primes and a smaller error than the one before. The search
//! climbs that ladder until the checker finds the error small enough.

use std::ops::RangeInclusive;

use cipherblas_formula::magnitude::{exponent_of, power_of_two};
use cipherblas_ir::{KeptBits, WIDEST_PRIME};
use cipherblas_program::family::slots::Ring;
use cipherblas_rlwe::readout::{Noise, Readout};
use cipherblas_rlwe::slots::Params;
use cipherblas_rlwe::slots::noise::Model;

use super::ending::Unshrunk;
use super::offer::{Offer, Verdict};
use super::ops::Ops;
use super::prices::Widths;
use super::rates::Rates;
use super::rings::Budget;

/// A special prime that is this much wider than a digit makes the keys' errors negligible.
const SPECIAL_MARGIN: u32 = 10;

/// Real primes are up to 2% smaller than the powers of two that stand in for them, and errors are
/// that much larger.
const NOMINAL_MARGIN: f64 = 1.02;

/// The share of the tolerance for the ops, if the ring allows. The rest shrinks the result.
const OPS_SHARE: f64 = 0.6;

/// The steps that a leaping search takes from a precision that has no bound at all.
const BLIND_LEAP: i32 = 3;

/// The bits of each prime.
#[derive(Clone)]
pub(super) struct Moduli {
    pub(super) chain: Vec<u32>,
    pub(super) special: Vec<u32>,
}

/// The precisions of a draft.
pub(super) struct Ladder {
    pub(super) steps: RangeInclusive<i32>,
    /// If each step about halves the error, a guess from which the search leaps to the right one.
    /// Otherwise it takes the steps in turn.
    pub(super) guess: Option<i32>,
}

/// A draft at one precision, with real primes.
pub(super) struct Settled<'a> {
    pub(super) ops: Ops,
    pub(super) memory: u64,
    /// The seconds of the whole job, from the bits that its results keep.
    pub(super) cost: Box<dyn Fn(KeptBits, Rates) -> f64 + 'a>,
}

pub(super) trait Draft {
    fn ladder(&self) -> Ladder;

    /// `None` if they would pass the ring's bits, as those of every higher precision then do.
    fn moduli(&self, precision: i32) -> Option<Moduli>;

    /// A quick estimate of the error under stand-ins for the primes, which spares finding real ones
    /// where it is too large. `None` means that there is no bound.
    fn screen(&self, _: Model) -> Option<f64> {
        Some(0.0)
    }

    /// `None` if the draft passes a cap or a limit.
    fn settle(&self, precision: i32, moduli: &Moduli, ring: &Ring) -> Option<Settled<'_>>;
}

/// The offers that the drafts for one ring have given so far.
pub(super) struct Search<'a> {
    budget: Budget<'a>,
    plain_modulus: Option<u64>,
    /// Under this one, the program runs again.
    pub(super) second_modulus: Option<u64>,
    pub(super) cheapest: Option<Offer>,
    /// The least error of any draft, whether or not that met the accuracy.
    pub(super) least_error: f64,
}

impl<'a> Search<'a> {
    /// BFV has a `plain_modulus`.
    pub(super) fn new(budget: Budget<'a>, plain_modulus: Option<u64>) -> Self {
        Self {
            budget,
            plain_modulus,
            second_modulus: None,
            cheapest: None,
            least_error: f64::INFINITY,
        }
    }

    /// Whether an offer of this cost would be the cheapest so far.
    pub(super) fn could_win(&self, cost: f64) -> bool {
        self.cheapest.as_ref().is_none_or(|offer| cost < offer.cost)
    }

    /// Finds the least precision at which `draft` meets the accuracy. Returns whether there is one.
    pub(super) fn add(&mut self, draft: &dyn Draft) -> bool {
        let Ladder { steps, guess } = draft.ladder();
        let (mut low, mut high) = steps.into_inner();
        let mut precision = guess.unwrap_or(low);
        let aim = OPS_SHARE * self.budget.tolerance();
        let mut found = false;
        while low <= high {
            precision = precision.clamp(low, high);
            let Some(moduli) = draft.moduli(precision) else {
                high = precision - 1;
                precision -= 1 + (precision - low) / 4;
                continue;
            };
            let (error, offer) = self.attempt(draft, precision, &moduli);
            let is_done = offer.is_some() && error.is_some_and(|error| error <= aim);
            found |= offer.is_some();
            self.least_error = self.least_error.min(error.unwrap_or(f64::INFINITY));
            self.cheapest = Offer::cheapest(self.cheapest.take().into_iter().chain(offer));

            let excess = error.map_or(BLIND_LEAP, |error| bits_between(aim, error));
            if is_done && (guess.is_none() || excess >= 0) {
                break;
            } else if is_done {
                high = precision - 1;
            } else {
                low = precision + 1;
            }
            precision += if guess.is_some() { excess } else { 1 };
        }
        found
    }

    /// The error at one precision, if it has a bound, and the offer if that is small enough.
    fn attempt(
        &self,
        draft: &dyn Draft,
        precision: i32,
        moduli: &Moduli,
    ) -> (Option<f64>, Option<Offer>) {
        let budget = &self.budget;
        let estimate = draft.screen(moduli.nominal_model(budget));
        if estimate.is_none_or(|error| error > budget.tolerance()) {
            return (estimate.map(|error| NOMINAL_MARGIN * error), None);
        }
        // A draft that passes a cap has no offer, but its error tells that the accuracy is not to blame.
        let screened = estimate.filter(|_| draft.ladder().guess.is_none());
        let checked = || {
            let security = budget.task.preferences.security;
            let params = Params::new(budget.degree, &moduli.chain, &moduli.special, security);
            let ring = Ring::new(params.ok()?, self.plain_modulus).ok()?;
            let ring = ring
                .paired(self.second_modulus)
                .ok()?
                .defended(budget.task.defences());
            let Settled { ops, memory, cost } = draft.settle(precision, moduli, &ring)?;
            let unshrunk = Unshrunk::check(&budget.task, ring.parameters(), ops).ok()?;
            let error = unshrunk.error(budget.task.most_bits());
            let runs = 1 + u8::from(self.second_modulus.is_some());
            let offer = unshrunk
                .fewest_bits(budget.tolerance(), budget.task.most_bits())
                .map(|bits| {
                    Offer::new(
                        unshrunk.shrunk(bits),
                        u64::from(runs) * memory,
                        budget.rates(),
                        |rates| f64::from(runs) * cost(bits, rates),
                    )
                });
            Some((error, offer))
        };
        checked().unwrap_or((screened, None))
    }

    /// The cheapest offer, or else the least error.
    pub(super) fn verdict(self) -> Verdict {
        let best = self.least_error;
        self.cheapest
            .map_or(Verdict::Inaccurate { best }, Verdict::Feasible)
    }
}

/// The bound on a result with this noise, if it keeps every bit.
pub(super) fn estimated_error(result: Option<(Readout, Noise)>) -> Option<f64> {
    let (readout, noise) = result?;
    readout.bound(readout.stored(noise, KeptBits::MOST.into())?)
}

/// How often `aim` must be doubled to reach `error`. It is negative for an error under half the aim,
/// and 0 for integers, which have neither.
fn bits_between(aim: f64, error: f64) -> i32 {
    if aim == 0.0 || error == 0.0 {
        return 0;
    }
    exponent_of((error / aim).clamp(1e-30, 1e30).next_down()) + 1
}

impl Moduli {
    /// Primes of one width, with the widest useful special one if there are key `switches`. `None` if
    /// they do not fit the ring.
    pub(super) fn uniform(
        budget: &Budget,
        limbs: usize,
        switches: bool,
        width: u32,
    ) -> Option<Self> {
        let spare = budget.most_bits.checked_sub(limbs as u32 * width)?;
        let special = switches.then_some(spare.min(width + SPECIAL_MARGIN).min(WIDEST_PRIME));
        special
            .is_none_or(|bits| bits >= budget.narrowest_prime())
            .then(|| Self {
                chain: vec![width; limbs],
                special: Vec::from_iter(special),
            })
    }

    pub(super) fn bits(&self) -> u32 {
        self.chain.iter().chain(&self.special).sum()
    }

    /// The model for powers of two in place of the primes.
    pub(super) fn nominal_model(&self, budget: &Budget) -> Model {
        let sizes =
            |widths: &[u32]| Vec::from_iter(widths.iter().map(|&bits| power_of_two(bits as i32)));
        let model = Model::of_sizes(budget.degree, &sizes(&self.chain), &sizes(&self.special));
        model.defended(budget.task.defences())
    }

    /// What prices depend on, for results that keep these bits.
    pub(super) fn widths(&self, budget: &Budget, kept: KeptBits) -> Widths {
        Widths {
            limbs: self.chain.len(),
            prime: self.chain.iter().sum::<u32>() / self.chain.len() as u32,
            specials: self.special.len(),
            special_bits: self.special.iter().sum(),
            kept,
            sanitising: budget.task.defences().sanitising,
        }
    }
}

impl Ladder {
    /// That of a draft whose precision is the width of all its primes.
    pub(super) fn of_widths(budget: &Budget) -> Self {
        Self {
            steps: budget.narrowest_prime() as i32..=WIDEST_PRIME as i32,
            guess: None,
        }
    }
}
