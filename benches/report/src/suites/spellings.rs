use anyhow::Result;

use super::variant::{Variant, variant};
use crate::bench::{Bench, Set, Side};
use crate::report::Goal::AtMost;
use crate::report::units::{self, times};
use crate::suite::Suite;
use crate::timing::timed;

pub const SUITE: Suite = Suite {
    name: "spellings",
    title: "One map, spelt in several ways",
    about: "\
The rows of each group compute the same linear map. They are timed as the [neighbours](#jobs-beside-their-neighbours) are.",
    from: Set::Scoreboard,
    run,
};

const MOST_RATIO: f64 = 2.0;

type Shapes = &'static [(&'static str, &'static [usize])];

fn run(bench: &mut Bench) -> Result<()> {
    let layer: Shapes = &[("x", &[512, 256]), ("w", &[256, 64])];
    let layers = [
        "x @ w",
        "einsum('ij,jk->ik', x, w)",
        "(w.T @ x.T).T",
        "x[:, :100] @ w[:100] + x[:, 100:] @ w[100:]",
        "concatenate([x @ w[:, :32], x @ w[:, 32:]], 1)",
        "sum(x[:, :, None] * w, 1)",
    ];
    group(bench, "A layer, 512×256×64", &layers, layer)?;

    let images: Shapes = &[("x", &[64, 784]), ("w", &[196, 10])];
    let pooled = [
        "avg_pool2d(x.reshape(-1, 28, 28), 2).reshape(-1, 196) @ w",
        "x.reshape(-1, 14, 2, 14, 2).mean((2, 4)).flatten(1) @ w",
        "h = x.reshape(-1, 28, 28); h = h[:, ::2] + h[:, 1::2]; (h[:, :, ::2] + h[:, :, 1::2]).flatten(1) @ w / 4",
    ];
    group(bench, "Pooling and a layer, on 64 images", &pooled, images)?;

    let signals: Shapes = &[("x", &[256, 128]), ("k", &[3])];
    let filters = [
        "conv1d(x[:, None], k[None, None])[:, 0]",
        "conv2d(x, k[None])",
        "k[0] * x[:, :-2] + k[1] * x[:, 1:-1] + k[2] * x[:, 2:]",
    ];
    group(
        bench,
        "A filter of three taps, on 256×128",
        &filters,
        signals,
    )?;

    // Each round has five operations.
    let program = variant(
        "h = x\nfor _ in range(40):\n    h = 0.5 * h + h @ w / 64 - b\nh",
        &[("x", &[64, 32]), ("w", &[32, 32]), ("b", &[32])],
    );
    let (plan, seconds) = timed(|| program.plan())?;
    program.run(&plan)?;
    bench.report.target(
        "Planning a loop of 200 operations",
        seconds,
        AtMost(1.0),
        units::seconds,
    );
    Ok(())
}

fn group(bench: &mut Bench, name: &str, formulas: &[&'static str], shapes: Shapes) -> Result<()> {
    let variants = Vec::from_iter(formulas.iter().map(|formula| variant(formula, shapes)));
    let plans = variants
        .iter()
        .map(Variant::plan)
        .collect::<Result<Vec<_>>>()?;
    let mut sides = Vec::from_iter(
        variants
            .iter()
            .zip(&plans)
            .map(|(variant, plan)| Side::ours(|| variant.run(plan))),
    );
    let runs = bench.measure(0.0, &mut sides)?;
    for (formula, run) in formulas.iter().zip(&runs) {
        bench.report.row(
            &["Map", "Spelling", "Time", "Traffic"],
            [
                name.into(),
                format!("`{formula}`"),
                units::seconds(run.seconds),
                units::bytes(run.traffic),
            ],
        );
    }
    let spread = |figures: Vec<f64>| {
        figures.iter().copied().fold(0.0, f64::max)
            / figures.iter().copied().fold(f64::INFINITY, f64::min)
    };
    let of_times = spread(runs.iter().map(|run| run.seconds).collect());
    let of_traffic = spread(runs.iter().map(|run| run.traffic as f64).collect());
    bench.report.target(
        &format!("{name}: the most time against the least"),
        of_times,
        AtMost(MOST_RATIO),
        times,
    );
    bench.report.target(
        &format!("{name}: the most traffic against the least"),
        of_traffic,
        AtMost(MOST_RATIO),
        times,
    );
    Ok(())
}
