//! How a formula can be computed without some rows of an operand, although their number is fixed.
//!
//! The client puts a *filler* in each such row. Where rows stay apart, it later marks what came from
//! them. Where they are summed, the filler must change the sum only by a known factor. Zeros add nothing to `x.T @ x`,
//! and make `mean(x, 0)` too small. The mean of the other rows leaves `mean(x @ w + b, 0)` as it is.

use std::collections::BTreeMap;

use cipherblas_base::Error;

use crate::language::printable;
use crate::language::skeleton::{Action, Side, Skeleton, Step};
use crate::meetings::{Meetings, OperandAxis};

/// What stands in for a skipped row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filler {
    /// Any row within the bounds.
    Any,
    Zeros,
    /// The mean of the rows that are not skipped.
    Mean,
}

/// One sum over the rows, by what it makes of the filler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Total {
    /// The rows that count are all there, as often as they were copied.
    SumWithZeros,
    /// That sum, divided by the number of all rows less this `ddof`.
    MeanWithZeros(i64),
    /// Every row counts as the mean of the real ones.
    SumWithMeans,
}

/// The rows of a table that has been filled up.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    pub all: usize,
    pub real: usize,
    /// How often each real row is there.
    pub copies: usize,
}

/// What the client does to one reply.
#[derive(Clone, Debug, PartialEq)]
pub struct Effect {
    /// The axes of the reply along which it has a place for each row.
    pub axes: Vec<usize>,
    /// The sums that it is a product of, each with its power.
    totals: BTreeMap<Total, i32>,
}

impl Effect {
    /// What to multiply the reply by. It is not a positive number if a mean has too few rows.
    pub fn factor(&self, Counts { all, real, copies }: Counts) -> f64 {
        let [all, real, copies] = [all, real, copies].map(|count| count as f64);
        let of_total = |(total, power): (&Total, &i32)| {
            let factor = match *total {
                Total::SumWithZeros => 1.0 / copies,
                Total::MeanWithZeros(ddof) => {
                    (all - ddof as f64) / (copies * (real - ddof as f64).max(0.0))
                }
                Total::SumWithMeans => real / all,
            };
            factor.powi(*power)
        };
        self.totals.iter().map(of_total).product()
    }

    /// How many of its factors are above 1, and so widen the error too.
    pub(crate) fn widenings(&self) -> i32 {
        let means = self
            .totals
            .iter()
            .filter(|(total, _)| matches!(total, Total::MeanWithZeros(_)));
        means.fold(0, |sum, (_, power)| sum.saturating_add(*power))
    }
}

/// Why rows cannot be skipped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    /// They meet an axis of this operand.
    SharedWith(usize),
    /// No filler leaves the sums over them as they should be.
    Counted,
}

impl Obstacle {
    /// The refusal for an `operand`, among those with these `names`.
    pub fn into_error(self, names: &[&str], operand: usize) -> Error {
        let cause = match self {
            Self::SharedWith(other) => format!(
                "they meet the entries of `{}` one by one; remove such rows from both, or clip them",
                printable(names[other])
            ),
            Self::Counted => {
                "the formula sums over them in a way that would still count them; remove them, \
                and plan for the rows that are left"
                    .into()
            }
        };
        Error::Unsupported(format!(
            "rows of `{}` cannot be skipped, because {cause}",
            printable(names[operand])
        ))
    }
}

/// The first of these `fillers` that works for `operand`, and its effect on each reply. One that widens no error is
/// preferred.
pub fn choose(
    skeleton: &Skeleton,
    operand: usize,
    fillers: &[Filler],
) -> Result<(Filler, Vec<Effect>), Obstacle> {
    check_unshared(skeleton, operand)?;
    let working = fillers
        .iter()
        .filter_map(|&filler| Some((filler, effects(skeleton, &[operand], filler, false)?)));
    let best =
        working.min_by_key(|(_, effects)| effects.iter().any(|effect| effect.widenings() > 0));
    best.filter(|(_, effects)| !effects.is_empty())
        .ok_or(Obstacle::Counted)
}

/// Refuses an operand whose rows meet any other axis, which would keep all of its places, or whose places matter.
pub fn check_unshared(skeleton: &Skeleton, operand: usize) -> Result<(), Obstacle> {
    let rows = OperandAxis { operand, axis: 0 };
    let meetings = Meetings::of(skeleton);
    match meetings.group(rows).into_iter().find(|axis| *axis != rows) {
        Some(other) => Err(Obstacle::SharedWith(other.operand)),
        None if meetings.is_placed(rows) => Err(Obstacle::Counted),
        None => Ok(()),
    }
}

/// What a value holds at the skipped places of an axis that stands for the rows.
#[derive(Clone, Copy)]
struct Filling {
    is_zero: bool,
    /// Whether it is the mean over the other places.
    is_mean: bool,
}

/// What is known of one step's value.
struct State {
    /// For each axis that stands for the rows, its filling.
    axes: Vec<Option<Filling>>,
    /// As in [`Effect`].
    totals: BTreeMap<Total, i32>,
}

/// The effect on each reply of a `filler` in the same rows of some `operands`, whose other rows may have been copied.
pub(crate) fn effects(
    skeleton: &Skeleton,
    operands: &[usize],
    filler: Filler,
    has_copies: bool,
) -> Option<Vec<Effect>> {
    let mut states = Vec::<State>::new();
    for (index, step) in skeleton.steps.iter().enumerate() {
        let mut state = follow(skeleton, step, &states)?;
        if !has_copies {
            state.totals.remove(&Total::SumWithZeros);
        }
        if operands.contains(&index) {
            *state.axes.first_mut()? = Some(Filling {
                is_zero: filler == Filler::Zeros,
                is_mean: filler == Filler::Mean,
            });
        }
        states.push(state);
    }
    let effect = |&result: &usize| {
        let State { axes, totals } = &states[result];
        Effect {
            axes: (0..axes.len())
                .filter(|&axis| axes[axis].is_some())
                .collect(),
            totals: totals.clone(),
        }
    };
    Some(skeleton.results.iter().map(effect).collect())
}

/// The sums that a step's sides bring with them. Terms that are added must have the same.
fn inherited(step: &Step, states: &[State]) -> Option<BTreeMap<Total, i32>> {
    let mut of_sides = step.sides.iter().map(|side| &states[side.step].totals);
    if is_addition(&step.action) {
        return of_sides
            .next()
            .filter(|first| of_sides.all(|other| other == *first))
            .cloned();
    }
    let repeats = if let Action::Power(power) = step.action {
        power as i32
    } else {
        1
    };
    let mut totals = BTreeMap::<Total, i32>::new();
    for (total, power) in of_sides.flatten() {
        let sum = totals.entry(*total).or_default();
        *sum = sum.checked_add(power.checked_mul(repeats)?)?;
    }
    Some(totals)
}

fn is_addition(action: &Action) -> bool {
    matches!(action, Action::Sum | Action::Join | Action::Difference)
}

/// The state of a step, or `None` if the filler reaches its value in a way that cannot be undone.
fn follow(skeleton: &Skeleton, step: &Step, states: &[State]) -> Option<State> {
    let mut totals = inherited(step, states)?;
    for side in &step.sides {
        let mut axes = side.labels.iter().zip(&states[side.step].axes);
        if axes.any(|(label, filling)| label.is_none() && filling.is_some()) {
            return None;
        }
    }
    let mut axes = Vec::new();
    for label in 0..step.lens.len() {
        let along = |side: &Side| {
            let axis = side.labels.iter().position(|own| *own == Some(label))?;
            states[side.step].axes[axis]
        };
        let mut filling = combined(&step.action, &Vec::from_iter(step.sides.iter().map(along)));
        if let Some(filling) = &mut filling {
            filling.is_zero |= filling.is_mean && is_centred_along(skeleton, step, label);
        }
        // Only the number of rows may change, so a divisor must be a multiple of that, less the `ddof`.
        let is_only_sum = step.terms() == step.lens[label] as f64;
        let total = match (filling, step.ddof) {
            (Some(_), _) if step.action == Action::Centred(label) => return None,
            _ if label < step.rank => {
                axes.push(filling);
                continue;
            }
            (None, _) | (Some(Filling { is_mean: true, .. }), Some(0)) => continue,
            (Some(Filling { is_zero: true, .. }), None) => Total::SumWithZeros,
            (Some(Filling { is_zero: true, .. }), Some(ddof)) if ddof == 0 || is_only_sum => {
                Total::MeanWithZeros(ddof)
            }
            (Some(Filling { is_mean: true, .. }), None) => Total::SumWithMeans,
            _ => return None,
        };
        let power = totals.entry(total).or_default();
        *power = power.checked_add(1)?;
    }
    Some(State { axes, totals })
}

/// The filling along one label, from that of each side. A side with none is constant along it.
fn combined(action: &Action, sides: &[Option<Filling>]) -> Option<Filling> {
    let varying = Vec::from_iter(sides.iter().flatten());
    let are_means = varying.iter().all(|side| side.is_mean);
    let filling = match action {
        _ if is_addition(action) => Filling {
            is_zero: sides
                .iter()
                .all(|side| side.is_some_and(|side| side.is_zero)),
            is_mean: are_means,
        },
        // Only a linear step takes a mean to a mean.
        _ => Filling {
            is_zero: varying.iter().any(|side| side.is_zero),
            is_mean: are_means && varying.len() == 1 && !matches!(action, Action::Power(2..)),
        },
    };
    (!varying.is_empty()).then_some(filling)
}

/// Whether a step is a value less its own mean along this label alone.
fn is_centred_along(skeleton: &Skeleton, step: &Step, label: usize) -> bool {
    let (Action::Difference, [value, subtracted]) = (&step.action, &step.sides[..]) else {
        return false;
    };
    let subtracted = skeleton.before_moves(subtracted);
    let mean = &skeleton.steps[subtracted.step];
    let lines_up = |(own, in_mean): (&Option<usize>, &Option<usize>)| match *in_mean {
        Some(kept) if kept < mean.rank => subtracted.labels[kept] == *own,
        _ => *own == Some(label),
    };
    mean.action == Action::Reduction
        && mean.ddof == Some(0)
        && mean.lens.len() == mean.rank + 1
        && mean.sides[0].step == value.step
        && value.labels.iter().zip(&mean.sides[0].labels).all(lines_up)
}
