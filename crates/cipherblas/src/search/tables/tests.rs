//! Layouts that the planner would not choose, forced onto small formulas.

use cipherblas_runtime::{Client, Reference, Server};
use ndarray::ArrayD;

use super::descent::Layouts;
use super::space::{largest_degree, verdict};
use crate::job::Job;
use crate::operand::Operand;
use crate::search::offer::Verdict;
use crate::search::ops::Task;
use crate::search::rings::Budget;

/// Operands from `x` on in the alphabet are encrypted.
fn check(formula: &str, shapes: &[(&str, &[usize])]) {
    for seed in 0..12 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let exact = seed % 3 == 0;
        let mut entry = || {
            if exact {
                f64::from(rng.i8(-4..=4))
            } else {
                2.0 * rng.f64() - 1.0
            }
        };
        let data = Vec::from_iter(
            shapes
                .iter()
                .map(|&(name, shape)| (name, ArrayD::from_shape_simple_fn(shape, &mut entry))),
        );
        let job = data
            .iter()
            .fold(Job::new(formula).unwrap(), |job, (name, data)| {
                let declare = if *name >= "x" {
                    Job::encrypted
                } else {
                    Job::plain
                };
                declare(job.public_bounds(), name, Operand::like(data))
            });
        let problem = if exact {
            job.exact()
        } else {
            job.tolerance(1e-3)
        }
        .problem()
        .unwrap();
        let task = Task::with_defaults(&problem, problem.error_budget());
        let offer = Budget::all(task, largest_degree(&task)).find_map(|budget| {
            let layouts = Layouts::new(budget);
            // Wide fields are likelier, since they make small tables.
            let choices = layouts
                .choices
                .all
                .iter()
                .map(|own| rng.u8(0..=own.largest).max(rng.u8(0..=own.largest)));
            match verdict(&layouts, vec![choices.collect()], 0) {
                Verdict::Feasible(offer) => Some(offer),
                _ => None,
            }
        });
        let plan = offer.unwrap().plan(&problem).unwrap();

        let client = Client::generate(&plan).unwrap();
        let mut inputs = Vec::new();
        let mut server = Server::builder(&plan);
        let mut reference = Reference::new(&plan);
        for (name, data) in &data {
            reference = reference.operand(name, data).unwrap();
            if *name >= "x" {
                inputs.push(client.encrypt(name, data).unwrap())
            } else {
                server = server.plain(name, data).unwrap()
            }
        }
        let result = server
            .prepare()
            .unwrap()
            .eval(client.public_keys(), &inputs)
            .unwrap();
        let (got, want): (ArrayD<f64>, ArrayD<f64>) = (
            client.decrypt(&result).unwrap(),
            reference.evaluate().unwrap(),
        );
        assert_eq!(got.shape(), want.shape());
        assert!(
            (got - want)
                .iter()
                .all(|error| error.abs() <= plan.error_bound()),
            "seed {seed}\n{plan}"
        );
    }
}

#[test]
fn diagonals_and_folds_follow_one_another() {
    check(
        "(x @ w + b) ** 2 @ v",
        &[
            ("x", &[3, 11]),
            ("w", &[11, 6]),
            ("b", &[6]),
            ("v", &[6, 13]),
        ],
    );
    check(
        "v @ (w @ x) ** 2",
        &[("x", &[5]), ("w", &[9, 5]), ("v", &[3, 9])],
    );
}

#[test]
fn diagonals_reach_the_bit_that_tells_bfv_rows_apart() {
    check("x @ w", &[("x", &[500, 7]), ("w", &[7, 7])]);
}

#[test]
fn padding_adds_nothing_to_a_sum() {
    check("(x + b).T @ (x + b)", &[("x", &[5, 3]), ("b", &[3])]);
    check(
        "sum((x - sum(x, 0)) * (y + sum(y)), 0)",
        &[("x", &[5, 3]), ("y", &[5, 1])],
    );
}

#[test]
fn fields_shift_between_products_of_tables() {
    check("x @ x @ x @ y", &[("x", &[5, 5]), ("y", &[5])]);
    check(
        "(x @ w + b) @ (x @ v).T",
        &[("x", &[6, 7]), ("w", &[7, 3]), ("b", &[3]), ("v", &[7, 3])],
    );
}

#[test]
fn windows_nest() {
    let shapes: [(_, &[_]); 3] = [("x", &[2, 5, 6]), ("k", &[3, 2, 2, 3]), ("y", &[2, 2])];
    check(
        "conv2d(conv2d(x, k, stride=(2, 1), padding=1) + 1, y, padding=(1, 0))",
        &shapes,
    );
}
