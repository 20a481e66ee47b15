//! What a long-running service relies on.

use std::thread;

use cipherblas::ndarray::{Array2, Ix2};
use cipherblas::{Ciphertext, Client, Encryptor, Method, Plan, Progress, PublicKeys, Server};

use crate::harness::{
    Case, RLWE_METHODS, assert_refused, integers, largest_error, reals, stored, times,
};

const _: () = {
    const fn is_handle<T: Clone + Send + Sync + 'static>() {}
    is_handle::<(
        Plan,
        Client,
        Encryptor,
        Server,
        PublicKeys,
        Ciphertext,
        Progress,
    )>();
};

#[test]
fn two_plans_serve_sixteen_clients_at_once() {
    let tenants =
        [(1, Method::Diagonal, 1e-2), (2, Method::Blas, 1e-9)].map(|(seed, method, tolerance)| {
            let w = reals(seed, (20, 6), 1.0);
            let case = Case::new("x @ w", &Array2::ones((10, 20))).plain("w", &w);
            let plan = case
                .job()
                .method(method)
                .tolerance(tolerance)
                .plan()
                .unwrap();
            (case.server(&plan).unwrap(), plan, w)
        });
    thread::scope(|scope| {
        for seed in 0..16 {
            let (server, plan, w) = &tenants[seed % 2];
            scope.spawn(move || {
                let client = Client::generate(plan).unwrap();
                let x = reals(seed as u64, (10, 20), 1.0);
                let input = client.encrypt("x", &x).unwrap();
                let reply = server.eval(client.public_keys(), [&input]).unwrap();
                largest_error(
                    plan,
                    &client.decrypt::<f64, Ix2>(&reply).unwrap(),
                    &times(&x, w),
                );
            });
        }
    });
}

#[test]
fn new_weights_need_no_new_keys_or_ciphertexts() {
    let x = integers(1, (4, 6), 100);
    let w = integers(2, (6, 3), 100);
    let plan = Case::new("x @ w", &x).plain("w", &w).job().plan().unwrap();
    let client = Client::generate(&plan).unwrap();
    let input = client.encrypt("x", &x).unwrap();
    for w in [&w, &(-&w / 2)] {
        let server = Server::builder(&plan)
            .plain("w", w)
            .unwrap()
            .prepare()
            .unwrap();
        let reply = server.eval(client.public_keys(), [&input]).unwrap();
        assert_eq!(client.decrypt::<i64, Ix2>(&reply).unwrap(), times(&x, w));
    }
}

#[test]
fn the_thread_count_does_not_change_the_answer() {
    for method in RLWE_METHODS {
        let x = integers(1, (70, 9), 100);
        let w = integers(2, (9, 700), 100);
        let case = Case::new("x @ w", &x).plain("w", &w);
        let plan = case.job().method(method).plan().unwrap();
        for threads in [1, 3, 16] {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap();
            pool.install(|| case.check_exact(&plan, &times(&x, &w)));
        }
    }
}

#[test]
fn each_stage_reports_progress_and_can_be_cancelled() {
    for method in RLWE_METHODS {
        let x = reals(1, (40, 30), 1.0);
        let case = Case::new("x @ w", &x).plain("w", &reals(2, (30, 20), 1.0));
        let plan = case.job().method(method).plan().unwrap();
        let client = Client::generate(&plan).unwrap();
        let server = case.server(&plan).unwrap();
        let input = client.encrypt("x", &x).unwrap();
        let reply = server.eval(client.public_keys(), [&input]).unwrap();

        type Stage<'a> = &'a dyn Fn(&Progress) -> cipherblas::Result<()>;
        let stages: [Stage; 3] = [
            &|progress| client.with_progress(progress).encrypt("x", &x).map(drop),
            &|progress| {
                server
                    .with_progress(progress)
                    .eval(client.public_keys(), [&input])
                    .map(drop)
            },
            &|progress| {
                client
                    .with_progress(progress)
                    .decrypt::<f64, Ix2>(&reply)
                    .map(drop)
            },
        ];
        for stage in stages {
            let progress = Progress::new();
            stage(&progress).unwrap();
            assert_eq!(progress.fraction(), 1.0);
            progress.cancel();
            assert_refused!(stage(&progress), Cancelled);
        }
    }
}

#[test]
fn debug_output_holds_no_secret_and_no_weight() {
    for method in RLWE_METHODS {
        let x = reals(1, (2, 2), 1.0);
        let case = Case::new("x @ w", &x).plain("w", &Array2::from_elem((2, 2), 0.123456));
        let plan = case.job().method(method).plan().unwrap();
        let client = Client::generate(&plan).unwrap();
        let server = case.server(&plan).unwrap();
        let text = format!("{client:?}{server:?}");
        assert!(
            text.len() < stored(|to| client.write_secret_key(to)).len() && !text.contains("123456")
        );
    }
}
