//! Steps that one party takes in the clear.

use std::sync::Arc;

use cipherblas_base::{Result, limits};
use ndarray::{ArrayD, CowArray, IxDyn};

use super::evaluate::value;
use super::radii::{Spread, roundings};
use crate::language::function::{Curve, Function};
use crate::language::skeleton::{Action, Skeleton, Step};
use crate::limits::Limits;

/// An array, with the radius of each entry if errors are followed.
#[derive(Clone)]
pub(crate) struct Ball<'a> {
    pub(crate) values: CowArray<'a, f64, IxDyn>,
    pub(crate) radii: Option<ArrayD<f64>>,
}

impl<'a> Ball<'a> {
    pub(crate) fn new(values: impl Into<CowArray<'a, f64, IxDyn>>) -> Self {
        Self {
            values: values.into(),
            radii: None,
        }
    }
}

/// Some steps of a formula, with the text that their messages point into.
#[derive(Clone, Debug)]
pub struct Local {
    pub skeleton: Skeleton,
    pub(super) text: Arc<str>,
}

impl Local {
    /// Refuses a step that needs too much memory.
    pub(super) fn new(skeleton: Skeleton, text: &Arc<str>, limits: Limits) -> Result<Self> {
        for step in skeleton
            .steps
            .iter()
            .filter(|step| !matches!(step.action, Action::Operand(_)))
        {
            limits.check_memory(limits::entries(step.shape()).saturating_mul(8))?;
        }
        Ok(Self {
            skeleton,
            text: text.clone(),
        })
    }

    /// Its steps in words, each kind once.
    pub fn description(&self) -> String {
        let mut names = Vec::new();
        for step in &self.skeleton.steps {
            let name = match step.action {
                Action::Function(function) => function.name(),
                Action::Quotient => "division",
                Action::Select(..) => "index maps",
                _ if step.only_moves() || step.sides.is_empty() => continue,
                _ => "arithmetic",
            };
            if !names.contains(&name) {
                names.push(name);
            }
        }
        if names.is_empty() {
            "copying".into()
        } else {
            names.join(", ")
        }
    }

    /// Its results. Errors are followed if `exact_steps` is given, which tells the steps that round nothing. Each
    /// `operand` must then have radii.
    pub(crate) fn evaluate<'a>(
        &self,
        operand: &mut dyn FnMut(usize) -> Ball<'a>,
        exact_steps: Option<&[bool]>,
    ) -> Result<Vec<Ball<'a>>> {
        let Skeleton { steps, results, .. } = &self.skeleton;
        let mut readers = vec![0; steps.len()];
        for read in steps
            .iter()
            .flat_map(|step| &step.sides)
            .map(|side| side.step)
            .chain(results.iter().copied())
        {
            readers[read] += 1;
        }
        let mut balls = vec![None; steps.len()];
        for (index, step) in steps.iter().enumerate() {
            if readers[index] == 0 {
                continue;
            }
            let sides = Vec::from_iter(step.sides.iter().flat_map(|side| &balls[side.step]));
            balls[index] = Some(match step.action {
                Action::Operand(own) => operand(own),
                _ => self.step(step, &sides, exact_steps.map(|exact| exact[index]))?,
            });
            for side in &step.sides {
                readers[side.step] -= 1;
                balls[side.step].take_if(|_| readers[side.step] == 0);
            }
        }
        let result = |&result: &usize| {
            readers[result] -= 1;
            if readers[result] == 0 {
                balls[result].take()
            } else {
                balls[result].clone()
            }
        };
        Ok(results.iter().filter_map(result).collect())
    }

    fn step<'a>(&self, step: &Step, sides: &[&Ball], is_exact: Option<bool>) -> Result<Ball<'a>> {
        let values = Vec::from_iter(sides.iter().map(|side| side.values.view()));
        let Some(is_exact) = is_exact else {
            return value(step, &values, &self.text).map(Ball::new);
        };
        let result = if step.action == Action::Function(Function::Entrywise(Curve::SQRT)) {
            // An error may have taken the argument below zero.
            values[0].mapv(|entry| Curve::RELU.at(entry).sqrt())
        } else {
            value(step, &values, &self.text)?
        };
        let spread = Spread {
            step,
            text: &self.text,
            sides: &values,
            radii: &Vec::from_iter(
                sides
                    .iter()
                    .flat_map(|side| &side.radii)
                    .map(|radii| radii.view()),
            ),
            rounding: if is_exact {
                0.0
            } else {
                roundings(step, self.skeleton.terms(step))
            },
        };
        Ok(Ball {
            radii: Some(spread.radius(&result)?),
            values: result.into(),
        })
    }
}
