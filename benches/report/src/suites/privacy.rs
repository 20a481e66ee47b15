use anyhow::Result;
use cipherblas::Job;
use cipherblas::ndarray::{Axis, concatenate, s};

use crate::bench::{Bench, Set, Side};
use crate::data;
use crate::jobs::Task;
use crate::report::Goal::AtMost;
use crate::report::units;
use crate::suite::Suite;
use crate::timing::median;

pub const SUITE: Suite = Suite {
    name: "privacy",
    title: "Privacy options",
    about: "\
The first table has the defaults against both opt-outs, at the same tolerance. The network has the
shapes of the example `digits-network`, and the correlation those of `correlation`, with random entries.

The second has the GPT-2 layer under the stronger options. A wider modulus takes more GEMMs and a larger ring, whose masks 2,048 rows do
not fill. Hiding also takes one encryption for each column of the result.",
    from: Set::Scoreboard,
    run,
};

const TOLERANCE: f64 = 1e-3;

type Setting = fn(Job) -> Job;

/// How many times the opt-outs' `eval` and traffic the defaults may take, and how many more bytes of keys.
struct Allowed {
    eval: f64,
    traffic: Option<f64>,
    keys: Option<f64>,
}

const LARGE_PRODUCT: Allowed = Allowed {
    eval: 1.8,
    traffic: None,
    keys: None,
};
const SMALL_PRODUCT: Allowed = Allowed {
    eval: 1.5,
    traffic: Some(1.5),
    keys: Some(1e6),
};
const WHOLE_FORMULA: Allowed = Allowed {
    eval: 2.0,
    traffic: Some(2.0),
    keys: None,
};

fn run(bench: &mut Bench) -> Result<()> {
    let [x, w, b] = data::gpt2_layer()?;
    let row = Task::layer([x.slice(s![..1, ..]).to_owned(), w.clone(), b.clone()]);
    let layer = Task::layer([x, w, b]);
    let [query, documents] = data::embeddings()?;
    let scores = query.dot(&documents.t());
    let search = Task::new("x @ d.T", vec![("x", query), ("d", documents)], scores);
    let pair = Task::of_two_secrets([1, 2].map(|seed| data::reals(seed, [64, 64], 1.0)));

    let usual: Setting = |job| job.tolerance(TOLERANCE);
    let of_senders: Setting = |job| job.public_encryption().relative_tolerance(1e-6);
    compare(bench, "GPT-2 layer", &layer, usual, LARGE_PRODUCT)?;
    compare(bench, "One row of it", &row, usual, SMALL_PRODUCT)?;
    compare(
        bench,
        "Search",
        &search,
        |job| job.tolerance(1e-4),
        SMALL_PRODUCT,
    )?;
    compare(bench, "Both encrypted, 64³", &pair, usual, SMALL_PRODUCT)?;
    compare(bench, "Network", &network(), usual, WHOLE_FORMULA)?;
    compare(
        bench,
        "Correlation",
        &correlation(),
        of_senders,
        WHOLE_FORMULA,
    )?;
    stronger_options(bench, &layer)
}

fn network() -> Task {
    let x = data::unsigned(1, [197, 64], 4);
    let [u, b, v] = [(2, [64, 24]), (3, [1, 24]), (4, [24, 10])]
        .map(|(seed, shape)| data::reals(seed, shape, 0.5));
    let want = (x.dot(&u) / 16.0 + &b).pow2().dot(&v);
    Task::new(
        "(x @ u / 16 + b) ** 2 @ v",
        vec![("x", x), ("u", u), ("b", b), ("v", v)],
        want,
    )
}

fn correlation() -> Task {
    let [x, y, z] =
        [(1, 200), (2, 180), (3, 189)].map(|(seed, rows)| data::reals(seed, [rows, 30], 1.0));
    let all = concatenate![Axis(0), x, y, z];
    let totals = all.sum_axis(Axis(0)).insert_axis(Axis(0));
    let want = all.t().dot(&all) - totals.t().dot(&totals) / 569.0;
    let formula = "x.T @ x + y.T @ y + z.T @ z - (sum(x, 0, True) + sum(y, 0, True) + sum(z, 0, True)).T \
        @ (sum(x, 0, True) + sum(y, 0, True) + sum(z, 0, True)) / 569";
    Task::new(formula, vec![("x", x), ("y", y), ("z", z)], want)
}

fn compare(
    bench: &mut Bench,
    name: &str,
    task: &Task,
    options: Setting,
    allowed: Allowed,
) -> Result<()> {
    let workloads = [task.planned(options)?, task.protected(options)?];
    let bounds = workloads.iter().map(|workload| workload.plan.error_bound());
    let mut sides = workloads
        .each_ref()
        .map(|workload| Side::ours(|| workload.run()));
    let runs = bench.measure(bounds.fold(0.0, f64::max), &mut sides)?;
    let [bare, safe] = [runs[0], runs[1]];
    let eval = safe.seconds / bare.seconds;
    let traffic = safe.traffic as f64 / bare.traffic as f64;
    let report = &mut bench.report;
    report.row(
        &[
            "Job",
            "Method",
            "`eval`",
            "Against the opt-outs",
            "Traffic",
            "Against the opt-outs",
            "Keys",
            "Under the opt-outs",
        ],
        [
            name.into(),
            workloads[1].plan.method().to_string(),
            units::seconds(safe.seconds),
            units::times(eval),
            units::bytes(safe.traffic),
            units::times(traffic),
            units::bytes(safe.keys),
            units::bytes(bare.keys),
        ],
    );
    let figure = |what: &str| format!("{name}, by default: {what}");
    report.target(&figure("`eval`"), eval, AtMost(allowed.eval), units::times);
    if let Some(most) = allowed.traffic {
        report.target(&figure("traffic"), traffic, AtMost(most), units::times);
    }
    if let Some(most) = allowed.keys {
        let more = safe.keys.saturating_sub(bare.keys) as f64;
        report.target(&figure("further keys"), more, AtMost(most), units::size);
    }
    Ok(())
}

fn stronger_options(bench: &mut Bench, task: &Task) -> Result<()> {
    let options: [(_, Setting, _); 2] = [
        ("`--share-result`", Job::share_result, 3.0),
        ("`--hide-plain`", Job::hide_plain, 15.0),
    ];
    let [x, w] = task.factors();
    let mut dgemm = bench.dgemm(x, w)?;
    for (name, option, most) in options {
        let workload = task.protected(|job| option(job.tolerance(TOLERANCE)))?;
        let mut client = Vec::new();
        let side = Side::ours(|| {
            workload.run_counting(|stages| {
                client.push(stages.encrypt + stages.decrypt);
                stages.eval
            })
        });
        let runs = bench.measure(TOLERANCE, &mut [side, dgemm.borrowed()])?;
        let run = runs[0];
        let figure = format!("GPT-2 layer, {name}: `eval` against `dgemm`");
        bench.report.target(
            &figure,
            run.seconds / runs[1].seconds,
            AtMost(most),
            units::times,
        );
        let plan = &workload.plan;
        bench.report.row(
            &[
                "Option",
                "N",
                "Modulus",
                "`eval`",
                "`encrypt` plus `decrypt`",
                "Input",
                "Result",
            ],
            [
                name.into(),
                plan.ring_degree().unwrap_or(0).to_string(),
                format!("2^{}", plan.log_q().unwrap_or(0)),
                units::seconds(run.seconds),
                units::seconds(median(client)),
                units::bytes(plan.sizes().input),
                units::bytes(plan.sizes().output),
            ],
        );
    }
    Ok(())
}
