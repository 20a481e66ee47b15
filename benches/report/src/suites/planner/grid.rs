//! For each shape, the measured cost of the chosen plan against that of the others.

use anyhow::{Context, Result};
use cipherblas::{Method, Plan};

use super::picture::{self, Cell, ROWS, SIDES};
use crate::bench::Bench;
use crate::report::Goal::AtMost;
use crate::report::units::{self, seconds, times};
use crate::suites::Set;
use crate::timing::timed;
use crate::{Task, data};

/// Seconds for one byte at 1 Gbit/s, and the share of what is done once.
const BYTE: f64 = 8e-9;
const SETUP_SHARE: f64 = 0.01;

/// The best alternative of each kind is run if its estimate is within `FAR` times the least, or below
/// `QUICK` seconds. Any other is run if it is within `NEAR` times the least, and below `SLOW` seconds.
const FAR: f64 = 2.0;
const QUICK: f64 = 0.3;
const NEAR: f64 = 1.5;
const SLOW: f64 = 2.0;

/// Shapes off the picture's grid, with whether both factors are encrypted and whether they are integers.
const OTHERS: [([usize; 3], bool, bool); 12] = [
    ([1, 384, 4096], false, false),
    ([1, 6000, 10], false, false),
    ([300, 1, 3], false, false),
    ([2048, 768, 3072], false, false),
    ([20000, 30, 1], false, false),
    ([1, 561, 6], false, true),
    ([597, 64, 10], false, true),
    ([1024, 1024, 1024], false, true),
    ([30, 569, 30], true, false),
    ([128, 64, 128], true, false),
    ([512, 512, 1], true, false),
    ([64, 64, 64], true, true),
];

/// The method or the variant of `blas`, from a candidate's label.
fn kind(label: &str) -> &str {
    match label.split(", N =").next().unwrap_or(label) {
        "blas" => "CP-MM",
        kind => kind.trim_start_matches("blas, "),
    }
}

struct Outcome {
    cell: Cell,
    ratio: f64,
    planning: f64,
}

/// What the planner minimises by default. Each stage counts its least time in up to 30 runs.
fn measured_cost(task: &Task, plan: &Plan) -> Result<f64> {
    let (workload, setup) = timed(|| task.under(plan.clone()))?;
    let (mut least, mut spent) = ([f64::INFINITY; 3], 0.0);
    for _ in 0..30 {
        let stages = workload.stages()?;
        let now = [stages.encrypt, stages.eval, stages.decrypt];
        least
            .iter_mut()
            .zip(now)
            .for_each(|(least, now)| *least = now.min(*least));
        spent += stages.total();
        if spent > 0.2 {
            break;
        }
    }
    let sizes = plan.sizes();
    let (each, once) = (
        (sizes.input + sizes.output) as f64 * BYTE,
        setup + sizes.keys as f64 * BYTE,
    );
    Ok(least.iter().sum::<f64>() + each + SETUP_SHARE * once)
}

fn weigh(
    bench: &mut Bench,
    shape @ [rows, inner, columns]: [usize; 3],
    both: bool,
    exact: bool,
) -> Result<Outcome> {
    let matrix = |seed, shape| {
        if exact {
            data::integers(seed, shape, 8)
        } else {
            data::reals(seed, shape, 1.0)
        }
    };
    let factors = [matrix(1, [rows, inner]), matrix(2, [inner, columns])];
    let task = if both {
        Task::of_two_secrets(factors)
    } else {
        Task::product(factors)
    };
    let job = if exact {
        task.job()?.exact()
    } else {
        task.job()?
    };
    let planning = timed(|| job.plan())?.1.min(timed(|| job.plan())?.1);

    let mut alternatives = job.alternatives()?;
    if !both {
        // It is checked too, although the planner leaves it out.
        alternatives.extend(
            job.clone()
                .method(Method::Bicyclic)
                .alternatives()
                .into_iter()
                .flatten()
                .take(1),
        );
    }
    let (least, mut costs) = (alternatives[0].1, Vec::<(&str, f64)>::new());
    for (label, estimate, plan) in &alternatives {
        let is_best = costs.iter().all(|(earlier, ..)| *earlier != kind(label));
        if *estimate <= SLOW.min(NEAR * least) || is_best && *estimate <= QUICK.max(FAR * least) {
            costs.push((kind(label), measured_cost(&task, plan)?));
        }
    }
    let (winner, cheapest) = *costs
        .iter()
        .min_by(|one, other| one.1.total_cmp(&other.1))
        .context("no plan")?;
    let (chosen, cost) = costs[0];
    let name = [
        units::shape(shape),
        if both { "x @ y" } else { "x @ w" }.into(),
    ]
    .join(", ");
    bench.report.detail(
        "Job                             | Chosen     | Estimate | Measured | Cheapest   | Ratio | Plans run | Planning",
        [
            name + if exact { ", exact" } else { "" },
            chosen.into(),
            seconds(least),
            seconds(cost),
            winner.into(),
            times(cost / cheapest),
            costs.len().to_string(),
            seconds(planning),
        ],
    );
    Ok(Outcome {
        cell: Cell {
            winner: winner.into(),
            seconds: cheapest,
        },
        ratio: cost / cheapest,
        planning,
    })
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let whole = bench.takes_large("the largest part of the grid", 8.0);
    if bench.set == Set::Default {
        return Ok(());
    }
    let square = |both| {
        ROWS.into_iter()
            .flat_map(move |rows| SIDES.map(|side| ([rows, side, side], both, false)))
    };
    let shapes = [false, true].into_iter().flat_map(square).chain(OTHERS);
    let shapes = shapes.filter(|(shape, ..)| whole || shape.iter().product::<usize>() <= 1 << 27);
    let outcomes = shapes.map(|(shape, both, exact)| weigh(bench, shape, both, exact));
    let outcomes = outcomes.collect::<Result<Vec<_>>>()?;

    let worst = |of: fn(&Outcome) -> f64| outcomes.iter().map(of).fold(0.0, f64::max);
    let figure = format!(
        "The chosen plan's cost against the cheapest, at worst of {} shapes",
        outcomes.len()
    );
    bench
        .report
        .target(&figure, worst(|of| of.ratio), AtMost(1.5), times);
    bench.report.target(
        "The longest time to plan",
        worst(|of| of.planning),
        AtMost(0.1),
        seconds,
    );
    if whole {
        bench.report.picture(
            "methods.svg",
            picture::draw(outcomes.iter().map(|of| &of.cell))?,
        );
    }
    Ok(())
}
