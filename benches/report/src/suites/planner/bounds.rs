//! How far promised bounds are above real errors.

use anyhow::Result;
use cipherblas::Method;
use cipherblas::ndarray::Array2;

use crate::bench::Bench;
use crate::data;
use crate::jobs::Task;
use crate::report::Goal::AtMost;
use crate::report::units::times;

struct Case {
    formula: &'static str,
    /// The methods that can plan it.
    methods: &'static [Method],
    /// The plain result, from `x`, `w`, `y` and `z`.
    value: fn([&Array2<f64>; 4]) -> Array2<f64>,
}

const ALL: &[Method] = &[
    Method::Blas,
    Method::Diagonal,
    Method::Bicyclic,
    Method::Tensor,
];
const CHAINS: &[Method] = &[Method::Bicyclic, Method::Tensor];

/// On 64×64 matrices that fill (-1, 1), at the default tolerance.
const CASES: [Case; 6] = [
    Case {
        formula: "x @ w",
        methods: ALL,
        value: |[x, w, ..]| x.dot(w),
    },
    Case {
        formula: "x @ y",
        methods: &[Method::Blas, Method::Bicyclic, Method::Tensor],
        value: |[x, _, y, _]| x.dot(y),
    },
    Case {
        formula: "x @ w @ y",
        methods: CHAINS,
        value: |[x, w, y, _]| x.dot(w).dot(y),
    },
    Case {
        formula: "x @ y @ z",
        methods: CHAINS,
        value: |[x, _, y, z]| x.dot(y).dot(z),
    },
    Case {
        formula: "x @ y @ z @ x",
        methods: CHAINS,
        value: |[x, _, y, z]| x.dot(y).dot(z).dot(x),
    },
    Case {
        formula: "(x @ w) ** 2 @ w",
        methods: &[Method::Tensor],
        value: |[x, w, ..]| x.dot(w).pow2().dot(w),
    },
];

pub fn run(bench: &mut Bench) -> Result<()> {
    let matrices = [1, 2, 3, 4].map(|seed| data::reals(seed, [64, 64], 1.0));
    let mut loosest = 0.0;
    for case in CASES {
        let all = ["x", "w", "y", "z"].into_iter().zip(matrices.clone());
        let operands = all
            .filter(|(name, _)| case.formula.contains(name))
            .collect();
        let task = Task::new(case.formula, operands, (case.value)(matrices.each_ref()));
        let is_one_product = matches!(case.formula, "x @ w" | "x @ y");
        let mut cells = vec![format!("`{}`", case.formula)];
        for method in ALL {
            if !case.methods.contains(method) {
                cells.push(String::new());
                continue;
            }
            let workload = task.planned(|job| job.method(*method))?;
            let ratio = workload.plan.error_bound() / workload.stages()?.error;
            cells.push(times(ratio));
            if is_one_product {
                loosest = ratio.max(loosest);
            }
        }
        bench.report.row(
            &["Formula", "`blas`", "`diagonal`", "`bicyclic`", "`tensor`"],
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
