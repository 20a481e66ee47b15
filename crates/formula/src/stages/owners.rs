//! Whose operands each value of a formula is computed from.

use crate::bounds::Declared;
use crate::language::skeleton::{Action, Side, Skeleton, Step};

/// Whose operands a value is computed from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Owner {
    /// It is made of numbers alone.
    Nobody,
    Server,
    /// Whoever encrypts this operand.
    Sender(usize),
    Several,
}

impl Owner {
    fn with(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nobody, only) | (only, Self::Nobody) => only,
            _ if self == other => self,
            _ => Self::Several,
        }
    }

    pub(super) fn is_secret(self) -> bool {
        matches!(self, Self::Sender(_) | Self::Several)
    }
}

/// The owner of each step.
pub(super) fn owners(skeleton: &Skeleton, operands: &[Declared]) -> Vec<Owner> {
    let mut owners = Vec::<Owner>::new();
    for step in &skeleton.steps {
        owners.push(match step.action {
            Action::Operand(operand) if operands[operand].encrypted => Owner::Sender(operand),
            Action::Operand(_) => Owner::Server,
            _ => step
                .sides
                .iter()
                .fold(Owner::Nobody, |owner, side| owner.with(owners[side.step])),
        });
    }
    owners
}

/// The formula with `a / b` as `a * (1 / b)` wherever one sender has `b` but not `a`. That sender can then take the
/// reciprocal before it encrypts.
pub(super) fn with_reciprocals(skeleton: &Skeleton, operands: &[Declared]) -> Skeleton {
    let owners = owners(skeleton, operands);
    let mut places = Vec::new();
    let mut steps = Vec::<Step>::new();
    for (index, step) in skeleton.steps.iter().enumerate() {
        let has_own_divisor = step.action == Action::Quotient
            && matches!(owners[step.sides[1].step], Owner::Sender(_));
        let mut step = step.clone();
        step.sides
            .iter_mut()
            .for_each(|side| side.step = places[side.step]);
        if has_own_divisor && owners[index] == Owner::Several {
            let divisor = step.sides[1].step;
            let shape = steps[divisor].shape().to_vec();
            let rank = shape.len();
            let one = Side {
                step: steps.len(),
                labels: Vec::new(),
            };
            let sides = vec![
                one,
                Side {
                    step: divisor,
                    labels: (0..rank).map(Some).collect(),
                },
            ];
            steps.push(Step::new(
                Action::Number(1f64.to_bits()),
                Vec::new(),
                Vec::new(),
                0,
            ));
            steps.push(Step {
                at: step.at,
                ..Step::new(Action::Quotient, sides, shape, rank)
            });
            step.action = Action::Product;
            step.sides[1].step = steps.len() - 1;
        }
        places.push(steps.len());
        steps.push(step);
    }
    Skeleton {
        steps,
        results: skeleton
            .results
            .iter()
            .map(|&result| places[result])
            .collect(),
        fits: skeleton.fits,
    }
}
