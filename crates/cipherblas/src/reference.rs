use std::num::Wrapping;

use cipherblas_base::limits;
use ndarray::{Array, ArrayRef, Dimension};

use crate::element::Numbers;
use crate::values::Values;
use crate::{Element, Plan, Result};

/// A plan's formula computed in the clear, to check an encrypted result against.
#[derive(Debug)]
#[must_use]
pub struct Reference<'a>(Values<'a>);

impl<'a> Reference<'a> {
    /// Starts with no operands.
    pub fn new(plan: &Plan) -> Self {
        Self(Values::new(plan))
    }

    /// Gives the data of an operand, encrypted or plain. It must be inside the plan's bounds.
    pub fn operand<T: Element, D: Dimension>(
        mut self,
        name: &str,
        data: &'a ArrayRef<T, D>,
    ) -> Result<Self> {
        self.0.set(self.0.plan.problem().find(name)?, data)?;
        Ok(self)
    }

    /// The result, exact for an exact plan and otherwise in `f64` arithmetic.
    pub fn evaluate<T: Element, D: Dimension>(&self) -> Result<Array<T, D>> {
        let (values, plan) = (&self.0, &self.0.plan);
        let problem = plan.problem();
        values.check_complete(true)?;
        let shape = problem.result_shape(|operand| values.get(operand).shape().into())?;
        let (graph, written, axes) = (&problem.graph, &problem.written, 0..shape.len());
        let is_small = |node: usize| graph[node].magnitude() <= limits::INTEGER_MAGNITUDE;
        let numbers = if !plan.is_exact() {
            Numbers::Approximate(values.evaluate(written, axes).into_owned())
        } else if graph.reached(written.node).into_iter().all(is_small) {
            // No partial sum reaches 2^53, so floats are exact, and much faster.
            Numbers::Exact(values.evaluate(written, axes).mapv(|value| value as i64))
        } else {
            let wide = graph.evaluate(written, axes, &|operand| values.get(operand));
            Numbers::Exact(wide.mapv(|Wrapping(value)| value))
        };
        numbers.convert(&shape, plan.slack())
    }
}
