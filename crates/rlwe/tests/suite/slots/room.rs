//! Mistakes that are made by hand. Each must give the right number or a refusal.

use std::fmt::Debug;

use cipherblas_rlwe::slots::{
    Ciphertext, Complex64, Engine, EvaluationKeys, Format, KeyList, Needs, Params, PublicKey,
    SecretKey,
};
use cipherblas_rlwe::{Entropy, Error, Result, Security};
use proptest::prelude::*;

struct Owner {
    engine: Engine,
    key: SecretKey,
    keys: EvaluationKeys,
}

fn entropy() -> Entropy {
    Entropy::from_os().unwrap()
}

impl Owner {
    fn new(engine: Engine) -> Self {
        let key = SecretKey::generate(&engine, &mut entropy());
        let list = KeyList::new(engine.hypercube().rotation_keys(1)).with_relinearisation();
        let keys = key.evaluation_keys(&list, &mut entropy()).unwrap();
        Self { engine, key, keys }
    }

    /// Integers under BFV.
    fn encode(&self, values: &[f64]) -> Result<cipherblas_rlwe::slots::Plaintext> {
        match self.engine.plain_modulus() {
            Some(_) => self
                .engine
                .encode(&Vec::from_iter(values.iter().map(|&value| value as i64))),
            None => self.engine.encode(values),
        }
    }

    fn encrypt(&self, values: &[f64]) -> Result<Ciphertext> {
        self.key.encrypt(&self.encode(values)?, &mut entropy())
    }

    fn square(&self, x: &Ciphertext) -> Result<Ciphertext> {
        let square = x.multiply(x)?.relinearise(&self.keys)?;
        if self.engine.plain_modulus().is_some() {
            Ok(square)
        } else {
            square.rescale()
        }
    }

    fn decrypt(&self, x: &Ciphertext) -> Result<Vec<f64>> {
        let plain = self.key.decrypt(x)?;
        match self.engine.plain_modulus() {
            Some(_) => Ok(plain
                .decode::<i64>()?
                .into_iter()
                .map(|value| value as f64)
                .collect()),
            None => plain.decode(),
        }
    }

    #[track_caller]
    fn assert_holds(&self, x: &Ciphertext, want: &[f64], tolerance: f64) {
        assert!(x.error_bound() <= tolerance, "{}", x.error_bound());
        assert_within(&self.decrypt(x).unwrap(), want, x.error_bound());
    }
}

#[track_caller]
fn assert_within(got: &[f64], want: &[f64], bound: f64) {
    for (got, want) in got.iter().zip(want) {
        assert!(
            (got - want).abs() <= bound,
            "{got} is not {want} within {bound}"
        );
    }
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

fn by_hand(special: u32) -> Engine {
    Engine::ckks(
        Params::new(8192, &[50, 40], &[special], Security::Bits128).unwrap(),
        2f64.powi(40),
    )
    .unwrap()
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_square_that_would_wrap_is_refused_with_parameters_that_serve() {
    let all = [23.0; 4096];
    assert_refused(
        Owner::new(by_hand(50)).encrypt(&all),
        &["limit of 4", "with_limit"],
    );
    for limit in [23.0, 2000.0] {
        let owner = Owner::new(by_hand(50).with_limit(limit).unwrap());
        let remedy = format!(
            "Needs::reals(1, {limit:?}, tolerance).largest({:?})",
            limit * limit
        );
        assert_refused(
            owner.square(&owner.encrypt(&all).unwrap()),
            &["out of room", "5.120e2", "more bits", &remedy],
        );

        let owner =
            Owner::new(Engine::new(Needs::reals(1, limit, 1e-3).largest(limit * limit)).unwrap());
        let square = owner
            .square(&owner.encrypt(&[limit, 2.0, 3.0]).unwrap())
            .unwrap();
        owner.assert_holds(&square, &[limit * limit, 4.0, 9.0], 1e-3);
    }
}

#[test]
fn noise_that_would_drown_the_values_is_refused() {
    let owner = Owner::new(by_hand(50));
    assert_refused(
        owner.encrypt(&[1.5]).unwrap().rescale(),
        &["too much noise", "only after a product"],
    );
    assert_refused(
        owner.engine.encode_at(&[1.5], 1.0),
        &["too much noise", "scale of 2^0"],
    );
    assert_refused(
        Engine::ckks(owner.engine.params().clone(), 1.0),
        &["too much noise"],
    );
    assert_refused(
        Engine::ckks(owner.engine.params().clone(), 2f64.powi(95)),
        &["out of room"],
    );

    let narrow = Owner::new(by_hand(20));
    assert_refused(
        narrow
            .encrypt(&[1.5, -2.0])
            .unwrap()
            .rotate(1, &narrow.keys),
        &["special primes lack"],
    );

    let exact = Owner::new(
        Engine::bfv(
            Params::new(4096, &[33, 33], &[40], Security::Bits128).unwrap(),
            65537,
        )
        .unwrap()
        .with_limit(2.0)
        .unwrap(),
    );
    let square = exact
        .square(&exact.encrypt(&[1.0, -1.0, 2.0]).unwrap())
        .unwrap();
    exact.assert_holds(&square, &[1.0, 1.0, 4.0], 0.0);
    assert_refused(
        exact.square(&square),
        &["too much noise", "Needs::integers(2, 2).largest(16.0)"],
    );
    let deeper = Owner::new(Engine::new(Needs::integers(2, 2).largest(16.0)).unwrap());
    let fourth = deeper
        .square(
            &deeper
                .square(&deeper.encrypt(&[1.0, -1.0, 2.0]).unwrap())
                .unwrap(),
        )
        .unwrap();
    deeper.assert_holds(&fourth, &[1.0, 1.0, 16.0], 0.0);
}

#[test]
fn integers_wrap_around_only_on_request() {
    let engine = Engine::bfv(
        Params::new(4096, &[36, 36], &[33], Security::Bits128).unwrap(),
        65537,
    )
    .unwrap();
    let owner = Owner::new(engine.with_limit(200.0).unwrap());
    assert_refused(
        owner.square(&owner.encrypt(&[200.0]).unwrap()),
        &["out of room", "plaintext modulus"],
    );
    let owner = Owner::new(engine.wrapping().unwrap());
    owner.assert_holds(
        &owner.square(&owner.encrypt(&[200.0]).unwrap()).unwrap(),
        &[40000.0 - 65537.0],
        0.0,
    );
}

#[test]
fn terms_of_other_levels_and_scales_are_brought_together() {
    for engine in [
        by_hand(50),
        Engine::new(Needs::reals(1, 4.0, 1e-8)).unwrap(),
    ] {
        let owner = Owner::new(engine);
        let x = owner.encrypt(&[1.5, -4.0]).unwrap();
        let one = owner.encode(&[1.0, 1.0]).unwrap();
        for square in [x.multiply(&x).unwrap(), owner.square(&x).unwrap()] {
            owner.assert_holds(&square.add_plain(&one).unwrap(), &[3.25, 17.0], 0.1);
            owner.assert_holds(&square.add_constant(1.0).unwrap(), &[3.25, 17.0, 1.0], 0.1);
            owner.assert_holds(&x.subtract(&square).unwrap(), &[-0.75, -20.0], 0.1);
        }
    }
}

#[test]
fn decrypting_adds_fresh_noise_unless_the_result_is_private() {
    let owner = Owner::new(by_hand(50));
    let x = owner.encrypt(&[1.5]).unwrap();
    assert!(x.error_bound() > 1e3 * x.private_error_bound());
    let private = || {
        owner
            .key
            .decrypt_private(&x)
            .unwrap()
            .decode::<f64>()
            .unwrap()
    };
    assert_eq!(private(), private());
    assert_within(&private(), &[1.5, 0.0], x.private_error_bound());
    let shown = owner.decrypt(&x).unwrap();
    let blur = shown
        .iter()
        .zip(private())
        .map(|(shown, private)| (shown - private).abs())
        .fold(0.0, f64::max);
    assert!(blur > 0.2 * x.error_bound() && blur < x.error_bound());

    assert_refused(
        owner.key.decrypt(&x.clone().with_tolerance(1e-6).unwrap()),
        &["tolerance of 1.0e-6", "decrypt_private"],
    );
    assert_refused(owner.key.decrypt(&x.unchecked()), &["decrypt_unchecked"]);
    let full = Owner::new(
        Engine::ckks(
            Params::new(4096, &[36, 36], &[34], Security::Bits128).unwrap(),
            2f64.powi(50),
        )
        .unwrap(),
    );
    assert_refused(
        full.decrypt(&full.encrypt(&[1.0]).unwrap()),
        &["one bit below", "decrypt_private"],
    );
}

#[test]
fn files_carry_all_that_a_reader_needs_and_replies_are_protected() {
    for needs in [Needs::reals(1, 10.0, 1e-4), Needs::integers(1, 10)] {
        let client = Owner::new(Engine::new(needs).unwrap());
        let engine = Engine::read_from(&written(|file| client.engine.write_to(file))[..]).unwrap();
        let public = client.key.public_key(&mut entropy()).unwrap();
        let public =
            PublicKey::read_from(&engine, &written(|file| public.write_to(file))[..]).unwrap();
        let keys =
            EvaluationKeys::read_from(&engine, &written(|file| client.keys.write_to(file))[..])
                .unwrap();
        let request = written(|file| client.encrypt(&[3.0, -10.0]).unwrap().write_to(file));
        let x = Ciphertext::read_from(&engine, &request[..]).unwrap();

        let y = x
            .multiply(&x.rotate(1, &keys).unwrap())
            .unwrap()
            .relinearise(&keys)
            .unwrap();
        assert_refused(y.write_to(Vec::new()), &["write_reply_to"]);
        assert_refused(y.to_bytes(Format::Whole), &["write_reply_to"]);
        let key =
            SecretKey::read_from(&engine, &written(|file| client.key.write_to(file))[..]).unwrap();
        let restored = Owner { key, ..client };
        let read = |file: Vec<u8>| Ciphertext::read_from(&engine, &file[..]).unwrap();
        restored.assert_holds(
            &read(written(|file| y.write_reply_to(&public, file))),
            &[-30.0, 0.0],
            1e-4,
        );

        // Times zero, a bare result has the mask 0.
        let zero = x.multiply_constant(0.0).unwrap();
        let zero_bytes = |file| {
            read(file)
                .unchecked()
                .to_bytes(Format::Whole)
                .unwrap()
                .iter()
                .filter(|&&byte| byte == 0)
                .count()
        };
        let bare = zero_bytes(written(|file| zero.write_unprotected_to(file)));
        assert!(zero_bytes(written(|file| zero.write_reply_to(&public, file))) < bare / 50);

        for at in (0..request.len()).step_by(request.len() / 37) {
            let mut flipped = request.clone();
            flipped[at] ^= 1;
            assert!(matches!(
                Ciphertext::read_from(&engine, &flipped[..]),
                Err(Error::Damaged(_))
            ));
            assert!(matches!(
                Ciphertext::read_from(&engine, &request[..at]),
                Err(Error::Damaged(_))
            ));
        }
        assert_refused(Owner::new(engine.clone()).decrypt(&x), &["wrong key"]);
        assert_refused(x.rotate(2, &keys), &["no key for rotation by 2"]);
        assert_refused(
            Ciphertext::read_from(&by_hand(50), &request[..]),
            &["other parameters"],
        );
        assert_refused(
            PublicKey::read_from(&engine, &request[..]),
            &["this is a ciphertext of slots"],
        );
    }
}

#[test]
fn raw_bytes_open_with_facts_that_the_caller_states() {
    let owner = Owner::new(by_hand(50));
    let x = owner.encrypt(&[1.5]).unwrap();
    let bytes = x.to_bytes(Format::Seeded).unwrap();
    let raw = Ciphertext::from_bytes_unchecked(
        &owner.engine,
        x.key(),
        1,
        x.scale(),
        Format::Seeded,
        &bytes,
    )
    .unwrap();
    assert_refused(owner.decrypt(&raw), &["with_facts_unchecked"]);
    let stated = raw
        .with_facts_unchecked(2.0, 0.0)
        .unwrap()
        .with_tolerance(1.0)
        .unwrap();
    owner.assert_holds(&stated, &[1.5], 1.0);
}

#[test]
fn needs_are_met_at_the_edge_of_the_limit_or_refused() {
    for (depth, limit, tolerance) in [
        (0, 1e6, 1e-3),
        (2, 3.0, 1e-4),
        (3, 1.0, 1e-6),
        (1, 1e-6, 1e-15),
    ] {
        let owner = Owner::new(Engine::new(Needs::reals(depth, limit, tolerance)).unwrap());
        let public = owner.key.public_key(&mut entropy()).unwrap();
        let mut want = vec![-limit; owner.engine.hypercube().slots()];
        let mut x = public
            .encrypt(&owner.encode(&want).unwrap(), &mut entropy())
            .unwrap();
        for _ in 0..depth {
            x = owner.square(&x.rotate(1, &owner.keys).unwrap()).unwrap();
            want.iter_mut().for_each(|value| *value *= *value);
        }
        let reply = written(|file| x.write_reply_to(&public, file));
        owner.assert_holds(
            &Ciphertext::read_from(&owner.engine, &reply[..]).unwrap(),
            &want,
            tolerance,
        );
    }
    assert_refused(
        Engine::new(Needs::reals(4, 100.0, 1e-3)),
        &["can be met", "Needs::largest"],
    );
    assert_refused(
        Engine::new(Needs::reals(usize::MAX, 1.0, 1e-3)),
        &["lower the depth"],
    );
    assert_refused(Engine::new(Needs::integers(3, 1000)), &["2^49"]);
    assert_refused(Engine::new(Needs::reals(1, f64::NAN, 1e-3)), &["NaN"]);
}

/// One random operation on two earlier values. Real parts and integers are tracked beside the ciphertexts.
fn step(
    owner: &Owner,
    rng: &mut fastrand::Rng,
    pool: &[(Ciphertext, Vec<f64>)],
) -> Result<(Ciphertext, Vec<f64>)> {
    let [(x, own), (y, other)] =
        [(); 2].map(|()| &pool[rng.usize(pool.len().saturating_sub(3)..pool.len())]);
    let zip = |other: &[f64], each: fn(f64, f64) -> f64| {
        Vec::from_iter(own.iter().zip(other).map(|(&a, &b)| each(a, b)))
    };
    let first = &pool[0].1;
    let constant = if owner.engine.plain_modulus().is_some() {
        f64::from(rng.i8(..))
    } else {
        (rng.f64() - 0.5) * 10f64.powi(rng.i32(-3..3))
    };
    let constants = vec![constant; own.len()];
    let row = owner.engine.hypercube().row_len();
    Ok(match rng.u8(..11) {
        0 => (x.add(y)?, zip(other, |a, b| a + b)),
        1 => (x.subtract(y)?, zip(other, |a, b| a - b)),
        2 => (
            x.multiply(y)?.relinearise(&owner.keys)?,
            zip(other, |a, b| a * b),
        ),
        3 => (owner.square(x)?, zip(own, |a, b| a * b)),
        4 => (
            x.multiply_plain(&owner.encode(first)?)?,
            zip(first, |a, b| a * b),
        ),
        5 => (
            x.add_plain(&owner.encode(first)?)?,
            zip(first, |a, b| a + b),
        ),
        6 => (
            x.multiply_constant(constant)?,
            zip(&constants, |a, b| a * b),
        ),
        7 => (x.add_constant(constant)?, zip(&constants, |a, b| a + b)),
        8 => (
            x.rotate(1, &owner.keys)?,
            (0..own.len())
                .map(|at| own[at / row * row + (at + 1) % row])
                .collect(),
        ),
        9 => (x.rescale()?, own.clone()),
        _ => (x.switch_modulus()?, own.clone()),
    })
}

proptest! {
    #[test]
    fn property_any_chain_on_any_parameters_is_refused_or_right(seed: u64, is_exact: bool, is_extreme: bool) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let degree = 1 << rng.u32(5..10);
        let chain = Vec::from_iter((0..rng.usize(1..6)).map(|_| rng.u32(24..=50)));
        let params = Params::insecure(degree, &chain, &[rng.u32(24..=50)]).unwrap();
        let engine = if is_exact { Engine::bfv(params, 786_433) } else { Engine::ckks(params, 2f64.powi(rng.i32(15..50))) };
        let limit = if is_exact { f64::from(rng.u8(1..40)) } else { 10f64.powf(rng.f64() * 4.0 - 2.0) };
        let Ok(engine) = engine.and_then(|engine| engine.with_limit(limit)) else { return Ok(()) };
        let owner = Owner::new(engine);
        let public = owner.key.public_key(&mut entropy()).unwrap();

        let mut pool = Vec::new();
        for _ in 0..2 {
            let mut draw = |_| if is_extreme { limit } else { limit * (2.0 * rng.f64() - 1.0) };
            let values = Vec::from_iter((0..owner.engine.hypercube().slots()).map(|at| if is_exact { draw(at).trunc() } else { draw(at) }));
            pool.push((owner.encrypt(&values).unwrap(), values));
        }
        for _ in 0..30 {
            let (x, want) = match step(&owner, &mut rng, &pool) {
                Ok(result) => result,
                Err(refusal) => {
                    prop_assert!(matches!(refusal, Error::Limit(_) | Error::OutOfBounds(_)), "{refusal}");
                    continue;
                }
            };
            prop_assert!(want.iter().all(|value| value.abs() <= x.bound() * (1.0 + 1e-9)) && x.bits_left() > 0.0);
            if is_exact {
                assert_within(&owner.decrypt(&x).unwrap(), &want, 0.0);
            } else {
                let got: Vec<Complex64> = owner.key.decrypt_private(&x.clone().with_tolerance(1e100).unwrap()).unwrap().decode().unwrap();
                assert_within(&Vec::from_iter(got.iter().map(|slot| slot.re)), &want, x.private_error_bound());
            }
            let mut file = Vec::new();
            if x.write_reply_to(&public, &mut file).is_ok() {
                let reply = Ciphertext::read_from(&owner.engine, &file[..]).unwrap();
                owner.decrypt(&reply).iter().for_each(|got| assert_within(got, &want, reply.error_bound()));
            }
            pool.push((x, want));
        }
    }
}
