use anyhow::Result;
use cipherblas::Job;
use cipherblas::ndarray::Axis;

use super::variant::{Variant, variant};
use crate::bench::{Bench, Set, Side};
use crate::report::Goal::AtMost;
use crate::report::units::{self, times};
use crate::suite::Suite;

pub const SUITE: Suite = Suite {
    name: "neighbours",
    title: "Jobs beside their neighbours",
    about: "\
A small change to a formula should not make it far dearer. Each time covers preparing, encrypting, evaluating and
decrypting, with the default protections
and a plan for `--requests 1`. Names from `x` on are encrypted. Entries are in (−1, 1), and the tolerance
is 0.001 unless a row says otherwise.",
    from: Set::Scoreboard,
    run,
};

const MOST_RATIO: f64 = 4.0;

fn run(bench: &mut Bench) -> Result<()> {
    let [x, w]: [(_, &[usize]); 2] = [("x", &[2048, 256]), ("w", &[256, 256])];
    let product = variant("x @ w", &[x, w]);
    let stacks = variant("x @ w", &[("x", &[8, 256, 256]), ("w", &[8, 256, 256])]);
    compare(
        bench,
        "Stacks of 8×256×256, beside 2048×256×256",
        &product,
        &stacks,
    )?;
    compare(
        bench,
        "`x @ w + y` for one row `y`",
        &product,
        &variant("x @ w + y", &[x, w, ("y", &[256])]),
    )?;
    compare(
        bench,
        "`x @ w * g` for one column `g`",
        &product,
        &variant("x @ w * g", &[x, w, ("g", &[2048, 1])]),
    )?;
    let wide = ("w", &[256, 1025][..]);
    let sum = variant("x @ w + y", &[x, wide, ("y", &[2048, 1025])]);
    compare(
        bench,
        "`x @ w + y` on 1,025 columns",
        &variant("x @ w", &[x, wide]),
        &sum,
    )?;

    let long = |terms| variant("x @ w", &[("x", &[1, terms]), ("w", &[terms, 2])]);
    let [narrow, wide] = [15, 20].map(|bits| {
        long(20_000)
            .with(Job::exact)
            .mapped(|data| (data * f64::from(1 << bits)).floor())
    });
    compare(
        bench,
        "Exact 1×20000×2 on ±2^20, beside ±2^15",
        &narrow,
        &wide,
    )?;
    let shared = long(16_384).with(|job| job.tolerance(1e-3).share_result());
    compare(
        bench,
        "1×16384×2 with `--share-result`",
        &long(16_384),
        &shared,
    )?;

    let coarse: fn(Job) -> Job = |job| job.tolerance(0.01);
    let table = ("x", &[20_000, 100][..]);
    let centred = variant("(x - m).T @ (x - m)", &[table, ("m", &[100])]).with(coarse);
    compare(
        bench,
        "`(x - m).T @ (x - m)` on 20000×100, at 0.01",
        &variant("x.T @ x", &[table]).with(coarse),
        &centred,
    )?;
    let search = [("d", &[20_000, 128][..]), ("x", &[128])];
    let distances = variant("sum((d - x)**2, 1)", &search);
    compare(
        bench,
        "`sum((d - x)**2, 1)` on 20000×128, beside `d @ x`",
        &variant("d @ x", &search),
        &distances,
    )?;

    let scores = variant("x @ y.T", &[("x", &[128, 64]), ("y", &[128, 64])]).with(coarse);
    let projections = [
        ("x", &[128, 768][..]),
        ("q", &[768, 64]),
        ("a", &[64]),
        ("k", &[768, 64]),
        ("b", &[64]),
    ];
    let projected = variant("(x @ q + a) @ (x @ k + b).T", &projections).with(coarse);
    compare(
        bench,
        "Attention scores with their projections from 768 values, at 0.01",
        &scores,
        &projected,
    )?;

    let gram = variant("x.T @ x", &[("x", &[2000, 30])]);
    let plan = gram.plan()?;
    gram.run(&plan)?;
    let ratio = plan.sizes().output as f64 / (30 * 30 * size_of::<f64>()) as f64;
    bench.report.target(
        "`x.T @ x` on 2000×30: the result's size against `f64`",
        ratio,
        AtMost(MOST_RATIO),
        times,
    );

    let [step, steps] = ["y @ x", "y @ y @ y @ y @ y @ y @ y @ x"].map(|formula| {
        let walk =
            variant(formula, &[("y", &[300, 300]), ("x", &[300])]).with(|job| job.tolerance(1e-5));
        walk.mapped(|data| data.abs() / data.abs().sum_axis(Axis(0)))
    });
    compare(
        bench,
        "Seven steps of a Markov chain on 300 states beside one, at 1e-5",
        &step,
        &steps,
    )
}

fn compare(bench: &mut Bench, name: &str, cheap: &Variant, dear: &Variant) -> Result<()> {
    let plans = [cheap.plan()?, dear.plan()?];
    let runs = bench.measure(
        0.0,
        &mut [
            Side::ours(|| cheap.run(&plans[0])),
            Side::ours(|| dear.run(&plans[1])),
        ],
    )?;
    bench.report.row(
        &[
            "Job",
            "Time",
            "Its neighbour's",
            "Traffic",
            "Its neighbour's",
        ],
        [
            name.into(),
            units::seconds(runs[1].seconds),
            units::seconds(runs[0].seconds),
            units::bytes(runs[1].traffic),
            units::bytes(runs[0].traffic),
        ],
    );
    bench.report.target(
        name,
        runs[1].seconds / runs[0].seconds,
        AtMost(MOST_RATIO),
        times,
    );
    Ok(())
}
