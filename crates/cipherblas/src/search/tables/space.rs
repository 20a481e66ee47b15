//! Drafts a program in one ring: the cheapest layouts that a descent finds, with an open precision.

use cipherblas_base::Error;
use cipherblas_ir::KeptBits;
use cipherblas_program::family::slots::Ring;
use cipherblas_program::method::Method;
use cipherblas_program::ops::tables::{LARGEST_DEGREE, LARGEST_EXACT_DEGREE};

use super::descent::{Layouts, Point};
use super::emit;
use super::levels::{Levels, bits};
use super::lower::lower;
use super::memory::working_bytes;
use super::moduli::largest_integer;
use crate::search::offer::{Candidate, Verdict};
use crate::search::ops::Task;
use crate::search::primes::{Draft, Ladder, Moduli, Search, Settled};
use crate::search::rings::Sweep;

/// The instructions that the descents in one ring may lower, which bounds the time to plan.
const EFFORT: usize = 6000;

/// Only so many of the starts are descended from.
const DESCENTS: usize = 2;

const LEAST_PRECISION: i32 = 2;

/// Plain factors that are the same in all slots stay below 2^50.
const MOST_PRECISION: i32 = 46;

/// A bound is about 2^6 times a deviation, once the errors of a few ops have added up.
const BOUND_BITS: i32 = 6;

/// The most primes that the engine takes.
const MOST_PRIMES: usize = 60;

/// Other layouts would be chosen for another accuracy, so the least error is given with this margin.
const LAYOUT_MARGIN: f64 = 4.0;

pub(super) fn largest_degree(task: &Task) -> usize {
    if task.tolerance.is_none() {
        LARGEST_EXACT_DEGREE
    } else {
        LARGEST_DEGREE
    }
}

pub(in crate::search) fn propose(task: Task) -> Vec<Candidate> {
    let sweep = Sweep {
        method: Method::Tensor,
        name: "tensor",
        largest_degree: largest_degree(&task),
        stops_early: true,
        explains: task.problem.product.is_none() || task.preferences.method.is_some(),
    };
    let mut candidates = sweep.candidates(task, &|budget| {
        let layouts = Layouts::new(budget);
        verdict(&layouts, layouts.starts(), EFFORT)
    });
    // The largest ring explains a refusal best.
    candidates.reverse();
    candidates
}

fn refusal(cause: impl Into<String>) -> Verdict {
    Verdict::Refused(Error::Limit(cause.into()))
}

/// The precision that the accuracy is likely to need.
fn likely_precision(layouts: &Layouts) -> i32 {
    let Some(tolerance) = layouts.budget.task.tolerance else {
        return LEAST_PRECISION;
    };
    let source = &layouts.budget.task.problem.source;
    let roots = source
        .targets
        .iter()
        .map(|target| source.graph[&target.root].magnitude());
    let needed = bits(roots.fold(0.0, f64::max)) - bits(tolerance) + BOUND_BITS;
    needed.clamp(LEAST_PRECISION, MOST_PRECISION)
}

pub(super) fn verdict(layouts: &Layouts, starts: Vec<Vec<u8>>, effort: usize) -> Verdict {
    let budget = layouts.budget;
    let is_largest = budget.degree == largest_degree(&budget.task);
    let precision = likely_precision(layouts);
    let mut starts = Vec::from_iter(
        starts
            .into_iter()
            .filter_map(|choices| layouts.point(choices, precision)),
    );
    starts.sort_by(|one, other| one.score.total_cmp(&other.score));
    let Some(first) = starts.first() else {
        return refusal("the formula needs too many operations; compute it in parts");
    };
    let largest = largest_integer(&budget, &first.program);
    let moduli = budget.is_exact().then(|| budget.plain_moduli(largest));
    let is_fixed_point = budget.task.problem.source.is_fixed_point();
    if moduli == Some(None) || budget.is_exact() && !is_fixed_point && largest >= i64::MAX as f64 {
        let (most, remedy) = if is_fixed_point {
            (98, "loosen the tolerance")
        } else {
            (63, "give a tolerance")
        };
        return refusal(format!(
            "values can reach {largest:.1e}, but this formula is exact only below 2^{most}; narrow the \
             ranges, declare norms, or {remedy}"
        ));
    }
    let moduli = moduli.flatten();
    // No descent saves a fifth of the modulus.
    if !is_largest
        && starts
            .iter()
            .all(|start| start.moduli.bits() > budget.most_bits * 5 / 4)
    {
        return Verdict::Inaccurate {
            best: f64::INFINITY,
        };
    }

    starts.truncate(DESCENTS);
    let ends = starts
        .into_iter()
        .map(|start| layouts.descend(start, effort / DESCENTS));
    // This one may leave slots empty, so a descent from a full layout seldom reaches it.
    let by_gemm = (effort > 0).then(|| layouts.choices.longest_axes_alone());
    let by_gemm = by_gemm.and_then(|choices| layouts.point(choices, precision));
    let point = ends
        .chain(by_gemm)
        .min_by(|one, other| one.score.total_cmp(&other.score))
        .expect("there is a start");
    let mut search = Search::new(budget, moduli.map(|(first, _)| first));
    search.second_modulus = moduli.and_then(|(_, second)| second);
    search.add(&ProgramDraft { layouts, point });
    if is_largest && search.cheapest.is_none() && search.least_error.is_infinite() {
        return refusal(
            "the formula has too many products in a row, or values too far apart in size, for any \
             secure modulus; lower its powers, narrow the ranges, or compute it in parts",
        );
    }
    search.least_error *= LAYOUT_MARGIN;
    search.verdict()
}

struct ProgramDraft<'a> {
    layouts: &'a Layouts<'a>,
    point: Point,
}

impl Draft for ProgramDraft<'_> {
    fn ladder(&self) -> Ladder {
        Ladder {
            steps: LEAST_PRECISION..=MOST_PRECISION,
            guess: Some(self.point.precision),
        }
    }

    fn moduli(&self, precision: i32) -> Option<Moduli> {
        let Point { moduli, .. } = self.layouts.point(self.point.choices.clone(), precision)?;
        let primes = moduli.chain.len() + moduli.special.len();
        (moduli.bits() <= self.layouts.budget.most_bits && primes <= MOST_PRIMES).then_some(moduli)
    }

    fn settle(&self, precision: i32, moduli: &Moduli, ring: &Ring) -> Option<Settled<'_>> {
        let budget = &self.layouts.budget;
        let source = &budget.task.problem.source;
        let levels = Levels::with_primes(budget, precision, &ring.params.chain());
        let program = lower(source, &self.layouts.choices, &self.point.choices, levels)?;
        let widths = moduli.widths(budget, KeptBits::MOST);
        Some(Settled {
            ops: emit::ops(source, &program),
            memory: working_bytes(&program, budget.degree, widths),
            cost: Box::new(move |kept, rates| {
                self.layouts.cost(&program, widths.keeping(kept), rates)
            }),
        })
    }
}
