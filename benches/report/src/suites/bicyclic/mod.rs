//! Products of two encrypted matrices.

mod tables;
mod targets;

use anyhow::Result;
use cipherblas::Method;

use super::{Set, Suite};
use crate::{Task, Workload, data};

pub const SUITE: Suite = Suite {
    name: "bicyclic",
    title: "Two encrypted matrices",
    about: "\
The race at 64³ has entries in (−1, 1) and a tolerance of 0.001. The others are under the method
`bicyclic`, with entries in (−2, 2) and a tolerance of 0.01, against the bicyclic paper's best method
on SEAL. A *priced* baseline is an estimate: the paper's operation counts are multiplied by SEAL's
measured times, and its additions and rescalings count as free.",
    from: Set::Default,
    run: targets::run,
};

pub const PAPER: Suite = Suite {
    name: "bicyclic-paper",
    title: "The bicyclic paper's tables",
    about: "\
Tables 7 to 14 of Chen, Yang, Wu, Liu and Feng. Their times are from a Core i9-12900K, and include
encryption or key generation. Each stands beside the same algorithm on our engine, unless that would
be slow, and beside the planner's choice.",
    from: Set::Full,
    run: tables::run,
};

/// The paper's accuracy.
const TOLERANCE: f64 = 0.01;

/// Entries in (-2, 2), as in the paper.
fn task([n, m, p]: [usize; 3]) -> Task {
    Task::of_two_secrets([data::reals(1, [n, m], 2.0), data::reals(2, [m, p], 2.0)])
}

fn planned(task: &Task) -> Result<Workload<'_>> {
    task.planned(|job| job.tolerance(TOLERANCE).method(Method::Bicyclic))
}
