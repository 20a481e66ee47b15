//! Every method at the corners of its ranges, and its noise against the estimate.

use cipherblas::ndarray::Array2;
use cipherblas::{Job, Method, Operand, Plan, Scheme};

use crate::harness::{Case, each_kind, reals, times};

const LARGEST_INNER: usize = 1 << 22;

/// All entries of each factor are at one end of their range, so every term has the same sign.
fn check(inner: usize, formula: &str, exact: bool, plans: impl Fn(Job) -> Vec<Plan>) {
    // A real just under a half step rounds worst.
    let (top, weight) = if exact {
        (7.0, -3.0)
    } else {
        (2.0, -1.0 + 0.499 / 65536.0)
    };
    let x = Array2::from_elem((1, inner), top);
    let w = Array2::from_elem((inner, 1), weight);
    let [left, right] = [([1, inner], top), ([inner, 1], -weight)].map(|(shape, end)| {
        if exact {
            Operand::integer(shape, -end as i64..=end as i64)
        } else {
            Operand::real(shape, -end..=end)
        }
    });
    let job = Job::new(formula).unwrap().encrypted("x", left);
    let case = Case::new(formula, &x);
    let (job, case) = match formula {
        "x @ w" => (job.plain("w", right), case.plain("w", &w)),
        _ => (job.encrypted("y", right), case.encrypted("y", &w)),
    };
    let plans = plans(if exact {
        job.exact()
    } else {
        job.relative_tolerance(1e-3)
    });
    assert!(!plans.is_empty());
    for plan in plans {
        case.check(
            &plan,
            &Array2::from_elem((1, 1), inner as f64 * top * weight),
        );
    }
}

/// These take seconds for any shape, or a ciphertext for each term.
fn is_slow(plan: &Plan) -> bool {
    ["CC-MM", "RGSW", "CP-MM"]
        .iter()
        .any(|name| plan.to_string().contains(name))
}

#[test]
fn the_largest_inner_dimension_holds_under_every_method_that_packs_it() {
    let packed = |job: Job| {
        each_kind(&job)
            .into_iter()
            .filter(|plan| !is_slow(plan))
            .collect()
    };
    check(LARGEST_INNER, "x @ w", false, packed);
    check(LARGEST_INNER, "x @ y", true, |job| {
        vec![job.plan().unwrap()]
    });
}

#[test]
fn corners_hold_with_every_option() {
    for (formula, exact) in [
        ("x @ w", false),
        ("x @ w", true),
        ("x @ y", false),
        ("x @ y", true),
    ] {
        for option in [|job| job, Job::public_encryption, Job::hide_plain] {
            check(300, formula, exact, |job| {
                let plans = each_kind(&option(job)).into_iter();
                plans
                    .filter(|plan| formula == "x @ w" || !is_slow(plan))
                    .collect()
            });
        }
    }
}

fn additive(job: Job) -> Vec<Plan> {
    let methods = [
        Method::Schoolbook,
        Method::Strassen,
        Method::Cussen,
        Method::BosCoster,
        Method::Table,
    ];
    methods
        .map(|method| {
            job.clone()
                .scheme(Scheme::Ristretto)
                .method(method)
                .plan()
                .unwrap()
        })
        .into()
}

#[test]
fn corners_hold_under_every_additive_method() {
    [false, true]
        .into_iter()
        .for_each(|exact| check(300, "x @ w", exact, additive));
}

#[test]
#[ignore = "it takes twenty minutes and 3 GB"]
fn the_largest_inner_dimension_holds_with_a_ciphertext_for_each_term() {
    for exact in [false, true] {
        check(LARGEST_INNER, "x @ w", exact, |job| each_kind(&job));
    }
    check(LARGEST_INNER, "x @ w", true, |job| {
        vec![job.scheme(Scheme::Ristretto).plan().unwrap()]
    });
}

/// A bound is 10.2 deviations of the noise, plus worst cases.
#[test]
fn measured_noise_is_below_its_estimate_and_has_no_heavy_tail() {
    let x = reals(1, (64, 32), 1.0).signum();
    let w = reals(2, (32, 64), 1.0).signum() * 0.999;
    for case in [
        Case::new("x @ w", &x).plain("w", &w),
        Case::new("x @ w", &x).encrypted("w", &w),
    ] {
        let plans = each_kind(&case.job()).into_iter();
        for plan in plans.filter(|plan| !is_slow(plan) || plan.to_string().contains("CP-MM")) {
            let errors = case.run::<f64>(&plan) - times(&x, &w);
            let deviation = errors.pow2().mean().unwrap().sqrt();
            let ratio = 10.2 * deviation / plan.error_bound();
            // Where rounding is most of the noise, its estimate is exact. So allow for six standard
            // errors of the measurement.
            let sampling = 6.0 / (2.0 * errors.len() as f64).sqrt();
            assert!((0.03..1.0 + sampling).contains(&ratio), "{ratio}\n{plan}");
            assert!(
                errors.iter().all(|error| error.abs() < 7.0 * deviation),
                "{plan}"
            );
        }
    }
}
