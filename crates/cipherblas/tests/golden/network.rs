//! A network with a watched range. The file has a secret key with its plan, a request and its reply.

use std::fs::{self, File};
use std::path::PathBuf;

use cipherblas::ndarray::{Array2, array};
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

#[test]
fn property_forged_networks_give_no_panic() {
    let mut file = Vec::new();
    stored_plan(&fs::read(path("v2")).unwrap())
        .write_to(&mut file)
        .unwrap();
    let is_accepted = |&seed: &u64| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let changes = Vec::from_iter((0..5).map(|_| rng.u8(..)));
        Plan::read_from(&forged(&file, &changes)[..])
            .is_ok_and(|plan| !format!("{plan:#}").is_empty())
    };
    let accepted = (0..2000).into_par_iter().filter(is_accepted).count();
    assert!((1..1800).contains(&accepted), "{accepted}");
}
