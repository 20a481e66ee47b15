//! For each shape, the measured cost of the chosen plan against that of the others.

use anyhow::{Context, Result};
use cipherblas::{Method, Plan};
use cipherblas_benches::{data, report_row, timed};

use crate::picture::{self, Cell, ROWS, SIDES};
use crate::trial::Trial;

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

fn weigh([rows, inner, columns]: [usize; 3], both: bool, exact: bool) -> Result<Outcome> {
    let matrix = |seed, shape| {
        if exact { data::integers(seed, shape, 8) } else { data::reals(seed, shape, 1.0) }
    };
    let (x, w) = (matrix(1, [rows, inner]), matrix(2, [inner, columns]));
    let (formula, name) = if both { ("x @ y", "y") } else { ("x @ w", "w") };
    let trial = Trial { formula, want: x.dot(&w), operands: vec![("x", x), (name, w)] };
    let job = if exact { trial.job()?.exact() } else { trial.job()? };
    let planning = timed(|| job.plan())?.1.min(timed(|| job.plan())?.1);

    let mut alternatives = job.alternatives()?;
    if !both {
        // It is checked too, although the planner leaves it out.
        alternatives.extend(
            job.clone().method(Method::Bicyclic).alternatives().into_iter().flatten().take(1),
        );
    }
    let (least, mut costs) = (alternatives[0].1, Vec::<(&str, f64, &Plan)>::new());
    for (label, estimate, plan) in &alternatives {
        let is_best = costs.iter().all(|(earlier, ..)| *earlier != kind(label));
        if *estimate <= SLOW.min(NEAR * least) || is_best && *estimate <= QUICK.max(FAR * least) {
            let measured = trial.measure(plan)?;
            if std::env::var_os("PLANNER_DETAILS").is_some() {
                let [setup, encrypt, eval, decrypt] =
                    [measured.setup, measured.encrypt, measured.eval, measured.decrypt]
                        .map(|of| of * 1e3);
                println!(
                    "    {label}: {:.2} of its estimate; setup {setup:.2}, encrypt {encrypt:.2}, eval {eval:.2}, decrypt {decrypt:.2} ms\n{}",
                    measured.cost(plan) / estimate,
                    Vec::from_iter(
                        plan.to_string()
                            .lines()
                            .rev()
                            .skip(1)
                            .take(3)
                            .map(|of| format!("    {of}"))
                    )
                    .join("\n"),
                );
            }
            costs.push((kind(label), measured.cost(plan), plan));
        }
    }
    let (winner, cheapest, _) =
        *costs.iter().min_by(|one, other| one.1.total_cmp(&other.1)).context("no plan")?;
    let (chosen, cost, _) = costs[0];
    println!(
        "{:<24}{:<7}{chosen:<12}{:>10.2}{:>10.2}  {winner:<12}{:>6.2}{:>6}{:>9.0}",
        format!("{rows}x{inner}x{columns}{}", if exact { " exact" } else { "" }),
        formula,
        least * 1e3,
        cost * 1e3,
        cost / cheapest,
        costs.len(),
        planning * 1e3,
    );
    Ok(Outcome {
        cell: Cell { winner: winner.into(), seconds: cheapest },
        ratio: cost / cheapest,
        planning,
    })
}

/// `small` leaves out what takes seconds.
pub fn run(small: bool) -> Result<()> {
    println!(
        "shape                          chosen       estimate  measured  cheapest     ratio   run  plan ms"
    );
    let square = |both| {
        ROWS.into_iter().flat_map(move |rows| SIDES.map(|side| ([rows, side, side], both, false)))
    };
    let shapes = [false, true].into_iter().flat_map(square).chain(OTHERS);
    let shapes = shapes.filter(|(shape, ..)| !small || shape.iter().product::<usize>() <= 1 << 27);
    let outcomes =
        shapes.map(|(shape, both, exact)| weigh(shape, both, exact)).collect::<Result<Vec<_>>>()?;

    let worst = |of: fn(&Outcome) -> f64| outcomes.iter().map(of).fold(0.0, f64::max);
    let (ratio, planning) = (worst(|of| of.ratio), worst(|of| of.planning));
    report_row(
        "Chosen against cheapest",
        &format!("{ratio:.2}x at worst, over {} shapes", outcomes.len()),
        "at most 1.5x",
        ratio <= 1.5,
    );
    report_row(
        "Time to plan",
        &format!("{:.0} ms at worst", planning * 1e3),
        "under 100 ms",
        planning < 0.1,
    );
    match std::env::var_os("PLANNER_PICTURE").filter(|_| !small) {
        Some(path) => Ok(std::fs::write(path, picture::draw(outcomes.iter().map(|of| &of.cell))?)?),
        None => Ok(()),
    }
}
