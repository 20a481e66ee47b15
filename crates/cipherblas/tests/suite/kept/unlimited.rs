//! Kept data of unlimited depth. Here it lies in the least ring that holds its primes, where its bootstraps are insecure.

use cipherblas::ndarray::{Array2, ArrayD, Axis, s};
use cipherblas::{Client, Job, Kept, Limits, Operand, Plan, Result, Scheme, Server};

use crate::networks::model::{uniform, worst};

fn small_ring() -> Limits {
    let mut limits = Limits::default();
    limits.insecure_ring = Some((16384, 1500));
    limits
}

fn storing() -> Job {
    let job = Job::within("x", small_ring()).unwrap();
    job.encrypted("x", Operand::real([12, 3], -1.0..=1.0))
}

fn weights() -> Array2<f64> {
    uniform([3, 3], 0.1, 1) + 0.7 * Array2::eye(3)
}

fn question(formula: &str, table: &Kept) -> Result<Plan> {
    let job = Job::within(formula, small_ring())?.encrypted("x", Operand::kept(table)?);
    job.plain("w", Operand::like(&weights()))
        .tolerance(0.01)
        .plan()
}

fn answer(owner: &Client, plan: &Plan, table: &Kept) -> ArrayD<f64> {
    let client = owner.reuse(plan).unwrap();
    let server = Server::builder(plan)
        .plain("w", &weights())
        .unwrap()
        .prepare()
        .unwrap();
    let replies = server
        .answer(client.public_keys(), &[("x", table)])
        .unwrap();
    client
        .decrypt_all(&replies)
        .unwrap()
        .remove(0)
        .into_array()
        .unwrap()
}

#[test]
fn a_table_in_two_parts_answers_shallow_questions_activations_and_any_depth() {
    let owner = Client::generate(&storing().keep_unlimited().keep(1).plan().unwrap()).unwrap();
    let x = uniform([12, 3], 1.0, 2);
    let parts = [s![..7, ..], s![7.., ..]].map(|rows| owner.keep("x", &x.slice(rows)).unwrap());
    let table = Kept::join(&parts).unwrap();
    let w = weights();
    let squarings = (0..12).fold(x.clone(), |h, _| h.pow2().dot(&w) / 4.0 + 0.25);
    let cases = [
        ("x @ w", x.dot(&w).into_dyn(), false),
        (
            "tanh(x @ w) @ w",
            x.dot(&w).mapv(f64::tanh).dot(&w).into_dyn(),
            true,
        ),
        (
            "sum(tanh(x @ w), 0) @ w / 12",
            (x.dot(&w).mapv(f64::tanh).sum_axis(Axis(0)).dot(&w) / 12.0).into_dyn(),
            true,
        ),
        (
            "h = x\nfor i in range(12):\n    h = h ** 2 @ w / 4 + 0.25\nh",
            squarings.into_dyn(),
            true,
        ),
    ];
    for (formula, want, bootstraps) in cases {
        let plan = question(formula, &table).unwrap_or_else(|error| panic!("{formula}: {error}"));
        assert_eq!(plan.bootstraps() > 0, bootstraps, "{plan}");
        let error = worst(&answer(&owner, &plan, &table), &want);
        assert!(
            error <= plan.error_bound() && plan.error_bound() <= 0.01,
            "{error}\n{plan}"
        );
    }
}

#[test]
fn a_table_of_limited_depth_gets_no_bootstrapping_key() {
    let job = Job::new("x")
        .unwrap()
        .encrypted("x", Operand::real([12, 3], -1.0..=1.0));
    let owner = Client::generate(&job.keep(1).plan().unwrap()).unwrap();
    let table = owner.keep("x", &uniform([12, 3], 1.0, 2)).unwrap();
    let message = question("tanh(x @ w) @ w", &table).unwrap_err().to_string();
    assert!(message.contains("--keep unlimited"), "{message}");

    let message = storing()
        .keep_unlimited()
        .scheme(Scheme::Bfv)
        .plan()
        .unwrap_err()
        .to_string();
    assert!(message.contains("drop --scheme"), "{message}");
}
