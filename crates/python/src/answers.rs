//! The results of a formula, decrypted or computed in the clear.

use cipherblas::{Answer, Reference, Result};
use pyo3::prelude::*;

use crate::arrays::{NewArray, Values};
use crate::plan::Plan;
use crate::threads::Threads;

/// One row block of one result.
#[derive(IntoPyObject)]
pub struct AnswerFacts {
    name: Option<String>,
    values: NewArray,
    is_integer: bool,
    is_boolean: bool,
    error_bounds: NewArray,
    uncertain_rows: Vec<usize>,
    warnings: Vec<String>,
}

impl AnswerFacts {
    /// Where a row `may_be_nan`, whole numbers become reals.
    pub fn new(answer: Answer, may_be_nan: bool) -> Result<Self> {
        Ok(Self {
            name: answer.name().map(Into::into),
            is_integer: answer.is_integer(),
            is_boolean: answer.is_boolean(),
            error_bounds: NewArray::Real(answer.error_bounds()),
            uncertain_rows: answer.uncertain_rows(),
            warnings: answer.warnings().iter().map(ToString::to_string).collect(),
            values: if answer.is_integer() && !may_be_nan {
                NewArray::Integer(answer.into_array()?)
            } else {
                NewArray::Real(answer.into_array()?)
            },
        })
    }
}

/// Every result of a plan's formula, computed in the clear.
#[pyfunction]
pub fn reference(
    py: Python<'_>,
    plan: &Plan,
    operands: Vec<(String, Values)>,
    threads: &Threads,
) -> PyResult<Vec<AnswerFacts>> {
    let plan = plan.0.clone();
    threads.run(py, move |_| {
        let mut reference = Reference::new(&plan);
        for (name, values) in &operands {
            reference = reference.operand(name, &values.0)?;
        }
        let answers = reference.evaluate_all()?.into_iter();
        answers
            .map(|answer| AnswerFacts::new(answer, false))
            .collect()
    })
}
