use anyhow::{Context, Result};
use cipherblas::ndarray::{Axis, concatenate};

use crate::bench::{Bench, Set, Side};
use crate::data;
use crate::jobs::{Task, Workload, match_accuracy};
use crate::report::Goal::{AtLeast, AtMost};
use crate::report::units::{self, times};
use crate::suite::Suite;
use crate::timing::median;

pub const SUITE: Suite = Suite {
    name: "layer",
    title: "A GPT-2 layer",
    about: "\
`x @ w + b` at 768×3072, with `x` encrypted and a tolerance of 0.001. On fixed masks a request is one GEMM, so
`dgemm` is its floor, and on fresh masks it is two. *Open* is under both opt-outs. The first request includes checking and preparing the weights.
The client's time is for `encrypt` and `decrypt` in a later request.",
    from: Set::Default,
    run,
};

const TOLERANCE: f64 = 1e-3;

/// The most that each time should be, as a multiple of `dgemm`'s.
#[derive(Default)]
struct Targets {
    eval: Option<f64>,
    first: Option<f64>,
    client: Option<f64>,
}

const OPEN: Targets = Targets {
    eval: Some(1.15),
    first: Some(2.2),
    client: Some(0.7),
};

fn run(bench: &mut Bench) -> Result<()> {
    let task = Task::layer(data::gpt2_layer()?);
    let open = task.planned(|job| job.tolerance(TOLERANCE))?;
    let protected = task.protected(|job| job.tolerance(TOLERANCE))?;
    let [x, w] = task.factors();
    let mut dgemm = bench.dgemm(x, w)?;
    let lattigo = bench.rival(
        "lattigo",
        &["layer", "11", "[53]", "[]"],
        &[x, w, &x.dot(w)],
    )?;
    let others = [dgemm.borrowed()]
        .into_iter()
        .chain(lattigo)
        .chain([Side::protected(|| protected.run())]);
    let race = bench.race(
        "GPT-2 layer, 2048×768×3072",
        TOLERANCE,
        Side::ours(|| open.run()),
        others,
    )?;
    match_accuracy(bench, &race, &task, |job| job)?;
    bench.report.target(
        "GPT-2 layer: faster than Lattigo",
        race.lead_over("Lattigo"),
        AtLeast(30.0),
        times,
    );
    let sizes = protected.plan.sizes();
    for (part, bytes, entries) in [
        ("input", sizes.input, x.len()),
        ("result", sizes.output, task.want.len()),
    ] {
        let figure = format!("GPT-2 layer: the {part}'s size against `f64`");
        let plain_bytes = size_of::<f64>() * entries;
        bench.report.target(
            &figure,
            bytes as f64 / plain_bytes as f64,
            AtMost(1.0),
            times,
        );
    }
    let by_default = |eval| Targets {
        eval: Some(eval),
        first: None,
        client: Some(1.0),
    };
    stages(bench, "2,048 rows", &protected, &mut dgemm, by_default(1.7))?;
    stages(bench, "2,048 rows, open", &open, &mut dgemm, OPEN)?;
    let fresh = on_fresh_masks(&task)?;
    stages(
        bench,
        "2,048 rows, open",
        &fresh,
        &mut dgemm,
        Targets::default(),
    )?;

    if bench.takes_large("the layer with four times the rows", 2.0) {
        let tall = concatenate(Axis(0), &[x.view(); 4])?;
        let mut dgemm = bench.dgemm(&tall, w)?;
        let tall = Task::layer([tall, w.clone(), task.operands[2].1.clone()]);
        let protected = tall.protected(|job| job.tolerance(TOLERANCE))?;
        stages(bench, "8,192 rows", &protected, &mut dgemm, by_default(1.5))?;
        let open = tall.planned(|job| job.tolerance(TOLERANCE))?;
        stages(bench, "8,192 rows, open", &open, &mut dgemm, OPEN)?;
    }
    Ok(())
}

/// The open `task`, under the cheapest plan for CP-MM that does not fix its masks.
fn on_fresh_masks(task: &Task) -> Result<Workload<'_>> {
    let mut plans = task.job()?.tolerance(TOLERANCE).alternatives()?.into_iter();
    let (.., plan) = plans
        .find(|(label, ..)| label.starts_with("blas, N"))
        .context("CP-MM has no plan")?;
    task.under(plan)
}

/// Reports each stage of a `workload` against `dgemm`.
fn stages(
    bench: &mut Bench,
    name: &str,
    workload: &Workload,
    dgemm: &mut Side,
    targets: Targets,
) -> Result<()> {
    // The client keeps the masks' transforms from its first request.
    workload.encrypt()?;
    let mut client = Vec::new();
    let later = Side::ours(|| {
        workload.run_counting(|stages| {
            client.push(stages.encrypt + stages.decrypt);
            stages.eval
        })
    });
    let runs = bench.measure(
        TOLERANCE,
        &mut [later, Side::ours(|| workload.first_run()), dgemm.borrowed()],
    )?;
    let [eval, first, plain] = [0, 1, 2].map(|at| runs[at].seconds);
    let client = median(client);
    let against = |seconds: f64| format!("{}, {}", units::seconds(seconds), times(seconds / plain));
    let plan = &workload.plan;
    bench.report.row(
        &[
            "Job",
            "Masks",
            "N",
            "Modulus",
            "`eval`",
            "First request",
            "Client",
            "Input",
            "Result",
            "Promised error",
        ],
        [
            name.into(),
            if plan.to_string().contains("the same masks") {
                "fixed"
            } else {
                "fresh"
            }
            .into(),
            plan.ring_degree().unwrap_or(0).to_string(),
            format!("2^{}", plan.log_q().unwrap_or(0)),
            against(eval),
            against(first),
            against(client),
            units::bytes(plan.sizes().input),
            units::bytes(plan.sizes().output),
            units::error(plan.error_bound()),
        ],
    );
    for (stage, seconds, most) in [
        ("`eval`", eval, targets.eval),
        ("the first request", first, targets.first),
        ("the client", client, targets.client),
    ] {
        if let Some(most) = most {
            let figure = format!("GPT-2 layer, {name}: {stage} against `dgemm`");
            bench
                .report
                .target(&figure, seconds / plain, AtMost(most), times);
        }
    }
    Ok(())
}
