//! Chooses among the offers of all nodes at once, by a descent on the cost of the whole program.

use cipherblas_ir::KeptBits;

use super::choices::{Choice, LayoutChoices, Role};
use super::cost;
use super::instruction::Program;
use super::levels::Levels;
use super::lower::{free_axis, lower};
use super::memory::working_bytes;
use super::moduli::moduli;
use crate::search::prices::{Prices, Widths};
use crate::search::primes::Moduli;
use crate::search::rates::Rates;
use crate::search::rings::Budget;

/// The most moves that are listed, which bounds the time to plan a long formula.
const MOST_MOVES: usize = 6000;

/// A result keeps about this many bits more than the precision, in its masks and in its bodies.
const KEPT_BEYOND_PRECISION: i32 = 14;

/// A program that passes a limit counts as this many times as dear, and more the further it does.
const PENALTY: f64 = 1e6;

/// The programs for one ring.
pub(super) struct Layouts<'a> {
    pub(super) budget: Budget<'a>,
    pub(super) choices: LayoutChoices,
}

/// One set of choices, lowered before any primes are found.
pub(super) struct Point {
    pub(super) choices: Vec<u8>,
    /// Under CKKS, the bits by which each factor is larger than its noise. Under BFV, the bits to spare
    /// in the modulus.
    pub(super) precision: i32,
    pub(super) program: Program,
    pub(super) moduli: Moduli,
    /// The cost, with a slope that leads back inside the limits.
    pub(super) score: f64,
}

impl<'a> Layouts<'a> {
    pub(super) fn new(budget: Budget<'a>) -> Self {
        let slots = if budget.is_exact() {
            budget.degree
        } else {
            budget.degree / 2
        };
        Self {
            budget,
            choices: LayoutChoices::of(&budget.task.problem.source, slots),
        }
    }

    /// No fields at all, and then the slots filled by the results' axes, by the sums, or by both.
    pub(super) fn starts(&self) -> Vec<Vec<u8>> {
        use Role::{AxisWidth, Method, SumWidth};
        let raised: [&[Role]; 5] = [
            &[],
            &[AxisWidth],
            &[SumWidth],
            &[AxisWidth, SumWidth],
            &[AxisWidth, SumWidth, Method],
        ];
        let start = |raised: &[Role]| {
            let is_raised = |role| role == Role::TopAxis || raised.contains(&role);
            let value = |choice: &Choice| {
                if is_raised(choice.role) {
                    choice.largest
                } else {
                    0
                }
            };
            self.choices.all.iter().map(value).collect()
        };
        let mut starts = Vec::from(raised.map(start));

        // A chain with shifts gives half of the bits to the result, and the others to each sum in turn.
        let all = &self.choices.all;
        let may_shift = all
            .iter()
            .any(|choice| choice.role == Role::Shift && choice.largest > 0);
        let half = (self.choices.slot_bits / 2) as u8;
        let halved = |choice: &Choice| choice.largest.min(half);
        starts.extend(may_shift.then(|| all.iter().map(halved).collect()));
        starts
    }

    /// `None` if the program would be too long.
    pub(super) fn point(&self, choices: Vec<u8>, precision: i32) -> Option<Point> {
        let budget = &self.budget;
        let source = &budget.task.problem.source;
        let levels = Levels::without_primes(budget, precision);
        let program = lower(source, &self.choices, &choices, levels)?;
        let moduli = moduli(budget, &program, precision);
        let widths = moduli.widths(
            budget,
            KeptBits::both((precision + KEPT_BEYOND_PRECISION) as u32),
        );

        let beyond = |bytes: u64, cap: u64| bytes.saturating_sub(cap) as f64 / cap.max(1) as f64;
        let excess = f64::from(moduli.bits().saturating_sub(budget.most_bits))
            + beyond(
                working_bytes(&program, budget.degree, widths),
                budget.caps().memory,
            )
            + beyond(
                budget.key_bytes(program.key_count(), widths),
                budget.caps().key_bytes,
            );
        let penalty = if excess > 0.0 {
            PENALTY * (1.0 + excess)
        } else {
            1.0
        };
        Some(Point {
            score: self.cost(&program, widths, budget.rates()) * penalty,
            choices,
            precision,
            program,
            moduli,
        })
    }

    /// The seconds of the whole job.
    pub(super) fn cost(&self, program: &Program, widths: Widths, rates: Rates) -> f64 {
        let source = &self.budget.task.problem.source;
        let at_depth = |depth: usize| {
            let widths = Widths {
                limbs: widths.limbs - depth,
                ..widths
            };
            Prices::new(
                self.budget.degree,
                rates,
                widths,
                false,
                !source.statement.public_encryption,
            )
        };
        let prices = Vec::from_iter((0..=program.divisors.len()).map(at_depth));
        let passes = program.passes(&source.targets[0].shape, free_axis(source));
        cost::job(program, &prices, passes, self.budget.is_exact())
    }

    /// Each move changes one choice, or two widths together or against each other.
    fn moves(&self) -> Vec<Vec<(usize, i8)>> {
        let all = &self.choices.all;
        let movable = || (0..all.len()).filter(|&at| all[at].largest > 0);
        let widths = || movable().filter(|&at| all[at].is_width());
        let singles = movable().flat_map(|at| [-1, 1, -2, 2, -16].map(|by| vec![(at, by)]));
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
        singles.chain(pairs).take(MOST_MOVES).collect()
    }

    /// Makes moves for as long as one saves something, and until it has lowered `effort` instructions.
    pub(super) fn descend(&self, mut best: Point, mut effort: usize) -> Point {
        let moves = self.moves();
        let mut next = 0;
        let mut failures = 0;
        while failures < moves.len() && effort >= best.program.instructions.len() {
            let mut choices = best.choices.clone();
            for &(at, by) in &moves[next] {
                choices[at] = choices[at]
                    .saturating_add_signed(by)
                    .min(self.choices.all[at].largest);
            }
            if choices != best.choices {
                effort -= best.program.instructions.len();
                if let Some(better) = self
                    .point(choices, best.precision)
                    .filter(|point| point.score < best.score)
                {
                    best = better;
                    failures = 0;
                    continue;
                }
            }
            next = (next + 1) % moves.len();
            failures += 1;
        }
        best
    }
}
