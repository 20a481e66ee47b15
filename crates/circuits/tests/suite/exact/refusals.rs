//! What cannot be bootstrapped is an error that names the condition.

use cipherblas_circuits::exact::{Bootstrapper, Extraction, Settings};
use cipherblas_rlwe::Security;
use cipherblas_rlwe::slots::{Engine, Params};
use cipherblas_rlwe_matmul::diagonal::{KeyStrategy, Options, Split};

use super::fixture::{Fixture, assert_refused, small_engine};

#[test]
fn parameters_that_cannot_bootstrap_are_refused() {
    let thin = Settings::thin();
    let engine = |chain: &[u32], special: &[u32]| {
        Engine::bfv(Params::insecure(64, chain, special).unwrap(), 127).unwrap()
    };
    let ckks = Engine::ckks(Params::insecure(64, &[50; 8], &[50]).unwrap(), 1e12).unwrap();
    let secure = Params::new(16384, &[50; 7], &[50], Security::Bits128).unwrap();
    for (engine, settings, part) in [
        (ckks, thin, "the engine is for CKKS"),
        (
            small_engine(64, 8, 127).unchecked(),
            thin,
            "an engine that checks",
        ),
        (engine(&[50; 8], &[]), thin, "needs a special prime"),
        (engine(&[50], &[50]), thin, "chain of 50 bits does not hold"),
        (
            engine(&[50; 4], &[50]),
            thin,
            "chain of 200 bits does not hold",
        ),
        (
            engine(&[20, 50, 50, 50, 50, 50], &[50]),
            thin,
            "lowest prime is too narrow",
        ),
        (
            Engine::bfv(secure, 127).unwrap(),
            thin,
            "sparse secret would have 100 bits",
        ),
        (small_engine(4096, 8, 65537), thin, "gives 4096 slots"),
        (
            small_engine(4096, 8, 3),
            Settings::packed(),
            "slots of 2048 coordinates",
        ),
        (
            small_engine(64, 8, 5119u64.pow(4)),
            thin,
            "5119^5 does not lie",
        ),
        (
            small_engine(64, 8, 5119),
            thin.extraction(Extraction::Lifting),
            "degree 5119",
        ),
    ] {
        assert_refused(Bootstrapper::new(&engine, &settings), part);
    }
}

#[test]
fn inputs_that_could_go_wrong_are_refused_before_any_work() {
    let [mut f, mut neighbour] =
        [1, 2].map(|seed| Fixture::new(small_engine(64, 8, 31), &Settings::thin(), seed));
    let minimal = Settings::thin().maps(Options::paper(Split::Root, KeyStrategy::Minimal));
    let few_keys = Fixture::new(f.engine.clone(), &minimal, 1).keys;
    let mut stranger = Fixture::new(small_engine(64, 8, 127), &Settings::thin(), 1);
    let (_, thin) = f.thin_sample();
    for (input, part) in [
        (f.packed_sample().1, "thin slots are needed"),
        (thin.clone().unchecked(), "unchecked"),
        (thin.multiply(&thin).unwrap(), "relinearise it first"),
        (neighbour.thin_sample().1, "wrong key"),
        (stranger.thin_sample().1, "other parameters"),
    ] {
        assert_refused(f.bootstrapper.bootstrap(&input, &f.keys), part);
    }
    assert_eq!(f.keys.evaluation().switches(), 0);
    assert_refused(f.bootstrapper.bootstrap(&thin, &few_keys), "no key for");
    assert_eq!(few_keys.evaluation().switches(), 0);
    assert_refused(
        f.bootstrapper.keys(&stranger.key, &mut f.entropy),
        "other parameters",
    );
}

#[test]
fn secure_parameters_are_found_or_refused() {
    let engine = Settings::thin().engine(5119, 2).unwrap();
    assert_eq!(engine.params().degree(), 32768);
    assert_eq!(engine.params().security(), Some(Security::Bits128));
    assert_refused(Settings::thin().engine(5119, 100), "there is room for");
    assert_refused(Settings::thin().engine(65537, 2), "32768 slots");
    assert_refused(Settings::thin().engine(256, 2), "odd prime");
}
