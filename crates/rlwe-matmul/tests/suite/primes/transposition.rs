use cipherblas_rlwe::Progress;
use cipherblas_rlwe::ndarray::s;
use cipherblas_rlwe::slots::{Hypercube, KeyList};
use cipherblas_rlwe_matmul::blas::primes::{Placement, Transposition};

use super::harness::{FRESH, Owner, assert_refused, assert_variance, reals};

const DEGREE: usize = 256;

#[test]
fn every_kind_of_key_transposes_with_the_estimated_noise() {
    let scale = 2f64.powi(40);
    for (transposition, chain, special, least_share) in [
        (Transposition::Steps(1), &[25, 25][..], 35, 0.6),
        (Transposition::Steps(1), &[25, 25], 25, 0.5),
        (Transposition::Steps(2), &[25, 25], 35, 0.6),
        (Transposition::Steps(8), &[45], 50, 0.3),
        (Transposition::Lightweight, &[25, 25, 25], 25, 0.1),
    ] {
        let owner = Owner::new(DEGREE, chain, &[special]);
        let values = reals(1, [DEGREE; 2]);
        let keys = owner.keys(transposition.keys(owner.engine.hypercube()));
        let mut rows = Vec::from_iter(owner.encrypt(Placement::row(DEGREE), &values, scale));
        if transposition == Transposition::Lightweight {
            assert_refused(
                transposition.apply(rows.clone(), &keys, &Progress::new()),
                "one level below",
            );
            rows = rows
                .iter()
                .map(|row| row.switch_modulus().unwrap())
                .collect();
        }
        let columns = transposition.apply(rows, &keys, &Progress::new()).unwrap();
        let estimate = transposition.variance(&owner.model()) + FRESH;
        assert_variance(
            owner.columns(&columns) - values,
            scale,
            estimate,
            least_share,
        );
        if transposition == Transposition::Steps(1) {
            assert_eq!(keys.switches(), DEGREE - 1);
        }
    }
}

#[test]
fn missing_lines_are_zero_on_any_number_of_threads() {
    for (degree, threads) in [(16, 1), (16, 3), (64, 3)] {
        let owner = Owner::new(degree, &[45], &[50]);
        let values = reals(1, [5, degree]);
        let steps = Transposition::Steps(2);
        let keys = owner.keys(steps.keys(owner.engine.hypercube()));
        let progress = Progress::new();
        let rows = Vec::from_iter(owner.encrypt(Placement::row(degree), &values, 1e9));
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let mut errors = owner.columns(
            &pool
                .install(|| steps.apply(rows, &keys, &progress))
                .unwrap(),
        );
        errors.slice_mut(s![..5, ..]).scaled_add(-1.0, &values);
        assert!(errors.iter().all(|error| error.abs() < 1e-6) && progress.fraction() == 1.0);
    }
}

#[test]
fn key_counts_at_a_real_degree() {
    let count = |transposition: Transposition| {
        transposition
            .automorphisms(Hypercube::ckks(4096).unwrap())
            .len()
    };
    assert_eq!(
        [1, 2, 3, 12].map(Transposition::Steps).map(count),
        [4095, 126, 45, 12]
    );
    assert_eq!(count(Transposition::Lightweight), 2);
}

#[test]
fn bad_lines_and_missing_keys_are_refused_before_any_work() {
    let owner = Owner::new(16, &[45], &[50]);
    let steps = Transposition::Steps(2);
    let progress = Progress::new();
    let rows = |count, scale| {
        Vec::from_iter(owner.encrypt(Placement::row(16), &reals(1, [count, 3]), scale))
    };
    let keys = owner.keys(steps.keys(owner.engine.hypercube()));
    let few = owner.keys(KeyList::new([owner.engine.hypercube().shift(1)]));
    assert_refused(steps.apply(rows(2, 1e6), &few, &progress), "no key for");
    assert_eq!(few.switches(), 0);
    assert_refused(steps.apply(rows(17, 1e6), &keys, &progress), "17 lines");
    assert_refused(steps.apply(Vec::new(), &keys, &progress), "empty");
    assert_refused(
        steps.apply([rows(1, 1e6), rows(1, 1e7)].concat(), &keys, &progress),
        "scales",
    );
}
