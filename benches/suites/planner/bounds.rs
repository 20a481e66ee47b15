//! How far promised bounds are above real errors.

use anyhow::Result;
use cipherblas::Method;
use cipherblas::ndarray::Array2;
use cipherblas_benches::{data, report_row};

use crate::trial::Trial;

type Matrices<'a> = [&'a Array2<f64>; 4];
type Case = (&'static str, &'static [Method], fn(Matrices) -> Array2<f64>);

const ALL: &[Method] = &[Method::Blas, Method::Diagonal, Method::Bicyclic, Method::Tensor];
const CHAINS: &[Method] = &[Method::Bicyclic, Method::Tensor];

/// On 64×64 matrices that fill (-1, 1), at the default tolerance.
const CASES: [Case; 6] = [
    ("x @ w", ALL, |[x, w, ..]| x.dot(w)),
    ("x @ y", &[Method::Blas, Method::Bicyclic, Method::Tensor], |[x, _, y, _]| x.dot(y)),
    ("x @ w @ y", CHAINS, |[x, w, y, _]| x.dot(w).dot(y)),
    ("x @ y @ z", CHAINS, |[x, _, y, z]| x.dot(y).dot(z)),
    ("x @ y @ z @ x", CHAINS, |[x, _, y, z]| x.dot(y).dot(z).dot(x)),
    ("(x @ w) ** 2 @ w", &[Method::Tensor], |[x, w, ..]| x.dot(w).pow2().dot(w)),
];

pub fn ratios() -> Result<()> {
    let matrices = [1, 2, 3, 4].map(|seed| data::reals(seed, [64, 64], 1.0));
    for (index, (formula, methods, value)) in CASES.into_iter().enumerate() {
        let all = ["x", "w", "y", "z"].into_iter().zip(matrices.clone());
        let operands = all.filter(|(name, _)| formula.contains(name)).collect();
        let trial = Trial { formula, operands, want: value(matrices.each_ref()) };
        for &method in methods {
            let plan = trial.job()?.method(method).plan()?;
            let (figure, ratio) =
                (format!("{formula}, {method}"), plan.error_bound() / trial.measure(&plan)?.error);
            let value = format!("the bound is {ratio:.0}x the error");
            match index < 2 {
                true => report_row(&figure, &value, "at most 100x", ratio <= 100.0),
                false => println!("{figure:<28} {value}"),
            }
        }
    }
    Ok(())
}
