use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cipherblas::ndarray::{Array2, Axis};
use cipherblas::{BlockReader, Client, Job, Kept, Operand, Plan, PublicKeys, Server};

use crate::bench::{Bench, Set, Side};
use crate::jobs::Task;
use crate::report::Goal::AtMost;
use crate::report::units::{self, times};
use crate::suite::Suite;
use crate::timing::{Run, largest_error, timed};
use crate::{data, machine};

pub const SUITE: Suite = Suite {
    name: "kept",
    title: "Kept data",
    about: "\
A table of 100,000×30 entries in (−1, 1) is stored with `--keep 1`. Each question is then timed on it, and as a job
that is planned afresh. Both have the default protections, a tolerance of 0.001 and their ciphertexts in memory. The
peak memory is that of a process which answers from a file to a file.",
    from: Set::Scoreboard,
    run,
};

const ROWS: usize = 100_000;
const COLUMNS: usize = 30;
const TOLERANCE: f64 = 1e-3;

struct Question {
    name: &'static str,
    task: fn(Array2<f64>) -> Task,
    /// The target for its `eval`, against that of a fresh plan.
    most_ratio: f64,
}

const QUESTIONS: [Question; 3] = [
    Question {
        name: "`cov(x, rowvar=False)`",
        task: covariance,
        most_ratio: 3.0,
    },
    Question {
        name: "`x.T @ x`",
        task: gram,
        most_ratio: 3.0,
    },
    Question {
        name: "`x @ w + b` for one column",
        task: linear_model,
        most_ratio: 10.0,
    },
];

fn covariance(x: Array2<f64>) -> Task {
    let centred = &x - x.mean_axis(Axis(0)).expect("there are rows");
    let want = centred.t().dot(&centred) / (x.nrows() - 1) as f64;
    Task::new("cov(x, rowvar=False)", vec![("x", x)], want)
}

fn gram(x: Array2<f64>) -> Task {
    let want = x.t().dot(&x);
    Task::new("x.T @ x", vec![("x", x)], want)
}

fn model() -> [Array2<f64>; 2] {
    [
        data::reals(2, [COLUMNS, 1], 1.0),
        data::reals(3, [1, 1], 1.0),
    ]
}

fn linear_model(x: Array2<f64>) -> Task {
    let [w, b] = model();
    Task::layer([x, w, b])
}

/// A table, and the holder of the key that it is kept under.
struct Store {
    x: Array2<f64>,
    client: Client,
}

impl Store {
    fn new(rows: usize) -> Result<Self> {
        let plan = Job::new("x")?
            .encrypted("x", Operand::real([rows, COLUMNS], -1.0..=1.0))
            .keep(1)
            .plan()?;
        Ok(Self {
            x: data::reals(1, [rows, COLUMNS], 1.0),
            client: Client::generate(&plan)?,
        })
    }

    /// The plan for a `task` on the `kept` table, and a client for it.
    fn ask(&self, task: &Task, kept: &Kept) -> Result<(Plan, Client)> {
        let job = Job::new(task.formula)?.encrypted("x", Operand::kept(kept)?);
        let plain = task.operands[1..].iter();
        let plan = plain
            .fold(job, |job, (name, data)| {
                job.plain(name, Operand::like(data))
            })
            .tolerance(TOLERANCE)
            .plan()?;
        let client = self.client.reuse(&plan)?;
        Ok((plan, client))
    }
}

fn run(bench: &mut Bench) -> Result<()> {
    if !bench.takes_large("a covariance that is planned afresh", 4.0) {
        return Ok(());
    }
    let store = Store::new(ROWS)?;
    let kept = store.client.keep("x", &store.x)?;
    let mut file = Vec::new();
    kept.write_to(&mut file)?;
    let ratio = file.len() as f64 / (store.x.len() * size_of::<f64>()) as f64;
    drop(file);
    bench.report.target(
        "A kept table of 100,000×30, against `f64`",
        ratio,
        AtMost(5.0),
        times,
    );
    QUESTIONS
        .iter()
        .try_for_each(|question| compare(bench, question, &store, &kept))?;
    memory(bench)
}

fn compare(bench: &mut Bench, question: &Question, store: &Store, kept: &Kept) -> Result<()> {
    let task = (question.task)(store.x.clone());
    let fresh = task.protected(|job| job.tolerance(TOLERANCE))?;
    let (plan, client) = store.ask(&task, kept)?;
    let server = task.builder(&plan)?.prepare()?;
    let on_kept_data = || {
        let (replies, seconds) = timed(|| server.answer(client.public_keys(), &[("x", kept)]))?;
        let got: Array2<f64> = client.decrypt(&replies[0])?;
        ensure!(got.dim() == task.want.dim(), "the answer has another shape");
        let sizes = plan.sizes();
        let error = largest_error(&got, &task.want);
        Ok(Run {
            seconds,
            error,
            keys: sizes.keys,
            traffic: sizes.output,
            security: Some(plan.security().bits()),
        })
    };
    let runs = bench.measure(
        TOLERANCE,
        &mut [Side::ours(on_kept_data), Side::ours(|| fresh.run())],
    )?;
    bench.report.row(
        &["Question", "`eval`", "Afresh", "Keys and traffic", "Afresh"],
        [
            question.name.into(),
            units::seconds(runs[0].seconds),
            units::seconds(runs[1].seconds),
            units::bytes(runs[0].keys + runs[0].traffic),
            units::bytes(runs[1].keys + runs[1].traffic),
        ],
    );
    let figure = format!("{} on kept data, against a fresh plan", question.name);
    bench.report.target(
        &figure,
        runs[0].seconds / runs[1].seconds,
        AtMost(question.most_ratio),
        times,
    );
    Ok(())
}

fn memory(bench: &mut Bench) -> Result<()> {
    let [short, tall] = [ROWS, 10 * ROWS].map(peaks);
    let mut most = 0.0f64;
    for (question, (short, tall)) in QUESTIONS.iter().zip(short?.into_iter().zip(tall?)) {
        most = most.max(tall as f64 / short as f64);
        bench.report.row(
            &["Question", "Peak memory", "With ten times the rows"],
            [
                question.name.into(),
                units::bytes(short),
                units::bytes(tall),
            ],
        );
    }
    bench.report.target(
        "The memory for ten times the kept rows",
        most,
        AtMost(1.5),
        times,
    );
    Ok(())
}

/// The peak memory of each question on a table with this many `rows`.
fn peaks(rows: usize) -> Result<Vec<u64>> {
    let folder = tempfile::tempdir()?;
    let path = |name: &str| folder.path().join(name);
    let store = Store::new(rows)?;
    let read = |rows: std::ops::Range<usize>| {
        Ok(store
            .x
            .slice_axis(Axis(0), rows.into())
            .to_owned()
            .into_dyn())
    };
    store
        .client
        .keep_to("x", store.x.shape(), &[], read, File::create(path("x"))?)?;
    let kept = Kept::open(path("x"))?;

    let peak = |question: &Question| {
        let task = (question.task)(store.x.clone());
        let (plan, client) = store.ask(&task, &kept)?;
        plan.write_to(File::create(path("plan"))?)?;
        client
            .public_keys()
            .write_to(File::create(path("public"))?)?;
        let output = Command::new(std::env::current_exe()?)
            .args(["--bench", "--question"])
            .arg(folder.path())
            .output()?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );

        let mut got = Vec::new();
        for reply in BlockReader::new(&plan, "reply", BufReader::new(File::open(path("reply"))?))? {
            got.extend(client.decrypt::<f64, cipherblas::ndarray::Ix2>(&reply?)?);
        }
        ensure!(
            got.len() == task.want.len() && largest_error(&got, &task.want) <= TOLERANCE,
            "the answer breaks its bound"
        );
        Ok(String::from_utf8(output.stdout)?.trim().parse()?)
    };
    QUESTIONS.iter().map(peak).collect()
}

/// Answers the question whose files are in this `folder`, and prints the process's peak memory in bytes.
pub fn answer_in(folder: &Path) -> Result<()> {
    let plan = Plan::read_from(File::open(folder.join("plan"))?)?;
    let keys = PublicKeys::read_from(&plan, File::open(folder.join("public"))?)?;
    let [w, b] = model();
    let mut builder = Server::builder(&plan);
    if plan.operand_shape("w").is_some() {
        builder = builder.plain("w", &w)?.plain("b", &b)?;
    }
    let mut file = BufWriter::new(File::create(folder.join("reply"))?);
    let x = Kept::open(folder.join("x"))?;
    builder
        .prepare()?
        .answer_blocks(&keys, &[("x", &x)], None, |replies| {
            replies[0].write_to(&mut file)
        })?;
    file.flush()?;
    println!(
        "{}",
        machine::peak_bytes().context("this system does not report a process's peak memory")?
    );
    Ok(())
}
