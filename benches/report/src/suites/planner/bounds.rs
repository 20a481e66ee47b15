//! How far promised bounds are above real errors.

use anyhow::Result;
use cipherblas::Method;
use cipherblas::ndarray::Array2;

use crate::bench::Bench;
use crate::report::Goal::AtMost;
use crate::report::units::times;
use crate::{Task, data};

type Matrices<'a> = [&'a Array2<f64>; 4];
type Case = (&'static str, &'static [Method], fn(Matrices) -> Array2<f64>);

const ALL: &[Method] = &[
    Method::Blas,
    Method::Diagonal,
    Method::Bicyclic,
    Method::Tensor,
];
const CHAINS: &[Method] = &[Method::Bicyclic, Method::Tensor];

/// On 64×64 matrices that fill (-1, 1), at the default tolerance.
const CASES: [Case; 6] = [
    ("x @ w", ALL, |[x, w, ..]| x.dot(w)),
    (
        "x @ y",
        &[Method::Blas, Method::Bicyclic, Method::Tensor],
        |[x, _, y, _]| x.dot(y),
    ),
    ("x @ w @ y", CHAINS, |[x, w, y, _]| x.dot(w).dot(y)),
    ("x @ y @ z", CHAINS, |[x, _, y, z]| x.dot(y).dot(z)),
    ("x @ y @ z @ x", CHAINS, |[x, _, y, z]| {
        x.dot(y).dot(z).dot(x)
    }),
    ("(x @ w) ** 2 @ w", &[Method::Tensor], |[x, w, ..]| {
        x.dot(w).pow2().dot(w)
    }),
];

pub fn run(bench: &mut Bench) -> Result<()> {
    let (matrices, mut loosest) = (
        [1, 2, 3, 4].map(|seed| data::reals(seed, [64, 64], 1.0)),
        0.0,
    );
    for (index, (formula, methods, value)) in CASES.into_iter().enumerate() {
        let all = ["x", "w", "y", "z"].into_iter().zip(matrices.clone());
        let operands = all.filter(|(name, _)| formula.contains(name)).collect();
        let task = Task::new(formula, operands, value(matrices.each_ref()));
        let mut cells = vec![format!("`{formula}`")];
        for method in ALL {
            let workload = methods
                .contains(method)
                .then(|| task.planned(|job| job.method(*method)));
            let ratio = workload
                .transpose()?
                .map(|of| anyhow::Ok(of.plan.error_bound() / of.stages()?.error));
            let ratio = ratio.transpose()?;
            cells.push(ratio.map(times).unwrap_or_default());
            loosest = ratio.filter(|_| index < 2).unwrap_or(0.0).max(loosest);
        }
        bench.report.row(
            "Formula            | `blas` | `diagonal` | `bicyclic` | `tensor`",
            cells,
        );
    }
    bench.report.target(
        "The loosest bound on one product, against its error",
        loosest,
        AtMost(100.0),
        times,
    );
    Ok(())
}
