//! One query against 4,096 sentence embeddings.

use std::hint::black_box;

use anyhow::Result;
use cipherblas_benches::{data, median, report_row, timed};

use crate::trial::Trial;

pub fn run() -> Result<()> {
    let [query, documents] = data::embeddings()?;
    let (vector, want) = (query.row(0).to_owned(), query.dot(&documents.t()));
    let trial = Trial { formula: "x @ d.T", operands: vec![("x", query), ("d", documents)], want };
    let plan = trial.job()?.tolerance(1e-4).plan()?;
    println!("{plan}");

    let mut rounds = Vec::new();
    for _ in 0..9 {
        let plain =
            (0..30).map(|_| timed(|| anyhow::Ok(black_box(trial.operands[1].1.dot(&vector)))));
        let plain = plain
            .map(|run| Ok(run?.1))
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .fold(1.0, f64::min);
        rounds.push([trial.measure(&plan)?.eval, plain]);
    }
    let ratio = median(rounds.iter().map(|[eval, plain]| eval / plain));
    let value =
        format!("{ratio:.1}x, at {:.1} ms", 1e3 * median(rounds.iter().map(|[eval, _]| *eval)));
    report_row("eval against f64", &value, "at most 40x", ratio <= 40.0);
    let sizes = plan.sizes();
    let value = format!("{} and {} bytes", sizes.input, sizes.output);
    report_row("Query and reply", &value, "under 100 kB", sizes.input.max(sizes.output) < 100_000);
    Ok(())
}
