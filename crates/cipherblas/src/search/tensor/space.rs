//! Chooses a program in one ring: the cheapest layouts that a descent finds, and then the least
//! precision that meets the accuracy.

use cipherblas_base::Error;
use cipherblas_formula::problem::Problem;
use cipherblas_program::family::slots::Ring;
use cipherblas_program::method::Method;
use cipherblas_program::parameters::WIDEST_PRIME;
use cipherblas_program::schedule::Schedule;
use cipherblas_program::step::Step;
use cipherblas_program::step::tensor::{
    LARGEST_DEGREE, LayoutChoices, Levels, MOST_LIMBS, MOST_PRECISION, Noise, Program,
    TensorProgram, bits, largest_integer, lower, models, nominal_prime, working_bytes,
};
use cipherblas_rlwe::slots::Params;
use cipherblas_rlwe::slots::noise::Model;

use super::cost;
use crate::preferences::Preferences;
use crate::search::offer::{Candidate, Offer, Verdict};
use crate::search::prices::Prices;
use crate::search::primes;
use crate::search::primes::{Budget, PRODUCT_SHARE, Widths};

/// The instructions that a descent in one ring may lower, which bounds the time to plan.
const EFFORT: usize = 6000;

pub(crate) fn propose(problem: &Problem, preferences: &Preferences) -> Vec<Candidate> {
    if !preferences.admits(primes::scheme(problem.tolerance()), Method::Tensor) {
        return Vec::new();
    }
    let weigh = |budget: Budget| {
        let space = Space::new(problem, budget);
        let verdict = space.verdict(space.starts(), EFFORT);
        Candidate {
            label: budget.label("tensor"),
            verdict,
        }
        .with_errors(problem.errors)
    };
    let mut candidates = primes::up_to_the_cheapest(
        Budget::all(problem.tolerance(), preferences, LARGEST_DEGREE).map(weigh),
    );
    // The largest ring explains a refusal best.
    candidates.reverse();
    primes::without_needless_refusals(
        candidates,
        problem.product.is_none() || preferences.method.is_some(),
    )
}

pub(super) struct Space<'a> {
    problem: &'a Problem,
    budget: Budget,
    pub(super) choices: LayoutChoices,
}

/// A program, with the widths of the primes that it needs.
struct Draft {
    choices: Vec<u8>,
    /// Under BFV, it is the bits to spare in the modulus.
    precision: i32,
    program: Program,
    chain: Vec<u32>,
    special: Option<u32>,
    bytes: u64,
    cost: f64,
}

impl Draft {
    fn bits(&self) -> u32 {
        self.chain.iter().chain(&self.special).sum()
    }
}

impl<'a> Space<'a> {
    pub(super) fn new(problem: &'a Problem, budget: Budget) -> Self {
        let slots = if problem.tolerance().is_some() {
            budget.degree / 2
        } else {
            budget.degree
        };
        Self {
            problem,
            budget,
            choices: LayoutChoices::of(problem, slots),
        }
    }

    fn is_exact(&self) -> bool {
        self.problem.tolerance().is_none()
    }

    fn fits(&self, draft: &Draft) -> bool {
        draft.bits() <= self.budget.most_bits && draft.chain.len() <= MOST_LIMBS
    }

    pub(super) fn verdict(&self, starts: impl Iterator<Item = Vec<u8>>, effort: usize) -> Verdict {
        let refuse = |cause: String| Verdict::Refused(Error::Limit(cause));
        let magnitude = self.problem.graph[&self.problem.root].magnitude();
        let guess = if self.is_exact() {
            2
        } else {
            bits(magnitude) - bits(self.budget.tolerance) + 6
        };
        let starts =
            starts.filter_map(|choices| self.draft(choices, guess.clamp(2, MOST_PRECISION)));
        let mut starts: Vec<_> = starts.collect();
        starts.sort_by(|one, other| self.score(one).total_cmp(&self.score(other)));
        let Some(first) = starts.first() else {
            return refuse("the formula needs too many operations; compute it in parts".into());
        };
        let largest = largest_integer(self.problem, &first.program);
        let plain_modulus = self.is_exact().then(|| self.budget.plain_modulus(largest));
        if plain_modulus == Some(None) {
            return refuse(format!(
                "values can reach {largest:.1e}, but this formula is exact only below 2^49; narrow the \
                 ranges, declare norms, or give a tolerance"
            ));
        }
        if self.budget.degree < LARGEST_DEGREE
            && starts
                .iter()
                .all(|start| start.bits() > self.budget.most_bits * 5 / 4)
        {
            return Verdict::Inaccurate {
                best: f64::INFINITY,
            };
        }
        starts.truncate(2);
        let descents = starts
            .into_iter()
            .map(|start| self.descend(start, effort / 2));
        let best = descents.min_by(|one, other| self.score(one).total_cmp(&self.score(other)));
        self.tuned(best.expect("there is a start"), plain_modulus.flatten())
    }

    /// No fields at all, and then the slots filled by the result's axes, by its sums, or by both.
    fn starts(&self) -> impl Iterator<Item = Vec<u8>> {
        let ranges = &self.choices.ranges;
        let rank = self.problem.interface.shape.len();
        [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0], [1, 1, 1]]
            .into_iter()
            .map(move |[axes, sums, diagonals]| {
                let choice = |(at, &(largest, is_width)): (usize, &(u8, bool))| match is_width {
                    _ if at == 0 => largest,
                    true => largest * if at <= rank { axes } else { sums },
                    false => largest * diagonals,
                };
                ranges.iter().enumerate().map(choice).collect()
            })
    }

    /// The cost, with a slope that leads back inside the limits.
    fn score(&self, draft: &Draft) -> f64 {
        let bits = f64::from(draft.bits().saturating_sub(self.budget.most_bits));
        let beyond = |bytes: u64, cap: u64| bytes.saturating_sub(cap) as f64 / cap.max(1) as f64;
        let caps = self.budget.caps;
        let limbs = draft.chain.len();
        let keys =
            draft.program.key_count() * limbs * draft.bits() as usize * self.budget.degree / 8;
        let excess = bits + beyond(draft.bytes, caps.memory) + beyond(keys as u64, caps.key_bytes);
        draft.cost
            * if excess > 0.0 {
                1e6 * (1.0 + excess)
            } else {
                1.0
            }
    }

    /// Changes one choice, or moves bits between widths, for as long as that saves something.
    fn descend(&self, mut best: Draft, mut effort: usize) -> Draft {
        let ranges = &self.choices.ranges;
        let movable: Vec<_> = (0..ranges.len()).filter(|&at| ranges[at].0 > 0).collect();
        let widths = || movable.iter().copied().filter(|&at| ranges[at].1);
        let singles = movable
            .iter()
            .flat_map(|&at| [-1, 1, -2, 2, -16].map(|by| vec![(at, by)]));
        let pairs = widths().flat_map(|one| widths().map(move |other| (one, other)));
        let pairs = pairs
            .filter(|(one, other)| one != other)
            .flat_map(|(one, other)| {
                let together =
                    (one < other).then_some([-1, 1].map(|by| vec![(one, by), (other, by)]));
                together
                    .into_iter()
                    .flatten()
                    .chain([vec![(one, 1), (other, -1)]])
            });
        let moves: Vec<Vec<(usize, i8)>> = singles.chain(pairs).take(EFFORT).collect();

        let mut next = 0;
        let mut failures = 0;
        while failures < moves.len() && effort >= best.program.instructions.len() {
            let mut choices = best.choices.clone();
            for &(at, by) in &moves[next] {
                choices[at] = choices[at].saturating_add_signed(by).min(ranges[at].0);
            }
            let changed = Some(choices).filter(|choices| *choices != best.choices);
            effort -= changed
                .as_ref()
                .map_or(0, |_| best.program.instructions.len());
            match changed.and_then(|choices| self.draft(choices, best.precision)) {
                Some(draft) if self.score(&draft) < self.score(&best) => {
                    best = draft;
                    failures = 0;
                }
                _ => (next, failures) = ((next + 1) % moves.len(), failures + 1),
            }
        }
        best
    }

    fn draft(&self, choices: Vec<u8>, precision: i32) -> Option<Draft> {
        let problem = self.problem;
        let degree = self.budget.degree;
        let program = lower(
            problem,
            &self.choices,
            &choices,
            Levels::without_primes(problem, degree, precision),
        )?;
        let upper: Vec<_> = program.divisors.iter().map(|&prime| bits(prime)).collect();
        let needed = if self.is_exact() {
            self.exact_bits(&program) + precision
        } else {
            let above = |depth: usize| upper[depth..].iter().sum::<i32>();
            program
                .instructions
                .iter()
                .map(|instruction| bits(instruction.size()) + 3 - above(instruction.depth))
                .max()?
        };
        let needed = needed.clamp(1, 2000) as u32;
        let narrowest = self.budget.narrowest_prime();
        let count = needed.div_ceil(WIDEST_PRIME);
        let mut chain = vec![needed.div_ceil(count).max(narrowest); count as usize];
        chain.extend(upper.iter().rev().map(|&width| width as u32));
        let spare = self.budget.most_bits.saturating_sub(chain.iter().sum());
        let widest = chain.iter().copied().max()?;
        let rotates_factors = program.rotates_factors();
        let least = if rotates_factors { widest } else { narrowest };
        let special =
            (program.key_count() > 0).then_some(spare.min(widest + 3).min(WIDEST_PRIME).max(least));

        let bytes = working_bytes(&program, degree, chain.len());
        let mut draft = Draft {
            choices,
            precision,
            program,
            chain,
            special,
            bytes,
            cost: 0.0,
        };
        draft.cost = self.cost(
            &draft,
            [(precision + 14) as u32; 2],
            self.budget.goal.byte(),
        );
        Some(draft)
    }

    /// The bits of a modulus under which BFV decrypts rightly.
    fn exact_bits(&self, program: &Program) -> i32 {
        let degree = self.budget.degree;
        let widest = nominal_prime(WIDEST_PRIME as i32, 0);
        let prime = (2.0 * largest_integer(self.problem, program))
            .max(8.0 * degree as f64)
            .min(widest);
        let model = Model::of_sizes(degree, [widest; 16].into_iter(), 2.0 * widest);
        let noise = Noise::of(self.problem, program, &[model], Some(prime as u64));
        let [noise, later] =
            [noise.deviation, model.rounding()].map(|deviation| model.coefficient_bound(deviation));
        bits(4.0 * prime * model.flooded(self.budget.flooded).half_step(noise, later))
    }

    fn cost(&self, draft: &Draft, kept: [u32; 2], byte: f64) -> f64 {
        let limbs = draft.chain.len();
        let statement = &self.problem.statement;
        let prime = draft.chain.iter().sum::<u32>() / limbs as u32;
        let at_depth = |depth: usize| {
            let special = draft.special;
            let flooded = self.budget.flooded;
            let widths = Widths {
                limbs: limbs - depth,
                prime,
                special,
                kept,
                flooded,
            };
            Prices::new(
                self.budget.degree,
                byte,
                widths,
                false,
                !statement.public_encryption,
            )
        };
        let prices: Vec<_> = (0..=draft.program.last().depth).map(at_depth).collect();
        let passes = draft.program.passes(&self.problem.interface.shape);
        cost::job(&draft.program, &prices, passes, self.is_exact())
    }

    /// The draft under real primes.
    fn realised(
        &self,
        draft: &Draft,
        plain_modulus: Option<u64>,
    ) -> Option<(Ring, TensorProgram, Program, Noise)> {
        let Budget {
            degree, security, ..
        } = self.budget;
        let params = Params::new(degree, &draft.chain, draft.special.as_slice(), security);
        let ring = Ring::new(params.ok()?, plain_modulus).ok()?;
        let precision = if self.is_exact() { 0 } else { draft.precision };
        let step = TensorProgram {
            choices: draft.choices.clone(),
            precision,
            kept_bits: [64; 2],
        };
        let program = step.program(self.problem, &ring).ok()?;
        let noise = Noise::of(self.problem, &program, &models(&ring), plain_modulus);
        Some((ring, step, program, noise))
    }

    /// Each bit of precision about halves the error, so a few jumps find the least that will do.
    fn tuned(&self, mut draft: Draft, plain_modulus: Option<u64>) -> Verdict {
        let mut offer = None::<Offer>;
        let mut least_error = f64::INFINITY;
        let mut tried = Vec::new();
        // Precisions outside these have been ruled out.
        let mut open = [2, MOST_PRECISION];
        while tried.len() < 10 {
            tried.push(draft.precision);
            let realised = self
                .fits(&draft)
                .then(|| self.realised(&draft, plain_modulus))
                .flatten();
            let error = realised
                .as_ref()
                .and_then(|(.., noise)| noise.bound([64; 2]));
            least_error = least_error.min(error.unwrap_or(f64::INFINITY));
            let accurate = error.is_some_and(|error| error <= self.budget.tolerance);
            if let Some(found) = realised
                .filter(|_| accurate)
                .and_then(|realised| self.offer(&draft, realised))
            {
                offer = Offer::cheapest(offer.into_iter().chain([found]));
            }
            let jump = match error {
                _ if !self.fits(&draft) => {
                    open[1] = draft.precision - 1;
                    (open[0] - draft.precision) / 4 - 1
                }
                Some(0.0) => break,
                Some(error) => bits(error) - bits(PRODUCT_SHARE * self.budget.tolerance),
                None => 3,
            };
            if self.fits(&draft) && !accurate {
                open[0] = draft.precision + 1;
            }
            let next = (draft.precision + jump).max(open[0]).min(open[1]);
            match self
                .draft(draft.choices.clone(), next)
                .filter(|_| next >= open[0] && !tried.contains(&next))
            {
                Some(next) => draft = next,
                None => break,
            }
        }
        match offer {
            None if least_error.is_infinite() && self.budget.degree == LARGEST_DEGREE => {
                Verdict::Refused(Error::Limit(
                    "the formula has too many products in a row, or values too far apart in size, for any \
                     secure modulus; lower its powers, narrow the ranges, or compute it in parts".into(),
                ))
            }
            // Other layouts would be chosen for that accuracy, so it is given with a margin.
            offer => primes::verdict(offer, 4.0 * least_error),
        }
    }

    fn offer(
        &self,
        draft: &Draft,
        (ring, step, program, noise): (Ring, TensorProgram, Program, Noise),
    ) -> Option<Offer> {
        let kept_bits = self.budget.kept_bits(|kept_bits| noise.bound(kept_bits))?;
        let layouts = program.layouts(self.problem, kept_bits);
        let step = TensorProgram { kept_bits, ..step };
        let step = (Step::Tensor(step), program.keys(ring.cube));
        let schedule =
            Schedule::of_one_step(&self.problem.interface, ring.parameters(), step, layouts);
        Some(Offer::new(
            schedule,
            draft.bytes,
            self.budget.goal,
            |byte| self.cost(draft, kept_bits, byte),
        ))
    }
}
