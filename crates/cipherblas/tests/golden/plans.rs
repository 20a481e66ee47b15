//! Stored plans of random formulas, under every method, scheme and option.
//!
//! Each is stored with data and the right result. Loading one of version 1 derives its layouts, its
//! ops and the client's multipliers from its formula, so it is also stored with a digest of those.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use cipherblas::ndarray::{ArrayD, IxDyn};
use cipherblas::{Client, Goal, Job, Method, Operand, Plan, Scheme, Security, Server};
use cipherblas_base::container::Reader;
use flate2::Compression;
use flate2::write::GzEncoder;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::cases::VERSIONS;
use crate::writer::{Lengths, Sample, Style, write};

const COUNT: usize = 400;

#[derive(Serialize, Deserialize)]
struct Pinned {
    /// The method, the variant and the scheme, as the planner labelled them.
    kind: String,
    plan: Vec<u8>,
    /// Zeros from version 2 on.
    digest: [u8; 32],
    /// The bound that the plan had when it was stored.
    error_bound: f64,
    /// Each operand's name, whether it is encrypted, and its data.
    operands: Vec<(String, bool, Table)>,
    want: Table,
}

#[derive(Serialize, Deserialize)]
struct Table {
    shape: Vec<usize>,
    entries: Vec<f64>,
}

impl Table {
    fn of(array: &ArrayD<f64>) -> Self {
        Self {
            shape: array.shape().into(),
            entries: array.iter().copied().collect(),
        }
    }

    fn array(&self) -> ArrayD<f64> {
        ArrayD::from_shape_vec(self.shape.clone(), self.entries.clone()).unwrap()
    }
}

fn path(version: &str) -> PathBuf {
    [crate::FOLDER, version, "plans.gz"].iter().collect()
}

fn read_version(version: &str) -> Vec<Pinned> {
    let all: Vec<Pinned> =
        postcard::from_bytes(&crate::inflate(&fs::read(path(version)).unwrap())).unwrap();
    assert_eq!(all.len(), COUNT);
    all
}

/// The file of each plan of a format version.
pub fn files(version: &str) -> impl Iterator<Item = Vec<u8>> {
    read_version(version).into_iter().map(|pinned| pinned.plan)
}

fn read() -> Vec<Pinned> {
    VERSIONS.into_iter().flat_map(read_version).collect()
}

#[test]
fn stored_files_of_version_1_derive_what_they_did() {
    for (index, pinned) in read_version("v1").iter().enumerate() {
        let block = Reader::new(&pinned.plan[..])
            .unwrap()
            .block(u64::MAX)
            .unwrap();
        let digest = cipherblas_version1::digest(&block).unwrap();
        assert_eq!(
            digest.as_bytes(),
            &pinned.digest,
            "plan {index}, {}",
            pinned.kind
        );
    }
}

#[test]
fn stored_files_of_random_plans_keep_their_bytes_and_their_bounds() {
    read().par_iter().enumerate().for_each(|(index, pinned)| {
        let plan = Plan::read_from(&pinned.plan[..]);
        let plan = plan.unwrap_or_else(|error| panic!("plan {index}, {}: {error}", pinned.kind));
        let mut file = Vec::new();
        plan.write_to(&mut file).unwrap();
        assert_eq!(file, pinned.plan, "{index}: {plan}");
        // A bound may be corrected, but the plan must stay of use.
        assert!(
            plan.error_bound() <= 16.0 * pinned.error_bound,
            "{index}: {plan}"
        );
    });
}

#[test]
fn stored_random_plans_give_their_results() {
    // These take seconds each, and have whole cases of their own.
    let is_slow = |kind: &str| {
        ["paillier", "RGSW", "CC-MM"]
            .iter()
            .any(|slow| kind.contains(slow))
    };
    read()
        .par_iter()
        .filter(|pinned| !is_slow(&pinned.kind))
        .for_each(|pinned| {
            let plan = Plan::read_from(&pinned.plan[..]).unwrap();
            let plan = plan.accept_public_plain().accept_private_result();
            let client = Client::generate(&plan).unwrap();
            let tables = Vec::from_iter(pinned.operands.iter().map(|(.., table)| table.array()));
            let mut server = Server::builder(&plan);
            let mut inputs = Vec::new();
            for ((name, encrypted, _), data) in pinned.operands.iter().zip(&tables) {
                if *encrypted {
                    inputs.push(client.encrypt(name, data).unwrap());
                } else {
                    server = server.plain(name, data).unwrap();
                }
            }
            let reply = server
                .prepare()
                .unwrap()
                .eval(client.public_keys(), &inputs)
                .unwrap();
            let errors = client.decrypt::<f64, IxDyn>(&reply).unwrap() - pinned.want.array();
            assert!(
                errors.iter().all(|error| error.abs() <= plan.error_bound()),
                "{errors}\n{plan}"
            );
        });
}

/// A job for the sample, with options drawn at random.
fn job(sample: &Sample, exact: bool, rng: &mut fastrand::Rng) -> Job {
    let mut job = Job::new(&sample.formula).unwrap();
    for (name, encrypted, data) in &sample.operands {
        let declare = if *encrypted {
            Job::encrypted
        } else {
            Job::plain
        };
        job = declare(job.public_bounds(), name, Operand::like(data));
    }
    job = match rng.u8(..5) {
        _ if exact => job.exact(),
        0 => job.tolerance(1e-3),
        1 => job.relative_tolerance(1e-2),
        2 => job.relative_tolerance(1e-4),
        3 => job.relative_tolerance(1e-8),
        _ => job,
    };
    job = match rng.u8(..12) {
        0 => job.method(Method::Diagonal),
        1 | 2 => job.method(Method::Bicyclic),
        3 => job.scheme(
            rng.choice([Scheme::Ristretto, Scheme::P256, Scheme::Paillier])
                .unwrap(),
        ),
        4 => {
            use Method::{BosCoster, Cussen, Schoolbook, Strassen, Table};
            job.method(
                rng.choice([Schoolbook, Strassen, Cussen, BosCoster, Table])
                    .unwrap(),
            )
        }
        _ => job,
    };
    let options: [fn(Job) -> Job; 7] = [
        Job::public_encryption,
        Job::hide_plain,
        Job::share_result,
        |job| job.least(Goal::Time),
        |job| job.least(Goal::Traffic),
        |job| job.security(Security::Bits192),
        |job| job.security(Security::Bits256),
    ];
    options
        .into_iter()
        .filter(|_| rng.u8(..7) == 0)
        .fold(job, |job, option| option(job))
}

/// Draws formulas until there are enough plans. Of each job's plans it keeps the rarest kind.
pub fn write_if_missing(version: &str) {
    if path(version).exists() {
        return;
    }
    let mut rng = fastrand::Rng::with_seed(1);
    let mut counts = BTreeMap::<String, usize>::new();
    let mut all = Vec::new();
    while all.len() < COUNT {
        let lengths = [
            Lengths::Small,
            Lengths::Thin,
            Lengths::LongSum,
            Lengths::Tall(17),
        ];
        let style = Style {
            exact: rng.u8(..4) == 0,
            lengths: rng.choice(lengths).unwrap(),
            uneven: rng.bool(),
            depth: rng.u32(1..=4),
        };
        let sample = write(rng.u64(..), style);
        let entries: usize = sample.operands.iter().map(|(.., data)| data.len()).sum();
        if entries > 5000 {
            continue;
        }
        let plans = job(&sample, style.exact, &mut rng)
            .alternatives()
            .unwrap_or_default();
        let quick = plans.into_iter().filter(|(_, cost, plan)| {
            plan.ring_degree().is_some_and(|degree| degree <= 8192)
                || *cost < 0.3
                || plan.scheme() == Scheme::Paillier
        });
        let kinds = quick.map(|(label, _, plan)| {
            (
                format!(
                    "{} under {}",
                    label.split(", N =").next().unwrap(),
                    plan.scheme()
                ),
                plan,
            )
        });
        let count = |kind: &String| counts.get(kind).copied().unwrap_or(0);
        let Some((kind, plan)) = kinds.min_by_key(|(kind, _)| count(kind)) else {
            continue;
        };
        if count(&kind)
            >= if kind.ends_with("tensor under ckks") {
                110
            } else {
                40
            }
        {
            continue;
        }
        *counts.entry(kind.clone()).or_default() += 1;

        let mut file = Vec::new();
        plan.write_to(&mut file).unwrap();
        let operands = sample.operands.iter();
        all.push(Pinned {
            kind,
            plan: file,
            digest: [0; 32],
            error_bound: plan.error_bound(),
            operands: operands
                .map(|(name, encrypted, data)| (name.to_string(), *encrypted, Table::of(data)))
                .collect(),
            want: Table::of(&sample.value),
        });
    }
    println!("{counts:#?}");
    let mut file = GzEncoder::new(
        fs::File::create(path(version)).unwrap(),
        Compression::best(),
    );
    file.write_all(&postcard::to_stdvec(&all).unwrap()).unwrap();
    file.finish().unwrap();
}
