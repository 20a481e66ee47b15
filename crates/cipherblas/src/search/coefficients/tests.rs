//! The variants that win only at sizes too large for a test, forced onto small products.

use cipherblas_program::ops::coefficients::{LARGEST_DEGREE, Pair, Variant};
use cipherblas_runtime::{Ciphertext, Client, Server};
use ndarray::{Array2, ArrayView2};

use super::space::Space;
use crate::job::Job;
use crate::operand::Operand;
use crate::search::offer::Verdict;
use crate::search::ops::{ProductTask, Task};
use crate::search::rings::Budget;

fn matrix(seed: u64, shape: [usize; 2], limit: i8) -> Array2<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array2::from_shape_simple_fn(shape, || rng.i8(-limit..=limit).into())
}

/// Runs `formula` in the least ring that suits `variant`. The operand `b` is plain.
fn check(
    variant: Variant,
    formula: &str,
    operands: &[(&str, ArrayView2<f64>)],
    tolerance: Option<f64>,
    want: &Array2<f64>,
) {
    let job = operands.iter().fold(
        Job::new(formula).unwrap().public_bounds(),
        |job, (name, data)| match *name {
            "b" => job.plain(name, Operand::like(data)),
            _ => job.encrypted(name, Operand::like(data)),
        },
    );
    let problem = tolerance
        .map_or(job.clone().exact(), |tolerance| job.tolerance(tolerance))
        .problem()
        .unwrap();
    let found = problem.product.as_ref().unwrap();
    let errors = problem
        .source
        .error_budget(0, found.product.factor, found.product.rounding);
    let task = ProductTask {
        task: Task::with_defaults(&problem, errors),
        found,
    };
    let pair = Pair::of(&found.product, false);
    let offer = Budget::all(task.task, LARGEST_DEGREE).find_map(|budget| {
        match (Space { task, pair, budget }).verdict(|_| vec![variant]) {
            Verdict::Feasible(offer) => Some(offer),
            _ => None,
        }
    });
    let plan = offer.unwrap().plan(&problem).unwrap();
    assert!(format!("{plan:#}").contains(&variant.to_string()));

    let client = Client::generate(&plan).unwrap();
    let mut server = Server::builder(&plan);
    let mut inputs = Vec::new();
    for (name, data) in operands {
        match *name {
            "b" => server = server.plain(name, data).unwrap(),
            _ => inputs.push(client.encrypt(name, data).unwrap()),
        }
    }
    let mut bytes = Vec::new();
    server
        .prepare()
        .unwrap()
        .eval(client.public_keys(), &inputs)
        .unwrap()
        .write_to(&mut bytes)
        .unwrap();
    assert_eq!(bytes.len() as u64, plan.sizes().output);
    let got: Array2<f64> = client
        .decrypt(&Ciphertext::read_from(&plan, &bytes[..]).unwrap())
        .unwrap();
    assert_eq!(got.dim(), want.dim());
    assert!(
        (got - want)
            .iter()
            .all(|error| error.abs() <= plan.error_bound()),
        "{plan}"
    );
}

#[test]
#[ignore = "its transpositions take most of a minute"]
fn cc_mm_makes_a_gram_matrix_from_one_copy() {
    let x = matrix(1, [30, 7], 9);
    let b = matrix(2, [7, 1], 99);
    let operands = [("x", x.view()), ("b", b.view())];
    check(
        Variant::CcMm(Some(2)),
        "b - (x - b.T).T @ (x - b.T)",
        &operands,
        None,
        &(&b - (&x - &b.t()).t().dot(&(&x - &b.t()))),
    );
}

#[test]
#[ignore = "its transpositions take most of a minute"]
fn cc_mm_runs_on_lightweight_keys() {
    let x = matrix(1, [3, 5], 1);
    let y = matrix(2, [4, 3], 1);
    let want = x.t().dot(&y.t()) + 1.5;
    check(
        Variant::CcMm(None),
        "x.T @ y.T + 1.5",
        &[("x", x.view()), ("y", y.view())],
        Some(0.2),
        &want,
    );
}

#[test]
fn an_rgsw_matrix_may_span_blocks_and_be_transposed() {
    let mut x = Array2::zeros((2050, 3));
    let mut y = Array2::zeros((2050, 2));
    x[(0, 0)] = 0.5;
    x[(2049, 0)] = 0.75;
    x[(7, 2)] = -1.0;
    y[(0, 1)] = 0.5;
    y[(2049, 1)] = -0.75;
    y[(7, 0)] = 1.0;
    let operands = [("x", x.view()), ("y", y.view())];
    check(
        Variant::Rgsw(1),
        "x.T @ y - 1",
        &operands,
        Some(0.05),
        &(x.t().dot(&y) - 1.0),
    );
}

#[test]
fn merged_tiles_may_be_missing_at_the_edges_and_span_several_blocks() {
    let x = matrix(1, [11, 37], 9);
    let y = matrix(2, [37, 23], 9);
    for counts in [[2, 4], [1, 16], [4, 1]] {
        let variant = Variant::Merged([2, 16, 5], counts);
        check(
            variant,
            "x @ y + 7",
            &[("x", x.view()), ("y", y.view())],
            None,
            &(x.dot(&y) + 7.0),
        );
        check(
            variant,
            "x @ b",
            &[("x", x.view()), ("b", y.view())],
            Some(1e-3),
            &x.dot(&y),
        );
    }
}
