//! One query against 4,096 sentence embeddings.

use anyhow::Result;

use crate::bench::{Bench, Side};
use crate::data;
use crate::jobs::Task;
use crate::report::Goal::AtMost;
use crate::report::units::{self, size};
use crate::timing::{Run, largest_error, timed};

const TOLERANCE: f64 = 1e-4;

pub fn run(bench: &mut Bench) -> Result<()> {
    let [query, documents] = data::embeddings()?;
    let want = query.dot(&documents.t());
    let task = Task::new("x @ d.T", vec![("x", query), ("d", documents)], want);
    let workload = task.planned(|job| job.tolerance(TOLERANCE))?;
    let [query, documents] = task.factors();
    // The least of several, so that the plain side finds its matrix in cache.
    let plain = Side::new("ndarray", || {
        let mut run = Run {
            seconds: f64::INFINITY,
            ..Run::default()
        };
        for _ in 0..30 {
            let (got, seconds) = timed(|| anyhow::Ok(documents.dot(&query.row(0))))?;
            run.seconds = seconds.min(run.seconds);
            run.error = largest_error(&got, &task.want);
        }
        Ok(run)
    });
    let runs = bench.measure(TOLERANCE, &mut [Side::ours(|| workload.run()), plain])?;
    let [ours, plain] = [0, 1].map(|at| runs[at].seconds);
    let sizes = workload.plan.sizes();
    let cells = [
        workload.plan.method().to_string(),
        units::seconds(ours),
        units::seconds(plain),
    ];
    let cells = cells
        .into_iter()
        .chain([sizes.input, sizes.output].map(units::bytes));
    bench.report.row(
        &[
            "The search's method",
            "`eval`",
            "In the clear",
            "Query",
            "Reply",
        ],
        cells,
    );
    bench.report.target(
        "Search: `eval` against plain `f64`",
        ours / plain,
        AtMost(40.0),
        units::times,
    );
    let larger = sizes.input.max(sizes.output) as f64;
    bench.report.target(
        "Search: the larger of query and reply",
        larger,
        AtMost(1e5),
        size,
    );
    Ok(())
}
