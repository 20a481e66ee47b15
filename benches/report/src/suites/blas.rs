use anyhow::Result;
use cipherblas::ndarray::s;
use cipherblas::{Job, Method};

use super::{Set, Suite};
use crate::bench::{Bench, Side};
use crate::report::Goal::AtMost;
use crate::report::{size, units};
use crate::timing::Run;
use crate::{Task, data};

pub const SUITE: Suite = Suite {
    name: "blas",
    title: "The BLAS algorithms",
    about:
        "\
`eval` under the method `blas`, with entries in (−1, 1) and a tolerance of 0.03, against `dgemm` of
the same shape. A few rows take polynomial products, and their baseline is our time for 2,048 rows.",
    from: Set::Default,
    run,
};

const TOLERANCE: f64 = 0.03;
pub(super) const SIDE: usize = 4096;

/// Reports our time as a multiple of the baseline's.
pub(super) fn compare(
    bench: &mut Bench,
    name: &str,
    target: Option<f64>,
    baseline: &mut Side,
    ours: impl FnMut() -> Result<Run>,
) -> Result<()> {
    let runs = bench.measure(TOLERANCE, &mut [Side::ours(ours), baseline.borrowed()])?;
    let (run, ratio) = (runs[0], runs[0].seconds / runs[1].seconds);
    bench.report.row(
        "Job                                            | Time    | Against the baseline | Error   | Keys   ",
        [name.into(), units::seconds(run.seconds), units::times(ratio), units::error(run.error), units::bytes(run.keys)],
    );
    if let Some(target) = target {
        bench.report.target(
            &format!("{name}, against {}", baseline.name),
            ratio,
            AtMost(target),
            units::times,
        );
    }
    Ok(())
}

fn blas(job: Job) -> Job {
    job.method(Method::Blas).tolerance(TOLERANCE)
}

fn run(bench: &mut Bench) -> Result<()> {
    // Each has its shape, whether its entries are bytes, its target, and its gigabytes if it is large.
    for (shape @ [n, k, p], bytes, target, gigabytes) in [
        ([2048, 1024, 1024], false, None, None),
        ([2048, 1024, 1024], true, None, None),
        ([SIDE; 3], false, Some(2.2), Some(1.5)),
        ([SIDE; 3], true, Some(1.5), Some(1.5)),
        ([16384, 1024, 1024], false, Some(1.4), Some(1.2)),
    ] {
        let name = format!(
            "CP-MM, {}{}",
            units::shape(shape),
            if bytes { ", 8-bit integers" } else { "" }
        );
        if gigabytes.is_some_and(|gigabytes| !bench.takes_large(&name, gigabytes)) {
            continue;
        }
        let matrix = |seed, shape| {
            if bytes {
                data::integers(seed, shape, 8)
            } else {
                data::reals(seed, shape, 1.0)
            }
        };
        let task = Task::product([matrix(1, [n, k]), matrix(2, [k, p])]);
        let workload = task.planned(|job| if bytes { blas(job).exact() } else { blas(job) })?;
        let mut dgemm = bench.dgemm(task.factors()[0], task.factors()[1])?;
        compare(bench, &name, target, &mut dgemm, || workload.run())?;
    }
    thin(bench)?;
    if bench.takes_large("CC-MM at 4096³", 5.5) {
        let task = Task::of_two_secrets([1, 2].map(|seed| data::reals(seed, [SIDE; 2], 1.0)));
        let (workload, mut dgemm) = (
            task.planned(blas)?,
            bench.dgemm(task.factors()[0], task.factors()[1])?,
        );
        compare(bench, "CC-MM, 4096³", Some(14.0), &mut dgemm, || {
            workload.run()
        })?;
        bench.report.target(
            "CC-MM, 4096³: keys",
            workload.plan.sizes().keys as f64,
            AtMost(25e6),
            size,
        );
    }
    Ok(())
}

fn thin(bench: &mut Bench) -> Result<()> {
    let [x, w, b] = data::gpt2_layer()?;
    let of_rows = |rows| Task::layer([x.slice(s![..rows, ..]).to_owned(), w.clone(), b.clone()]);
    let (whole, options) = (of_rows(2048), |job| blas(job).tolerance(1e-3));
    let whole = whole.planned(options)?;
    for (rows, target) in [(1, 0.05), (16, 0.15), (128, 0.6)] {
        let (task, mut baseline) = (of_rows(rows), Side::new("all rows", || whole.run()));
        let (name, workload) = (
            format!("{rows} of the GPT-2 layer's rows"),
            task.planned(options)?,
        );
        compare(bench, &name, Some(target), &mut baseline, || workload.run())?;
    }
    Ok(())
}
