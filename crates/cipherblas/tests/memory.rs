//! A server holds on to nothing. This test has a process to itself, so that it can watch its size.
#![cfg(target_os = "linux")]

use cipherblas::ndarray::{Array1, array};
use cipherblas::{Client, Job, Operand, Server};

fn resident_kilobytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))
        .unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn memory_stays_flat_over_ten_thousand_evaluations() {
    let x = array![3, -1, 4];
    let w = array![[1, 5], [9, -2], [6, 5]];
    let job = Job::new("x @ w")
        .unwrap()
        .encrypted("x", Operand::like(&x))
        .public_bounds();
    let plan = job.plain("w", Operand::like(&w)).plan().unwrap();
    let server = Server::builder(&plan)
        .plain("w", &w)
        .unwrap()
        .prepare()
        .unwrap();
    let client = Client::generate(&plan).unwrap();
    let input = client.encrypt("x", &x).unwrap();

    let [warm, later] = [1_000, 9_000].map(|evaluations| {
        let replies =
            (0..evaluations).map(|_| server.eval(client.public_keys(), [&input]).unwrap());
        let last: Array1<i32> = client
            .decrypt(&replies.reduce(|_, reply| reply).unwrap())
            .unwrap();
        assert_eq!(last, x.dot(&w));
        resident_kilobytes()
    });
    // A leak of a tenth of a kilobyte in each would show.
    assert!(later < warm + 900, "{warm} kB grew to {later} kB");
}
