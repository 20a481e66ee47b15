//! `eval` against the paper's best method on SEAL: run for small shapes, and priced for large ones.

use anyhow::{Result, ensure};

use super::job::{TOLERANCE, planned, task};
use crate::bench::{Bench, Side};
use crate::data;
use crate::jobs::{Task, match_accuracy};
use crate::peer::Peer;
use crate::report::Goal::AtLeast;
use crate::report::units::{self, times};

const SCRIPT: &str = "seal_bicyclic.py";
const SLOTS: usize = 4096;

/// How often a method does each of SEAL's operations, on how many primes.
type Bill = [(&'static str, usize); 4];

/// The paper's methods at N = 8192, with its tiles and its counts. Additions, rescalings and the
/// encoding of masks are left out, and each operation has the fewest primes that it can.
fn methods(shape @ [n, m, p]: [usize; 3]) -> Vec<(&'static str, Bill)> {
    let grid = |tile: [usize; 3]| [0, 1, 2].map(|axis| shape[axis].div_ceil(tile[axis]));
    let pairs = |tile| grid(tile).iter().product::<usize>();
    let bmm_i = |pairs: usize, tile: [usize; 3]| {
        let rotations = 2 * (tile[1] - 1) * pairs;
        let results = grid(tile)[0] * grid(tile)[2];
        [
            ("rotate 2", rotations),
            ("multiply 2", tile[1] * pairs),
            ("relinearise 2", results),
            ("mask 2", 0),
        ]
    };
    let small = pairs([15, 16, 17]);
    let bmm_ii = [
        ("rotate 1", 4 * small),
        ("multiply 2", small),
        ("relinearise 2", small),
        ("mask 2", 0),
    ];
    let segments = (n * p).div_ceil(SLOTS);
    let bmm_iii = [
        ("rotate 2", 2 * m * segments),
        ("multiply 2", m * segments),
        ("relinearise 2", segments),
        ("mask 3", 4 * m * segments),
    ];
    let rows = n * p.div_ceil(SLOTS);
    let groups = (n * m).div_ceil(8);
    let lu = [
        ("rotate 2", 9 * groups + 3 * n * m),
        ("multiply 2", m * rows),
        ("relinearise 2", rows),
        ("mask 3", groups + n * m),
    ];
    let mut methods = vec![
        ("BMM-I tiles", bmm_i(pairs([43, 45, 44]), [43, 45, 44])),
        ("BMM-II tiles", bmm_ii),
        ("BMM-III", bmm_iii),
        ("Lu et al.", lu),
    ];
    if n == m && m == p {
        methods.push((
            "Strassen",
            bmm_i(7usize.pow((n / 32).ilog2()), [32, 35, 33]),
        ));
    }
    methods
}

/// The cheapest of the paper's methods at SEAL's operation times, as they are now.
fn priced(seal: &mut Peer, shape: [usize; 3]) -> Result<(&'static str, f64)> {
    let mut price = |operation| {
        let run = seal.ask(operation)?;
        ensure!(run.error <= TOLERANCE, "SEAL's answer is wrong");
        Ok(run.seconds)
    };
    let mut best = ("", f64::INFINITY);
    for (name, bill) in methods(shape) {
        let parts = bill
            .iter()
            .map(|&(operation, count)| Ok(price(operation)? * count as f64));
        let seconds = parts.sum::<Result<f64>>()?;
        if seconds < best.1 {
            best = (name, seconds);
        }
    }
    Ok(best)
}

fn against_openfhe(bench: &mut Bench) -> Result<()> {
    let task = Task::of_two_secrets([1, 2].map(|seed| data::reals(seed, [64, 64], 1.0)));
    let workload = task.planned(|job| job.tolerance(1e-3))?;
    let protected = task.protected(|job| job.tolerance(1e-3))?;
    let settings = [["35", "45", "FIXEDAUTO"], ["50", "60", "FLEXIBLEAUTO"]];
    let peers = settings
        .iter()
        .map(|words| bench.rival("openfhe_product.py", words, &task.factors()));
    let peers = peers.collect::<Result<Vec<_>>>()?.into_iter().flatten();
    let race = bench.race(
        "Both encrypted, 64³",
        1e-3,
        Side::ours(|| workload.run()),
        peers.chain([Side::protected(|| protected.run())]),
    )?;
    match_accuracy(bench, &race, &task, |job| job)?;
    bench.report.target(
        "Both encrypted, 64³: faster than OpenFHE",
        race.lead_over(""),
        AtLeast(100.0),
        times,
    );
    Ok(())
}

pub fn run(bench: &mut Bench) -> Result<()> {
    against_openfhe(bench)?;
    against_seal(bench)?;
    against_prices(bench)
}

/// Small shapes, at which the paper's BMM-I runs on SEAL.
fn against_seal(bench: &mut Bench) -> Result<()> {
    // SEAL's ring degree, and the columns in each of its tiles.
    for (shape, [degree, width], target) in [
        ([43, 45, 44], ["8192", "44"], 8.0),
        ([61, 64, 63], ["16384", "63"], 8.0),
        ([4, 5, 1636], ["8192", "409"], 5.0),
    ] {
        let task = task(shape);
        let job = format!("Both encrypted, {}", units::shape(shape));
        let workload = planned(&task)?;
        let seal = bench.rival(SCRIPT, &["product", degree, width], &task.factors())?;
        let protected = task.protected(|job| {
            job.tolerance(TOLERANCE)
                .method(cipherblas::Method::Bicyclic)
        })?;
        let others = seal
            .into_iter()
            .chain([Side::protected(|| protected.run())]);
        let race = bench.race(&job, TOLERANCE, Side::ours(|| workload.run()), others)?;
        match_accuracy(bench, &race, &task, |job| {
            job.method(cipherblas::Method::Bicyclic)
        })?;
        bench.report.target(
            &format!("{job}: faster than BMM-I on SEAL"),
            race.lead_over(""),
            AtLeast(target),
            times,
        );
    }
    Ok(())
}

/// Large shapes, at which the paper's methods are only priced.
fn against_prices(bench: &mut Bench) -> Result<()> {
    let mut seal = bench.peer(SCRIPT, &["operations"], &[])?;
    for (shape, paper_seconds, target, gigabytes) in [
        ([32, 33, 13847], 8.24, 5.0, None),
        ([128; 3], 4.4, 10.0, None),
        ([256; 3], 42.9, 10.0, None),
        ([512; 3], 181.0, 10.0, Some(0.6)),
        ([1024; 3], 1200.0, 10.0, Some(1.3)),
    ] {
        let name = units::shape(shape);
        if !bench.takes(&name, gigabytes) {
            continue;
        }
        let task = task(shape);
        let workload = planned(&task)?;
        let run = bench.measure(TOLERANCE, &mut [Side::ours(|| workload.run())])?[0];
        let baseline = seal.as_mut().map(|seal| priced(seal, shape)).transpose()?;
        bench.report.row(
            &[
                "Shape",
                "Time",
                "Error",
                "Keys",
                "The paper, on its Core i9",
                "Priced on SEAL here",
            ],
            [
                name.clone(),
                units::seconds(run.seconds),
                units::error(run.error),
                units::bytes(run.keys),
                units::seconds(paper_seconds),
                baseline
                    .map(|(method, time)| format!("{}, {method}", units::seconds(time)))
                    .unwrap_or_default(),
            ],
        );
        let figure = format!("Both encrypted, {name}: faster than the priced baseline");
        let lead = baseline.map(|(_, seconds)| seconds / run.seconds);
        bench.report.target(&figure, lead, AtLeast(target), times);
    }
    Ok(())
}
