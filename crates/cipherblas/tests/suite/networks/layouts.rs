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
