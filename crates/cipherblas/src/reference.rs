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
        let shape = problem.result_shape(|operand, axis| values.get(operand).shape()[axis])?;
        let in_floats = || problem.formula.evaluate::<f64>(&|name| values.named(name).into());
        let numbers = if !plan.is_exact() {
            Numbers::Approximate(in_floats())
        } else if problem.largest_result() <= limits::INTEGER_MAGNITUDE {
            // No partial sum reaches 2^53, so floats are exact, and much faster.
            Numbers::Exact(in_floats().mapv(|value| value as i64))
        } else {
            let wide = problem
                .formula
                .evaluate(&|name| values.named(name).mapv(|value| value as i128).into());
            Numbers::Exact(wide.mapv(|value| value as i64))
        };
        numbers.convert(&shape, plan.slack())
    }
}
