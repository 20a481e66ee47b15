use anyhow::Result;
use cipherblas::ndarray::{Axis, concatenate};

use crate::bench::{Bench, Set, Side};
use crate::data;
use crate::jobs::{Stages, Task};
use crate::report::Goal::{AtLeast, AtMost};
use crate::report::units::{self, times};
use crate::suite::Suite;
use crate::timing::{Run, median};

pub const SUITE: Suite = Suite {
    name: "layer",
    title: "A GPT-2 layer",
    about: "\
`x @ w + b` at 2048×768×3072, with `x` encrypted and a tolerance of 0.001. Under both opt-outs the
plan is two GEMMs of that shape, so twice `dgemm` is its floor. It spends the tolerance on smaller ciphertexts.",
    from: Set::Default,
    run,
};

const TOLERANCE: f64 = 1e-3;

fn run(bench: &mut Bench) -> Result<()> {
    let task = Task::layer(data::gpt2_layer()?);
    let workload = task.planned(|job| job.tolerance(TOLERANCE))?;
    let protected = task.protected(|job| job.tolerance(TOLERANCE))?;
    let [x, w] = task.factors();
    let lattigo = bench.rival(
        "lattigo",
        &["layer", "11", "[53]", "[]"],
        &[x, w, &x.dot(w)],
    )?;
    let mut rounds = Vec::new();
    let ours = Side::ours(|| {
        workload.run_counting(|stages| {
            rounds.push(*stages);
            stages.eval
        })
    });
    let others = [bench.dgemm(x, w)?]
        .into_iter()
        .chain(lattigo)
        .chain([Side::protected(|| protected.run())]);
    let race = bench.race("GPT-2 layer, 2048×768×3072", TOLERANCE, ours, others)?;

    let eval = race.ours().seconds;
    let (plain_name, plain) = &race.entries[1];
    let encrypt = median(rounds.iter().map(|stages| stages.encrypt));
    let decrypt = median(rounds.iter().map(|stages| stages.decrypt));
    let plan = &workload.plan;
    let report = &mut bench.report;
    report.row(
        &[
            "N",
            "Modulus",
            "`encrypt`",
            "`decrypt`",
            "Input",
            "Result",
            "Promised error",
        ],
        [
            plan.ring_degree().unwrap_or(0).to_string(),
            format!("2^{}", plan.log_q().unwrap_or(0)),
            units::seconds(encrypt),
            units::seconds(decrypt),
            units::bytes(plan.sizes().input),
            units::bytes(plan.sizes().output),
            units::error(plan.error_bound()),
        ],
    );
    let figure = format!("GPT-2 layer: `eval` against {plain_name}");
    report.target(&figure, eval / plain.seconds, AtMost(2.2), times);
    report.target(
        "GPT-2 layer: faster than Lattigo",
        race.lead_over("Lattigo"),
        AtLeast(30.0),
        times,
    );
    let client = (encrypt + decrypt) / eval;
    report.target(
        "GPT-2 layer: `encrypt` plus `decrypt` against `eval`",
        client,
        AtMost(1.0),
        times,
    );
    for (part, bytes, entries) in [
        ("input", plan.sizes().input, x.len()),
        ("result", plan.sizes().output, task.want.len()),
    ] {
        let figure = format!("GPT-2 layer: the {part}'s size against `f64`");
        report.target(
            &figure,
            bytes as f64 / (size_of::<f64>() * entries) as f64,
            AtMost(1.0),
            times,
        );
    }

    if bench.takes_large("the layer with ten times the rows", 2.0) {
        let tall = concatenate(Axis(0), &[x.view(); 10])?;
        let tall = Task::layer([tall, w.clone(), task.operands[2].1.clone()]);
        let tall = tall.planned(|job| job.tolerance(TOLERANCE))?;
        let [short, tall] =
            [&workload, &tall].map(|workload| Side::ours(|| workload.run_counting(Stages::total)));
        let runs: Vec<Run> = bench.measure(TOLERANCE, &mut [short, tall])?;
        let growth = runs[1].seconds / runs[0].seconds;
        bench.report.target(
            "GPT-2 layer: all stages, for ten times the rows",
            growth,
            AtMost(11.0),
            times,
        );
    }
    Ok(())
}
