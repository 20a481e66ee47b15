//! Goes through the ring degrees for a method modulo primes.

use std::iter::successors;

use cipherblas_ir::WIDEST_PRIME;
use cipherblas_program::method::Method;
use cipherblas_program::scheme::Scheme;
use cipherblas_rlwe::slots::{Hypercube, Params};

use super::offer::{Candidate, Verdict};
use super::ops::Task;
use super::prices::Widths;
use super::rates::Rates;
use crate::preferences::Caps;

/// A smaller ring has no room for a product.
const SMALLEST_DEGREE: usize = 2048;

/// From this degree on, a ring is so dear that it is tried only if no smaller one works.
const LAST_RESORT_DEGREE: usize = 65536;

/// One ring degree for a task, and the bits that its primes may have in all.
#[derive(Clone, Copy)]
pub(super) struct Budget<'a> {
    pub(super) task: Task<'a>,
    pub(super) degree: usize,
    pub(super) most_bits: u32,
}

/// How a method's rings are gone through.
pub(super) struct Sweep<'a> {
    pub(super) method: Method,
    /// What its candidates are called.
    pub(super) name: &'a str,
    pub(super) largest_degree: usize,
    /// Whether to stop at the first ring that is dearer than the one before it.
    pub(super) stops_early: bool,
    /// Whether the method's limits should explain a refusal, if no ring is free of them.
    pub(super) explains: bool,
}

impl Sweep<'_> {
    /// Weighs the rings from the smallest.
    pub(super) fn candidates(
        &self,
        task: Task,
        weigh: &dyn Fn(Budget) -> Verdict,
    ) -> Vec<Candidate> {
        let scheme = if task.tolerance.is_none() {
            Scheme::Bfv
        } else {
            Scheme::Ckks
        };
        if !task.preferences.admits(scheme, self.method) {
            return Vec::new();
        }
        let mut candidates = Vec::<Candidate>::new();
        for budget in Budget::all(task, self.largest_degree) {
            if budget.degree >= LAST_RESORT_DEGREE
                && candidates.iter().any(|own| own.offer().is_some())
            {
                break;
            }
            let Budget {
                degree, most_bits, ..
            } = budget;
            if task.preferences.skipped_degrees.contains(degree) {
                continue;
            }
            let candidate = Candidate {
                label: format!("{}, N = {degree:>5}, up to {most_bits:>3} bits", self.name),
                verdict: weigh(budget),
            };
            let offers = candidates
                .last()
                .and_then(Candidate::offer)
                .zip(candidate.offer());
            let is_dearer = offers.is_some_and(|(before, own)| own.cost > before.cost);
            candidates.push(candidate);
            if is_dearer && self.stops_early {
                break;
            }
        }

        let is_refused = |candidate: &Candidate| matches!(candidate.verdict, Verdict::Refused(_));
        let is_ruled_out = |candidate: &Candidate| {
            is_refused(candidate)
                || matches!(candidate.verdict, Verdict::Inaccurate { best } if best.is_infinite())
        };
        if !(self.explains && candidates.iter().all(is_ruled_out)) {
            candidates.retain(|candidate| !is_refused(candidate));
        }
        candidates
    }
}

impl<'a> Budget<'a> {
    /// One for each secure degree up to this one.
    pub(super) fn all(task: Task<'a>, largest_degree: usize) -> impl Iterator<Item = Self> {
        Params::largest(task.preferences.security)
            .filter(move |(degree, _)| (SMALLEST_DEGREE..=largest_degree).contains(degree))
            .map(move |(degree, table_bits)| Self {
                task,
                degree,
                most_bits: table_bits - task.reserved_bits(),
            })
    }

    /// The one that a test has asked for, if any.
    pub(super) fn insecure(task: Task<'a>) -> Option<Self> {
        let (degree, most_bits) = task.problem.source.limits.insecure_ring?;
        Some(Self {
            task,
            degree,
            most_bits,
        })
    }

    /// The error that the ops may have, which is 0 for integers.
    pub(super) fn tolerance(&self) -> f64 {
        self.task.tolerance.unwrap_or(0.0)
    }

    pub(super) fn is_exact(&self) -> bool {
        self.task.tolerance.is_none()
    }

    pub(super) fn rates(&self) -> Rates {
        Rates::of(&self.task.preferences)
    }

    pub(super) fn caps(&self) -> Caps {
        self.task.preferences.caps
    }

    /// The size of this many switching keys. Each has one polynomial modulo QP for each digit.
    pub(super) fn key_bytes(&self, count: usize, widths: Widths) -> u64 {
        (count * widths.digits() * widths.bits() * self.degree / 8) as u64
    }

    /// Whether this many switching keys stay within the cap.
    pub(super) fn admits_keys(&self, count: usize, widths: Widths) -> bool {
        self.key_bytes(count, widths) <= self.caps().key_bytes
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

    /// One [plaintext modulus](Self::plain_modulus) for these numbers, or else two that hold them together, of
    /// which the first is the larger.
    pub(super) fn plain_moduli(&self, largest: f64) -> Option<(u64, Option<u64>)> {
        if let Some(only) = self.plain_modulus(largest) {
            return Some((only, None));
        }
        let second = self.plain_modulus((largest / 2.0).sqrt() + 1.0)?;
        Some((self.plain_modulus(second as f64 / 2.0 + 1.0)?, Some(second)))
    }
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
