use std::time::Instant;

use anyhow::Result;
use cipherblas_circuits::exact::{BootstrapKeys, Bootstrapper, Settings, Stage};
use cipherblas_rlwe::slots::{Ciphertext, Engine, SecretKey};
use cipherblas_rlwe::{Entropy, Security};
use cipherblas_rlwe_matmul::diagonal::{Options, Packing};

use crate::bench::{Bench, Set, Side};
use crate::machine;
use crate::report::Goal::{AtLeast, AtMost};
use crate::report::units::{bytes, seconds, size, times};
use crate::suite::Suite;
use crate::timing::{Run, largest_error, median, timed};

pub const SUITE: Suite = Suite {
    name: "exact-bootstrapping",
    title: "Exact bootstrapping",
    about: "\
Table 5 of Halevi and Shoup, under BFV with p = 5119: 512 slots of 64 coordinates at N = 32768, with
room for two products between bootstraps. The paper has p = 2, 1650 slots of 30 coordinates and about
80 bits of security. Its linear maps gain 12× when thin and 7.8× when packed. *Linear* is all but the
modulus raise and digit extraction. The baseline takes one key switch for each diagonal, and has our
merged constants. *Prepare* compiles the maps and makes the keys.",
    from: Set::Scoreboard,
    run,
};

const PRIME: i64 = 5119;
const PRODUCTS: usize = 2;

/// One bootstrap with its keys and its input, ready to be run again and again.
struct Job {
    bootstrapper: Bootstrapper,
    key: SecretKey,
    keys: BootstrapKeys,
    input: Ciphertext,
    /// The coordinates that the input holds.
    want: Vec<f64>,
}

/// What one row of the table is compared by.
struct Outcome {
    linear_seconds: f64,
    peak_bytes: Option<u64>,
}

impl Job {
    fn new(engine: &Engine, settings: &Settings, packing: Packing) -> Result<Self> {
        let bootstrapper = Bootstrapper::new(engine, settings)?;
        let mut entropy = Entropy::from_os()?;
        let key = SecretKey::generate(engine, &mut entropy);
        let cube = engine.hypercube();
        let mut rng = fastrand::Rng::with_seed(1);
        let mut random = |len| Vec::from_iter((0..len).map(|_| rng.i64(-PRIME / 2..=PRIME / 2)));
        let plain = match packing {
            Packing::Thin => engine.encode_thin(&random(cube.slots()))?,
            Packing::Full => engine.encode(&random(cube.degree()))?,
        };
        Ok(Self {
            keys: bootstrapper.keys(&key, &mut entropy)?,
            input: key.encrypt(&plain, &mut entropy)?,
            want: plain.coordinates(),
            bootstrapper,
            key,
        })
    }

    /// One bootstrap, and the seconds in its linear stages.
    fn run(&self) -> Result<(Run, f64)> {
        let mut linear_seconds = 0.0;
        let mut stage_start = Instant::now();
        let mut finished = |stage| {
            if stage == Stage::Linear {
                linear_seconds += stage_start.elapsed().as_secs_f64();
            }
            stage_start = Instant::now();
        };
        let (result, seconds) = timed(|| {
            self.bootstrapper
                .bootstrap_in_stages(&self.input, &self.keys, &mut finished)
        })?;
        let run = Run {
            seconds,
            error: largest_error(&self.key.decrypt(&result)?.coordinates(), &self.want),
            security: self.key.engine().params().security().map(Security::bits),
            ..Run::default()
        };
        Ok((run, linear_seconds))
    }
}

/// Prepares and times one bootstrap. Rivals do not take turns, since each takes gigabytes.
fn row(bench: &mut Bench, packing: Packing, name: &str, maps: Options) -> Result<Outcome> {
    let (kind, settings) = match packing {
        Packing::Thin => ("Thin", Settings::thin()),
        Packing::Full => ("Packed", Settings::packed()),
    };
    let settings = settings.maps(maps);
    let engine = settings.engine(PRIME as u64, PRODUCTS)?;
    let has_peak = machine::restart_peak();
    let (job, preparing) = timed(|| Job::new(&engine, &settings, packing))?;
    let mut linear_samples = Vec::new();
    let side = Side::ours(|| {
        let (run, linear_seconds) = job.run()?;
        linear_samples.push(linear_seconds);
        Ok(run)
    });
    let runs = bench.measure(0.0, &mut [side])?;
    let outcome = Outcome {
        linear_seconds: median(linear_samples),
        peak_bytes: machine::peak_bytes().filter(|_| has_peak),
    };
    let params = engine.params();
    bench.report.row(
        &[
            "Bootstrap",
            "Linear maps",
            "Modulus bits",
            "Evaluation keys",
            "Prepare",
            "Total",
            "Linear",
            "Peak memory",
        ],
        [
            kind.into(),
            name.into(),
            params.log_q().to_string(),
            bytes(job.bootstrapper.key_list().bytes(params) as u64),
            seconds(preparing),
            seconds(runs[0].seconds),
            seconds(outcome.linear_seconds),
            bytes(outcome.peak_bytes.unwrap_or(0)),
        ],
    );
    Ok(outcome)
}

/// Gives the outcome of the default maps, and their gain over plain diagonals.
fn compare(bench: &mut Bench, packing: Packing) -> Result<(Outcome, f64)> {
    let mut plain_diagonals = Options::plain_diagonal();
    plain_diagonals.merged = true;
    let ours = row(bench, packing, "double hoisting", Options::default())?;
    let baseline = row(bench, packing, "plain diagonals", plain_diagonals)?;
    let gain = baseline.linear_seconds / ours.linear_seconds;
    Ok((ours, gain))
}

fn run(bench: &mut Bench) -> Result<()> {
    if bench.fits("the thin bootstrap", 3.0) {
        let (ours, gain) = compare(bench, Packing::Thin)?;
        let figure = "Thin exact bootstrap: linear maps faster than plain diagonals";
        bench.report.target(figure, gain, AtLeast(5.0), times);
        let figure = "Thin exact bootstrap with room for two products: peak memory";
        let peak = ours.peak_bytes.map(|bytes| bytes as f64);
        bench.report.target(figure, peak, AtMost(8e9), size);
    }
    if bench.fits("the packed bootstrap", 5.5) {
        let (_, gain) = compare(bench, Packing::Full)?;
        bench.report.note(format!(
            "The linear stages of the packed bootstrap gain {}.",
            times(gain)
        ));
    }
    Ok(())
}
