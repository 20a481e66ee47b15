//! The checker takes a program only for the formula that it computes.

use cipherblas::ndarray::ArrayD;
use cipherblas::{Job, Limits, Method, Operand, Plan, Result};
use cipherblas_ir::{self as ir, NodeOp};
use rayon::prelude::*;

use crate::harness::{Case, program_of, reals};
use crate::writer::{Lengths, Style, write};

fn checked(program: &ir::Program) -> Result<Plan> {
    Plan::new(program, Limits::default(), Vec::new())
}

/// A job in the 3×3 matrices of `formula`, of which `x` and `y` are encrypted.
fn job(formula: &str) -> Job {
    let used = ["x", "y", "w", "u"].into_iter().filter(|name| {
        formula
            .split(|c: char| !c.is_alphabetic())
            .any(|word| word == *name)
    });
    used.fold(Job::new(formula).unwrap(), |job, name| {
        let declare = if name >= "x" {
            Job::encrypted
        } else {
            Job::plain
        };
        declare(job, name, Operand::integer([3, 3], -4..=4))
    })
}

/// The plan of `formula` under another text.
fn restated(job: Job, text: &str) -> Result<Plan> {
    let mut program = program_of(&job.plan().unwrap());
    program.source.formula = text.into();
    checked(&program)
}

#[test]
fn a_plan_cannot_state_another_formula() {
    let lies = [
        ("x @ w", "x @ w.T"),
        ("x @ w", "w @ x"),
        ("x @ w", "x * w"),
        ("x @ w + u", "x @ w - u"),
        ("x @ w @ u", "x @ u @ w"),
        ("(x + u) @ w", "x @ w + u"),
        ("x @ y", "y @ x"),
        ("3 * x @ y", "2 * x @ y"),
        ("x * x", "x * x.T"),
        ("(x @ w + u) ** 2", "(x @ w + u) ** 3"),
        ("sum(x, 0)", "sum(x, 1)"),
        ("x + sum(x, 0)", "x + 3 * x"),
        ("x", "x + 1"),
        ("conv2d(x, w, padding=1)", "conv2d(x.T, w, padding=1)"),
    ];
    for (formula, lie) in lies {
        for job in [
            job(formula).exact(),
            job(formula).tolerance(0.01).share_result(),
        ] {
            let refusal = restated(job, lie).expect_err(lie).to_string();
            assert!(refusal.contains("its formula"), "{lie}: {refusal}");
        }
    }
    assert!(restated(job("0.1 * x").tolerance(1e-3), "0.10000000001 * x").is_err());
}

#[test]
fn a_plan_may_state_any_formula_that_is_equal() {
    let spellings = [
        ("x @ w + u", "(w.T @ x.T).T + u"),
        ("x @ w @ u", "x @ (w @ u)"),
        ("(x + u) * (x - u)", "x ** 2 - u ** 2"),
        ("x @ y + x @ w", "x @ (w + y)"),
        ("sum(x @ w, 1)", "x @ sum(w, 1)"),
    ];
    for (formula, spelling) in spellings {
        assert_eq!(
            restated(job(formula).exact(), spelling).unwrap().formula(),
            spelling
        );
    }
}

#[test]
fn an_axis_that_the_text_sums_over_cannot_be_free() {
    // The two agree on the one declared row, but not on more.
    let job = Job::new("x * x")
        .unwrap()
        .encrypted("x", Operand::integer([1, 3], 0..=4));
    assert!(restated(job, "x * sum(x, 0)").is_err());

    // This text adds the number of rows, so it equals the graph only at the declared three.
    let mut program = program_of(&self::job("x + 3").exact().plan().unwrap());
    program.source.formula = "x + sum(0 * x + 1, 0)".into();
    assert!(
        checked(&program)
            .unwrap_err()
            .to_string()
            .contains("not those of its formula")
    );
}

#[test]
fn a_result_cannot_skip_its_sanitising() {
    let mut program = program_of(&job("x * x").exact().method(Method::Tensor).plan().unwrap());
    program.source.hide_plain = true;
    assert!(
        checked(&program)
            .unwrap_err()
            .to_string()
            .contains("sanitise")
    );
}

#[test]
fn the_client_multiplies_only_by_what_the_ops_leave_out() {
    let honest = program_of(
        &job("3 * x @ y")
            .exact()
            .method(Method::Blas)
            .plan()
            .unwrap(),
    );
    assert_eq!(honest.body.results[0].factor, 3.0);
    let mut program = honest.clone();
    program.body.results[0].factor = 2.0;
    assert!(checked(&program).is_err());

    let mut program = honest;
    for node in &mut program.source.nodes {
        if let NodeOp::Number { value, .. } = &mut node.op {
            *value = 2.0;
        }
    }
    program.body.results[0].factor = 2.0;
    assert!(checked(&program).is_err());
}

/// Every plan of the planner is proved as a stranger's would be, so a gap in the prover would refuse a job.
#[test]
fn property_every_rewrite_of_a_random_formula_is_proved() {
    let seed: u64 = std::env::var("PROPTEST_RNG_SEED").map_or(1, |seed| seed.parse().unwrap());
    (0..400u64).into_par_iter().for_each(|round| {
        let style = Style {
            exact: round % 3 == 0,
            lengths: if round % 2 == 0 {
                Lengths::Small
            } else {
                Lengths::Thin
            },
            uneven: round % 4 < 2,
            depth: 4,
        };
        let sample = write(seed << 32 | round, style);
        let mut job = Job::new(&sample.formula).unwrap();
        for (name, encrypted, data) in &sample.operands {
            let declare = if *encrypted {
                Job::encrypted
            } else {
                Job::plain
            };
            job = declare(job.public_bounds(), name, Operand::like(data));
        }
        let job = if style.exact {
            job.exact()
        } else {
            job.relative_tolerance(1e-2)
        };
        let job = if round % 5 == 0 {
            job.share_result()
        } else {
            job
        };
        if let Ok(candidates) = job.explain() {
            assert!(
                !candidates.contains("lost, as the plan's"),
                "{}\n{candidates}",
                sample.formula
            );
            assert!(
                !candidates.contains("an op"),
                "{}\n{candidates}",
                sample.formula
            );
        }
    });
}

/// Changes one small number in one op at a time. Whatever the checker takes must still give the result.
#[test]
fn property_an_op_with_other_settings_is_refused_or_right() {
    let x = reals(1, (5, 6), 1.0);
    let w = reals(2, (6, 3), 1.0);
    let k = reals(3, (2, 2), 1.0);
    let shifted = &x + 1.0;
    let cases: [(Case<f64>, ArrayD<f64>); 3] = [
        (
            Case::new("(x @ w + 1) ** 2", &x).plain("w", &w),
            (x.dot(&w) + 1.0).pow2().into_dyn(),
        ),
        (
            Case::new("(x + 1).T @ (x + 1) - 2 * x.T @ x", &x),
            (shifted.t().dot(&shifted) - 2.0 * x.t().dot(&x)).into_dyn(),
        ),
        (
            Case::new("conv2d(x * x, k, padding=1)", &x).plain("k", &k),
            crate::harness::convolve(&x.pow2(), &k, 1, 1).into_dyn(),
        ),
    ];
    for (case, want) in cases {
        let honest = program_of(
            &case
                .job()
                .method(Method::Tensor)
                .tolerance(0.1)
                .plan()
                .unwrap(),
        );
        let mut forgeries = Vec::new();
        for (at, op) in honest.body.ops.iter().enumerate() {
            for (place, step) in
                (0..op.settings.len()).flat_map(|place| [(place, 1), (place, u8::MAX)])
            {
                let mut program = honest.clone();
                program.body.ops[at].settings[place] = op.settings[place].wrapping_add(step);
                forgeries.push(program);
            }
            for (place, other) in
                (0..op.args.len()).flat_map(|place| (0..=at).map(move |other| (place, other)))
            {
                let mut program = honest.clone();
                program.body.ops[at].args[place] = other;
                forgeries.extend((other != op.args[place]).then_some(program));
            }
        }
        let taken = Vec::from_iter(forgeries.iter().filter_map(|program| checked(program).ok()));
        assert!(
            taken.len() < forgeries.len() / 2,
            "{} of {}",
            taken.len(),
            forgeries.len()
        );
        taken.par_iter().for_each(|plan| {
            let errors = case.run::<f64>(plan) - &want;
            assert!(
                errors.iter().all(|error| error.abs() <= plan.error_bound()),
                "{errors}\n{plan:#}"
            );
        });
    }
}
