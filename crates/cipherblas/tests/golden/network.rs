//! A network with a watched range. The file has a secret key with its plan, a request and its reply.

use std::fs::{self, File};
use std::path::PathBuf;

use cipherblas::ndarray::{Array2, Ix2, array};
use cipherblas::{Ciphertext, Client, Job, Limits, Operand, Plan, Server};
use rayon::prelude::*;

use crate::forgery::forged;

const TOLERANCE: f64 = 0.2;

fn operands() -> [Array2<f64>; 2] {
    [
        array![[0.5, -0.5], [0.25, 0.75], [-0.5, 0.0]],
        array![[0.1], [0.9]],
    ]
}

fn path(version: &str) -> PathBuf {
    [super::FOLDER, version, "network"].iter().collect()
}

fn reply(plan: &Plan, client: &Client, request: &Ciphertext) -> Ciphertext {
    let [_, w] = operands();
    let server = Server::builder(plan)
        .plain("w", &w)
        .unwrap()
        .prepare()
        .unwrap();
    server.eval(client.public_keys(), [request]).unwrap()
}

pub fn write_if_missing(version: &str) {
    if path(version).exists() {
        return;
    }
    let [x, w] = operands();
    let job = Job::new("tanh(watch(x @ w, -1, 1)) @ w.T")
        .unwrap()
        .encrypted("x", Operand::real([3, 2], -2.0..=2.0));
    let plan = job
        .plain("w", Operand::like(&w))
        .tolerance(TOLERANCE)
        .public_plain()
        .private_result()
        .plan()
        .unwrap();
    let client = Client::generate(&plan).unwrap();
    let request = client.encrypt("x", &x).unwrap();
    let file = File::create(path(version)).unwrap();
    client.write_secret_key(&file).unwrap();
    request.write_to(&file).unwrap();
    reply(&plan, &client, &request).write_to(&file).unwrap();
}

fn stored_plan(bytes: &[u8]) -> Plan {
    Plan::read_from_secret_key(bytes, Limits::default())
        .unwrap()
        .accept_public_plain()
        .accept_private_result()
}

#[test]
fn a_stored_network_evaluates_and_decrypts() {
    let bytes = fs::read(path("v2")).unwrap();
    let plan = stored_plan(&bytes);
    let mut stream = &bytes[..];
    let client = Client::read_secret_key(&plan, &mut stream).unwrap();
    let [request, stored] = [(); 2].map(|()| Ciphertext::read_from(&plan, &mut stream).unwrap());
    let [x, w] = operands();
    for reply in [stored, reply(&plan, &client, &request)] {
        let got: Array2<f64> = client.decrypt(&reply).unwrap();
        assert_eq!(client.verdicts(&reply).unwrap().len(), 3);
        assert!(
            (got - x.dot(&w).mapv(f64::tanh).dot(&w.t()))
                .iter()
                .all(|error| error.abs() <= TOLERANCE)
        );
    }
}

/// Whether each entry that a `plan` gives is within its own bound. It may refuse at any step.
fn is_right(plan: &Plan) -> cipherblas::Result<bool> {
    let [x, w] = operands();
    let client = Client::generate(plan)?;
    let server = Server::builder(plan).plain("w", &w)?.prepare()?;
    let reply = server.eval(client.public_keys(), [&client.encrypt("x", &x)?])?;
    let errors = client.decrypt::<f64, Ix2>(&reply)? - x.dot(&w).mapv(f64::tanh).dot(&w.t());
    Ok(errors.iter().all(|error| error.abs() <= plan.error_bound()))
}

#[test]
fn property_forged_networks_give_no_panic_and_no_wrong_answer() {
    let honest = stored_plan(&fs::read(path("v2")).unwrap());
    let mut file = Vec::new();
    honest.write_to(&mut file).unwrap();
    let first: u64 = std::env::var("PROPTEST_RNG_SEED").map_or(0, |seed| seed.parse().unwrap());
    let load = |round: u64| {
        let mut rng = fastrand::Rng::with_seed(first << 32 | round);
        let changes = Vec::from_iter((0..5).map(|_| rng.u8(..)));
        let plan = Plan::read_from(&forged(&file, &changes)[..]).ok()?;
        assert!(!format!("{plan:#}").is_empty());
        Some(plan.accept_public_plain().accept_private_result())
    };
    let mut accepted: Vec<Plan> = (0..2000).into_par_iter().filter_map(load).collect();
    assert!((1..1800).contains(&accepted.len()), "{}", accepted.len());

    // Each run takes new keys, so only some of the plans are run.
    accepted.retain(|plan| {
        plan.fingerprint() != honest.fingerprint() && plan.formula() == honest.formula()
    });
    let outcomes: Vec<bool> = accepted
        .par_iter()
        .take(24)
        .filter_map(|plan| is_right(plan).ok())
        .collect();
    assert!(
        !outcomes.is_empty() && outcomes.iter().all(|&is_right| is_right),
        "{outcomes:?}"
    );
}
