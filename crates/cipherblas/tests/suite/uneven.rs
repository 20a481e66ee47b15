//! Data whose errors line up: weights that vanish, sparse biases, and inputs that follow the replies.

use cipherblas::ndarray::{Array1, Array2, Array3, ArrayD, Axis, stack};
use cipherblas::{Client, Job, Method, Operand, Plan};

use crate::harness::{Case, each_kind, reals, times};

/// Biases from far below a plan's bound to far above it. Rounding a reply to the nearest loses those
/// just under half its step in every coefficient.
fn sizes_around(plan: &Plan) -> impl Iterator<Item = f64> {
    let bound = plan.error_bound();
    (-2..=16).map(move |power| bound * 2f64.powf(f64::from(power) / 2.0))
}

#[test]
fn a_bias_survives_where_every_weight_is_zero() {
    let x = Array1::ones(4096);
    let g = Array1::from_shape_fn(4096, |at| ((at + 1) % 2) as f64);
    let case = |b: &Array1<f64>| Case::new("x * g + b", &x).plain("g", &g).plain("b", b);
    let with_entry = |size: f64| {
        let mut b = g.clone();
        b[1] = size;
        b
    };
    let job = case(&with_entry(3.2e-5)).job();
    for plan in [
        job.plan().unwrap(),
        job.relative_tolerance(2f64.powi(-18)).plan().unwrap(),
    ] {
        for size in sizes_around(&plan).chain([3.2e-5]) {
            let b = with_entry(size);
            case(&b).check(&plan, &(&g + &b));
        }
    }
}

#[test]
fn zero_and_tiny_weights_leave_a_sparse_bias_under_every_method() {
    let x = reals(1, (1, 4), 1.0);
    let job = Job::new("x @ w + b")
        .unwrap()
        .encrypted("x", Operand::like(&x))
        .public_bounds();
    let job = job.plain("w", Operand::real([4, 2048], -1.0..=1.0));
    let plans = each_kind(
        &job.plain("b", Operand::real([2048], -1.0..=1.0))
            .tolerance(1e-4),
    );
    assert_eq!(plans.len(), 6);
    for plan in plans
        .iter()
        .filter(|plan| !plan.to_string().contains("CP-MM"))
    {
        for (size, limit) in sizes_around(plan).zip([0.0, 1e-14].into_iter().cycle()) {
            let w = reals(2, (4, 2048), limit);
            let mut b = Array1::zeros(2048);
            b[0] = size;
            let case = Case::new("", &x).plain("w", &w).plain("b", &b);
            case.check(plan, &(times(&x, &w) + &b));
        }
    }
}

#[test]
fn a_stack_of_zero_weights_leaves_a_sparse_bias() {
    let x = reals(1, (1024, 1, 2), 1.0);
    let w = Array3::zeros((1024, 2, 1));
    let job = Job::new("x @ w + b")
        .unwrap()
        .encrypted("x", Operand::like(&x))
        .public_bounds();
    let job = job.plain("w", Operand::real([1024, 2, 1], -1.0..=1.0));
    let job = job.plain("b", Operand::real([1024, 1, 1], -1.0..=1.0));
    let plan = job.method(Method::Blas).tolerance(1e-3).plan().unwrap();
    for size in sizes_around(&plan) {
        let mut b = Array3::zeros((1024, 1, 1));
        b[(0, 0, 0)] = size;
        Case::new("", &x)
            .plain("w", &w)
            .plain("b", &b)
            .check(&plan, &b);
    }
}

#[test]
fn a_sparse_bias_with_no_mask_survives_rescaling() {
    let x = reals(1, 4096, 1.0);
    let unit = || Operand::real([4096], -1.0..=1.0);
    let job = Job::new("(x * g + b) ** 4").unwrap();
    let job = job
        .encrypted("x", unit())
        .plain("g", unit())
        .plain("b", unit());
    let plan = job.tolerance(1e-4).plan().unwrap();
    assert!(!format!("{plan:#}").contains(" 0 rescalings"), "{plan:#}");
    for size in sizes_around(&plan) {
        let mut b = Array1::zeros(4096);
        b[0] = size.powf(0.25);
        let case = Case::new("", &x)
            .plain("g", &Array1::zeros(4096))
            .plain("b", &b);
        case.check(&plan, &b.powi(4));
    }
}

/// The client learns how each weight was rounded from the replies to unit vectors, and then sends
/// the signs of those errors.
#[test]
fn an_input_that_is_computed_from_replies_stays_within_the_bound() {
    const INNER: usize = 1024;
    // Small weights leave their rounding as the largest error.
    let w = reals(1, (INNER, 1), 1e-3);
    let job = Job::new("x @ w")
        .unwrap()
        .encrypted("x", Operand::real([1, INNER], -1.0..=1.0));
    let job = job
        .plain("w", Operand::real([INNER, 1], -1.0..=1.0).norm(1.0))
        .tolerance(0.05);
    for plan in each_kind(&job) {
        let client = Client::generate(&plan).unwrap();
        let server = Case::<f64>::of("").plain("w", &w).server(&plan).unwrap();
        let ask = |x: &Array2<f64>| -> Array2<f64> {
            let reply = server.eval(client.public_keys(), [&client.encrypt("x", x).unwrap()]);
            client.decrypt(&reply.unwrap()).unwrap()
        };
        // Rows of a Hadamard matrix have the largest norm, and so the least noise beside the errors.
        let sign = |(row, column): (usize, usize)| (-1f64).powi((row & column).count_ones() as i32);
        let probes = Array2::from_shape_fn((INNER, INNER), sign);
        let errors = probes.t().dot(&(ask(&probes) - probes.dot(&w)));
        let aligned = errors.t().mapv(f64::signum);
        let error = (ask(&aligned) - aligned.dot(&w))[(0, 0)].abs();
        assert!(error <= plan.error_bound(), "{error:e}\n{plan:#}");
    }
}

#[test]
fn a_vector_may_have_any_length() {
    let job = |formula| {
        Job::new(formula)
            .unwrap()
            .encrypted("x", Operand::real([4], -1.0..=1.0))
    };
    let doubled = each_kind(&job("x * 2"));
    let squared = job("x * x - y")
        .encrypted("y", Operand::real([4], -1.0..=1.0))
        .plan()
        .unwrap();
    for len in [1, 5, 70] {
        let x = reals(1, len, 1.0);
        let y = reals(2, len, 1.0);
        for plan in &doubled {
            Case::new("", &x).check(plan, &(&x * 2.0));
        }
        Case::new("", &x)
            .encrypted("y", &y)
            .check(&squared, &(&x * &x - &y));
    }
    let sum = job("sum(x)").plan().unwrap();
    assert!(
        Client::generate(&sum)
            .unwrap()
            .encrypt("x", &reals(1, 5, 1.0))
            .is_err()
    );
}

#[test]
fn a_tiny_term_does_not_stop_a_sum_in_fixed_point() {
    let x = reals(1, 4, 1.0);
    let y = reals(2, 4, 1e-15);
    let cases: [(&str, ArrayD<f64>); 4] = [
        ("x + y", (&x + &y).into_dyn()),
        ("x - x * y", (&x - &x * &y).into_dyn()),
        ("1e-15 * x + y * 1e15", (1e-15 * &x + &y * 1e15).into_dyn()),
        ("y * y + x", (&y * &y + &x).into_dyn()),
    ];
    for (formula, want) in cases {
        let case = Case::new(formula, &x).encrypted("y", &y);
        let plan = case.job().hide_plain().tolerance(1e-3).plan();
        case.check(
            &plan.unwrap_or_else(|error| panic!("{formula}: {error}")),
            &want,
        );
    }
    let case = Case::new("x + b", &y).plain("b", &x);
    case.check(
        &case.job().hide_plain().tolerance(1e-3).plan().unwrap(),
        &(&x + &y),
    );
}

#[test]
fn additive_schemes_take_tiny_weights_and_encrypted_biases() {
    use cipherblas::Scheme::{Paillier, Ristretto};
    let x = reals(1, (3, 8), 1.0);
    let b = reals(3, 3, 1.0);
    let tiny = reals(2, (8, 3), 1e-30);
    let case = Case::new("x @ w + b", &x).plain("w", &tiny).plain("b", &b);
    assert!(
        case.job()
            .scheme(Paillier)
            .tolerance(1e-3)
            .plan()
            .unwrap()
            .error_bound()
            <= 1e-3
    );
    let plan = case.job().scheme(Ristretto).tolerance(1e-3).plan().unwrap();
    case.check(&plan, &(times(&x, &tiny) + &b));

    let w = reals(2, (8, 3), 1.0);
    let column = b.clone().insert_axis(Axis(1));
    let scalar = cipherblas::ndarray::arr0(0.75);
    let product = times(&x, &w);
    let rows = stack![Axis(0), b, b, b];
    let biases = [
        ("x @ w + b", b.view().into_dyn(), &product + &rows),
        (
            "1 - 2 * b + x @ w",
            b.view().into_dyn(),
            1.0 - 2.0 * &rows + &product,
        ),
        ("x @ w - b", column.view().into_dyn(), &product - &column),
        ("x @ w + b", scalar.view().into_dyn(), &product + 0.75),
    ];
    for (formula, bias, want) in biases {
        let case = Case::of(formula)
            .encrypted("b", &bias)
            .encrypted("x", &x)
            .plain("w", &w);
        let plan = case.job().scheme(Ristretto).tolerance(0.01).plan();
        case.check(
            &plan.unwrap_or_else(|error| panic!("{formula}: {error}")),
            &want,
        );
    }
}
