//! A large encrypted product, timed against the plain one.

use std::fmt::Write;

use anyhow::Result;
use cipherblas::Job;
use cipherblas::ndarray::{Array2, ArrayView2, Axis};
use cipherblas_base::parallel;
use cipherblas_kernels::{Grouped, Isa};
use serde_json::Value;

use super::planning::planned;
use crate::commands::stages::plan_json;
use crate::commands::trial::Trial;
use crate::console::{Warnings, timed};
use crate::table::Source;

/// The first feed-forward layer of GPT-2, for 2,048 tokens.
const LARGE: [usize; 3] = [2048, 768, 3072];
/// Uniform entries in a range of this width have the mean square of that layer's real ones.
const ENTRY_RANGE: f64 = 0.49;

pub fn large_product(text: &mut String, warnings: &mut Warnings) -> Result<Value> {
    let [rows, inner, columns] = LARGE;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random =
        |shape| Array2::from_shape_simple_fn(shape, || (rng.f64() - 0.5) * ENTRY_RANGE);
    let x = random((rows, inner));
    let w = random((inner, columns));
    let plain_seconds = time_plain_product(&x, &w)?;

    let tables =
        [("x", x), ("w", w)].map(|(name, values)| (name, Source::of_array(values.into_dyn())));
    let (plan, secret, plain) = planned(Job::new("x @ w")?.tolerance(1e-3), tables.into())?;
    let mut trial = Trial::new(&plan, vec![secret], plain, false)?;
    while trial.next_block(warnings).transpose()?.is_some() {}
    let max_error = trial.max_error;

    let eval = trial.seconds.eval;
    let threads = parallel::threads();
    let kernel = Isa::best().name();
    writeln!(
        text,
        "3. A random {rows}x{inner} matrix times a {inner}x{columns} one (threads: {threads}, kernel: {kernel}).\n"
    )?;
    writeln!(text, "  plain f64  {plain_seconds:.3} s")?;
    writeln!(
        text,
        "  encrypted  {eval:.3} s, or {:.1} times as long",
        eval / plain_seconds
    )?;
    write!(
        text,
        "  error      {max_error:.1e} at most, against a promise of {:.1e}",
        plan.error_bound()
    )?;

    let mut json = plan_json(&plan);
    json["max_error"] = max_error.into();
    json["seconds"] = trial.seconds.json();
    json["seconds"]["plain"] = plain_seconds.into();
    Ok(json)
}

/// Times `x @ w` on the GEMM kernel and the threads that the encrypted product uses. The faster
/// of two runs counts, so that the plain side does not pay for touching new memory.
fn time_plain_product(x: &Array2<f64>, w: &Array2<f64>) -> Result<f64> {
    let by_columns = |matrix: ArrayView2<f64>| Vec::from_iter(matrix.t().iter().copied());
    let weights = Grouped::new(by_columns(w.view()), w.nrows());
    let shares = x.axis_chunks_iter(Axis(0), x.nrows().div_ceil(parallel::threads()));
    let mut shares =
        Vec::from_iter(shares.map(|x| (by_columns(x), vec![0.0; x.nrows() * w.ncols()])));
    let mut multiply = || {
        parallel::for_each(&mut shares, |(x, y)| Isa::best().gemm(x, &weights, y));
        anyhow::Ok(())
    };
    Ok(timed(&mut multiply)?.1.min(timed(&mut multiply)?.1))
}
