//! Chooses the primes of one ring, and the bits that a result keeps, for any method modulo primes.

use std::iter::{repeat_n, successors};

use cipherblas_base::Security;
use cipherblas_formula::error_budget::TOLERANCE_SPENT;
use cipherblas_program::family::slots::Ring;
use cipherblas_program::parameters::WIDEST_PRIME;
use cipherblas_program::scheme::Scheme;
use cipherblas_rlwe::slots::noise::Model;
use cipherblas_rlwe::slots::{Hypercube, Params};

use super::offer::{Candidate, Offer, Verdict};
use crate::preferences::{Caps, Goal, Preferences};

/// A special prime that is this much wider than a digit makes the keys' errors negligible.
const SPECIAL_MARGIN: u32 = 10;

/// Real primes are up to 2% smaller than the powers of two that stand in for them, and errors are
/// that much larger.
const NOMINAL_MARGIN: f64 = 1.02;
/// The share of the tolerance for the product, if the ring allows. The rest shrinks the result.
pub(super) const PRODUCT_SHARE: f64 = 0.6;

/// The widths of the parameters.
#[derive(Clone, Copy)]
pub(super) struct Widths {
    pub(super) limbs: usize,
    pub(super) prime: u32,
    /// Of the one special prime, if there are key switches.
    pub(super) special: Option<u32>,
    pub(super) kept: [u32; 2],
    pub(super) flooded: bool,
}

/// The scheme on slots that an accuracy calls for.
pub(super) fn scheme(tolerance: Option<f64>) -> Scheme {
    if tolerance.is_none() {
        Scheme::Bfv
    } else {
        Scheme::Ckks
    }
}

/// One ring degree, and the accuracy that its primes must give.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub(super) degree: usize,
    pub(super) most_bits: u32,
    pub(super) security: Security,
    /// Zero for an exact result.
    pub(super) tolerance: f64,
    pub(super) goal: Goal,
    pub(super) caps: Caps,
    pub(super) flooded: bool,
}

impl Budget {
    /// One for each degree from 2048 to `largest_degree`.
    pub(super) fn all(
        tolerance: Option<f64>,
        preferences: &Preferences,
        largest_degree: usize,
    ) -> impl Iterator<Item = Self> {
        let Preferences {
            security,
            goal,
            caps,
            hide_plain: flooded,
            ..
        } = *preferences;
        let tolerance = tolerance.unwrap_or(0.0);
        Params::largest(security)
            .filter(move |(degree, _)| (2048..=largest_degree).contains(degree))
            .map(move |(degree, most_bits)| Self {
                degree,
                most_bits,
                security,
                tolerance,
                goal,
                caps,
                flooded,
            })
    }

    pub(super) fn label(&self, method: &str) -> String {
        format!(
            "{method}, N = {:>5}, up to {:>3} bits",
            self.degree, self.most_bits
        )
    }

    /// Whether this many switching keys stay within the cap.
    pub(super) fn admits_keys(&self, count: usize, widths: Widths) -> bool {
        let bits = widths.limbs * widths.prime as usize + widths.special.unwrap_or(0) as usize;
        (count * widths.limbs * bits * self.degree / 8) as u64 <= self.caps.key_bytes
    }

    /// Narrower primes of the right form are rare.
    pub(super) fn narrowest_prime(&self) -> u32 {
        self.degree.ilog2() + 8
    }

    pub(super) fn most_limbs(&self) -> usize {
        (self.most_bits / self.narrowest_prime()) as usize
    }

    /// The least prime that splits into N slots and holds every number up to `largest`.
    pub(super) fn plain_modulus(&self, largest: f64) -> Option<u64> {
        let step = 2 * self.degree as u64;
        let multiples = ((2.0 * largest) as u64).div_ceil(step)..(1 << WIDEST_PRIME) / step;
        multiples
            .map(|multiple| multiple * step + 1)
            .find(|&prime| Hypercube::bfv(self.degree, prime).is_ok())
    }

    /// Primes of this width and the widest useful special one, as powers of two, if they fit.
    fn nominal(&self, limbs: usize, prime: u32, switches: bool) -> Option<(Widths, Model)> {
        let spare = self.most_bits.checked_sub(limbs as u32 * prime)?;
        let special = switches.then_some(spare.min(prime + SPECIAL_MARGIN).min(WIDEST_PRIME));
        let size = |bits: u32| (1u64 << bits) as f64;
        let model = Model::of_sizes(
            self.degree,
            repeat_n(size(prime), limbs),
            size(special.unwrap_or(0)),
        );
        let widths = Widths {
            limbs,
            prime,
            special,
            kept: [64; 2],
            flooded: self.flooded,
        };
        let model = model.flooded(self.flooded);
        special
            .is_none_or(|bits| bits >= self.narrowest_prime())
            .then_some((widths, model))
    }

    /// The widest such primes.
    pub(super) fn widest(&self, limbs: usize, switches: bool) -> Option<(Widths, Model)> {
        (self.narrowest_prime()..=WIDEST_PRIME)
            .rev()
            .find_map(|prime| self.nominal(limbs, prime, switches))
    }

    /// The widths under which `error` should meet the accuracy, best first. A special prime is
    /// added if there are key `switches`.
    pub(super) fn widths(
        &self,
        (limbs, switches): (usize, bool),
        least_error: &mut f64,
        error: impl Fn(Model) -> Option<f64>,
    ) -> Vec<Widths> {
        let with_error = |prime: u32| {
            let (widths, model) = self.nominal(limbs, prime, switches)?;
            Some((widths, error(model)?))
        };
        let mut found: Vec<_> = (self.narrowest_prime()..=WIDEST_PRIME)
            .filter_map(with_error)
            .collect();
        *least_error = found
            .iter()
            .fold(*least_error, |least, &(_, error)| least.min(error));
        found.retain(|&(_, error)| error <= self.tolerance);
        let excess = |error: f64| error.max(PRODUCT_SHARE * self.tolerance);
        found.sort_by(|one, other| excess(one.1).total_cmp(&excess(other.1)));
        found.into_iter().map(|(widths, _)| widths).collect()
    }

    /// Real primes of these widths.
    pub(super) fn ring(&self, widths: Widths, plain_modulus: Option<u64>) -> Option<Ring> {
        let chain = vec![widths.prime; widths.limbs];
        let params = Params::new(
            self.degree,
            &chain,
            widths.special.as_slice(),
            self.security,
        );
        Ring::new(params.ok()?, plain_modulus).ok()
    }

    /// The fewest bits of a result's masks and bodies under which `error` meets the accuracy.
    pub(super) fn kept_bits(&self, error: impl Fn([u32; 2]) -> Option<f64>) -> Option<[u32; 2]> {
        let within = |limit: f64, bits| error(bits).is_some_and(|error| error <= limit);
        let holds = |bits: &[u32; 2]| within(TOLERANCE_SPENT * self.tolerance, *bits);
        // The secret multiplies a mask's rounding by about 2^8.
        match (8..=64).map(|mask| [mask, mask - 7]).find(holds) {
            Some([mask, _]) => (1..mask).map(|body| [mask, body]).find(holds),
            None => within(self.tolerance, [64; 2]).then_some([64; 2]),
        }
    }
}

/// The verdict on a ring, from its cheapest offer or else the least error that its widths gave.
pub(super) fn verdict(cheapest: Option<Offer>, least_error: f64) -> Verdict {
    cheapest.map_or(
        Verdict::Inaccurate {
            best: NOMINAL_MARGIN * least_error,
        },
        Verdict::Feasible,
    )
}

/// Weighs the rings from the smallest, until one is dearer than the one before it.
pub(super) fn up_to_the_cheapest(rings: impl Iterator<Item = Candidate>) -> Vec<Candidate> {
    let mut candidates = Vec::<Candidate>::new();
    for candidate in rings {
        let costs = candidates
            .last()
            .and_then(Candidate::offer)
            .zip(candidate.offer());
        let is_dearer = costs.is_some_and(|(before, own)| own.cost > before.cost);
        candidates.push(candidate);
        if is_dearer {
            break;
        }
    }
    candidates
}

/// A limit explains a refusal only if no ring is free of it, and if the method is to `explain`.
pub(super) fn without_needless_refusals(
    mut candidates: Vec<Candidate>,
    explain: bool,
) -> Vec<Candidate> {
    let refused = |candidate: &Candidate| matches!(candidate.verdict, Verdict::Refused(_));
    let is_ruled_out = |candidate: &Candidate| {
        refused(candidate)
            || matches!(candidate.verdict, Verdict::Inaccurate { best } if best.is_infinite())
    };
    if !(explain && candidates.iter().all(is_ruled_out)) {
        candidates.retain(|candidate| !refused(candidate));
    }
    candidates
}

/// Sizes that cut `len` into equal tiles of at most `most`, from the largest down to 1.
pub(super) fn ladder(len: usize, most: usize) -> Vec<usize> {
    let counts = successors(Some(len.div_ceil(most)), |&count| {
        (count < len).then(|| (count + 1).max(count + count / 6))
    });
    let mut sizes: Vec<_> = counts.map(|count| len.div_ceil(count)).collect();
    sizes.dedup();
    sizes
}
