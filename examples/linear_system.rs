//! A server solves an encrypted linear system by Jacobi's iteration, and sees neither the system nor its solution.
//!
//! The client divides each equation of A·x = c by its diagonal entry, which gives x = b + M·x. If A has a dominant diagonal,
//! repeating that step converges. Each step multiplies two encrypted values, so the planner places bootstraps.
//!
//! It takes about a minute and 5 GB, so the tests only compile it.

use cipherblas::ndarray::{Array1, Array2, Axis};
use cipherblas::{Client, Job, Operand, Server};

const UNKNOWNS: usize = 8;
const FORMULA: &str = "x = b
for step in range(40):
    x = b + m @ x
x";
const TOLERANCE: f64 = 0.001;

/// A random system of the kind that the client has, as A and c.
fn system(seed: u64) -> (Array2<f64>, Array1<f64>) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut a = Array2::from_shape_simple_fn([UNKNOWNS; 2], || -rng.f64());
    a.diag_mut().fill(0.0);
    let diagonal = -1.25 * a.sum_axis(Axis(1));
    a.diag_mut().assign(&diagonal);
    (a, Array1::from_shape_simple_fn(UNKNOWNS, || rng.f64()))
}

/// M and b.
fn iteration((a, c): &(Array2<f64>, Array1<f64>)) -> (Array2<f64>, Array1<f64>) {
    let scaled = a / &a.diag().insert_axis(Axis(1));
    (Array2::eye(UNKNOWNS) - scaled, c / &a.diag())
}

fn main() -> anyhow::Result<()> {
    // Other systems of the same kind are the public sample, from which the plan takes its ranges.
    let (matrices, vectors): (Vec<_>, Vec<_>) =
        (1..=16).map(|seed| iteration(&system(seed))).unzip();
    let matrices = Vec::from_iter(matrices.iter().map(|own| own.view()));
    let vectors = Vec::from_iter(vectors.iter().map(|own| own.view()));
    let plan = Job::new(FORMULA)?
        .encrypted("m", Operand::real([UNKNOWNS; 2], 0.0..=0.8))
        .encrypted("b", Operand::real([UNKNOWNS], 0.0..=1.0))
        .sample("m", &cipherblas::ndarray::stack(Axis(0), &matrices)?)
        .sample("b", &cipherblas::ndarray::stack(Axis(0), &vectors)?)
        .public_bounds()
        .measured_tolerance(TOLERANCE)
        .plan()?;
    println!("The plan has {} bootstraps.", plan.bootstraps());

    let secret = system(0);
    let (m, b) = iteration(&secret);
    let client = Client::generate(&plan)?;
    let request = [client.encrypt("m", &m)?, client.encrypt("b", &b)?];
    let server = Server::builder(&plan).prepare()?;
    let reply = server.eval(client.public_keys(), &request)?;
    let x: Array1<f64> = client.decrypt(&reply)?;

    let (a, c) = secret;
    let residual = ((a.dot(&x) - c) / a.diag())
        .abs()
        .fold(0.0, |most, own| own.max(most));
    println!(
        "The solution is {x:.3}, and no equation is off by more than {residual:.1e} of its diagonal."
    );
    assert!(residual <= 4.0 * TOLERANCE);
    Ok(())
}
