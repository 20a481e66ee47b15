//! Constants that are folded, and division by plain arrays.

use cipherblas::ndarray::{Array1, Axis, array};
use cipherblas::{Job, Operand, Server};

use crate::harness::{Case, assert_refused, reals, times};

#[test]
fn numbers_are_folded_in_divisors_exponents_and_arguments() {
    let x = reals(1, (20, 3), 2.0);
    let cases = [
        ("x.T @ x / (20 - 1)", times(&x.t(), &x) / 19.0),
        ("x / 8**0.5", &x / 8f64.sqrt()),
        ("x * 2**-3", &x / 8.0),
        ("x**(1+1)", &x * &x),
        (
            "x * 2**70 / (1 + 2**(3/2))",
            &x * 2f64.powi(70) / (1.0 + 8f64.sqrt()),
        ),
        (
            "sum(x, 2 - 1, keepdims=True) * 5**0",
            x.sum_axis(Axis(1)).insert_axis(Axis(1)),
        ),
    ];
    for (formula, want) in cases {
        let case = Case::new(formula, &x);
        let plan = case
            .job()
            .plan()
            .unwrap_or_else(|error| panic!("{formula}: {error}"));
        case.check(&plan, &want);
        assert!(
            plan.error_bound() < 1e-3 * want.fold(0.0, |most, of| of.abs().max(most)),
            "{plan}"
        );
    }
    let plan = |formula| Case::new(formula, &x).job().plan();
    assert_refused!(plan("x / (1 - 1)"), Invalid, "division by zero");
    assert_refused!(plan("x * (-8)**0.5"), Invalid, "not a real number");
    assert_refused!(plan("x * 0**-1"), Invalid, "not a real number");
    assert_refused!(plan("x * 10**10**10"), Invalid, "past ±1e100");
    assert_refused!(plan("x**(1/2)"), Invalid, "whole number from 1 to 64");
}

#[test]
fn a_plain_divisor_works_if_its_bounds_exclude_zero() {
    let x = reals(1, (5, 3), 10.0);
    let m = array![1.0, -2.0, 0.5];
    let s = array![0.03, 7.0, 400.0];
    let scaler = Case::new("(x - m) / s", &x).plain("m", &m).plain("s", &s);
    scaler.check(&scaler.job().plan().unwrap(), &((&x - &m) / &s));
    scaler.check(
        &scaler.job().hide_plain().tolerance(0.01).plan().unwrap(),
        &((&x - &m) / &s),
    );
    let cases = [
        ("x / sum(s)", s.clone(), &x / s.sum()),
        ("x / s", -&s, &x / -&s),
        ("x / (s**2 + 1)", m.clone(), &x / (&m * &m + 1.0)),
        (
            "x / (s + 0.01)",
            array![0.0, 1.0, 2.0],
            &x / array![0.01, 1.01, 2.01],
        ),
        ("x * x / (1 / s)", s.clone(), &x * &x * &s),
    ];
    for (formula, s, want) in cases {
        let case = Case::new(formula, &x).plain("s", &s);
        let plan = case
            .job()
            .plan()
            .unwrap_or_else(|error| panic!("{formula}: {error}"));
        case.check(&plan, &want);
        assert!(plan.error_bound() <= 1e-3, "{plan}");
    }
}

#[test]
fn a_divisor_that_may_be_zero_is_refused_when_planned_and_when_given() {
    let job = Job::new("x / s")
        .unwrap()
        .encrypted("x", Operand::real([2], -1.0..=1.0));
    let plan = |s: Operand| job.clone().plain("s", s).plan();
    assert_refused!(
        plan(Operand::real([2], 0.0..=1.0)),
        Invalid,
        "0.0..1.0",
        "exclude zero"
    );
    assert_refused!(
        plan(Operand::like(&array![-1.0, 2.0])),
        Invalid,
        "exclude zero"
    );

    let plan = plan(Operand::like(&array![3.0, 5.0])).unwrap();
    let zeros = Array1::<f64>::zeros(2);
    assert_refused!(
        Server::builder(&plan).plain("s", &zeros),
        OutOfBounds,
        "2.0..8.0"
    );
}
