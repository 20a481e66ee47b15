//! Recognises an array that is divided by its own size. The quotient is small, however near the divisor is to zero.

use crate::graph::{Labels, set_of};
use crate::language::function::{Curve, Function};
use crate::language::skeleton::{Action, Side, Skeleton, Step};

/// A bound on the 2-norm of a quotient along some of its axes.
pub(super) struct Normalised {
    pub(super) axes: Labels,
    pub(super) norm: f64,
}

/// It knows `v / sqrt(sum(v ** 2))`, and `v / sum(v)` if `v` is never negative. The sum may be a mean, and positive
/// numbers may be added on the way, as in a layer normalisation.
pub(super) fn normalised(
    skeleton: &Skeleton,
    quotient: &Step,
    is_never_negative: bool,
) -> Option<Normalised> {
    let numerator = skeleton.before_moves(&quotient.sides[0]);
    let mut divisor = without_epsilon(skeleton, &quotient.sides[1]);
    let has_root =
        skeleton.steps[divisor.step].action == Action::Function(Function::Entrywise(Curve::SQRT));
    if has_root {
        divisor = without_epsilon(skeleton, &skeleton.behind(&divisor, 0));
    }
    let sum = Some(&skeleton.steps[divisor.step]).filter(|sum| sum.action == Action::Reduction)?;
    let mut term = skeleton.before_moves(&sum.sides[0]);
    if has_root {
        let square = &skeleton.steps[term.step];
        let is_square = square.action == Action::Power(2)
            || square.action == Action::Product && square.sides[0] == square.sides[1];
        term = is_square.then(|| skeleton.before_moves(&skeleton.behind(&term, 0)))?;
    }
    (are_equal(skeleton, term.step, numerator.step) && (has_root || is_never_negative))
        .then_some(())?;

    let mut summed = Vec::new();
    for (in_sum, own) in term.labels.iter().zip(&numerator.labels) {
        match *in_sum {
            Some(kept) if kept < sum.rank => {
                (divisor.labels[kept] == *own || sum.lens[kept] == 1).then_some(())?
            }
            _ => summed.extend(*own),
        }
    }
    // A numerator that is repeated keeps its norm only along its own axes, which these are.
    Some(Normalised {
        axes: set_of(&summed),
        norm: if has_root {
            sum.divisor().sqrt()
        } else {
            sum.divisor()
        },
    })
}

/// The value that `side` shows, before transpositions and before a number from 0 up was added.
fn without_epsilon(skeleton: &Skeleton, side: &Side) -> Side {
    let side = skeleton.before_moves(side);
    let step = &skeleton.steps[side.step];
    let is_epsilon = |side: &Side| {
        skeleton.steps[side.step]
            .number()
            .is_some_and(|number| number >= 0.0)
    };
    match step.sides.iter().position(is_epsilon) {
        Some(place) if step.action == Action::Sum => {
            skeleton.before_moves(&skeleton.behind(&side, 1 - place))
        }
        _ => side,
    }
}

/// Whether two steps are one, or do the same to the same values, as `x - mean(x, 0)` does with and without `keepdims`.
fn are_equal(skeleton: &Skeleton, one: usize, other: usize) -> bool {
    let sides = |step: usize| {
        Vec::from_iter(
            skeleton.steps[step]
                .sides
                .iter()
                .map(|side| skeleton.before_moves(side)),
        )
    };
    let [first, second] = [one, other].map(|step| &skeleton.steps[step]);
    let are_differences = first.action == Action::Difference && second.action == Action::Difference;
    one == other || are_differences && first.lens == second.lens && sides(one) == sides(other)
}
