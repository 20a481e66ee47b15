use std::io::{self, Write};

use anyhow::Result;
use cipherblas::ndarray::Array2;

use crate::bench::{Bench, Set, Side};
use crate::data;
use crate::jobs::Task;
use crate::report::Goal::AtMost;
use crate::report::units::{self, times};
use crate::suite::Suite;
use crate::timing::{Run, largest_error, timed};

pub const SUITE: Suite = Suite {
    name: "search",
    title: "Search at scale",
    about: "\
Encrypted queries against plain documents, all random unit vectors of 384 values, at a tolerance of 0.001 and with the
default protections. The baseline is one query's product in `f64`. A batch runs on the plan for one query.",
    from: Set::Default,
    run,
};

const TOLERANCE: f64 = 1e-3;
const VALUES: usize = 384;
const BATCH: usize = 8;

/// Counts what is written to it.
struct Size(u64);

impl Write for Size {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn run(bench: &mut Bench) -> Result<()> {
    let is_large = bench.takes_large("a million documents", 11.0);
    let (count, name) = if is_large {
        (1_000_000, "1,000,000")
    } else {
        (100_000, "100,000")
    };
    let documents = data::unit_vectors(2, [count, VALUES]);
    let [query, queries] = [1, BATCH].map(|rows| data::unit_vectors(1, [rows, VALUES]));
    let [want, wants] = [&query, &queries].map(|queries| queries.dot(&documents.t()));
    let task = Task::new("x @ d.T", vec![("x", query), ("d", documents)], want);
    let plan = task.default_job()?.tolerance(TOLERANCE).plan()?;
    let mut size = Size(0);
    task.builder(&plan)?.prepare_to(&mut size)?;
    let (workload, preparing) = timed(|| task.under(plan))?;
    let batch = Task::new("x @ d.T", vec![("x", queries)], wants);
    let batch = workload.for_task(&batch);

    let [query, documents] = task.factors();
    let scan = scan(bench, documents, query)?;
    let runs = bench.measure(
        TOLERANCE,
        &mut [
            Side::ours(|| workload.run()),
            Side::ours(|| batch.run()),
            scan,
        ],
    )?;
    let plain = runs[2].seconds;
    let against = |seconds: f64| format!("{}, {}", units::seconds(seconds), times(seconds / plain));
    let memory = size.0 as f64 / (size_of::<f64>() * documents.len()) as f64;
    let sizes = workload.plan.sizes();
    bench.report.row(
        &[
            "Documents",
            "In the clear",
            "One query",
            "Each of 8",
            "Preparing",
            "Prepared",
            "Query",
            "Reply",
            "Keys",
        ],
        [
            name.into(),
            units::seconds(plain),
            against(runs[0].seconds),
            against(runs[1].seconds / BATCH as f64),
            units::seconds(preparing),
            units::bytes(size.0),
            units::bytes(sizes.input),
            units::bytes(sizes.output),
            units::bytes(sizes.keys),
        ],
    );
    if is_large {
        let report = &mut bench.report;
        report.target(
            "A million documents: `eval` against plain `f64`",
            runs[0].seconds / plain,
            AtMost(5.0),
            times,
        );
        report.target(
            "A million documents: prepared, against their size as `f64`",
            memory,
            AtMost(1.3),
            times,
        );
    }
    Ok(())
}

/// The plain product: OpenBLAS if peers take part, and otherwise ndarray.
fn scan<'a>(bench: &Bench, documents: &'a Array2<f64>, query: &'a Array2<f64>) -> Result<Side<'a>> {
    let peer = bench.rival("dgemm.py", &[], &[documents, &query.t().to_owned()])?;
    let want = [documents
        .row(0)
        .iter()
        .zip(query)
        .map(|(one, other)| one * other)
        .sum()];
    Ok(peer.unwrap_or_else(|| {
        Side::new("ndarray", move || {
            let (got, seconds) = timed(|| anyhow::Ok(documents.dot(&query.row(0))))?;
            Ok(Run {
                seconds,
                error: largest_error(&got, &want),
                ..Run::default()
            })
        })
    }))
}
