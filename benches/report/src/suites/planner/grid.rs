//! For each shape, the measured cost of the chosen plan against that of the others.

use anyhow::{Context, Result};
use cipherblas::{Method, Plan};

use super::picture::{self, Cell, ROWS, SIDES};
use crate::bench::{Bench, Set};
use crate::data;
use crate::jobs::Task;
use crate::report::Goal::AtMost;
use crate::report::units::{self, seconds, times};
use crate::timing::timed;

/// The seconds that one byte takes at 1 Gbit/s, which is the planner's default price for traffic.
const SECONDS_PER_BYTE: f64 = 8e-9;
/// Making keys and preparing weights happen once, so the planner spreads them over 100 requests.
const SETUP_SHARE: f64 = 0.01;

/// The best alternative of each kind is run if its estimate is within `FAR` times the least, or below
/// `QUICK` seconds. Any other is run if it is within `NEAR` times the least, and below `SLOW` seconds.
const FAR: f64 = 2.0;
const QUICK: f64 = 0.3;
const NEAR: f64 = 1.5;
const SLOW: f64 = 2.0;

/// A plan is run this many times, or until it has used this many seconds.
const MOST_RUNS: usize = 30;
const SECONDS_PER_PLAN: f64 = 0.2;
/// The most multiplications in a product, when memory is too short for the whole grid.
const MOST_TERMS_IN_LITTLE_MEMORY: usize = 1 << 27;

/// One job of the grid.
#[derive(Clone, Copy)]
struct Product {
    /// Rows, terms and columns.
    shape: [usize; 3],
    /// Whether the right factor is encrypted as well as the left.
    both_encrypted: bool,
    /// Whether the entries are 8-bit integers, with an exact result.
    is_exact: bool,
}

impl Product {
    const fn by_plain(shape: [usize; 3]) -> Self {
        Self {
            shape,
            both_encrypted: false,
            is_exact: false,
        }
    }

    const fn by_encrypted(shape: [usize; 3]) -> Self {
        Self {
            shape,
            both_encrypted: true,
            is_exact: false,
        }
    }

    const fn exact(self) -> Self {
        Self {
            is_exact: true,
            ..self
        }
    }

    fn name(self) -> String {
        let formula = if self.both_encrypted {
            "x @ y"
        } else {
            "x @ w"
        };
        let remark = if self.is_exact { ", exact" } else { "" };
        format!("{}, {formula}{remark}", units::shape(self.shape))
    }

    fn task(self) -> Task {
        let [rows, inner, columns] = self.shape;
        let matrix = |seed, shape| {
            if self.is_exact {
                data::integers(seed, shape, 8)
            } else {
                data::reals(seed, shape, 1.0)
            }
        };
        let factors = [matrix(1, [rows, inner]), matrix(2, [inner, columns])];
        if self.both_encrypted {
            Task::of_two_secrets(factors)
        } else {
            Task::product(factors)
        }
    }
}

/// Products off the picture's grid.
const OTHERS: [Product; 12] = [
    Product::by_plain([1, 384, 4096]),
    Product::by_plain([1, 6000, 10]),
    Product::by_plain([300, 1, 3]),
    Product::by_plain([2048, 768, 3072]),
    Product::by_plain([20000, 30, 1]),
    Product::by_plain([1, 561, 6]).exact(),
    Product::by_plain([597, 64, 10]).exact(),
    Product::by_plain([1024, 1024, 1024]).exact(),
    Product::by_encrypted([30, 569, 30]),
    Product::by_encrypted([128, 64, 128]),
    Product::by_encrypted([512, 512, 1]),
    Product::by_encrypted([64, 64, 64]).exact(),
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

/// What the planner minimises by default. Each stage counts the least of its times.
fn measured_cost(task: &Task, plan: &Plan) -> Result<f64> {
    let (workload, setup) = timed(|| task.under(plan.clone()))?;
    let mut least = [f64::INFINITY; 3];
    let mut spent = 0.0;
    for _ in 0..MOST_RUNS {
        let stages = workload.stages()?;
        let now = [stages.encrypt, stages.eval, stages.decrypt];
        least
            .iter_mut()
            .zip(now)
            .for_each(|(least, now)| *least = now.min(*least));
        spent += stages.total();
        if spent > SECONDS_PER_PLAN {
            break;
        }
    }
    let sizes = plan.sizes();
    let each = (sizes.input + sizes.output) as f64 * SECONDS_PER_BYTE;
    let once = setup + sizes.keys as f64 * SECONDS_PER_BYTE;
    Ok(least.iter().sum::<f64>() + each + SETUP_SHARE * once)
}

/// Runs the chosen plan and its rivals, and prints how they compare.
fn weigh(bench: &mut Bench, product: Product) -> Result<Outcome> {
    let task = product.task();
    let job = if product.is_exact {
        task.job()?.exact()
    } else {
        task.job()?
    };
    let planning = timed(|| job.plan())?.1.min(timed(|| job.plan())?.1);

    let mut alternatives = job.alternatives()?;
    if !product.both_encrypted {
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
    let least = alternatives[0].1;
    let mut costs = Vec::<(&str, f64)>::new();
    for (label, estimate, plan) in &alternatives {
        let is_best = costs.iter().all(|(earlier, ..)| *earlier != kind(label));
        if *estimate <= SLOW.min(NEAR * least) || is_best && *estimate <= QUICK.max(FAR * least) {
            costs.push((kind(label), measured_cost(&task, plan)?));
        }
    }
    let (winner, cheapest) = *costs
        .iter()
        .min_by(|(_, one), (_, other)| one.total_cmp(other))
        .context("no plan")?;
    let (chosen, cost) = costs[0];
    bench.report.detail(
        &[
            "Job",
            "Chosen",
            "Estimate",
            "Measured",
            "Cheapest",
            "Ratio",
            "Plans run",
            "Planning",
        ],
        [
            product.name(),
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
    let squares = ROWS
        .map(|rows| SIDES.map(|side| [rows, side, side]))
        .concat();
    let by_plain = squares.iter().copied().map(Product::by_plain);
    let by_encrypted = squares.iter().copied().map(Product::by_encrypted);
    let is_small =
        |shape: [usize; 3]| shape.iter().product::<usize>() <= MOST_TERMS_IN_LITTLE_MEMORY;
    let outcomes = by_plain
        .chain(by_encrypted)
        .chain(OTHERS)
        .filter(|product| whole || is_small(product.shape))
        .map(|product| weigh(bench, product));
    let outcomes = outcomes.collect::<Result<Vec<_>>>()?;

    let worst = |figure: fn(&Outcome) -> f64| outcomes.iter().map(figure).fold(0.0, f64::max);
    let figure = format!(
        "The chosen plan's cost against the cheapest, at worst of {} shapes",
        outcomes.len()
    );
    bench
        .report
        .target(&figure, worst(|outcome| outcome.ratio), AtMost(1.5), times);
    bench.report.target(
        "The longest time to plan",
        worst(|outcome| outcome.planning),
        AtMost(0.1),
        seconds,
    );
    if whole {
        bench.report.picture(
            "methods.svg",
            picture::draw(&Vec::from_iter(
                outcomes.iter().map(|outcome| &outcome.cell),
            ))?,
        );
    }
    Ok(())
}
