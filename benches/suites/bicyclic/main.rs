//! Products of two encrypted matrices on one thread: the planner's against their targets, and the
//! tables of Chen, Yang, Wu, Liu and Feng beside the same algorithms here.
//!
//! `targets` or `tables` as an argument runs that part alone. The first needs
//! `pip install tenseal numpy`, so this benchmark runs only by name.

mod tables;
mod targets;

use anyhow::Result;
use cipherblas::Method;
use cipherblas::ndarray::Array2;
use cipherblas_benches::{Workload, chosen, data, on_threads};

/// The paper's accuracy.
const TOLERANCE: f64 = 0.01;

/// Entries in (-2, 2), as in the paper.
fn factors([n, m, p]: [usize; 3]) -> [Array2<f64>; 2] {
    [data::reals(1, [n, m], 2.0), data::reals(2, [m, p], 2.0)]
}

fn planned(factors: &[Array2<f64>; 2]) -> Result<Workload> {
    Workload::of_two_secrets(factors.each_ref(), |job| {
        job.tolerance(TOLERANCE).method(Method::Bicyclic)
    })
}

fn main() -> Result<()> {
    let parts: [(_, fn() -> Result<()>); 2] = [("targets", targets::run), ("tables", tables::run)];
    for (_, part) in parts.iter().filter(|(name, _)| chosen(name)) {
        on_threads(1, part)?;
        println!();
    }
    Ok(())
}
