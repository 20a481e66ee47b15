//! Digit extraction, against rounded division.

use cipherblas_circuits::exact::{DigitRemoval, Extraction};
use cipherblas_rlwe::Entropy;
use cipherblas_rlwe::slots::{Engine, KeyList, SecretKey};

use super::fixture::{assert_noise_is_bounded, assert_refused, centred, small_engine};

/// Checks that `removal` divides each of the `values` by `divisor` and rounds. Gives the products that one run takes.
fn check(engine: &Engine, removal: &DigitRemoval, divisor: u64, values: &[i64]) -> usize {
    let mut entropy = Entropy::insecure_from_seed(1);
    let key = SecretKey::generate(engine, &mut entropy);
    let list = KeyList::default().with_relinearisation();
    let keys = key.evaluation_keys(&list, &mut entropy).unwrap();
    let output_key = key.for_engine(&removal.output_engine().unwrap()).unwrap();
    let modulus = engine.plain_modulus().unwrap() / divisor;
    let batches = values.chunks(engine.hypercube().slots());
    let runs = batches.len();
    for batch in batches {
        let plain = engine.encode_thin(batch).unwrap();
        let secret = key.encrypt(&plain, &mut entropy).unwrap();
        let output = removal.apply(&secret, &keys).unwrap();
        assert_noise_is_bounded(&output_key, &output);
        let got = output_key.decrypt(&output).unwrap().decode_thin().unwrap();
        for (&x, got) in batch.iter().zip(got) {
            let quotient = (x as f64 / divisor as f64).round();
            assert_eq!(got, centred(quotient as i128, modulus), "{x}: {removal:?}");
        }
    }
    keys.switches() / runs
}

#[test]
fn both_methods_round_every_residue() {
    for (prime, exponent) in [(3u64, 4), (5, 3), (7, 3), (17, 2)] {
        let modulus = prime.pow(exponent);
        let engine = small_engine(16, 6, modulus);
        let largest = modulus as i64 / 2;
        let values = Vec::from_iter(-largest..=largest);
        for digits in 1..exponent {
            for method in [Extraction::Lifting, Extraction::LowestDigit] {
                let removal = DigitRemoval::new(&engine, digits, method).unwrap();
                check(&engine, &removal, prime.pow(digits), &values);
            }
        }
    }
}

#[test]
fn chen_and_hans_method_leaves_more_of_the_chain() {
    let engine = small_engine(64, 16, 31u64.pow(4));
    let mut entropy = Entropy::insecure_from_seed(1);
    let key = SecretKey::generate(&engine, &mut entropy);
    let list = KeyList::default().with_relinearisation();
    let keys = key.evaluation_keys(&list, &mut entropy).unwrap();
    let plain = engine.encode_thin(&[400_000, -16]).unwrap();
    let secret = key.encrypt(&plain, &mut entropy).unwrap();
    let [lifted, direct] = [Extraction::Lifting, Extraction::LowestDigit].map(|method| {
        let removal = DigitRemoval::new(&engine, 1, method).unwrap();
        let output = removal.apply(&secret, &keys).unwrap();
        let plain = key.for_engine(output.engine()).unwrap().decrypt(&output);
        assert_eq!(plain.unwrap().decode_thin().unwrap()[..2], [12903, -1]);
        output.bits_left()
    });
    // The depths are 15 and 7, and a product takes about 30 bits.
    assert!(direct > lifted + 200.0);
}

#[test]
fn the_short_polynomial_serves_every_small_remainder() {
    for (prime, exponent, products) in [(257u64, 2, 15), (5119, 2, 15), (127, 3, 18)] {
        let modulus = prime.pow(exponent);
        let engine = small_engine(64, 8, modulus);
        let largest = (modulus / prime / 2) as i64;
        let multiples = [-largest, -1, 0, 2, largest].map(|quotient| quotient * prime as i64);
        let near = |multiple: i64| multiple - 15..=multiple + 15;
        let values = Vec::from_iter(multiples.into_iter().flat_map(near));
        let removal =
            DigitRemoval::of_small_remainder(&engine, 1, Extraction::Shortest, Some(15)).unwrap();
        assert_eq!(check(&engine, &removal, prime, &values), products);
    }
}

#[test]
fn what_cannot_be_extracted_is_refused() {
    let engine = small_engine(16, 2, 7u64.pow(6));
    let new = |engine: &Engine, digits| DigitRemoval::new(engine, digits, Extraction::Shortest);
    assert_refused(new(&engine, 0), "remove at least one");
    assert_refused(new(&engine, 6), "keep at least one");
    assert_refused(new(&small_engine(16, 2, 5119 * 5119), 1), "degree 5119");

    let mut entropy = Entropy::insecure_from_seed(1);
    let key = SecretKey::generate(&engine, &mut entropy);
    let [none, keys] = [
        KeyList::default(),
        KeyList::default().with_relinearisation(),
    ]
    .map(|list| key.evaluation_keys(&list, &mut entropy).unwrap());
    let [thin, full] = [engine.encode_thin(&[1]), engine.encode(&[1i64, 2])]
        .map(|plain| key.encrypt(&plain.unwrap(), &mut entropy).unwrap());
    let removal = new(&engine, 1).unwrap();
    assert_refused(removal.apply(&thin, &none), "no key for relinearisation");
    assert_refused(removal.apply(&full, &keys), "thin slots are needed");
    assert_refused(removal.apply(&thin, &keys), "too much noise");
    assert_eq!(keys.switches(), 0);
}
