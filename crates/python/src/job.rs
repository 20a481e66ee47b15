//! Describes a job to the planner.

use std::fmt::Display;

use cipherblas::{Error, Goal, Method, Scheme, Security};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::Values;
use crate::errors::raised;
use crate::limits::Limits;
use crate::operand::Operand;
use crate::plan::Plan;
use crate::threads::Threads;

const SCHEMES: [Scheme; 5] = [
    Scheme::Ckks,
    Scheme::Bfv,
    Scheme::Ristretto,
    Scheme::P256,
    Scheme::Paillier,
];

const METHODS: [Method; 10] = [
    Method::Blas,
    Method::Diagonal,
    Method::Bicyclic,
    Method::Tensor,
    Method::Network,
    Method::Schoolbook,
    Method::Strassen,
    Method::Cussen,
    Method::BosCoster,
    Method::Table,
];

/// A formula with its options. Each method that adds to it gives a new job.
#[pyclass(frozen, module = "cipherblas._native")]
pub struct Job(cipherblas::Job);

#[pymethods]
impl Job {
    /// The `options` have been checked, and a switch is among them only if it is on.
    #[new]
    fn new(
        py: Python<'_>,
        formula: String,
        options: &Bound<'_, PyDict>,
        limits: Limits,
        threads: &Threads,
    ) -> PyResult<Self> {
        let mut job = threads.run(py, move |_| cipherblas::Job::within(formula, limits.0))?;
        for (name, value) in options {
            job = with_option(job, &name.extract::<String>()?, &value)?;
        }
        Ok(Self(job))
    }

    fn encrypted(&self, name: &str, operand: &Operand) -> Self {
        Self(self.0.clone().encrypted(name, operand.0.clone()))
    }

    fn plain(&self, name: &str, operand: &Operand) -> Self {
        Self(self.0.clone().plain(name, operand.0.clone()))
    }

    fn sample(&self, name: &str, values: Values) -> Self {
        Self(self.0.clone().sample(name, &values.0))
    }

    fn plan(&self, py: Python<'_>, threads: &Threads) -> PyResult<Plan> {
        let job = self.0.clone();
        threads.run(py, move |_| job.plan().map(Plan))
    }

    fn explain(&self, py: Python<'_>, threads: &Threads) -> PyResult<String> {
        let job = self.0.clone();
        threads.run(py, move |_| job.explain())
    }
}

fn with_option(
    job: cipherblas::Job,
    name: &str,
    value: &Bound<'_, PyAny>,
) -> PyResult<cipherblas::Job> {
    Ok(match name {
        "tolerance" => job.tolerance(value.extract()?),
        "relative_tolerance" => job.relative_tolerance(value.extract()?),
        "measured_tolerance" => job.measured_tolerance(value.extract()?),
        "exact" => job.exact(),
        "security" => job
            .security(Security::from_bits(value.extract()?).ok_or_else(|| {
                raised(Error::Invalid("`security` takes 128, 192 or 256".into()))
            })?),
        "least" if value.eq("time")? => job.least(Goal::Time),
        "least" if value.eq("traffic")? => job.least(Goal::Traffic),
        "requests" => job.requests(value.extract()?),
        "max_keys" => job.max_key_bytes(value.extract()?),
        "max_memory" => job.max_memory_bytes(value.extract()?),
        "scheme" if value.eq("any")? => job.any_scheme(),
        "scheme" => job.scheme(choose(name, &SCHEMES, value)?),
        "method" => job.method(choose(name, &METHODS, value)?),
        "keep" if value.eq("unlimited")? => job.keep_unlimited(),
        "keep" => job.keep(value.extract()?),
        "terms" => job.terms(value.extract()?),
        "public_encryption" => job.public_encryption(),
        "public_bounds" => job.public_bounds(),
        "public_plain" => job.public_plain(),
        "private_result" => job.private_result(),
        "client_steps" => job.client_steps(),
        "hide_plain" => job.hide_plain(),
        "share_result" => job.share_result(),
        _ => return Err(unknown(name)),
    })
}

/// The one of the `choices` that prints as `value`.
fn choose<T: Copy + Display>(option: &str, choices: &[T], value: &Bound<'_, PyAny>) -> PyResult<T> {
    let word: String = value.extract()?;
    let found = choices.iter().find(|choice| choice.to_string() == word);
    found.copied().ok_or_else(|| unknown(option))
}

fn unknown(option: &str) -> PyErr {
    raised(Error::Invalid(format!(
        "the planner does not know this `{option}`"
    )))
}
