use anyhow::Result;
use cipherblas::ndarray::s;
use cipherblas::{Job, Method};

use crate::bench::{Bench, Set, Side};
use crate::data;
use crate::jobs::Task;
use crate::report::Goal::AtMost;
use crate::report::units::{self, size};
use crate::suite::Suite;
use crate::timing::Run;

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
    let run = runs[0];
    let ratio = runs[0].seconds / runs[1].seconds;
    bench.report.row(
        &["Job", "Time", "Against the baseline", "Error", "Keys"],
        [
            name.into(),
            units::seconds(run.seconds),
            units::times(ratio),
            units::error(run.error),
            units::bytes(run.keys),
        ],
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

/// An encrypted matrix times a plain one.
struct Case {
    shape: [usize; 3],
    /// Whether the entries are 8-bit integers, with an exact result.
    is_exact: bool,
    /// The most time that it should take, as a multiple of `dgemm`'s.
    target: Option<f64>,
    /// The memory that it needs, if it is too large for the default set.
    gigabytes: Option<f64>,
}

const CP_MM: [Case; 5] = [
    Case {
        shape: [2048, 1024, 1024],
        is_exact: false,
        target: None,
        gigabytes: None,
    },
    Case {
        shape: [2048, 1024, 1024],
        is_exact: true,
        target: None,
        gigabytes: None,
    },
    Case {
        shape: [SIDE; 3],
        is_exact: false,
        target: Some(2.2),
        gigabytes: Some(1.5),
    },
    Case {
        shape: [SIDE; 3],
        is_exact: true,
        target: Some(1.5),
        gigabytes: Some(1.5),
    },
    Case {
        shape: [16384, 1024, 1024],
        is_exact: false,
        target: Some(1.4),
        gigabytes: Some(1.2),
    },
];

fn run(bench: &mut Bench) -> Result<()> {
    for case in CP_MM {
        let [n, k, p] = case.shape;
        let name = format!(
            "CP-MM, {}{}",
            units::shape(case.shape),
            if case.is_exact {
                ", 8-bit integers"
            } else {
                ""
            }
        );
        if !bench.takes(&name, case.gigabytes) {
            continue;
        }
        let matrix = |seed, shape| {
            if case.is_exact {
                data::integers(seed, shape, 8)
            } else {
                data::reals(seed, shape, 1.0)
            }
        };
        let task = Task::product([matrix(1, [n, k]), matrix(2, [k, p])]);
        let workload = task.planned(|job| {
            if case.is_exact {
                blas(job).exact()
            } else {
                blas(job)
            }
        })?;
        let mut dgemm = bench.dgemm(task.factors()[0], task.factors()[1])?;
        compare(bench, &name, case.target, &mut dgemm, || workload.run())?;
    }
    thin(bench)?;
    integer_row(bench)?;
    if bench.takes_large("CC-MM at 4096³", 5.5) {
        let task = Task::of_two_secrets([1, 2].map(|seed| data::reals(seed, [SIDE; 2], 1.0)));
        let workload = task.planned(blas)?;
        let mut dgemm = bench.dgemm(task.factors()[0], task.factors()[1])?;
        compare(bench, "CC-MM, 4096³", Some(10.0), &mut dgemm, || {
            workload.run()
        })?;
        bench.report.target(
            "CC-MM, 4096³: keys",
            workload.plan.sizes().keys as f64,
            AtMost(25e6),
            size,
        );
        drop(workload);
        let x = task.factors()[0];
        let gram = Task::new("x.T @ x", vec![("x", x.clone())], x.t().dot(x));
        let workload = gram.planned(blas)?;
        compare(bench, "The same for `x.T @ x`", None, &mut dgemm, || {
            workload.run()
        })?;
    }
    Ok(())
}

/// One row of the layer's shape in 8-bit integers, which is the product that Concrete ML has.
fn integer_row(bench: &mut Bench) -> Result<()> {
    let task = Task::product([
        data::integers(1, [1, 768], 7),
        data::integers(2, [768, 3072], 7),
    ]);
    let Some(concrete) = bench.rival("concrete_row.py", &[], &task.factors())? else {
        return Ok(());
    };
    let open = task.planned(Job::exact)?;
    let protected = task.protected(Job::exact)?;
    // Its packing of the result costs the lowest bits.
    let tolerance = 0.05
        * task
            .want
            .abs()
            .fold(0.0, |largest: f64, &entry| largest.max(entry));
    let others = [concrete, Side::protected(|| protected.run())];
    bench.race(
        "1×768×3072, 8-bit integers",
        tolerance,
        Side::ours(|| open.run()),
        others,
    )?;
    Ok(())
}

/// A few rows of the GPT-2 layer, against all of them.
fn thin(bench: &mut Bench) -> Result<()> {
    let [x, w, b] = data::gpt2_layer()?;
    let first_rows = |rows| Task::layer([x.slice(s![..rows, ..]).to_owned(), w.clone(), b.clone()]);
    let all_rows = first_rows(2048);
    let options = |job| blas(job).tolerance(1e-3);
    let whole = all_rows.planned(options)?;
    for (rows, target) in [(1, 0.05), (16, 0.15), (128, 0.6)] {
        let task = first_rows(rows);
        let mut baseline = Side::new("all rows", || whole.run());
        let name = format!("{rows} of the GPT-2 layer's rows");
        let workload = task.planned(options)?;
        compare(bench, &name, Some(target), &mut baseline, || workload.run())?;
    }
    Ok(())
}
