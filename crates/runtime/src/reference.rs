//! The formula in the clear.

use std::num::Wrapping;

use cipherblas_base::{Error, Result, limits};
use cipherblas_formula::element::{Element, Numbers};
use cipherblas_formula::values::Values;
use ndarray::{Array, ArrayRef, Dimension};

use crate::plan::Plan;

/// A plan's formula computed in the clear, to check an encrypted result against.
#[derive(Debug)]
#[must_use]
pub struct Reference<'a> {
    plan: Plan,
    values: Values<'a>,
}

impl<'a> Reference<'a> {
    /// Starts with no operands.
    pub fn new(plan: &Plan) -> Self {
        Self {
            plan: plan.clone(),
            values: Values::new(plan.source()),
        }
    }

    /// Gives the data of an operand, encrypted or plain. It must be inside the plan's bounds.
    pub fn operand<T: Element, D: Dimension>(
        mut self,
        name: &str,
        data: &'a ArrayRef<T, D>,
    ) -> Result<Self> {
        self.values
            .set(self.plan.source().statement.find(name)?, data)?;
        Ok(self)
    }

    /// The result, exact for an exact plan and otherwise in `f64` arithmetic.
    ///
    /// # Errors
    ///
    /// It fails if an operand has not been given, or if the type or the rank cannot hold the
    /// result. It refuses a plan with several results.
    pub fn evaluate<T: Element, D: Dimension>(&self) -> Result<Array<T, D>> {
        self.plan.require_one_result("evaluate_result")?;
        self.evaluate_result(0)
    }

    /// One of [several results](Plan::results), counting from 0.
    ///
    /// # Errors
    ///
    /// It fails as [`evaluate`](Self::evaluate) does, and if the plan has no such result.
    pub fn evaluate_result<T: Element, D: Dimension>(&self, index: usize) -> Result<Array<T, D>> {
        let values = &self.values;
        let plan = &self.plan;
        let source = plan.source();
        values.check_complete(true)?;
        let target = source.targets.get(index);
        let target =
            target.ok_or_else(|| Error::Invalid(format!("the plan has no result {index}")))?;
        let shape = source.result_shape(
            index,
            |operand| values.get(operand).shape().into(),
            values.count()?,
        )?;
        let graph = &source.graph;
        let value = &target.centred;
        let axes = 0..shape.len();
        let is_small = |node: usize| graph[node].partial_sums <= limits::INTEGER_MAGNITUDE;
        let numbers = if !plan.is_exact() {
            Numbers::Approximate(values.evaluate(value, axes).into_owned())
        } else if graph.reached(value.node).into_iter().all(is_small) {
            // No partial sum reaches 2^53, so floats are exact, and much faster.
            Numbers::Exact(values.evaluate(value, axes).mapv(|value| value as i64))
        } else {
            let wide = graph.evaluate(value, axes, &|operand| values.get(operand));
            Numbers::Exact(wide.mapv(|Wrapping(value)| value))
        };
        target
            .with_centre(numbers)
            .convert(&shape, plan.slack(index))
    }
}
