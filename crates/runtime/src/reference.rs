//! The formula in the clear.

use std::num::Wrapping;

use cipherblas_base::{Result, limits};
use cipherblas_formula::element::{Element, Numbers};
use cipherblas_formula::source::Adjustment;
use cipherblas_formula::values::{Values, admit};
use ndarray::{Array, ArrayRef, Dimension};

use crate::answer::Answer;
use crate::plan::Plan;

/// A plan's formula computed in the clear, to check an encrypted result against.
#[must_use]
pub struct Reference<'a> {
    plan: Plan,
    values: Values<'a>,
    /// The shape of each operand that has been given.
    shapes: Vec<Vec<usize>>,
    adjustments: Vec<Adjustment>,
}

impl<'a> Reference<'a> {
    /// Starts with no operands.
    pub fn new(plan: &Plan) -> Self {
        Self {
            plan: plan.clone(),
            values: Values::new(plan.source()),
            shapes: vec![Vec::new(); plan.source().statement.operands.len()],
            adjustments: Vec::new(),
        }
    }

    /// Gives the data of an operand, encrypted or plain. It must be inside the plan's bounds.
    pub fn operand<T: Element, D: Dimension>(
        mut self,
        name: &str,
        data: &'a ArrayRef<T, D>,
    ) -> Result<Self> {
        let source = self.plan.source();
        let index = source.statement.find(name)?;
        if source.operand(index).encrypted {
            let encoded = source.encode(index, admit(source, index, data)?, 0, None)?;
            self.values.set_encoded(index, encoded.values)?;
            self.adjustments.push(encoded.adjustment);
        } else {
            self.values.set(index, data)?;
        }
        self.shapes[index] = data.shape().into();
        Ok(self)
    }

    /// The result, exact for an exact plan and otherwise in `f64` arithmetic.
    ///
    /// # Errors
    ///
    /// It fails if an operand has not been given, or if the type or the rank cannot hold the
    /// result. It refuses a plan with several results.
    pub fn evaluate<T: Element, D: Dimension>(&self) -> Result<Array<T, D>> {
        Plan::require_one(self.plan.results(), "results", "evaluate_all")?;
        self.evaluate_all()?.swap_remove(0).into_array()
    }

    /// [Every result](Plan::results), in the formula's order.
    ///
    /// # Errors
    ///
    /// It fails if an operand has not been given, or if their rows do not agree.
    pub fn evaluate_all(&self) -> Result<Vec<Answer>> {
        let source = self.plan.source();
        self.values.check_complete(true)?;
        let shape_of = |operand: usize| self.shapes[operand].clone();
        source.padded_rows(shape_of)?;
        let mut replies = Vec::new();
        for index in 0..source.targets.len() {
            source.result_shape(index, shape_of, self.values.count()?)?;
            replies.push((self.reply(index), 0.0));
        }
        Ok(Answer::all(
            source,
            source.decode(replies, &self.adjustments, false)?,
        ))
    }

    fn reply(&self, index: usize) -> Numbers {
        let values = &self.values;
        let source = self.plan.source();
        let target = &source.targets[index];
        let graph = &source.graph;
        let value = &target.centred;
        let axes = 0..target.shape.len();
        let is_small = |node: usize| graph[node].partial_sums <= limits::INTEGER_MAGNITUDE;
        let numbers = if source.statement.tolerance.is_some() {
            Numbers::Approximate(values.evaluate(value, axes).into_owned())
        } else if graph.reached(value.node).into_iter().all(is_small) {
            // No partial sum reaches 2^53, so floats are exact, and much faster.
            Numbers::Exact(values.evaluate(value, axes).mapv(|value| value as i64))
        } else {
            let wide = graph.evaluate(value, axes, &|operand| values.get(operand));
            Numbers::Exact(wide.mapv(|Wrapping(value)| value))
        };
        target.with_centre(numbers)
    }
}

/// The operands are not shown.
impl std::fmt::Debug for Reference<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reference")
            .field("plan", &self.plan)
            .finish_non_exhaustive()
    }
}
