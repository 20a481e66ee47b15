//! How a formula can be computed without some rows of an operand, although their number is fixed.
//!
//! The client puts a *filler* in each such row. Where rows stay apart, it later marks what came from
//! them. Where they are summed, the filler must add nothing: zeros do that in `x.T @ x`, and the mean
//! of the other rows does in `mean(x @ w + b, 0)`. A mean over zeros is too small by a known factor.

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

/// What the client does to one result.
#[derive(Clone, Debug, PartialEq)]
pub struct Effect {
    /// The axes of the result along which it has a place for each row.
    pub axes: Vec<usize>,
    /// It multiplies this many times by the number of all rows over that of the rows that count.
    pub means: u32,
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

/// The first of these `fillers` that works for `operand`, and its effect on each result. One that
/// needs no factor is preferred, since a factor widens the error too.
pub fn choose(
    skeleton: &Skeleton,
    operand: usize,
    fillers: &[Filler],
) -> Result<(Filler, Vec<Effect>), Obstacle> {
    check_unshared(skeleton, operand)?;
    let working = fillers
        .iter()
        .filter_map(|&filler| Some((filler, effects(skeleton, operand, filler)?)));
    let best = working.min_by_key(|(_, effects)| effects.iter().any(|effect| effect.means > 0));
    best.ok_or(Obstacle::Counted)
}

/// Refuses an operand whose rows meet any other axis, which would keep all of its places, or lie in one image.
pub fn check_unshared(skeleton: &Skeleton, operand: usize) -> Result<(), Obstacle> {
    let rows = OperandAxis { operand, axis: 0 };
    let meetings = Meetings::of(skeleton);
    match meetings.group(rows).into_iter().find(|axis| *axis != rows) {
        Some(other) => Err(Obstacle::SharedWith(other.operand)),
        None if meetings.is_windowed(rows) => Err(Obstacle::Counted),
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
    means: u32,
}

fn effects(skeleton: &Skeleton, operand: usize, filler: Filler) -> Option<Vec<Effect>> {
    let mut states = Vec::<State>::new();
    for step in &skeleton.steps {
        let mut state = follow(skeleton, step, &states)?;
        if step.action == Action::Operand(operand) {
            *state.axes.first_mut()? = Some(Filling {
                is_zero: filler == Filler::Zeros,
                is_mean: filler == Filler::Mean,
            });
        }
        states.push(state);
    }
    let effect = |&result: &usize| {
        let State { axes, means } = &states[result];
        Effect {
            axes: (0..axes.len())
                .filter(|&axis| axes[axis].is_some())
                .collect(),
            means: *means,
        }
    };
    Some(skeleton.results.iter().map(effect).collect())
}

/// The state of a step, or `None` if the filler reaches its value in a way that cannot be undone.
fn follow(skeleton: &Skeleton, step: &Step, states: &[State]) -> Option<State> {
    let mut of_sides = step.sides.iter().map(|side| states[side.step].means);
    let mut means = match step.action {
        Action::Sum | Action::Difference => of_sides
            .next()
            .filter(|&first| of_sides.all(|other| other == first))?,
        Action::Power(power) => of_sides.next()?.checked_mul(power)?,
        _ => of_sides.try_fold(0, u32::checked_add)?,
    };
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
        let mut filling = combined(step.action, &Vec::from_iter(step.sides.iter().map(along)));
        if let Some(filling) = &mut filling {
            filling.is_zero |= filling.is_mean && is_centred_along(skeleton, step, label);
        }
        match filling {
            _ if label < step.rank => axes.push(filling),
            None => {}
            Some(Filling { is_mean: true, .. }) if step.action == Action::Mean => {}
            Some(Filling { is_zero: true, .. }) => {
                means = means.checked_add(u32::from(step.action == Action::Mean))?
            }
            Some(_) => return None,
        }
    }
    Some(State { axes, means })
}

/// The filling along one label, from that of each side. A side with none is constant along it.
fn combined(action: Action, sides: &[Option<Filling>]) -> Option<Filling> {
    let varying = Vec::from_iter(sides.iter().flatten());
    let are_means = varying.iter().all(|side| side.is_mean);
    let filling = match action {
        Action::Sum | Action::Difference => Filling {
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
    let (Action::Difference, [value, subtracted]) = (step.action, &step.sides[..]) else {
        return false;
    };
    let mean = &skeleton.steps[subtracted.step];
    let lines_up = |(own, in_mean): (&Option<usize>, &Option<usize>)| match *in_mean {
        Some(kept) if kept < mean.rank => subtracted.labels[kept] == *own,
        _ => *own == Some(label),
    };
    mean.action == Action::Mean
        && mean.lens.len() == mean.rank + 1
        && mean.sides[0].step == value.step
        && value.labels.iter().zip(&mean.sides[0].labels).all(lines_up)
}
