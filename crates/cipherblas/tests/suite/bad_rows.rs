//! Rows that are outside the plan's bounds are skipped or clipped on request.

use cipherblas::ndarray::{Array2, ArrayD, Axis, array};
use cipherblas::{BadRows, Ciphertext, Client, Job, Operand, Plan, Reference, Result, Server};

use crate::harness::{assert_refused, assert_within_bounds, reals, stored};

const ROWS: usize = 9;
const BAD: [usize; 3] = [0, 4, 5];

fn plan(formula: &str, x: Operand) -> Plan {
    Job::new(formula).unwrap().encrypted("x", x).plan().unwrap()
}

/// The reply, after both it and the request have been stored.
fn reply(plan: &Plan, client: &Client, x: &Array2<f64>) -> Result<Ciphertext> {
    let reloaded = |ciphertext: Ciphertext| {
        Ciphertext::read_from(plan, &stored(|to| ciphertext.write_to(to))[..])
    };
    let input = reloaded(client.encrypt("x", x)?)?;
    reloaded(
        Server::builder(plan)
            .prepare()?
            .eval(client.public_keys(), [&input])?,
    )
}

fn table() -> Array2<f64> {
    let mut x = reals(1, (ROWS, 3), 1.0);
    for (row, value) in BAD.into_iter().zip([f64::NAN, 7.0, f64::NEG_INFINITY]) {
        x[[row, row % 3]] = value;
    }
    x
}

#[test]
fn a_result_is_that_of_the_table_without_its_skipped_rows() {
    let x = table();
    let kept = Vec::from_iter((0..ROWS).filter(|row| !BAD.contains(row)));
    let good = x.select(Axis(0), &kept);
    for (formula, axes_of_rows) in [
        ("x * x + 1", &[0][..]),
        ("2 * x.T", &[1]),
        ("x @ x.T", &[0, 1]),
        ("x - mean(x, 0)", &[0]),
        ("sum(x, 0)", &[]),
        ("x.T @ x / 7", &[]),
        ("mean(x)", &[]),
        ("mean(3 * x - 2, 0) + 1", &[]),
        ("mean(x ** 2, 0)", &[]),
        ("mean(x ** 2, 0) * mean(x, 0)", &[]),
        ("mean((x - mean(x, 0)) ** 2, 0)", &[]),
        ("(x - mean(x, 0, True)).T @ (x - x.mean(0))", &[]),
    ] {
        let whole = plan(formula, Operand::real([ROWS, 3], -1.0..=1.0));
        let client = Client::generate(&whole)
            .unwrap()
            .with_bad_rows(BadRows::Skip);
        let reply = reply(&whole, &client, &x).expect(formula);
        let mut got: ArrayD<f64> = client.decrypt(&reply).unwrap();
        for &axis in axes_of_rows {
            assert!(
                got.select(Axis(axis), &BAD)
                    .iter()
                    .all(|value| value.is_nan()),
                "{formula}"
            );
            got = got.select(Axis(axis), &kept);
        }
        let smaller = plan(formula, Operand::real(good.shape(), -1.0..=1.0));
        let want: ArrayD<f64> = Reference::new(&smaller)
            .operand("x", &good)
            .unwrap()
            .evaluate()
            .unwrap();
        let bound = client.decrypt_all([&reply]).unwrap()[0].error_bound();
        assert!(
            (got - want).iter().all(|error| error.abs() <= bound),
            "{formula}"
        );
        assert_eq!(client.skipped_rows(&reply).unwrap()[0].rows, BAD);
    }
}

#[test]
fn a_sum_that_would_count_a_skipped_row_is_refused() {
    for formula in [
        "sum((x + 1) ** 2, 0)",
        "mean(x ** 2, 0) + 1",
        "mean(x ** 2, 0) - mean(x, 0) ** 2",
        "sum((x - mean(x)) ** 2, 0)",
        "sum((x - mean(2 * x, 0)) ** 2, 0)",
    ] {
        let plan = plan(formula, Operand::real([ROWS, 3], -1.0..=1.0));
        let client = Client::generate(&plan)
            .unwrap()
            .with_bad_rows(BadRows::Skip);
        assert_refused!(
            client.encrypt("x", &table()),
            Unsupported,
            "would still count them"
        );
    }
}

#[test]
fn skipping_never_takes_the_error_past_the_tolerance() {
    let job = Job::new("mean(x * x, 0)")
        .unwrap()
        .encrypted("x", Operand::real([1000, 1], -1.0..=1.0));
    let plan = job.tolerance(0.01).plan().unwrap();
    let client = Client::generate(&plan)
        .unwrap()
        .with_bad_rows(BadRows::Skip);
    let mut x = Array2::from_elem((1000, 1), f64::NAN);
    assert_refused!(client.encrypt("x", &x), OutOfBounds, "none is left");
    x[[0, 0]] = 0.5;
    let server = Server::builder(&plan).prepare().unwrap();
    let reply = server
        .eval(client.public_keys(), [&client.encrypt("x", &x).unwrap()])
        .unwrap();
    let answer = client.decrypt_all([&reply]).unwrap().remove(0);
    assert!(answer.error_bound() <= 0.01);
    assert_within_bounds(&answer, &array![0.25], &plan);

    // These rows reach the result too, so the one that is left cannot be copied into the others.
    let job = Job::new("x * mean(x * x, 0)")
        .unwrap()
        .encrypted("x", Operand::real([1000, 1], -1.0..=1.0));
    let client = Client::generate(&job.tolerance(0.01).plan().unwrap()).unwrap();
    assert_refused!(
        client.with_bad_rows(BadRows::Skip).encrypt("x", &x),
        Invalid,
        "could pass the tolerance"
    );
}

#[test]
fn a_request_does_not_show_how_many_rows_were_skipped() {
    let plan = plan("x * 2", Operand::integer([ROWS, 3], 0..=1));
    let client = Client::generate(&plan)
        .unwrap()
        .with_bad_rows(BadRows::Skip);
    let [clean, bad] =
        [Array2::zeros((ROWS, 3)), table()].map(|x| client.encrypt("x", &x).unwrap());
    assert_eq!((clean.bad_rows().len(), bad.bad_rows().len()), (0, ROWS));
    assert_eq!(
        stored(|to| clean.write_to(to)).len(),
        stored(|to| bad.write_to(to)).len()
    );
    let reply = reply(&plan, &client, &table()).unwrap();
    assert_refused!(
        client.decrypt::<i64, cipherblas::ndarray::Ix2>(&reply),
        Invalid,
        "ask for f64"
    );
}

#[test]
fn clipping_meets_the_range_the_limits_and_the_norm() {
    let x = Operand::real([3, 2], -4.0..=4.0)
        .column_limits([4.0, 2.0])
        .row_norm(4.0);
    let plan = plan("x * 1", x);
    let client = Client::generate(&plan)
        .unwrap()
        .with_bad_rows(BadRows::Clip);
    let x = array![[1.0, 1.0], [0.0, f64::NEG_INFINITY], [9.0, 9.0]];
    assert_eq!(client.encrypt("x", &x).unwrap().bad_rows(), [1, 2]);
    let got: Array2<f64> = client.decrypt(&reply(&plan, &client, &x).unwrap()).unwrap();
    let shortened = 4.0 / 20f64.sqrt();
    let want = array![[1.0, 1.0], [0.0, -2.0], [4.0 * shortened, 2.0 * shortened]];
    assert!(
        (got - want)
            .iter()
            .all(|error| error.abs() <= plan.error_bound())
    );
    assert_refused!(
        client.encrypt("x", &array![[f64::NAN, 0.0]]),
        OutOfBounds,
        "NaN"
    );
}
