//! Whole bootstraps in small rings.

use std::fs::File;

use cipherblas_circuits::exact::{Extraction, Settings};
use cipherblas_rlwe::Result;
use cipherblas_rlwe::slots::{Ciphertext, KeySet, Layout, SecretKey};
use cipherblas_rlwe_matmul::diagonal::{KeyStrategy, Options, Split};

use super::fixture::{Fixture, assert_noise_is_bounded, assert_refused, small_engine};

/// Degrees and plaintext moduli with every kind of hypercube, and with one to four digits to remove.
const KINDS: [(usize, u64); 10] = [
    (64, 257),      // d = 1, 32×2
    (64, 193),      // d = 2, 16×2, bad
    (64, 127),      // d = 2, 32
    (64, 31),       // d = 4, 16, bad
    (64, 97 * 97),  // d = 4, 8×2, bad
    (128, 47 * 47), // d = 16, 8, bad
    (64, 17),       // d = 8, 4×2, bad, two digits
    (32, 7 * 7),    // d = 8, 4, bad, two digits
    (16, 5),        // d = 8, 1×2, three digits
    (16, 3),        // d = 8, 2, bad, four digits
];

#[test]
fn thin_slots_stay_exact_in_every_hypercube() {
    for (seed, (degree, modulus)) in (0..).zip(KINDS) {
        Fixture::new(small_engine(degree, 11, modulus), &Settings::thin(), seed).check_thin(2);
    }
}

#[test]
fn packed_slots_stay_exact_in_every_hypercube() {
    for (seed, (degree, modulus)) in (0..).zip(KINDS) {
        Fixture::new(small_engine(degree, 12, modulus), &Settings::packed(), seed).check_packed(2);
    }
}

#[test]
fn ten_bootstraps_in_a_row_stay_exact() {
    Fixture::new(small_engine(256, 9, 769), &Settings::thin(), 1).check_thin(10);
}

#[test]
fn every_method_of_extraction_and_every_key_strategy_serves() {
    for (extraction, maps) in [
        (Extraction::Lifting, Options::plain_diagonal()),
        (
            Extraction::LowestDigit,
            Options::paper(Split::Root, KeyStrategy::Minimal),
        ),
        (
            Extraction::Shortest,
            Options::paper(Split::Flat, KeyStrategy::Full),
        ),
    ] {
        for modulus in [17, 79] {
            let fixture = |settings: Settings| {
                let settings = settings.extraction(extraction).maps(maps);
                Fixture::new(small_engine(64, 12, modulus), &settings, 1)
            };
            fixture(Settings::thin()).check_thin(1);
            fixture(Settings::packed()).check_packed(1);
        }
    }
}

#[test]
fn the_noisiest_input_that_is_taken_stays_exact_and_the_next_is_refused() {
    for settings in [Settings::thin(), Settings::packed()] {
        let mut f = Fixture::new(small_engine(64, 9, 127), &settings, 1);
        let (_, mut secret) = f.thin_sample();
        let needed = f.bootstrapper.bits_needed();
        while secret.bits_left() >= needed + 1.0 {
            secret = secret.add(&secret).unwrap();
        }
        let slots = |secret: &Ciphertext| f.key.decrypt(secret).unwrap().decode_thin().unwrap();
        let refreshed = f.bootstrap(&secret);
        assert_eq!(slots(&refreshed), slots(&secret));
        assert!(refreshed.bits_left() > needed + 20.0);

        let noisier = secret.multiply_constant(4.0).unwrap();
        let refusal = f.bootstrapper.bootstrap(&noisier, &f.keys);
        assert_refused(refusal, &format!("needs {needed} bits left"));
    }
}

#[test]
fn a_result_keeps_its_bound_and_its_checks() {
    let engine = small_engine(64, 9, 257).with_limit(10.0).unwrap();
    let mut f = Fixture::new(engine, &Settings::thin(), 1);
    let plain = f.engine.encode(&[10i64, -7]).unwrap();
    let x = f.key.encrypt(&plain, &mut f.entropy).unwrap();
    let square = f.bootstrap(&f.multiply(&x, &x));
    assert_eq!(square.bound(), 100.0);
    assert_refused(square.multiply(&x), "out of room");
    assert_refused(square.write_to(Vec::new()), "write_reply_to");

    let mut file = Vec::new();
    let public = f.key.public_key(&mut f.entropy).unwrap();
    square.write_reply_to(&public, &mut file).unwrap();
    let reply = Ciphertext::read_from(&f.engine, &file[..]).unwrap();
    let got = f.key.decrypt(&reply).unwrap().decode::<i64>().unwrap();
    assert_eq!(got[..3], [100, 49, 0]);
}

#[test]
fn a_result_is_refused_further_products_once_its_noise_is_too_large() {
    let mut f = Fixture::new(small_engine(64, 8, 127), &Settings::thin(), 1);
    let (_, secret) = f.thin_sample();
    let mut secret = f.bootstrap(&secret);
    while secret.multiply(&secret).is_ok() {
        secret = f.multiply(&secret, &secret);
    }
    assert_refused(secret.multiply(&secret), "too much noise");
    assert_noise_is_bounded(&f.key, &secret);
}

#[test]
fn a_packed_bootstrap_keeps_values_in_the_coefficients() {
    let mut f = Fixture::new(small_engine(64, 9, 31), &Settings::packed(), 1);
    let values = Vec::from_iter((0..64).map(|at| f64::from(at % 31 - 15)));
    let plain = f.engine.encode_coefficients(&values, 1.0).unwrap();
    let secret = f.key.encrypt(&plain, &mut f.entropy).unwrap();
    let output = f.bootstrap(&secret);
    assert_eq!(output.layout(), Some(&Layout::Coefficients));
    assert_eq!(f.key.decrypt(&output).unwrap().coefficients(), values);
}

#[test]
fn keys_survive_a_file_and_the_key_to_the_sparse_secret_has_two_primes() {
    let mut f = Fixture::new(small_engine(64, 8, 127), &Settings::thin(), 1);
    let mut file = Vec::new();
    f.keys.write_to(&mut file).unwrap();
    f.keys = f.bootstrapper.read_keys(&file[..]).unwrap();
    f.check_thin(1);
    assert!(f.bootstrapper.read_keys(&file[..file.len() - 1]).is_err());

    // A file opens only in an engine that has its primes.
    let bottom = f.engine.up_to_level(0).unwrap();
    assert_eq!(bottom.params().log_q(), 100);
    KeySet::read_from(&bottom, &file[..]).unwrap();
}

/// A secret and its keys for a thin bootstrap, in format version 2.
const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/v2/exact-keys");

#[test]
fn keys_of_version_2_still_bootstrap() -> Result<()> {
    let file = File::open(STORED)?;
    let mut f = Fixture::new(small_engine(64, 8, 127), &Settings::thin(), 1);
    f.key = SecretKey::read_from(&f.engine, &file)?;
    f.keys = f.bootstrapper.read_keys(&file)?;
    f.check_thin(2);
    Ok(())
}

#[test]
#[ignore = "it writes the files of a new format version"]
fn write_missing_files() -> Result<()> {
    let Ok(file) = File::create_new(STORED) else {
        return Ok(());
    };
    let f = Fixture::new(small_engine(64, 8, 127), &Settings::thin(), 2);
    f.key.write_to(&file)?;
    f.keys.write_to(&file)
}
