//! Prepared operands in a file.

use std::fs;

use cipherblas::ndarray::{Array2, Ix1, Ix2};
use cipherblas::{
    Client, FileKind, Limits, Method, Plan, Prepared, Result, Scheme, Server, inspect,
};

use crate::harness::{
    Case, assert_refused, each_kind, integers, largest_error, program_of, reals, stored, times,
};

fn layer(seed: u64) -> Case<f64> {
    let case = Case::new("x @ w + b", &reals(1, (20, 21), 1.0));
    case.plain("w", &reals(seed, (21, 7), 1.0))
        .plain("b", &reals(3, 7, 1.0))
}

fn file_of(case: &Case<f64>, plan: &Plan) -> Vec<u8> {
    stored(|bytes| case.builder(plan)?.prepare_to(bytes).map(drop))
}

fn map(plan: &Plan, bytes: &[u8]) -> Result<Prepared> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, bytes)?;
    Prepared::map(plan, &file)
}

#[test]
fn every_method_evaluates_from_its_file_alone() {
    let x = reals(1, (20, 21), 1.0);
    let want = times(&x, &reals(2, (21, 7), 1.0)) + reals(3, 7, 1.0);
    let job = layer(2).job().tolerance(0.01);
    let additive = job
        .clone()
        .tolerance(0.5)
        .scheme(Scheme::Ristretto)
        .plan()
        .unwrap();
    for plan in each_kind(&job).into_iter().chain([additive]) {
        let client = Client::generate(&plan).unwrap();
        let server = layer(2).mapped_server(&plan).unwrap();
        let reply = server
            .eval(client.public_keys(), [&client.encrypt("x", &x).unwrap()])
            .unwrap();
        largest_error(&plan, &client.decrypt::<f64, Ix2>(&reply).unwrap(), &want);
    }
}

#[test]
fn byte_weights_stay_exact() {
    let x = integers(1, (300, 40), 127);
    let w = integers(2, (40, 13), 127);
    let case = Case::new("x @ w", &x).plain("w", &w);
    let plan = crate::harness::plan_by(&case.job(), "blas on fixed masks");
    let client = Client::generate(&plan).unwrap();
    let server = case.mapped_server(&plan).unwrap();
    let reply = server
        .eval(client.public_keys(), [&client.encrypt("x", &x).unwrap()])
        .unwrap();
    assert_eq!(client.decrypt::<i64, Ix2>(&reply).unwrap(), times(&x, &w));
}

#[test]
fn a_stale_or_foreign_file_is_refused() {
    let plan = layer(2).job().plan().unwrap();
    let file = file_of(&layer(2), &plan);
    let prepared = map(&plan, &file).unwrap();
    assert!(
        layer(2)
            .builder(&plan)
            .unwrap()
            .prepare_from(&prepared)
            .is_ok()
    );
    assert_refused!(
        layer(4).builder(&plan).unwrap().prepare_from(&prepared),
        Mismatch,
        "stale",
        "`w`"
    );
    let only_weights = Server::builder(&plan)
        .plain_owned("w", Array2::zeros((21, 7)))
        .unwrap();
    assert_refused!(only_weights.prepare_from(&prepared), Mismatch, "stale");

    let other = layer(2).job().tolerance(0.5).plan().unwrap();
    assert_refused!(map(&other, &file), Mismatch, "plan");
    assert_refused!(
        Server::builder(&other).prepare_from(&prepared),
        Mismatch,
        "plan"
    );
    assert_refused!(
        map(&plan, &stored(|bytes| plan.write_to(bytes))),
        Mismatch,
        "this is a plan"
    );
    assert_refused!(
        Prepared::map(&plan, std::env::temp_dir()),
        Invalid,
        "ordinary file"
    );
}

#[test]
fn any_damage_is_found() {
    let plan = layer(2).job().plan().unwrap();
    let file = file_of(&layer(2), &plan);
    let info = inspect(&file[..], Limits::default()).unwrap();
    assert!(info.kind == FileKind::Prepared && info.bytes == file.len() as u64);
    let mut rng = fastrand::Rng::with_seed(1);
    for at in (0..300)
        .step_by(7)
        .chain((0..50).map(|_| rng.usize(..file.len())))
        .chain([file.len() - 1])
    {
        let mut flipped = file.clone();
        flipped[at] ^= 4;
        for damaged in [&flipped[..], &file[..at], &[&file[..], &[0]].concat()] {
            assert_refused!(map(&plan, damaged), Damaged);
            assert_refused!(inspect(damaged, Limits::default()), Damaged);
        }
    }
}

#[test]
fn a_file_does_not_accept_an_opt_out_for_its_server() {
    let plan = layer(2).job().public_plain().plan().unwrap();
    let file = file_of(&layer(2), &plan);
    let loaded = Plan::read_from(&stored(|bytes| plan.write_to(bytes))[..]).unwrap();
    assert!(
        Server::builder(&loaded)
            .prepare_from(&map(&loaded, &file).unwrap())
            .is_err()
    );
}

#[test]
fn a_part_that_two_shifts_share_is_read_back() {
    let m = reals(1, (40, 40), 0.05);
    let [v, b] = [2, 3].map(|seed| reals(seed, 40, 1.0));
    let case = Case::of("m @ m @ m @ v + b")
        .encrypted("m", &m)
        .encrypted("v", &v)
        .plain("b", &b);
    let plan = case
        .job()
        .tolerance(1e-3)
        .method(Method::Tensor)
        .plan()
        .unwrap();
    let ops = program_of(&plan).body.ops;
    assert_eq!(ops.iter().filter(|op| op.kind == "shift").count(), 2);

    let client = Client::generate(&plan).unwrap();
    let inputs = [
        client.encrypt("m", &m).unwrap(),
        client.encrypt("v", &v).unwrap(),
    ];
    let reply = case
        .mapped_server(&plan)
        .unwrap()
        .eval(client.public_keys(), &inputs)
        .unwrap();
    let want = m.dot(&m.dot(&m.dot(&v))) + &b;
    largest_error(&plan, &client.decrypt::<f64, Ix1>(&reply).unwrap(), &want);
}
