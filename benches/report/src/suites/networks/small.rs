//! A network with an activation that fits a small board, and needs no files.

use anyhow::Result;
use cipherblas::Job;

use crate::bench::{Bench, Side};
use crate::data;
use crate::jobs::Task;

const ROWS: usize = 1024;
/// The values of a row, before and after each layer.
const WIDTHS: [usize; 3] = [64, 32, 10];
const TOLERANCE: f64 = 0.01;

pub fn run(bench: &mut Bench) -> Result<()> {
    let [inputs, hidden, outputs] = WIDTHS;
    let x = data::unit_vectors(1, [ROWS, inputs]);
    let w = data::unit_vectors(2, [hidden, inputs]).reversed_axes();
    let v = data::unit_vectors(3, [outputs, hidden]).reversed_axes();
    let want = x.dot(&w).mapv(f64::tanh).dot(&v);
    let task = Task::new("tanh(x @ w) @ v", vec![("x", x), ("w", w), ("v", v)], want);
    let options = |job: Job| job.tolerance(TOLERANCE);
    let open = task.planned(options)?;
    let protected = task.protected(options)?;
    let name = format!("`{}`, {ROWS}×{inputs}×{hidden}×{outputs}", task.formula);
    let others = [Side::protected(|| protected.run())];
    bench.race(&name, TOLERANCE, Side::ours(|| open.run()), others)?;
    Ok(())
}
