//! Stored files of every kind and scheme: they open in this release, and no change to one of them
//! gives a panic or a wrong answer. The fuzzers share `cases` and `forgery`.

mod cases;
mod coverage;
mod forgery;
mod kept;
mod larger;
mod network;
mod plans;
mod rare;
mod stages;
mod unlimited;
#[expect(dead_code, reason = "the suite uses more of it")]
#[path = "../common/writer.rs"]
mod writer;

use std::fs;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cases::{CASES, Case, VERSIONS};
use cipherblas::ndarray::{ArrayD, Axis, Slice};
use cipherblas::{BadRows, Client, Cut, Encryptor, FileKind, Job, Method, Operand, Plan};
use flate2::read::GzDecoder;
use forgery::Stored;
use larger::LARGER_CASES;
use rayon::prelude::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden");

#[test]
fn stored_files_load_evaluate_and_decrypt() {
    Stored::all().par_iter().for_each(check);
}

#[test]
fn larger_files_load_evaluate_and_decrypt() {
    LARGER_CASES.par_iter().for_each(|case| {
        let mut stored = Stored::of(case, VERSIONS[0]);
        // An RGSW matrix takes tens of megabytes. Its ciphertexts were made with one mask and one
        // error between them, so that they compress.
        if case.name == "rgsw" {
            stored.inputs[0] = inflate(&stored.inputs[0]);
        }
        check(&stored);
    });
}

fn inflate(file: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    bytes
}

/// Decrypts the stored reply, one to the stored request, and one to a new request under the old key.
fn check(stored: &Stored) {
    let case = stored.case;
    let mut file = Vec::new();
    stored.plan.write_to(&mut file).unwrap();
    assert_eq!(file, stored.read("plan"), "{}", case.name);

    let want = (case.want)(&case.operands());
    let bounds = stored.plan.error_bounds();
    let bounds = bounds.broadcast(want.shape()).unwrap();
    let fresh = encrypt(case, &stored.plan, &stored.client);
    let replies = [&stored.inputs, &fresh].map(|inputs| stored.eval(&stored.keys, inputs).unwrap());
    for reply in replies.iter().chain([&stored.read("reply")]) {
        let got = stored.decrypt(&stored.client, reply).unwrap();
        assert_eq!(got.len(), want.len(), "{}", case.name);
        for ((got, want), bound) in got.iter().zip(&want).zip(&bounds) {
            assert!(
                (got - want).abs() <= *bound,
                "{}: {got} is not {want}",
                case.name
            );
        }
    }
}

#[test]
fn property_ten_thousand_mutations_of_each_kind_give_no_panic_and_no_wrong_answer() {
    let seed: u64 = std::env::var("PROPTEST_RNG_SEED").map_or(1, |seed| seed.parse().unwrap());
    let all = Stored::all();
    for kind in [
        FileKind::Plan,
        FileKind::PublicKeys,
        FileKind::SecretKey,
        FileKind::Ciphertext,
    ] {
        let is_accepted = |&round: &u64| {
            let mut rng = fastrand::Rng::with_seed(seed << 32 | round);
            let stored = &all[rng.usize(..all.len())];
            let program = [(); 24].map(|()| rng.u8(..));
            let program = &program[..1 + 5 * (1 + rng.usize(..4).min(rng.usize(..4)))];
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                stored.damage(kind, program);
                stored.forge(kind, program)
            }));
            outcome.unwrap_or_else(|_| {
                panic!(
                    "{kind} of {} in {}, round {round}",
                    stored.case.name, stored.version
                )
            })
        };
        let accepted = (0..10_000).into_par_iter().filter(is_accepted).count();
        // Forgeries must get past the checksums, and loaders must still refuse many.
        assert!((300..8000).contains(&accepted), "{kind}: {accepted}");
    }
}

/// Each input's file, in row blocks.
fn encrypt(case: &Case, plan: &Plan, client: &Client) -> Vec<Vec<u8>> {
    let sender = Encryptor::new(plan, client.public_keys());
    // These files then hold a record of skipped rows, with none in it.
    let has_record = ["diagonal", "cp-mm-row-blocks"].contains(&case.name);
    let client = &client.with_bad_rows(if has_record {
        BadRows::Skip
    } else {
        BadRows::Refuse
    });
    let operands = case
        .operands()
        .into_iter()
        .zip(case.names())
        .take(case.secret.len());
    let file = |(data, name): (ArrayD<f64>, &str)| {
        let cut = Cut::new(plan, name, data.shape()).unwrap();
        let mut file = Vec::new();
        for (index, rows) in cut.blocks().enumerate() {
            let rows = data.slice_axis(Axis(0), Slice::from(rows));
            let block = match &sender {
                Ok(sender) => sender.encrypt_block(&cut, index, &rows),
                Err(_) => client.encrypt_block(&cut, index, &rows),
            };
            let names = (0..*data.shape().last().unwrap()).map(|at| format!("c{at}"));
            let block = client.seal_columns(block.unwrap(), &Vec::from_iter(names));
            block.unwrap().write_to(&mut file).unwrap();
        }
        file
    };
    operands.map(file).collect()
}

fn plan(case: &Case) -> Plan {
    let mut job = (case.options)(Job::new(case.formula).unwrap().public_bounds());
    for (at, (data, name)) in case.operands().iter().zip(case.names()).enumerate() {
        let declare = if at < case.secret.len() {
            Job::encrypted
        } else {
            Job::plain
        };
        let named = data.shape().last().filter(|_| case.name == "diagonal");
        let names = (0..named.copied().unwrap_or(0)).map(|at| format!("{name}{at}"));
        job = declare(job, name, Operand::like(data).column_names(names));
    }
    let job = if case.shows.contains("bicyclic") {
        job.method(Method::Bicyclic)
    } else {
        job
    };
    let suits = |plan: &Plan| {
        case.shows
            .split('&')
            .all(|part| format!("{plan:#}").contains(part))
    };
    let smallest = |job: Job| {
        let all = job.alternatives().unwrap().into_iter();
        let plans =
            all.filter_map(|(label, _, plan)| (!label.starts_with("fixed")).then_some(plan));
        plans
            .filter(suits)
            .min_by_key(|plan| plan.sizes().keys + plan.sizes().input)
    };
    // The smallest ring has no room for the defences.
    let plan = smallest(job.clone()).or_else(|| smallest(job.public_plain().private_result()));
    plan.expect(case.name)
}

/// Files that have been released are never written again.
#[test]
#[ignore = "it adds the files of new cases"]
fn write_missing_files() {
    let version = VERSIONS[VERSIONS.len() - 1];
    fs::create_dir_all([FOLDER, version].join("/")).unwrap();
    plans::write_if_missing(version);
    stages::write_if_missing(version);
    kept::write_if_missing(version);
    network::write_if_missing(version);
    rare::write_if_missing(version);
    unlimited::write_if_missing(version);
    for case in CASES.iter().filter(|case| !case.path(version, "").exists()) {
        let plan = plan(case);
        let create = |name| fs::File::create(case.path(version, name)).unwrap();
        let client = Client::generate(&plan).unwrap();
        fs::create_dir_all(case.path(version, "")).unwrap();
        plan.write_to(create("plan")).unwrap();
        client.write_secret_key(create("secret")).unwrap();
        client.public_keys().write_to(create("public")).unwrap();
        let inputs = encrypt(case, &plan, &client);
        inputs
            .iter()
            .zip(case.names())
            .for_each(|(file, name)| fs::write(case.path(version, name), file).unwrap());
        let stored = Stored::of(case, version);
        fs::write(
            case.path(version, "reply"),
            stored.eval(&stored.keys, &inputs).unwrap(),
        )
        .unwrap();
    }
}
