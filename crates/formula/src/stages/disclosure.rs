//! Finds out whether the replies tell the key's holder more than the results do.

use super::owners::Owner;
use super::placement::Placement;
use crate::language::function::Function;
use crate::language::skeleton::{Action, Skeleton, Step};

/// If some reply cannot be computed from the results, the first step after it that loses information. `owns_inputs`
/// says whether the key's holder has the encrypted operands.
pub(super) fn first_loss<'a>(
    skeleton: &'a Skeleton,
    placement: &Placement,
    owns_inputs: bool,
) -> Option<&'a Step> {
    let is_given =
        |owner: &Owner| *owner == Owner::Nobody || owns_inputs && matches!(owner, Owner::Sender(_));
    let mut known = Vec::from_iter(placement.owners.iter().map(is_given));
    skeleton
        .results
        .iter()
        .for_each(|&result| known[result] = true);
    let mut before = Vec::new();
    while before != known {
        before.clone_from(&known);
        for (index, step) in skeleton.steps.iter().enumerate().rev() {
            for (place, side) in step.sides.iter().enumerate() {
                known[side.step] |= known[index] && tells(skeleton, index, place, &known);
            }
        }
        for (index, step) in skeleton.steps.iter().enumerate() {
            known[index] |=
                !step.sides.is_empty() && step.sides.iter().all(|side| known[side.step]);
        }
    }
    let mut is_hidden = vec![false; known.len()];
    for (index, step) in skeleton.steps.iter().enumerate() {
        let reads_hidden = step.sides.iter().any(|side| is_hidden[side.step]);
        if known[index] && reads_hidden {
            return Some(step);
        }
        is_hidden[index] = !known[index] && (reads_hidden || placement.replies.contains(&index));
    }
    None
}

/// Whether a step's value determines its side at this `place`, given the `known` values.
fn tells(skeleton: &Skeleton, index: usize, place: usize, known: &[bool]) -> bool {
    let step = &skeleton.steps[index];
    let other = step
        .sides
        .iter()
        .rev()
        .nth(place)
        .map(|side| side.step)
        .expect("it has this side");
    let number = skeleton.steps[other].number();
    let is_by_number = number.is_some_and(|number| number != 0.0);
    match step.action {
        Action::Moved | Action::Select(..) => skeleton.keeps_entries(index),
        Action::Negation | Action::Join => true,
        Action::Power(power) => power % 2 == 1,
        Action::Sum | Action::Difference => known[other],
        Action::Product => is_by_number,
        Action::Quotient => is_by_number || place == 0 && known[other],
        Action::Function(Function::Entrywise(curve)) => curve.is_invertible(),
        // Its side has the mean 0.
        Action::Function(Function::Softmax(_)) => true,
        Action::Function(Function::Solve) => {
            let is_inverse = matches!(skeleton.steps[other].action, Action::Constant(_));
            is_inverse || place == 1 && known[other]
        }
        _ => false,
    }
}
