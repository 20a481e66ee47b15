//! `eval` against the paper's best method on SEAL: run for small shapes, and priced for large ones.

use anyhow::Result;
use cipherblas_benches::{Peer, median, peak_bytes, report_row};

use crate::{factors, planned};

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
        let (rotations, results) = (2 * (tile[1] - 1) * pairs, grid(tile)[0] * grid(tile)[2]);
        [
            ("rotate 2", rotations),
            ("multiply 2", tile[1] * pairs),
            ("relinearise 2", results),
            ("mask 2", 0),
        ]
    };
    let small = pairs([15, 16, 17]);
    let bmm_ii =
        [("rotate 1", 4 * small), ("multiply 2", small), ("relinearise 2", small), ("mask 2", 0)];
    let segments = (n * p).div_ceil(SLOTS);
    let bmm_iii = [
        ("rotate 2", 2 * m * segments),
        ("multiply 2", m * segments),
        ("relinearise 2", segments),
        ("mask 3", 4 * m * segments),
    ];
    let (rows, groups) = (n * p.div_ceil(SLOTS), (n * m).div_ceil(8));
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
        methods.push(("Strassen", bmm_i(7usize.pow((n / 32).ilog2()), [32, 35, 33])));
    }
    methods
}

/// The cheapest of them at SEAL's operation times, as they are now.
fn priced(seal: &mut Peer, shape: [usize; 3]) -> Result<(&'static str, f64)> {
    let mut best = ("", f64::INFINITY);
    for (name, bill) in methods(shape) {
        let parts = bill.iter().map(|&(operation, count)| Ok(seal.ask(operation)? * count as f64));
        let seconds = parts.sum::<Result<f64>>()?;
        if seconds < best.1 {
            best = (name, seconds);
        }
    }
    Ok(best)
}

/// `ring` has the degree and the columns of a tile for a baseline that is run.
fn race(shape: [usize; 3], ring: Option<[&str; 2]>, paper: f64, target: f64) -> Result<()> {
    let factors = factors(shape);
    let workload = planned(&factors)?;
    let mut seal = match ring {
        Some([degree, width]) => {
            Peer::start(SCRIPT, &["product", degree, width], &factors.each_ref())?
        }
        None => Peer::start(SCRIPT, &["operations"], &[])?,
    };
    let (mut method, mut rounds) = ("BMM-I", Vec::new());
    for _ in 0..if ring.is_some() { 11 } else { 3 } {
        let theirs;
        (method, theirs) =
            if ring.is_some() { (method, seal.run()?) } else { priced(&mut seal, shape)? };
        rounds.push((theirs, workload.run()?));
    }
    let ratio = median(rounds.iter().map(|(theirs, ours)| theirs / ours.eval));
    let [theirs, eval, whole] = [0, 1, 2].map(|part| {
        median(rounds.iter().map(|(theirs, ours)| [*theirs, ours.eval, ours.total()][part]))
    });
    let value = format!("{ratio:.0}x ({eval:.4} s)");
    report_row(&format!("{shape:?}"), &value, &format!("at least {target}x"), ratio >= target);
    let how = if ring.is_some() { "run" } else { "priced, not run" };
    println!(
        "  {method} on {}: {theirs:.3} s ({how}). The paper's machine: {paper} s.",
        seal.description
    );
    let (sizes, error) = (
        workload.plan.sizes(),
        rounds.iter().fold(0.0, |most, (_, ours)| ours.max_error.max(most)),
    );
    let [keys, input, output] =
        [sizes.keys, sizes.input, sizes.output].map(|bytes| bytes as f64 / 1e6);
    println!(
        "  With encryption and decryption {whole:.4} s. Error {error:.1e}. Keys {keys:.1} MB, input {input:.1} MB, result {output:.2} MB."
    );
    Ok(())
}

pub fn run() -> Result<()> {
    race([43, 45, 44], Some(["8192", "44"]), 0.284, 8.0)?;
    race([61, 64, 63], Some(["16384", "63"]), 1.003, 8.0)?;
    race([4, 5, 1636], Some(["8192", "409"]), 0.10, 5.0)?;
    race([32, 33, 13847], None, 8.24, 5.0)?;
    for (side, paper) in [(128, 4.4), (256, 42.9), (512, 181.0), (1024, 1200.0)] {
        race([side; 3], None, paper, 10.0)?;
    }
    if let Some(bytes) = peak_bytes() {
        report_row("peak memory", &format!("{:.1} GB", bytes / 1e9), "under 6 GB", bytes < 6e9);
    }
    Ok(())
}
