//! The library's rules for matching names, for tables that have no plan yet.

use cipherblas::Error;
use cipherblas_formula::language::Formula;
use cipherblas_formula::meetings::{Meetings, OperandAxis};
use cipherblas_formula::names;
use pyo3::prelude::*;

use crate::errors::raised;
use crate::limits::Limits;
use crate::threads::Threads;

/// The names without what does not count, such as their case.
#[pyfunction]
pub fn comparable(names: Vec<String>) -> Vec<String> {
    names.iter().map(|name| names::comparable(name)).collect()
}

/// Whether two lists have a name in common.
#[pyfunction]
pub fn overlap(one: Vec<String>, other: Vec<String>) -> bool {
    names::overlap(&one, &other)
}

/// The place in `given` of each name that is `wanted`. A refusal speaks of a `line` of the `subject`.
#[pyfunction]
pub fn places(
    wanted: Vec<String>,
    given: Vec<String>,
    subject: &str,
    line: &str,
) -> PyResult<Vec<usize>> {
    names::places(&wanted, &given)
        .map_err(|cause| raised(Error::Invalid(cause.explain(subject, line))))
}

/// Axes that a formula pairs up, entry by entry.
#[derive(IntoPyObject)]
pub struct Meeting {
    /// Each is an operand's name and one of its axes.
    axes: Vec<(String, usize)>,
    /// Whether the formula also goes by the places along them, as a slice does.
    is_placed: bool,
}

/// All meetings in a formula. There are none if the operands do not suit it, which planning then reports.
#[pyfunction]
pub fn meetings(
    py: Python<'_>,
    formula: String,
    shapes: Vec<(String, Vec<usize>)>,
    limits: Limits,
    threads: &Threads,
) -> PyResult<Vec<Meeting>> {
    threads.run(py, move |_| {
        let operands = Vec::from_iter(shapes.iter().map(|(name, shape)| (&name[..], &shape[..])));
        let Some(skeleton) = Formula::parse(&formula, limits.0)?.skeleton(&operands) else {
            return Ok(Vec::new());
        };
        let meetings = Meetings::of(&skeleton);
        let named = |axis: &OperandAxis| (shapes[axis.operand].0.clone(), axis.axis);
        let groups = meetings.groups().map(|group| Meeting {
            axes: group.iter().map(named).collect(),
            is_placed: meetings.is_placed(group[0]),
        });
        Ok(groups.collect())
    })
}
