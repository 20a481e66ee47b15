//! Rows of any size, and sums over fewer rows than were declared.

use cipherblas::ndarray::{Array1, Array2, ArrayD, Axis, array, s};
use cipherblas::{Client, Job, Method, Operand, Plan, Server};

use crate::harness::{Case, assert_refused, assert_within_bounds, integers, reals};

fn any_size(formula: &str) -> Job {
    let job = Job::new(formula)
        .unwrap()
        .encrypted("x", Operand::any_size([6, 3]));
    job.plain("w", Operand::real([3, 2], -1.0..=1.0))
        .plain("b", Operand::real([2], -4.0..=4.0))
        .tolerance(1e-5)
}

#[test]
fn the_bound_of_a_row_of_any_size_follows_its_norm() {
    let x = reals(1, (7, 3), 1.0) * array![[0.0], [1e-9], [1.0], [1e3], [1e12], [1e90], [5.0]];
    let w = reals(2, (3, 2), 1.0);
    let b = array![3.0, -4.0];
    for (formula, want) in [
        ("x @ w + b", x.dot(&w) + &b),
        (
            "2 - ((x - 1) @ w / 4 - b)[:, ::-1]",
            (2.0 - ((&x - 1.0).dot(&w) / 4.0 - &b))
                .slice(s![.., ..;-1])
                .to_owned(),
        ),
    ] {
        let plan = any_size(formula).plan().unwrap();
        assert_eq!(plan.method(), Method::Blas, "{plan}");
        let answer = Case::new(formula, &x)
            .plain("w", &w)
            .plain("b", &b)
            .answers(&plan)
            .unwrap()
            .remove(0);
        assert_within_bounds(&answer, &want, &plan);
        for (row, bound) in x.rows().into_iter().zip(answer.error_bounds()) {
            assert!(bound <= 1e-5 * (row.dot(&row) + 1.0).sqrt(), "{plan}");
        }
    }
}

#[test]
fn a_function_may_follow_rows_of_any_size() {
    let x = reals(1, (6, 3), 1.0) * array![[1.0], [10.0], [100.0], [1e4], [1e8], [0.1]];
    let w = reals(2, (3, 2), 1.0);
    let b = array![0.5, -1.0];
    let plan = any_size("tanh(x @ w + b)").plan().unwrap();
    let answer = Case::new("", &x)
        .plain("w", &w)
        .plain("b", &b)
        .answers(&plan)
        .unwrap()
        .remove(0);
    assert_within_bounds(&answer, &(x.dot(&w) + &b).mapv(f64::tanh), &plan);
    assert!(answer.error_bound() < 1e-2);
}

#[test]
fn rows_of_any_size_need_an_affine_formula_and_the_secret_key() {
    for formula in ["(x @ w + b) ** 2", "sum(x @ w + b, 0)", "x[::-1] @ w + b"] {
        assert_refused!(any_size(formula).plan(), Unsupported, "not affine");
    }
    assert_refused!(
        any_size("x @ w + b").public_encryption().plan(),
        Unsupported,
        "secret key"
    );
}

fn covariances(x: &Array2<f64>) -> ArrayD<f64> {
    let centred = x - x.mean_axis(Axis(0)).unwrap();
    (centred.t().dot(&centred) / (x.nrows() - 1) as f64).into_dyn()
}

type Statistic = fn(&Array2<f64>) -> ArrayD<f64>;

#[test]
fn sums_and_means_use_the_true_count() {
    let statistics: [(_, Statistic); 8] = [
        ("sum(x, 0)", |x| x.sum_axis(Axis(0)).into_dyn()),
        ("sum(x + 1, 0)", |x| (x + 1.0).sum_axis(Axis(0)).into_dyn()),
        ("mean(3 - x, 0)", |x| {
            (3.0 - x).mean_axis(Axis(0)).unwrap().into_dyn()
        }),
        ("x.T @ x", |x| x.t().dot(x).into_dyn()),
        ("mean(x * x, 0)", |x| {
            x.pow2().mean_axis(Axis(0)).unwrap().into_dyn()
        }),
        ("var(x, axis=0, ddof=1)", |x| {
            x.var_axis(Axis(0), 1.0).into_dyn()
        }),
        ("cov(x, rowvar=False)", covariances),
        ("mean(log(x), 0)", |x| {
            x.ln().mean_axis(Axis(0)).unwrap().into_dyn()
        }),
    ];
    for (formula, statistic) in statistics {
        let job = Job::new(formula)
            .unwrap()
            .encrypted("x", Operand::real([100, 3], 1.0..=3.0));
        let plan = job.tolerance(1e-3).public_encryption().plan().unwrap();
        assert!(
            plan.error_bound() <= 1e-3 && plan.to_string().contains("or fewer rows"),
            "{plan}"
        );
        for rows in [2, 51, 100] {
            let x = reals(rows as u64, (rows, 3), 1.0) + 2.0;
            Case::new(formula, &x).check(&plan, &statistic(&x));
        }
        let client = Client::generate(&plan).unwrap();
        assert_refused!(
            client.encrypt("x", &Array2::<f64>::ones((101, 3))),
            Invalid,
            "shape mismatch"
        );
    }
}

#[test]
fn counts_of_integers_stay_exact_and_take_a_deviation() {
    let x = integers(1, (7, 2), 4) + 5;
    let plan = |formula: &str| {
        Job::new(formula)
            .unwrap()
            .encrypted("x", Operand::integer([40, 2], 1..=9))
            .plan()
            .unwrap()
    };
    Case::new("", &x).check_exact(&plan("sum(x * x, 0)"), &(&x * &x).sum_axis(Axis(0)));
    let deviation = plan("std(x, 0)");
    let answer = Case::new("", &x).answers(&deviation).unwrap().remove(0);
    assert_within_bounds(
        &answer,
        &x.mapv(|entry| entry as f64).std_axis(Axis(0), 0.0),
        &deviation,
    );
}

fn pair(formula: &str) -> Plan {
    let job = Job::new(formula)
        .unwrap()
        .encrypted("x", Operand::real([30, 2], -1.0..=1.0));
    job.encrypted("y", Operand::real([30], -1.0..=1.0))
        .tolerance(1e-4)
        .plan()
        .unwrap()
}

#[test]
fn tables_whose_rows_meet_must_be_equally_short() {
    let x = reals(1, (11, 2), 1.0);
    let y = reals(2, 11, 1.0);
    let plan = pair("y @ x");
    Case::new("", &x)
        .encrypted("y", &y)
        .check(&plan, &y.dot(&x));

    let client = Client::generate(&plan).unwrap();
    let inputs = [
        client.encrypt("x", &x).unwrap(),
        client.encrypt("y", &Array1::<f64>::zeros(12)).unwrap(),
    ];
    let server = Server::builder(&plan).prepare().unwrap();
    assert_refused!(
        server.eval(client.public_keys(), &inputs),
        Invalid,
        "meet row by row"
    );

    let y = reals(2, 23, 1.0);
    Case::new("", &x).encrypted("y", &y).check(
        &pair("mean(x, 0) - mean(y)"),
        &(x.mean_axis(Axis(0)).unwrap() - y.mean().unwrap()),
    );
}

#[test]
fn a_count_that_cannot_be_corrected_is_refused() {
    let short = |formula: &str, rows: usize| {
        let plan = Job::new(formula)
            .unwrap()
            .encrypted("x", Operand::real([9, 2], -1.0..=1.0))
            .plan()
            .unwrap();
        Client::generate(&plan)
            .unwrap()
            .encrypt("x", &Array2::<f64>::zeros((rows, 2)))
    };
    for formula in [
        "sum((x + 1) ** 2, 0)",
        "cumsum(x, 0)",
        "sum(x[1:], 0)",
        "x - mean(x, 0)",
    ] {
        assert_refused!(short(formula, 5), Invalid, "shape mismatch");
    }
    assert_refused!(
        short("var(x, axis=0, ddof=1)", 1),
        OutOfBounds,
        "too few rows"
    );
}
