use std::path::Path;

use anyhow::{Result, ensure};
use cipherblas::Job;
use cipherblas::ndarray::{Array2, ArrayView1, Axis};
use cipherblas_onnx::Model;

use crate::bench::{Bench, Set, Side};
use crate::data;
use crate::jobs::{Task, Workload};
use crate::report::Goal::{AtLeast, AtMost};
use crate::report::units::{self, times};
use crate::suite::Suite;
use crate::timing::{largest_error, timed};

pub const SUITE: Suite = Suite {
    name: "networks",
    title: "Networks",
    about: "\
Each job runs under both opt-outs, and its time is that of `eval`. The plain time is the sum of the `f64` products of its
layers. `mlp_square` has the widths 784, 128, 128 and 10, and a promised tolerance of 0.01. `mlp_relu` has 784, 128, 64
and 10, and a measured tolerance of 0.2. Both classify Fashion-MNIST, with 2,000 other images as their sample.",
    from: Set::Scoreboard,
    run,
};

/// The rows that fill the ring of `mlp_square`.
const FULL_RING: usize = 16384;
const SQUARES: &str = "((x @ w1 + b1) ** 2 @ w2 + b2) ** 2 @ w3 + b3";
const RELUS: &str = "relu(relu(x @ w1 + b1) @ w2 + b2) @ w3 + b3";
const WEIGHTS: [&str; 6] = ["w1", "b1", "w2", "b2", "w3", "b3"];

fn run(bench: &mut Bench) -> Result<()> {
    if !bench.takes_large("a network on a full ring", 7.0) {
        return Ok(());
    }
    two_products(bench)?;
    let Some(folder) = std::env::var_os("NETWORK_DATA") else {
        bench
            .report
            .note("Skipped: the trained networks need `NETWORK_DATA`.");
        return Ok(());
    };
    let folder = Path::new(&folder);
    let images = data::read_f32(&folder.join("fashion_test.npy"))?;
    let sample = data::read_f32(&folder.join("fashion_sample.npy"))?;
    squares(
        bench,
        &Model::read(&folder.join("mlp_square.onnx"))?,
        &images,
        &sample,
    )?;
    relus(
        bench,
        &Model::read(&folder.join("mlp_relu.onnx"))?,
        &images,
        &sample,
    )
}

/// The seconds of `eval`, which it also reports.
fn seconds_of(bench: &mut Bench, name: &str, tolerance: f64, workload: &Workload) -> Result<f64> {
    let run = bench.measure(tolerance, &mut [Side::ours(|| workload.run())])?[0];
    report(bench, name, workload, run.seconds, run.error);
    Ok(run.seconds)
}

fn report(bench: &mut Bench, name: &str, workload: &Workload, seconds: f64, error: f64) {
    let sizes = workload.plan.sizes();
    bench.report.row(
        &["Job", "`eval`", "Largest error", "Upload", "Keys"],
        [
            name.into(),
            units::seconds(seconds),
            units::error(error),
            units::bytes(sizes.input),
            units::bytes(sizes.keys),
        ],
    );
}

/// The seconds of the plain products by these `weights`, for this many `rows`.
fn plain_seconds(bench: &Bench, rows: usize, weights: &[&Array2<f64>]) -> Result<f64> {
    let of_layer = |weights: &&Array2<f64>| {
        let x = data::reals(1, [rows, weights.nrows()], 1.0);
        Ok(bench.measure(1e-6, &mut [bench.dgemm(&x, weights)?])?[0].seconds)
    };
    weights.iter().map(of_layer).sum()
}

fn two_products(bench: &mut Bench) -> Result<()> {
    let x = data::unit_vectors(1, [8192, 256]);
    let [w, v] = [2, 3].map(|seed| data::unit_vectors(seed, [256, 256]).reversed_axes());
    let plain = plain_seconds(bench, x.nrows(), &[&w, &v])?;
    let want = x.dot(&w).pow2().dot(&v);
    let task = Task::new("(x @ w) ** 2 @ v", vec![("x", x), ("w", w), ("v", v)], want);
    let name = "`(x @ w) ** 2 @ v`, 8192×256×256×256";
    let seconds = seconds_of(bench, name, 1e-3, &task.planned(|job| job.tolerance(1e-3))?)?;
    bench.report.target(
        &format!("{name}, against its plain products"),
        seconds / plain,
        AtMost(25.0),
        times,
    );
    Ok(())
}

/// The `formula` of three layers on `x`, with the weights of a `model`.
fn perceptron(
    formula: &'static str,
    activation: fn(f64) -> f64,
    model: &Model,
    x: Array2<f64>,
) -> Result<Task> {
    ensure!(
        model.weights().len() == WEIGHTS.len(),
        "the model does not have three layers"
    );
    let mut operands = Vec::new();
    for (name, (_, data)) in WEIGHTS.into_iter().zip(model.weights()) {
        let columns = data.shape()[data.ndim() - 1];
        operands.push((
            name,
            data.to_shape([data.len() / columns, columns])?.into_owned(),
        ));
    }
    let layer = |input: &Array2<f64>, place: usize| {
        input.dot(&operands[2 * place].1) + &operands[2 * place + 1].1
    };
    let first = layer(&x, 0).mapv(activation);
    let second = layer(&first, 1).mapv(activation);
    let want = layer(&second, 2);
    operands.push(("x", x));
    Ok(Task::new(formula, operands, want))
}

/// The `job` with a `sample` for `x`.
fn sampled(job: Job, task: &Task, sample: &Array2<f64>) -> Job {
    let weights = task.operands[..WEIGHTS.len()].iter();
    weights.fold(job.sample("x", sample), |job, (name, data)| {
        job.sample(name, data)
    })
}

/// This many `rows`, which go round the `images`.
fn batch(images: &Array2<f64>, rows: usize) -> Array2<f64> {
    images.select(
        Axis(0),
        &Vec::from_iter((0..images.nrows()).cycle().take(rows)),
    )
}

fn squares(
    bench: &mut Bench,
    model: &Model,
    images: &Array2<f64>,
    sample: &Array2<f64>,
) -> Result<()> {
    let task = |rows| perceptron(SQUARES, |value| value * value, model, batch(images, rows));
    let one = task(1)?;
    let workload = one.planned(|job| sampled(job, &one, sample).tolerance(0.01))?;
    seconds_of(bench, "`mlp_square`, one image", 0.01, &workload)?;
    let upload = workload.plan.sizes().input as f64;
    bench.report.target(
        "The upload of one image for `mlp_square`",
        upload,
        AtMost(1e6),
        units::size,
    );

    let full = task(FULL_RING)?;
    let plain = plain_seconds(
        bench,
        FULL_RING,
        &[0, 2, 4].map(|place| &full.operands[place].1),
    )?;
    let workload = full.planned(|job| sampled(job, &full, sample).tolerance(0.01))?;
    let name = "`mlp_square`, 16,384 images";
    let seconds = seconds_of(bench, name, 0.01, &workload)?;
    bench.report.target(
        &format!("{name}, against its plain products"),
        seconds / plain,
        AtMost(50.0),
        times,
    );
    Ok(())
}

fn class(scores: ArrayView1<f64>) -> Option<usize> {
    (0..scores.len()).max_by(|&one, &other| scores[one].total_cmp(&scores[other]))
}

fn relus(
    bench: &mut Bench,
    model: &Model,
    images: &Array2<f64>,
    sample: &Array2<f64>,
) -> Result<()> {
    // It gives the seconds for each image, and the share of them that get the plain model's class.
    let mut run = |name: &str, rows: usize| {
        let task = perceptron(RELUS, |value| value.max(0.0), model, batch(images, rows))?;
        let workload = task.planned(|job| sampled(job, &task, sample).measured_tolerance(0.2))?;
        let inputs = workload.encrypt()?;
        let (reply, seconds) = timed(|| workload.eval(&inputs))?;
        let got = workload.decrypt(&reply)?;
        let error = largest_error(&got, &task.want);
        ensure!(error <= 0.4, "{name} errs by {error:.1e}");
        report(bench, name, &workload, seconds, error);
        let pairs = got.rows().into_iter().zip(task.want.rows());
        let agreeing = pairs
            .filter(|&(got, want)| class(got) == class(want))
            .count();
        Ok([seconds / rows as f64, agreeing as f64 / rows as f64])
    };
    let [alone, _] = run("`mlp_relu`, one image", 1)?;
    let [in_batch, agreement] = run("`mlp_relu`, 4,096 images", 4096)?;
    bench.report.target(
        "`mlp_relu`, images with the plain model's class",
        agreement,
        AtLeast(0.995),
        |share| format!("{:.2}%", 100.0 * share),
    );
    bench.report.target(
        "`mlp_relu`, an image alone against one of 4,096",
        alone / in_batch,
        AtLeast(50.0),
        times,
    );
    Ok(())
}
