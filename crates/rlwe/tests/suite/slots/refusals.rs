//! What cannot be computed rightly is an error that names the cause.

use cipherblas_rlwe::slots::{Ciphertext, Engine, EvaluationKeys, Format, KeyList, Params};
use cipherblas_rlwe::{Result, Security};

use super::plain::{Fixture, KINDS};

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, part: &str) {
    let message = result
        .map(drop)
        .expect_err("this must be refused")
        .to_string();
    assert!(message.contains(part), "{message}");
}

#[test]
fn parameters_are_checked() {
    let new = |degree, chain: &[u32], special: &[u32]| {
        Params::new(degree, chain, special, Security::Bits128)
    };
    assert_eq!(new(4096, &[36, 30], &[40]).unwrap().log_q(), 106);
    assert_refused(
        new(4096, &[36, 30], &[41]),
        "107-bit modulus does not give 128-bit",
    );
    assert_refused(new(16, &[20], &[]), "does not give 128-bit");
    assert_refused(new(8192, &[51], &[]), "widths end at 50");
    assert_refused(new(8192, &[14], &[]), "too few primes");
    assert_refused(new(8192, &[], &[40]), "at least one prime");
    assert_refused(new(5000, &[40], &[]), "power of two");
    for chain in [[65537, 65537], [65537, 16385], [65537, 12289]] {
        assert_refused(
            Params::with_primes(8192, &chain, &[], Security::Bits128),
            "given twice, or is not a prime",
        );
    }
    let params = || new(8192, &[40], &[]).unwrap();
    assert_refused(Engine::bfv_unchecked(params(), 256), "odd prime");
    for plain_modulus in [0, 1, 15, 15 * 15, 257 * 263, 3u64.pow(32), u64::MAX] {
        assert_refused(
            Engine::bfv_unchecked(params(), plain_modulus),
            "or a power of one",
        );
    }
    assert_refused(
        Engine::bfv_unchecked(params(), params().chain()[0]),
        "below the ciphertext modulus",
    );
    assert_refused(Engine::ckks_unchecked(params(), f64::NAN), "positive");
}

#[test]
fn missing_keys_and_levels_are_named() {
    for kind in &KINDS[..2] {
        let mut f = Fixture::small(*kind, &[50], 1);
        let keys = f.keys(&KeyList::new([f.engine.hypercube().shift(1)]));
        let (_, x) = f.sample();
        assert_refused(x.rotate(3, &keys), "no key for rotation by 3");
        assert_refused(x.conjugate(&keys), "no key for conjugation");
        let square = x.multiply(&x).unwrap();
        assert_refused(square.relinearise(&keys), "no key for relinearisation");
        assert_refused(square.rotate(1, &keys), "relinearise it first");
        assert_refused(square.multiply(&x), "relinearise it first");

        let lowest = (0..3).fold(x.clone(), |x, _| x.switch_modulus().unwrap());
        assert_refused(lowest.rescale(), "no level is left to rescale");
        assert_refused(lowest.switch_modulus(), "no level is left");
        assert_refused(x.add(&lowest), "levels 3 and 0");
        assert_refused(x.multiply(&lowest), "levels 3 and 0");

        let mut keyless = Fixture::small(*kind, &[], 1);
        let list = KeyList::default().with_relinearisation();
        assert_refused(
            keyless.key.evaluation_keys(&list, &mut keyless.entropy),
            "special prime",
        );
    }
}

#[test]
fn scales_are_tracked() {
    let mut f = Fixture::small(KINDS[0], &[50], 1);
    let (_, x) = f.sample();
    assert_refused(x.multiply(&x).unwrap().add(&x), "scales");
    assert_refused(
        x.add_plain(&f.engine.encode_at(&[1.0], 1e9).unwrap()),
        "scales",
    );
    let lowest = (0..3).fold(x, |x, _| x.switch_modulus().unwrap());
    assert_refused(lowest.multiply(&lowest), "out of levels");
    assert_refused(
        lowest.add_plain(&f.engine.encode(&[1e6]).unwrap()),
        "does not fit the modulus",
    );
}

#[test]
fn strangers_do_not_mix() {
    let [mut own, mut neighbour] = [1, 2].map(|seed| Fixture::small(KINDS[1], &[50], seed));
    let mut other_prime = Fixture::small(KINDS[2], &[50], 1);
    let x = own.sample().1;
    let theirs = neighbour.keys(&KeyList::default());
    assert_refused(x.add(&neighbour.sample().1), "wrong key");
    assert_refused(neighbour.key.decrypt_unchecked(&x), "wrong key");
    assert_refused(x.rotate(0, &theirs), "wrong key");
    assert_refused(x.add(&other_prime.sample().1), "other parameters");
    assert_refused(
        x.multiply_plain(&other_prime.engine.encode(&[1i64]).unwrap()),
        "other parameters",
    );
}

#[test]
fn values_and_bytes_are_checked() {
    let [mut ckks, bfv] = [0, 1].map(|kind| Fixture::small(KINDS[kind], &[50], 1));
    assert_refused(ckks.engine.encode(&[1i64]), "i64 under BFV");
    assert_refused(ckks.engine.encode(&[0.0; 17]), "holds 16 values, not 17");
    assert_refused(ckks.engine.encode(&[f64::NAN]), "finite");
    assert_refused(ckks.engine.encode(&[1e305]), "too large");
    assert_refused(bfv.engine.encode(&[i64::MIN]), "below 97");
    assert_refused(
        bfv.engine.encode_coordinates(&[0.5; 16], 1.0),
        "only integers",
    );

    let x = ckks.sample().1;
    let engine = ckks.engine.clone();
    assert_refused(x.add(&x).unwrap().to_bytes(Format::Seeded), "fresh");
    assert_refused(x.to_bytes(Format::Shrunk([0, 97])), "1 to 96 bits");
    let ones = vec![0xff; x.to_bytes(Format::Whole).unwrap().len()];
    assert_refused(
        Format::Whole.check(engine.params(), 3, &ones),
        "not below its prime",
    );
    let load = |level, bytes| {
        Ciphertext::from_bytes_unchecked(&engine, x.key(), level, 1.0, Format::Whole, bytes)
    };
    assert_refused(load(3, &ones), "not below its prime");
    assert_refused(load(3, &ones[1..]), "bytes");
    assert_refused(load(4, &ones), "no level 4");
    let list = KeyList::default().with_relinearisation();
    assert_refused(
        EvaluationKeys::from_bytes_unchecked(&engine, x.key(), &list, &ones),
        "bytes",
    );
}
