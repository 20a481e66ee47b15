mod clear;
mod small;
mod trained;

use std::path::PathBuf;

use anyhow::Result;
use cipherblas::Job;
use cipherblas::ndarray::{Array2, Axis};

use crate::bench::{Bench, Set, Side};
use crate::jobs::Task;
use crate::report::Goal::{AtLeast, AtMost};
use crate::report::units::{self, times};
use crate::suite::Suite;
use crate::{data, machine};
use trained::{Accuracy, Outcome, Protection, Trained};

pub const SUITE: Suite = Suite {
    name: "networks",
    title: "Networks",
    about: "\
Each time is that of `eval`, under both opt-outs unless it says otherwise. The plain time is the sum of the `f64` products
of the layers. The image models classify Fashion-MNIST, with 2,000 other images as their sample. `mlp_square` has the
widths 784, 128, 128 and 10, and `cnn_square` has a 7×7 convolution and then 256, 64 and 10; both promise 0.01. `mlp_relu`
has 784, 128, 64 and 10, and a measured tolerance of 0.2. The cancer pipelines promise 0.01 on their probabilities. The
peak memory is that of one process with the data, the client, the server and what earlier jobs have left allocated.",
    from: Set::Default,
    run,
};

pub const DEEP: Suite = Suite {
    name: "deep-networks",
    title: "Networks with bootstraps",
    about: "\
Each time is that of `eval`, by default and with a limit of 12 GB. `deep_gelu` has twelve residual blocks of width 64, and a
measured tolerance of 0.05. `lenet_relu` is LeNet-5, with one of 0.2. Their data is that of the other networks.",
    from: Set::Scoreboard,
    run: run_deep,
};

/// The memory that a network with bootstraps may take.
const DEEP_BYTES: f64 = 12e9;
/// The rows that fill the ring of `mlp_square`.
const FULL_RING: usize = 16384;
/// The rows that the cancer pipelines were fitted on.
const TRAINING_ROWS: usize = 426;
const PROMISED: Accuracy = Accuracy::Promised(0.01);
/// The peers promise nothing, and err by up to about this.
const PEERS_TOLERANCE: f64 = 1.0;

fn run(bench: &mut Bench) -> Result<()> {
    small::run(bench)?;
    if !bench.takes_large("a network on a full ring", 7.0) {
        return Ok(());
    }
    two_products(bench)?;
    let Some(folder) = &data_folder(bench) else {
        return Ok(());
    };
    let images = data::read_f32(&folder.join("fashion_test.npy"))?;
    let sample = data::read_f32(&folder.join("fashion_sample.npy"))?;
    let mlp_square = Trained::read(folder, "mlp_square", clear::mlp_square, &sample)?;
    let cnn_square = Trained::read(folder, "cnn_square", clear::cnn_square, &sample)?;
    let image = batch(&images, 1);
    one_image(bench, &mlp_square, &image, &ORION)?;
    one_image(bench, &cnn_square, &image, &TENSEAL)?;
    full_ring(bench, &mlp_square, &batch(&images, FULL_RING))?;
    relus(
        bench,
        &Trained::read(folder, "mlp_relu", clear::mlp_relu, &sample)?,
        &images,
    )?;

    let patients = data::read_f32(&folder.join("cancer.npy"))?;
    let training = batch(&patients, TRAINING_ROWS);
    diagnoses(
        bench,
        &Trained::read(folder, "cancer_logistic", clear::cancer_logistic, &training)?,
        &patients,
    )?;
    diagnoses(
        bench,
        &Trained::read(folder, "cancer_mlp", clear::cancer_mlp, &training)?,
        &patients,
    )
}

fn run_deep(bench: &mut Bench) -> Result<()> {
    if !bench.fits("a network with bootstraps", DEEP_BYTES / 1e9) {
        return Ok(());
    }
    let Some(folder) = &data_folder(bench) else {
        return Ok(());
    };
    let images = data::read_f32(&folder.join("fashion_test.npy"))?;
    let sample = data::read_f32(&folder.join("fashion_sample.npy"))?;
    let deep_gelu = Trained::read(folder, "deep_gelu", clear::deep_gelu, &sample)?;
    let lenet_relu = Trained::read(folder, "lenet_relu", clear::lenet_relu, &sample)?;
    for (model, rows, tolerance) in [(deep_gelu, 1024, 0.05), (lenet_relu, 1, 0.2)] {
        let model = model.with_memory(DEEP_BYTES as u64);
        let x = batch(&images, rows);
        let (outcome, peak) = measured(
            bench,
            &model,
            &x,
            Accuracy::Measured(tolerance),
            Protection::Default,
        )?;
        let name = name_of(&model, &x);
        let figure = format!("{name}, with the plain model's class");
        bench
            .report
            .target(&figure, outcome.agreement, AtLeast(0.999), percent);
        bench.report.target(
            &format!("{name}, its peak memory"),
            peak,
            AtMost(DEEP_BYTES),
            units::size,
        );
    }
    Ok(())
}

/// The folder with the trained networks and their tables. If there is none, the report says so.
fn data_folder(bench: &mut Bench) -> Option<PathBuf> {
    let folder = std::env::var_os("NETWORK_DATA").map(PathBuf::from);
    if folder.is_none() {
        bench
            .report
            .note("Skipped: the trained networks need `NETWORK_DATA`.");
    }
    folder
}

/// This many `rows`, which go round those of the `table`.
fn batch(table: &Array2<f64>, rows: usize) -> Array2<f64> {
    table.select(
        Axis(0),
        &Vec::from_iter((0..table.nrows()).cycle().take(rows)),
    )
}

fn percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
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
    let options = |job: Job| job.tolerance(1e-3);
    let workload = task.planned(options)?;
    let protected = task.protected(options)?;
    let race = bench.race(
        name,
        1e-3,
        Side::ours(|| workload.run()),
        [Side::protected(|| protected.run())],
    )?;
    let seconds = race.ours().seconds;
    bench.report.target(
        &format!("{name}, against its plain products"),
        seconds / plain,
        AtMost(25.0),
        times,
    );
    defaults_cost(bench, name, race.entries[1].1.seconds / seconds);
    Ok(())
}

fn defaults_cost(bench: &mut Bench, name: &str, ratio: f64) {
    bench.report.target(
        &format!("{name}, by default against both opt-outs"),
        ratio,
        AtMost(2.0),
        times,
    );
}

/// A library that runs one of the models.
struct Rival {
    name: &'static str,
    script: &'static str,
    /// How many times faster we aim to be.
    lead: f64,
}

const ORION: Rival = Rival {
    name: "Orion",
    script: "orion_network.py",
    lead: 5.0,
};
const TENSEAL: Rival = Rival {
    name: "TenSEAL",
    script: "tenseal_network.py",
    lead: 20.0,
};

fn one_image(bench: &mut Bench, model: &Trained, image: &Array2<f64>, rival: &Rival) -> Result<()> {
    let ours = model.start(image, PROMISED, Protection::OptedOut)?;
    let protected = model.start(image, PROMISED, Protection::Default)?;
    let want = model.in_the_clear(image);
    let operands = Vec::from_iter([image, &want].into_iter().chain(model.matrices()));
    let peer = bench.rival(rival.script, &[], &operands)?;
    let others = [Side::protected(|| Ok(protected.run()?.run))]
        .into_iter()
        .chain(peer);
    let name = name_of(model, image);
    let race = bench.race(
        &name,
        PEERS_TOLERANCE,
        Side::ours(|| Ok(ours.run()?.run)),
        others,
    )?;
    bench.report.target(
        &format!("{name}, faster than {}", rival.name),
        race.lead_over(rival.name),
        AtLeast(rival.lead),
        times,
    );
    bench.report.target(
        &format!("{name}, its upload"),
        ours.upload() as f64,
        AtMost(1e6),
        units::size,
    );
    defaults_cost(
        bench,
        &name,
        race.entries[1].1.seconds / race.ours().seconds,
    );
    Ok(())
}

/// Times a `model` on `x`, and reports that. It gives the peak memory too, where the system tells it.
fn measured(
    bench: &mut Bench,
    model: &Trained,
    x: &Array2<f64>,
    accuracy: Accuracy,
    protection: Protection,
) -> Result<(Outcome, Option<f64>)> {
    let has_peak = machine::restart_peak();
    let started = model.start(x, accuracy, protection)?;
    let mut agreement = 1.0;
    let side = Side::ours(|| {
        let outcome = started.run()?;
        agreement = outcome.agreement.min(agreement);
        Ok(outcome.run)
    });
    let run = bench.measure(accuracy.allowed(), &mut [side])?[0];
    let peak = machine::peak_bytes().filter(|_| has_peak);
    let name = name_of(model, x);
    bench.report.row(
        &[
            "Job",
            "`eval`",
            "Largest error",
            "Traffic",
            "Keys",
            "Peak memory",
        ],
        [
            match protection {
                Protection::Default => format!("{name}, by default"),
                Protection::OptedOut => name,
            },
            units::seconds(run.seconds),
            units::error(run.error),
            units::bytes(run.traffic),
            units::bytes(run.keys),
            peak.map(units::bytes).unwrap_or_default(),
        ],
    );
    Ok((Outcome { run, agreement }, peak.map(|bytes| bytes as f64)))
}

fn name_of(model: &Trained, x: &Array2<f64>) -> String {
    match x.nrows() {
        1 => format!("`{}`, one image", model.name()),
        rows => format!("`{}`, {rows} rows", model.name()),
    }
}

/// Runs a `model` on `x` under both opt-outs, and then by default. It gives the first outcome.
fn large_batch(
    bench: &mut Bench,
    model: &Trained,
    x: &Array2<f64>,
    accuracy: Accuracy,
    most_bytes: f64,
) -> Result<Outcome> {
    let name = name_of(model, x);
    let (outcome, peak) = measured(bench, model, x, accuracy, Protection::OptedOut)?;
    let (protected, _) = measured(bench, model, x, accuracy, Protection::Default)?;
    bench.report.target(
        &format!("{name}, its peak memory"),
        peak,
        AtMost(most_bytes),
        units::size,
    );
    defaults_cost(bench, &name, protected.run.seconds / outcome.run.seconds);
    Ok(outcome)
}

fn full_ring(bench: &mut Bench, model: &Trained, x: &Array2<f64>) -> Result<()> {
    let plain = plain_seconds(
        bench,
        x.nrows(),
        &Vec::from_iter(model.matrices().step_by(2)),
    )?;
    let seconds = large_batch(bench, model, x, PROMISED, 2e9)?.run.seconds;
    let figure = format!("{}, against its plain products", name_of(model, x));
    bench
        .report
        .target(&figure, seconds / plain, AtMost(50.0), times);
    Ok(())
}

fn relus(bench: &mut Bench, model: &Trained, images: &Array2<f64>) -> Result<()> {
    let accuracy = Accuracy::Measured(0.2);
    let (alone, _) = measured(
        bench,
        model,
        &batch(images, 1),
        accuracy,
        Protection::OptedOut,
    )?;
    let all = large_batch(bench, model, images, accuracy, 8e9)?;
    bench.report.target(
        "`mlp_relu`, images with the plain model's class",
        all.agreement,
        AtLeast(0.995),
        percent,
    );
    let gain = alone.run.seconds * images.nrows() as f64 / all.run.seconds;
    bench.report.target(
        "`mlp_relu`, an image alone against one of a batch",
        gain,
        AtLeast(50.0),
        times,
    );
    Ok(())
}

fn diagnoses(bench: &mut Bench, model: &Trained, patients: &Array2<f64>) -> Result<()> {
    let (outcome, _) = measured(bench, model, patients, PROMISED, Protection::Default)?;
    let figure = format!(
        "`{}`, certain classes that are the plain model's",
        model.name()
    );
    bench
        .report
        .target(&figure, outcome.agreement, AtLeast(1.0), percent);
    Ok(())
}
