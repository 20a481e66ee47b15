//! No row that leaves a watched range gets through.

use cipherblas::ndarray::{Array2, Axis, Ix2};
use cipherblas::{BadRows, Error, Method, Operand, Verdict};

use super::model::{Model, Service, uniform, worst};

const TOLERANCE: f64 = 0.01;
/// Each hidden value is watched in ±2.
const FORMULA: &str = "tanh(watch(x @ w, -2, 2)) @ v";

/// The first layer only permutes, so a test can place each hidden value.
fn network(rows: usize) -> (Service, impl Fn(&Array2<f64>) -> Array2<f64>) {
    let w = Array2::from_shape_fn([6, 6], |(row, column)| f64::from((row + 1) % 6 == column));
    let v = uniform([6, 2], 0.5, 1);
    let model = Model::new(FORMULA, [("w", &w), ("v", &v)]);
    let service = model.start(
        &model
            .job(Operand::real([rows, 6], -25.0..=25.0))
            .tolerance(TOLERANCE),
    );
    (service, move |x: &Array2<f64>| {
        x.dot(&w).mapv(f64::tanh).dot(&v)
    })
}

/// The verdicts on `x`, having checked that every row which is not refused is right, and that every other is NaN.
fn judged(service: &Service, x: &Array2<f64>, want: &Array2<f64>) -> Vec<Verdict> {
    let reply = service.reply(x);
    let verdicts = service.client.verdicts(&reply).unwrap();
    let skipping = service.client.with_bad_rows(BadRows::Skip);
    let got = skipping.decrypt::<f64, Ix2>(&reply).unwrap();
    assert_eq!(verdicts.len(), x.nrows());
    let refused = Vec::from_iter((0..x.nrows()).filter(|&row| verdicts[row] != Verdict::Sound));
    let skipped = skipping.skipped_rows(&reply).unwrap();
    assert_eq!(
        Vec::from_iter(skipped.iter().flat_map(|own| own.rows.iter().copied())),
        refused
    );
    for (row, verdict) in verdicts.iter().enumerate() {
        if *verdict == Verdict::Sound {
            assert!(
                worst(got.row(row), want.row(row)) <= service.plan.error_bound(),
                "row {row}"
            );
        } else {
            assert!(got.row(row).iter().all(|entry| entry.is_nan()));
        }
    }
    let is_whole = verdicts.iter().all(|verdict| *verdict == Verdict::Sound);
    assert_eq!(service.client.decrypt::<f64, Ix2>(&reply).is_ok(), is_whole);
    verdicts
}

#[test]
fn outliers_are_refused_and_a_retry_returns_the_other_rows() {
    for rows in [1, 12, 5000] {
        let (service, plain) = network(rows);
        let at_the_ends = Array2::from_elem([rows, 6], 2.0);
        assert!(
            judged(&service, &at_the_ends, &plain(&at_the_ends))
                .iter()
                .all(|verdict| *verdict == Verdict::Sound)
        );
        for excess in [0.01, 0.1, 10.0] {
            let mut x = uniform([rows, 6], 2.0, 2);
            x[[rows / 2, 3]] = -2.0 * (1.0 + excess);
            let verdicts = judged(&service, &x, &plain(&x));
            let is_culprit = |row: &usize| matches!(verdicts[*row], Verdict::Culprit { .. });
            let culprits = Vec::from_iter((0..rows).filter(is_culprit));
            // The polynomial covers a little more than the watched range, so the mildest outlier may be computed.
            assert!(
                culprits == [rows / 2] || culprits.is_empty() && excess < 0.1,
                "{rows} rows, {excess}: {culprits:?}"
            );

            let others = x.select(
                Axis(0),
                &Vec::from_iter((0..rows).filter(|row| !is_culprit(row))),
            );
            if others.nrows() > 0 {
                service.check(&others, &plain(&others), TOLERANCE);
            }

            let equal = x.select(Axis(0), &vec![rows / 2; rows]);
            let verdicts = judged(&service, &equal, &plain(&equal));
            assert!(
                excess < 0.1
                    || verdicts
                        .iter()
                        .all(|verdict| matches!(verdict, Verdict::Culprit { .. }))
            );
        }
    }
}

#[test]
fn a_refusal_names_the_row_and_the_layer() {
    let (service, _) = network(12);
    let mut x = uniform([12, 6], 2.0, 2);
    x[[7, 0]] = 9.0;
    let Err(error @ Error::OutOfBounds(_)) = service.client.decrypt::<f64, Ix2>(&service.reply(&x))
    else {
        panic!("the outlier got through");
    };
    let message = error.to_string();
    assert!(
        message.contains("rows 7 ") && message.contains("tanh"),
        "{message}"
    );
}

#[test]
fn an_outlier_in_a_later_layer_is_refused() {
    let [w, u, v] = [
        uniform([4, 4], 0.5, 1),
        Array2::eye(4) * 4.0,
        uniform([4, 2], 0.5, 3),
    ];
    let model = Model::new(
        "sigmoid(tanh(x @ w) @ u) @ v",
        [("w", &w), ("u", &u), ("v", &v)],
    );
    let sample = uniform([300, 4], 0.2, 4);
    let job = model
        .sampled(Operand::real([5, 4], -3.0..=3.0), &sample)
        .tolerance(TOLERANCE);
    let service = model.start(&job);
    let plain = |x: &Array2<f64>| {
        x.dot(&w)
            .mapv(f64::tanh)
            .dot(&u)
            .mapv(|value| 1.0 / (1.0 + (-value).exp()))
            .dot(&v)
    };
    let mut refusals = 0;
    for size in [0.1, 0.3, 0.4, 0.5, 1.0, 3.0] {
        let mut x = uniform([5, 4], 0.1, 5);
        x.row_mut(2)
            .assign(&w.column(0).mapv(|weight| size * weight.signum()));
        let verdicts = judged(&service, &x, &plain(&x));
        assert!(
            verdicts
                .iter()
                .enumerate()
                .all(|(row, verdict)| row == 2 || !matches!(verdict, Verdict::Culprit { .. }))
        );
        refusals += usize::from(verdicts[2] != Verdict::Sound);
    }
    assert!((2..6).contains(&refusals), "{refusals}");
}

#[test]
fn a_skipped_row_does_not_leave_a_range_that_lacks_zero() {
    let w = uniform([3, 2], 0.5, 1);
    let model = Model::new("1 / watch(x * w[0, 0] ** 2 + x, 1, 8) @ w", [("w", &w)]);
    let service = model.start(
        &model
            .job(Operand::real([4, 3], 0.0..=9.0))
            .tolerance(TOLERANCE),
    );
    let mut x = uniform([4, 3], 1.0, 2) + 3.0;
    x[[0, 1]] = f64::NAN;
    let client = service.client.with_bad_rows(BadRows::Skip);
    let reply = service
        .server
        .eval(client.public_keys(), [&client.encrypt("x", &x).unwrap()])
        .unwrap();
    let got = client.decrypt::<f64, Ix2>(&reply).unwrap();
    let want = (&x * (1.0 + w[[0, 0]].powi(2))).recip().dot(&w);
    assert!(got[[0, 0]].is_nan());
    assert!(worst(got.iter().skip(2), want.iter().skip(2)) <= TOLERANCE);
}

#[test]
fn the_last_layer_can_be_watched() {
    let w = uniform([6, 3], 0.5, 1);
    let model = Model::new("watch(tanh(x @ w), -0.9, 0.9)", [("w", &w)]);
    let job = model.job(Operand::real([4, 6], -1.0..=1.0)).tolerance(0.1);
    let x = uniform([4, 6], 0.4, 2);
    model.start(&job).check(&x, &x.dot(&w).mapv(f64::tanh), 0.1);
}

/// `rows` that fill a ring have one slot each, so a mild outlier is proved to harm no other.
#[test]
fn a_mild_outlier_in_a_full_ring_refuses_only_its_own_row() {
    const ROWS: usize = 16384;
    let w = uniform([6, 5], 0.5, 1);
    let v = uniform([5, 2], 0.5, 2);
    let model = Model::new("(x @ w) ** 2 @ v", [("w", &w), ("v", &v)]);
    let sample = uniform([500, 6], 1.0, 3);
    let job = model
        .sampled(Operand::real([ROWS, 6], -1e4..=1e4), &sample)
        .tolerance(TOLERANCE);
    let service = model.start(&job.method(Method::Network));
    let plain = |x: &Array2<f64>| x.dot(&w).pow2().dot(&v);
    let with_outlier = |row: usize, size: f64| {
        let mut x = uniform([ROWS - 100, 6], 0.8, 4);
        x.row_mut(row)
            .assign(&w.column(0).mapv(|weight| size * weight.signum()));
        judged(&service, &x, &plain(&x))
    };
    let count = |verdicts: &[Verdict], wanted: Verdict| {
        verdicts.iter().filter(|own| **own == wanted).count()
    };

    let mild = with_outlier(7, 6.0);
    assert!(matches!(mild[7], Verdict::Culprit { .. }));
    assert_eq!(
        count(&mild, Verdict::Sound),
        mild.len() - 1,
        "{:#}",
        service.plan
    );
    // `judged` checks each row that is called sound. The last row counts for all its copies too.
    for size in [12.0, 30.0, 100.0, 300.0] {
        for row in [7, ROWS - 101] {
            assert!(matches!(
                with_outlier(row, size)[row],
                Verdict::Culprit { .. }
            ));
        }
    }
    assert_eq!(count(&with_outlier(7, 1e4)[..ROWS / 4], Verdict::Sound), 0);
}
