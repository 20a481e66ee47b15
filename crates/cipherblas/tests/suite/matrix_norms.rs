//! Spectral norms and 1-norms carry bounds through the layers of a network.

use cipherblas::ndarray::{Array1, Array2, Axis};
use cipherblas::{Job, Operand, Plan, Server};

use crate::harness::{Case, assert_refused, largest_result, reals, times};

const LAYERS: &str = "((((x @ a)**2 @ b)**2 @ c)**2 @ d)**2";
const NAMES: [&str; 4] = ["a", "b", "c", "d"];

fn unit_vector(seed: u64, len: usize) -> Array1<f64> {
    let vector = reals(seed, len, 1.0);
    &vector / vector.dot(&vector).sqrt()
}

/// A reflection, which is orthogonal, and moves little enough that squares do not die away.
fn reflection(seed: u64) -> Array2<f64> {
    let normal = unit_vector(seed, 64).insert_axis(Axis(1));
    Array2::eye(64) - 2.0 * normal.dot(&normal.t())
}

fn network(x: &Array2<f64>, weights: &[Array2<f64>; 4]) -> (Case<f64>, Array2<f64>) {
    let mut case = Case::new(LAYERS, x);
    let mut want = x.clone();
    for (name, matrix) in NAMES.iter().zip(weights) {
        case = case.plain(name, matrix);
        want = times(&want, matrix).pow2();
    }
    (case, want)
}

fn declared_network(weights: Operand) -> Job {
    let job = Job::new(LAYERS).unwrap();
    let job = job.encrypted("x", Operand::real([3, 64], -1.0..=1.0).norm(1.0));
    NAMES
        .iter()
        .fold(job, |job, name| job.plain(name, weights.clone()))
        .tolerance(1e-3)
}

#[test]
fn four_square_layers_with_unit_norms_meet_a_thousandth() {
    let weights = Operand::real([64, 64], -1.0..=1.0).row_norm(1.0);
    assert!(declared_network(weights.clone()).plan().is_err());
    let plan = declared_network(weights.spectral_norm(1.0)).plan().unwrap();

    let (case, want) = network(
        &Array2::from_shape_fn((3, 64), |(row, column)| f64::from(row == column)),
        &[1, 2, 3, 4].map(reflection),
    );
    assert!(want.iter().any(|&value| value > 0.1), "{want}");
    case.check(&plan, &want);
}

#[test]
fn norms_are_read_from_data_only_where_layers_follow_each_other() {
    let x = unit_vector(9, 64).insert_axis(Axis(0));
    let weights = [1, 2, 3, 4].map(|seed| reflection(seed) * 0.9);
    let (case, want) = network(&x, &weights);
    let plan = case.job().tolerance(1e-3).plan().unwrap();
    // Each spectral norm is 0.9, and the next round number is 29/32.
    assert_eq!(
        plan.to_string()
            .matches("spectral norm up to 0.90625")
            .count(),
        4,
        "{plan}"
    );
    case.check(&plan, &want);

    let single = Case::new("x @ a", &x)
        .plain("a", &weights[0])
        .job()
        .plan()
        .unwrap();
    assert!(!single.to_string().contains("spectral"), "{single}");
}

#[test]
fn columns_that_sum_to_one_keep_a_range() {
    let job = |w: Operand| {
        let job = Job::new("((x @ w)**2 @ w)**2").unwrap();
        job.encrypted("x", Operand::real([2, 32], 0.0..=1.0))
            .plain("w", w)
            .tolerance(1e-4)
    };
    let plan = job(Operand::real([32, 32], 0.0..=1.0).column_one_norm(1.0))
        .plan()
        .unwrap();
    assert!(largest_result(&plan) < 1.001, "{plan}");
    let w = reals(1, (32, 32), 1.0).abs();
    let w = &w / &w.sum_axis(Axis(0));
    let x = Array2::ones((2, 32));
    Case::new("", &x).plain("w", &w).check(&plan, &x);
    assert_refused!(
        prepare(&plan, &(w * 1.001)),
        OutOfBounds,
        "column 0",
        "1-norm"
    );
}

fn prepare(plan: &Plan, w: &Array2<f64>) -> cipherblas::Result<()> {
    Server::builder(plan).plain("w", w)?.prepare().map(drop)
}

#[test]
fn weights_past_their_spectral_norm_are_refused() {
    let job = Job::new("x @ w")
        .unwrap()
        .encrypted("x", Operand::real([64], -1.0..=1.0));
    let plan = job
        .plain("w", Operand::real([64, 64], -1.0..=1.0).spectral_norm(1.0))
        .plan()
        .unwrap();
    prepare(
        &plan,
        &reflection(1).mapv(|weight| f64::from(weight as f32)),
    )
    .unwrap();
    // Every row and every column has the norm 1/4.
    assert_refused!(
        prepare(&plan, &Array2::from_elem((64, 64), 1.0 / 32.0)),
        OutOfBounds,
        "spectral norm"
    );
}

#[test]
fn only_a_matrix_takes_these_norms() {
    let job = Job::new("x * 2").unwrap();
    let job = job.encrypted("x", Operand::real([4], -1.0..=1.0).spectral_norm(1.0));
    assert_refused!(job.plan(), Invalid, "not a matrix");
}

#[test]
fn columns_that_sum_to_one_keep_a_markov_chain_small() {
    let weights = reals(1, (20, 20), 1.0).abs().powi(8);
    let m = &weights / &weights.sum_axis(cipherblas::ndarray::Axis(0));
    let v = reals(2, 20, 1.0).abs();
    let job = Job::new("m @ m @ m @ v")
        .unwrap()
        .encrypted("v", Operand::real([20], 0.0..=1.0));
    let stochastic = Operand::real([20, 20], 0.0..=1.0).column_one_norm(1.0);
    let plan = job
        .encrypted("m", stochastic)
        .relative_tolerance(1e-5)
        .plan()
        .unwrap();
    // The result sums to at most 20. By the ranges alone, an entry could reach 8,000.
    assert!(plan.error_bound() < 21e-5, "{plan}");
    let case = Case::of("").encrypted("m", &m).encrypted("v", &v);
    case.check(&plan, &m.dot(&m.dot(&m.dot(&v))));

    let client = cipherblas::Client::generate(&plan).unwrap();
    assert_refused!(client.encrypt("m", &(m * 1.001)), OutOfBounds, "1-norm");
}
