//! The paper's job, at any shape.

use anyhow::Result;
use cipherblas::Method;

use crate::data;
use crate::jobs::{Task, Workload};

/// The paper's accuracy.
pub const TOLERANCE: f64 = 0.01;

/// Entries in (-2, 2), as in the paper.
pub fn task([n, m, p]: [usize; 3]) -> Task {
    Task::of_two_secrets([data::reals(1, [n, m], 2.0), data::reals(2, [m, p], 2.0)])
}

/// The task under the method `bicyclic`, at the paper's accuracy.
pub fn planned(task: &Task) -> Result<Workload<'_>> {
    task.planned(|job| job.tolerance(TOLERANCE).method(Method::Bicyclic))
}
