//! One suite for both schemes and every kind of hypercube.

use cipherblas_rlwe::Security;
use cipherblas_rlwe::slots::{
    Ciphertext, Complex64, Format, Hypercube, KeyList, Params, PublicKey, SecretKey,
};
use proptest::prelude::*;

use super::plain::{Fixture, KINDS};

fn fixtures(seed: u64) -> impl Iterator<Item = Fixture> {
    let special = &[50; 3][..=seed as usize % 3];
    KINDS
        .into_iter()
        .map(move |kind| Fixture::small(kind, special, seed))
}

fn power(f: &Fixture, base: &[f64], exponent: u64) -> Vec<f64> {
    (0..exponent.ilog2())
        .rev()
        .fold(base.to_vec(), |power, bit| {
            let square = f.times(&power, &power);
            if exponent >> bit & 1 == 1 {
                f.times(&square, base)
            } else {
                square
            }
        })
}

proptest! {
    #[test]
    fn property_sums_and_plain_products(seed: u64) {
        for mut f in fixtures(seed) {
            let (a, secret_a) = f.sample();
            let (b, secret_b) = f.sample();
            let plain_b = f.engine.encode_coordinates(&b, f.engine.scale()).unwrap();
            f.assert_holds(&secret_a.add(&secret_b).unwrap(), &f.plus(&a, 1.0, &b));
            f.assert_holds(&secret_b.negate().add(&secret_a).unwrap(), &f.plus(&a, -1.0, &b));
            f.assert_holds(&secret_a.subtract(&secret_b).unwrap(), &f.plus(&a, -1.0, &b));
            let lower = secret_a.switch_modulus().unwrap();
            f.assert_holds(&lower.add_plain(&plain_b).unwrap(), &f.plus(&a, 1.0, &b));

            let factor = f.engine.encode_coordinates(&b, f.engine.factor_scale(3).unwrap()).unwrap();
            let product = secret_a.multiply_plain(&factor).unwrap().rescale().unwrap();
            f.assert_holds(&product.add(&lower).unwrap(), &f.plus(&f.times(&a, &b), 1.0, &a));
        }
    }

    #[test]
    fn property_a_sum_of_products_is_relinearised_once(seed: u64) {
        for mut f in fixtures(seed) {
            let keys = f.keys(&KeyList::default().with_relinearisation());
            let (a, secret_a) = f.sample();
            let (b, secret_b) = f.sample();
            let [square, mixed] = [&secret_a, &secret_b].map(|other| secret_a.multiply(other).unwrap());
            let lazy = square.subtract(&mixed).unwrap();
            let want = f.plus(&f.times(&a, &a), -1.0, &f.times(&a, &b));
            f.assert_holds(&lazy, &want);
            let sum = lazy.rescale().unwrap().relinearise(&keys).unwrap();
            prop_assert_eq!((keys.switches(), sum.level()), (1, 2));

            let cubic = sum.multiply(&secret_b.switch_modulus().unwrap()).unwrap();
            f.assert_holds(&cubic.relinearise(&keys).unwrap(), &f.times(&want, &b));
        }
    }

    #[test]
    fn property_rotations_move_each_row(seed: u64, steps in -40..40isize, drops in 0..2usize) {
        for mut f in fixtures(seed) {
            let cube = f.engine.hypercube();
            let keys = f.keys(&KeyList::new(cube.rotation_keys(steps)));
            let (mut want, fresh) = f.sample();
            let secret = (0..drops).fold(fresh, |secret, _| secret.switch_modulus().unwrap());
            let places = steps.rem_euclid(cube.row_len() as isize) as usize;
            for row in want.chunks_mut(cube.degree() / cube.rows()) {
                row.rotate_left(places * cube.coordinates());
            }
            f.assert_holds(&secret.rotate(steps, &keys).unwrap(), &want);
            prop_assert_eq!(keys.switches(), usize::from(places > 0) * if cube.is_good() { 1 } else { 2 });
        }
    }

    #[test]
    fn property_frobenius_and_conjugation(seed: u64) {
        for mut f in fixtures(seed) {
            let cube = f.engine.hypercube();
            let keys = f.keys(&KeyList::new([cube.frobenius(1), cube.conjugation()]));
            let (a, secret) = f.sample();
            let want = match f.engine.plain_modulus() {
                Some(prime) => power(&f, &a, prime),
                None => a.chunks(2).flat_map(|slot| [slot[0], -slot[1]]).collect(),
            };
            f.assert_holds(&secret.frobenius(1, &keys).unwrap(), &want);
            let (top, bottom) = a.split_at(a.len() / 2);
            match (cube.rows(), f.engine.plain_modulus()) {
                (2, _) => f.assert_holds(&secret.conjugate(&keys).unwrap(), &[bottom, top].concat()),
                (_, None) => f.assert_holds(&secret.conjugate(&keys).unwrap(), &want),
                _ => {}
            }
        }
    }

    #[test]
    fn property_hoisted_automorphisms_substitute_powers_of_x(seed: u64, halves in [0..64usize, 0..64, 0..64]) {
        for mut f in fixtures(seed) {
            let cube = f.engine.hypercube();
            let (_, secret) = f.sample();
            let maps = halves.map(|half| cube.automorphism(2 * half + 1).unwrap());
            let images = secret.apply_hoisted(&maps, &f.keys(&KeyList::new(maps))).unwrap();
            let before = f.key.decrypt_unchecked(&secret).unwrap().coefficients();
            for (map, image) in maps.iter().zip(&images) {
                let degree = cube.degree();
                let mut want = before.clone();
                for (power, coefficient) in (0..).step_by(map.exponent()).zip(&before) {
                    want[power % degree] = coefficient * [1.0, -1.0][power / degree % 2];
                }
                f.assert_close(&f.key.decrypt_unchecked(image).unwrap().coefficients(), &want);
            }
        }
    }

    #[test]
    fn property_everything_survives_its_bytes(seed: u64) {
        for mut f in fixtures(seed) {
            let engine = f.engine.clone();
            let name = f.key.fingerprint();
            let public = f.key.public_key(&mut f.entropy).unwrap().to_bytes();
            prop_assert_eq!(public.len(), PublicKey::size(engine.params()));
            let public = PublicKey::from_bytes_unchecked(&engine, name, &public).unwrap();
            f.key = SecretKey::from_bytes_unchecked(&engine, name, &f.key.to_bytes()).unwrap();

            let (a, fresh) = f.sample();
            let plain = engine.encode_coordinates(&a, engine.scale()).unwrap();
            let by_public_key = public.encrypt(&plain, &mut f.entropy).unwrap();
            let lowest = (0..3).fold(fresh.clone(), |secret, _| secret.switch_modulus().unwrap());
            for (secret, format) in [(fresh, Format::Seeded), (by_public_key, Format::Whole), (lowest, Format::Shrunk([44, 40]))] {
                let bytes = secret.to_bytes(format).unwrap();
                let level = secret.level();
                format.check(engine.params(), level, &bytes).unwrap();
                f.assert_holds(&Ciphertext::from_bytes_unchecked(&engine, name, level, secret.scale(), format, &bytes).unwrap(), &a);
            }
        }
    }

    #[test]
    fn property_a_slot_is_the_value_at_its_root(seed: u64) {
        for mut f in fixtures(seed) {
            let cube = f.engine.hypercube();
            let engine = f.engine.clone();
            let width = cube.coordinates();
            let coefficients = f.random(cube.degree());
            let slots = |coefficients: &[f64]| engine.encode_coefficients(coefficients, engine.scale()).unwrap().coordinates();
            let x: Vec<f64> = (0..cube.degree()).map(|power| f64::from(power == 1)).collect();
            let roots = slots(&x);
            for (root, exponent) in roots.chunks(width).zip(cube.exponents()) {
                f.assert_close(root, &power(&f, &roots[..width], exponent as u64));
            }
            let want = coefficients.iter().rev().fold(vec![0.0; cube.degree()], |sum, &coefficient| {
                let constant: Vec<f64> = (0..sum.len()).map(|at| if at % width == 0 { coefficient } else { 0.0 }).collect();
                f.plus(&f.times(&sum, &roots), 1.0, &constant)
            });
            f.assert_close(&slots(&coefficients), &want);
            f.assert_close(&engine.encode_coordinates(&want, engine.scale()).unwrap().coefficients(), &coefficients);
        }
    }
}

#[test]
fn hypercubes_have_the_known_shapes() {
    for (degree, prime, want) in [
        (8192, 65537, (1, 4096, 2, true)),
        (8192, 257, (64, 64, 2, false)),
        (8192, 12289, (4, 1024, 2, false)),
        (8192, 8191, (2, 4096, 1, true)),
        (8192, 127, (128, 64, 1, false)),
        (16, 31, (2, 8, 1, true)),
    ] {
        let cube = Hypercube::bfv(degree, prime).unwrap();
        assert_eq!(
            (
                cube.coordinates(),
                cube.row_len(),
                cube.rows(),
                cube.is_good()
            ),
            want
        );
    }
}

#[test]
fn typed_slots_at_a_secure_size() {
    let params = Params::new(8192, &[50, 40, 40], &[50], Security::Bits128).unwrap();
    let mut f = Fixture::new(params.clone(), None, 1);
    let keys = f.keys(&KeyList::new([f.engine.hypercube().conjugation()]).with_relinearisation());
    let z = f
        .key
        .encrypt(
            &f.engine.encode(&[Complex64::new(3.0, -4.0)]).unwrap(),
            &mut f.entropy,
        )
        .unwrap();
    let norm = f
        .key
        .decrypt_unchecked(&z.multiply(&z.conjugate(&keys).unwrap()).unwrap())
        .unwrap();
    f.assert_close(&norm.decode::<f64>().unwrap()[..2], &[25.0, 0.0]);
    assert!((norm.decode::<Complex64>().unwrap()[0] - 25.0).norm() < 1e-5);

    for prime in [65537, 257, 127] {
        let mut f = Fixture::new(params.clone(), Some(prime), 2);
        let keys = f.keys(&KeyList::new(f.engine.hypercube().rotation_keys(-1)));
        let x = f
            .key
            .encrypt(&f.engine.encode(&[-7i64]).unwrap(), &mut f.entropy)
            .unwrap();
        let square = x
            .rotate(-1, &keys)
            .map(|moved| moved.multiply(&moved))
            .unwrap()
            .unwrap();
        let mut want = vec![0; 8192];
        want[f.engine.hypercube().coordinates()] = 49;
        assert_eq!(
            f.key
                .decrypt_unchecked(&square)
                .unwrap()
                .decode::<i64>()
                .unwrap(),
            want
        );
    }
}
