//! One row, a few rows and a full ring give the same results.

use cipherblas::{Method, Operand};

use super::model::{Model, uniform};

#[test]
fn a_network_of_squares_takes_any_number_of_rows() {
    let [w, b, v] = [
        uniform([20, 9], 0.3, 1),
        uniform([1, 9], 0.3, 2),
        uniform([9, 3], 0.3, 3),
    ];
    let model = Model::new("(x @ w + b) ** 2 @ v", [("w", &w), ("b", &b), ("v", &v)]);
    for rows in [1, 3, 300, 9000] {
        let job = model
            .job(Operand::real([rows, 20], -1.0..=1.0))
            .tolerance(1e-3)
            .method(Method::Network);
        let service = model.start(&job);
        for given in [rows, rows.div_ceil(2)] {
            let x = uniform([given, 20], 1.0, 4);
            service.check(&x, &(x.dot(&w) + &b).pow2().dot(&v), 1e-3);
        }
    }
}

#[test]
fn a_residual_block_adds_its_input_under_each_protection() {
    let [w, v] = [uniform([6, 11], 0.3, 1), uniform([11, 6], 0.3, 2)];
    let model = Model::new("x + tanh(x @ w) @ v", [("w", &w), ("v", &v)]);
    for rows in [1, 40] {
        let x = uniform([rows, 6], 1.0, 3);
        let want = &x + &x.dot(&w).mapv(f64::tanh).dot(&v);
        let job = model
            .job(Operand::real([rows, 6], -1.0..=1.0))
            .tolerance(0.01);
        let protected = model.start(&job);
        assert!(protected.plan.protects_replies() && protected.plan.protects_results());
        protected.check(&x, &want, 0.01);
        model
            .start(&job.clone().public_plain().private_result())
            .check(&x, &want, 0.01);
        model.start(&job.public_encryption()).check(&x, &want, 0.01);
    }
}

#[test]
fn one_row_is_right_for_each_shape_of_its_first_layer() {
    for [inputs, hidden] in [[3, 40], [64, 64], [300, 5], [700, 130]] {
        let w = uniform([inputs, hidden], 1.0 / inputs as f64, 1);
        let v = uniform([hidden, 2], 0.3, 2);
        let model = Model::new("(x @ w) ** 2 @ v", [("w", &w), ("v", &v)]);
        let job = model
            .job(Operand::real([1, inputs], -1.0..=1.0))
            .tolerance(1e-5)
            .method(Method::Network);
        let x = uniform([1, inputs], 1.0, 3);
        model.start(&job).check(&x, &x.dot(&w).pow2().dot(&v), 1e-5);
    }
}

#[test]
fn one_row_gets_every_tolerance_that_a_batch_does() {
    let w = uniform([200, 30], 0.1, 1);
    let v = uniform([30, 4], 0.3, 2);
    for formula in ["(x @ w) ** 2 @ v", "tanh(x @ w) @ v"] {
        let model = Model::new(formula, [("w", &w), ("v", &v)]);
        for tolerance in [1e-3, 1e-6] {
            for rows in [16384, 1] {
                let job = model
                    .job(Operand::real([rows, 200], -1.0..=1.0))
                    .tolerance(tolerance)
                    .method(Method::Network);
                let plan = job
                    .plan()
                    .unwrap_or_else(|error| panic!("{formula}, {rows} rows: {error}"));
                assert!(plan.error_bound() <= tolerance);
            }
        }
    }
}

#[test]
fn a_block_of_images_fills_its_ciphertexts() {
    let w = uniform([784, 8], 0.05, 1);
    let v = uniform([8, 2], 0.3, 2);
    let upload = |formula: &str, shape: &[usize]| {
        let job = Model::new(formula, [("w", &w), ("v", &v)]).job(Operand::real(shape, -1.0..=1.0));
        job.tolerance(0.01)
            .method(Method::Network)
            .plan()
            .unwrap()
            .sizes()
            .input as f64
    };
    let ratio = upload("(flatten(x, 1) @ w) ** 2 @ v", &[16384, 1, 28, 28])
        / upload("(x @ w) ** 2 @ v", &[16384, 784]);
    assert!(ratio < 1.1, "{ratio}");
}
