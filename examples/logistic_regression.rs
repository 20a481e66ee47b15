//! A server trains a logistic regression on encrypted patients and their encrypted diagnoses, in one request.
//!
//! The 30 steps of gradient descent are one formula with a loop. They take hundreds of multiplications in a row, so the
//! planner places bootstraps. The server sees neither the data nor the model. The data has its credit in `data/README.md`.
//!
//! It takes some minutes and 8 GB, so the tests only compile it.

mod tables;

use cipherblas::ndarray::{Array1, Array2, Axis, s};
use cipherblas::{Client, Job, Operand, Server};

const STEPS: usize = 30;
/// The patients of a pilot study, which is public. The plan takes its ranges from them.
const PILOT: usize = 150;
const TOLERANCE: f64 = 0.01;

/// The weights start at zero, where every chance is one half. `watch` states the scores' range, and gives the sigmoid to the server.
fn formula(patients: usize) -> String {
    format!(
        "w = x.T @ (y - 0.5) / {patients}
for step in range({}):
    chances = sigmoid(watch(x @ w, -64, 64))
    w = w + x.T @ (y - chances) / {patients}
w",
        STEPS - 1
    )
}

fn trained_in_the_clear(x: &Array2<f64>, y: &Array1<f64>) -> Array1<f64> {
    let mut w = Array1::<f64>::zeros(x.ncols());
    for _ in 0..STEPS {
        let chances = x.dot(&w).mapv(|score| 1.0 / (1.0 + (-score).exp()));
        w += &(x.t().dot(&(y - chances)) / y.len() as f64);
    }
    w
}

fn right_diagnoses(x: &Array2<f64>, y: &Array1<f64>, w: &Array1<f64>) -> usize {
    let is_right = |(score, label): &(f64, &f64)| (*score > 0.0) == (**label == 1.0);
    x.dot(w).into_iter().zip(y).filter(is_right).count()
}

fn main() -> anyhow::Result<()> {
    let table = tables::parse(include_str!("data/cancer.csv"), true)?;
    let means = table.mean_axis(Axis(0)).expect("there are rows");
    let x = (&table - means) / table.std_axis(Axis(0), 0.0);
    let labels = tables::parse(include_str!("data/cancer_labels.csv"), true)?;
    let y = labels.column(0).to_owned();

    let plan = Job::new(formula(y.len()))?
        .encrypted("x", Operand::real(x.shape(), -16.0..=16.0))
        .encrypted("y", Operand::real(y.shape(), 0.0..=1.0))
        .sample("x", &x.slice(s![..PILOT, ..]))
        .sample("y", &y.slice(s![..PILOT]))
        .public_bounds()
        .measured_tolerance(TOLERANCE)
        .plan()?;
    let megabytes = plan.sizes().keys / 1_000_000;
    println!(
        "The plan has {} bootstraps and {megabytes} MB of keys.",
        plan.bootstraps()
    );

    let client = Client::generate(&plan)?;
    let request = [client.encrypt("x", &x)?, client.encrypt("y", &y)?];
    let server = Server::builder(&plan).prepare()?;
    let reply = server.eval(client.public_keys(), &request)?;
    let w: Array1<f64> = client.decrypt(&reply)?;

    let want = trained_in_the_clear(&x, &y);
    let error = (&w - &want).abs().fold(0.0, |most, own| own.max(most));
    let [right, right_in_the_clear] = [&w, &want].map(|w| right_diagnoses(&x, &y, w));
    println!("The weights are within {error:.1e} of those that are trained in the clear.");
    println!(
        "Of {} diagnoses, they get {right} right, and those get {right_in_the_clear}.",
        y.len()
    );
    assert!(error <= 2.0 * TOLERANCE && right >= right_in_the_clear);
    Ok(())
}
