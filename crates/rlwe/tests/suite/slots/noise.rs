//! Each estimate bounds the worst measured noise, and is not far above it.

use cipherblas_rlwe::Security;
use cipherblas_rlwe::slots::noise::{Model, in_squares};
use cipherblas_rlwe::slots::{Ciphertext, Format, KeyList, Params};

use super::plain::Fixture;

const PRIME: u64 = 65537;

struct Bench {
    f: Fixture,
    model: Model,
    a: (Vec<f64>, Ciphertext),
    b: (Vec<f64>, Ciphertext),
}

fn benches() -> impl Iterator<Item = Bench> {
    // The second has digits of two primes, and a P so small that the keys' errors dominate.
    let shapes: [(&[u32], &[u32]); 2] = [(&[50, 45, 40], &[50]), (&[45, 45, 40], &[41, 41])];
    shapes.into_iter().flat_map(|(chain, special)| {
        [None, Some(PRIME)].map(|plain| {
            let params = Params::new(8192, chain, special, Security::Bits128).unwrap();
            let mut f = Fixture::new(params.clone(), plain, 7);
            Bench {
                model: Model::new(&params, 2),
                a: f.sample(),
                b: f.sample(),
                f,
            }
        })
    })
}

impl Bench {
    #[track_caller]
    fn assert_noise(&self, ciphertext: &Ciphertext, want: &[f64], deviation: f64, slack: f64) {
        let got = self
            .f
            .key
            .decrypt_unchecked(ciphertext)
            .unwrap()
            .coordinates();
        let error = got
            .iter()
            .zip(want)
            .map(|(got, want)| (got - want).abs())
            .fold(0.0, f64::max);
        let (measured, bound) = match self.f.engine.plain_modulus() {
            None => (error * ciphertext.scale(), self.model.slot_bound(deviation)),
            Some(_) => {
                assert_eq!(error, 0.0);
                (
                    self.f.key.measure_noise(ciphertext).unwrap(),
                    self.model.coefficient_bound(deviation),
                )
            }
        };
        assert!(
            measured <= bound && bound <= slack * measured,
            "{measured:e} against {bound:e}"
        );
    }

    /// The noise of a fresh ciphertext, and its largest slot times its scale.
    fn fresh_factor(&self, noise: f64) -> (f64, f64) {
        (noise, 2f64.sqrt() * self.f.engine.scale())
    }
}

#[test]
fn encryption_and_sums() {
    for mut bench in benches() {
        let plain = bench
            .f
            .engine
            .encode_coordinates(&bench.b.0, bench.f.engine.scale())
            .unwrap();
        let public = bench.f.key.public_key(&mut bench.f.entropy).unwrap();
        let by_public_key = public.encrypt(&plain, &mut bench.f.entropy).unwrap();
        let Bench {
            f,
            model,
            a: (a, secret_a),
            b: (b, secret_b),
        } = &bench;
        let fresh = model.secret_encryption();
        let sum = f.plus(a, 1.0, b);
        bench.assert_noise(secret_a, a, fresh, 4.0);
        bench.assert_noise(&by_public_key, b, model.public_encryption(), 30.0);
        bench.assert_noise(
            &secret_a.add(secret_b).unwrap(),
            &sum,
            in_squares([fresh, fresh]),
            4.0,
        );
        bench.assert_noise(
            &secret_a.add_plain(&plain).unwrap(),
            &sum,
            in_squares([fresh, model.encoding()]),
            4.0,
        );
    }
}

#[test]
fn key_switches_and_divisions() {
    for mut bench in benches() {
        let cube = bench.f.engine.hypercube();
        let keys = bench.f.keys(&KeyList::new([cube.shift(1), cube.shift(-1)]));
        let Bench {
            f,
            model,
            a: (a, secret),
            b: (b, _),
        } = &bench;
        let fresh = model.secret_encryption();
        let switch = model.key_switch();
        let there = secret
            .apply_hoisted(&[cube.shift(1), cube.shift(-1)], &keys)
            .unwrap();
        bench.assert_noise(
            &there[0].rotate(-1, &keys).unwrap(),
            a,
            in_squares([fresh, switch, switch]),
            30.0,
        );

        let prime = f.engine.params().chain()[2];
        let factor = f
            .engine
            .encode_coordinates(b, f.engine.factor_scale(2).unwrap())
            .unwrap();
        let (lower, want, before) = match f.engine.plain_modulus() {
            Some(_) => (secret.switch_modulus(), a.clone(), fresh),
            None => {
                let sized = (model.encoding(), 2f64.sqrt() * factor.scale());
                let before = model.ckks_product(bench.fresh_factor(fresh), sized);
                (
                    secret.multiply_plain(&factor).unwrap().rescale(),
                    f.times(a, b),
                    before,
                )
            }
        };
        bench.assert_noise(&lower.unwrap(), &want, model.rescaled(before, prime), 30.0);

        let lowest = secret.switch_modulus().unwrap().switch_modulus().unwrap();
        for kept_bits in [[40, 40], [44, 28]] {
            let format = Format::Shrunk(kept_bits);
            let bytes = lowest.to_bytes(format).unwrap();
            let shrunk = Ciphertext::from_bytes_unchecked(
                &f.engine,
                lowest.key(),
                0,
                lowest.scale(),
                format,
                &bytes,
            )
            .unwrap();
            let added = Model::new(f.engine.params(), 0).shrinking(kept_bits);
            bench.assert_noise(
                &shrunk,
                a,
                in_squares([fresh, model.rounding(), added]),
                40.0,
            );
        }
    }
}

#[test]
fn products() {
    for mut bench in benches() {
        let keys = bench.f.keys(&KeyList::default().with_relinearisation());
        let Bench {
            f,
            model,
            a: (a, secret_a),
            b: (b, secret_b),
        } = &bench;
        let fresh = model.secret_encryption();
        let want = f.times(a, b);
        let (by_plain, by_secret) = match f.engine.plain_modulus() {
            Some(_) => (
                model.bfv_plain_product(fresh, PRIME),
                model.bfv_product(fresh, fresh, PRIME),
            ),
            None => [model.encoding(), fresh]
                .map(|noise| {
                    model.ckks_product(bench.fresh_factor(fresh), bench.fresh_factor(noise))
                })
                .into(),
        };
        let plain = f.engine.encode_coordinates(b, f.engine.scale()).unwrap();
        bench.assert_noise(
            &secret_a.multiply_plain(&plain).unwrap(),
            &want,
            by_plain,
            10.0,
        );
        let product = secret_a.multiply(secret_b).unwrap();
        bench.assert_noise(&product, &want, by_secret, 300.0);
        bench.assert_noise(
            &product.relinearise(&keys).unwrap(),
            &want,
            by_secret + model.key_switch(),
            300.0,
        );
    }
}

#[test]
fn encoding_keeps_one_small_slot_and_the_precision_of_large_ones() {
    let Bench { mut f, model, .. } = benches().next().unwrap();
    let error = |f: &Fixture, values: &[f64], scale: f64| {
        let got = f
            .engine
            .encode_coordinates(values, scale)
            .unwrap()
            .coordinates();
        got.iter()
            .zip(values)
            .map(|(got, want)| (got - want).abs())
            .fold(0.0, f64::max)
    };
    // Every coefficient of this plaintext is below one half.
    let mut spike = vec![0.0; 8192];
    spike[10] = 2000.0;
    assert!(error(&f, &spike, 1.0) <= model.slot_bound(model.encoding()));

    let values = f.random(8192);
    let floats = error(&f, &values, 2f64.powi(90));
    assert!(floats > 0.0 && floats <= 2.0 * model.float_share());
}
