//! Prime powers as plaintext moduli, thin slots, modulus switching and BGV's form.

use cipherblas_rlwe::Security;
use cipherblas_rlwe::slots::{
    BgvCiphertext, Ciphertext, Engine, EvaluationKeys, KeyList, Layout, Params,
};

use super::plain::{Fixture, KINDS, POWERS};
use super::refusals::assert_refused;

fn centred(value: i128, modulus: i128) -> i128 {
    (value + modulus / 2).rem_euclid(modulus) - modulus / 2
}

/// The schoolbook product modulo X^N + 1, over the integers.
fn negacyclic(left: &[i128], right: &[i128]) -> Vec<i128> {
    let degree = left.len();
    let mut product = vec![0; degree];
    for (i, a) in left.iter().enumerate() {
        for (j, b) in right.iter().enumerate() {
            product[(i + j) % degree] += if i + j < degree { a * b } else { -a * b };
        }
    }
    product
}

fn integers(floats: &[f64]) -> Vec<i128> {
    floats.iter().map(|&x| x as i128).collect()
}

/// A checked engine that wraps around, with the key of this fixture.
fn checked(degree: usize, chain: &[u32], plain_modulus: u64) -> Fixture {
    let params = Params::insecure(degree, chain, &[50, 50]).unwrap();
    let mut f = Fixture::new(params, Some(plain_modulus), 1);
    f.engine = f.engine.wrapping().unwrap();
    f
}

fn square(x: &Ciphertext, keys: &EvaluationKeys) -> Ciphertext {
    x.multiply(x).unwrap().relinearise(keys).unwrap()
}

#[test]
fn lifted_slots_multiply_as_polynomials_do_and_reduce_to_those_of_the_prime() {
    for kind in POWERS {
        let mut f = Fixture::small(kind, &[50], 1);
        let modulus = i128::from(kind.1.unwrap());
        let slots_of = |engine: &Engine, coefficients: &[i128]| {
            let modulus = i128::from(engine.plain_modulus().unwrap());
            let reduced = Vec::from_iter(coefficients.iter().map(|&x| centred(x, modulus) as f64));
            engine
                .encode_coefficients(&reduced, 1.0)
                .unwrap()
                .coordinates()
        };
        let [a, b] = [(); 2].map(|()| integers(&f.random(kind.0)));
        let [slots_a, slots_b] = [&a, &b].map(|own| slots_of(&f.engine, own));
        let product = slots_of(&f.engine, &negacyclic(&a, &b));
        assert_eq!(f.times(&slots_a, &slots_b), product, "modulo {modulus}");
        let back = f.engine.encode_coordinates(&slots_a, 1.0).unwrap();
        assert_eq!(integers(&back.coefficients()), a);

        let prime = f.engine.plain_prime().unwrap();
        let field = Engine::bfv_unchecked(f.engine.params().clone(), prime).unwrap();
        let reduced = slots_a
            .iter()
            .map(|&x| centred(x as i128, prime.into()) as f64);
        assert_eq!(Vec::from_iter(reduced), slots_of(&field, &a));
    }
}

#[test]
fn ciphertexts_modulo_a_prime_power_multiply_and_rotate() {
    for kind in POWERS {
        let mut f = Fixture::small(kind, &[50], 2);
        let cube = f.engine.hypercube();
        let keys = f.keys(&KeyList::new(cube.rotation_keys(1)).with_relinearisation());
        let (values, secret) = f.sample();
        let mut want = f.times(&values, &values);
        for row in want.chunks_mut(cube.degree() / cube.rows()) {
            row.rotate_left(cube.coordinates());
        }
        f.assert_holds(&square(&secret, &keys).rotate(1, &keys).unwrap(), &want);
    }
}

#[test]
fn a_prime_power_and_thin_slots_survive_a_file() {
    let params = Params::new(4096, &[33, 33], &[40], Security::Bits128).unwrap();
    let mut f = Fixture::new(params, Some(127 * 127), 1);
    let mut file = Vec::new();
    f.engine.wrapping().unwrap().write_to(&mut file).unwrap();
    let engine = Engine::read_from(&file[..]).unwrap();

    let plain = engine.encode_thin(&[8000, -127]).unwrap();
    let secret = f.key.encrypt(&plain, &mut f.entropy).unwrap();
    file.clear();
    secret.write_to(&mut file).unwrap();
    let read = Ciphertext::read_from(&engine, &file[..]).unwrap();
    let got = f.key.decrypt(&read).unwrap().decode_thin().unwrap();
    assert_eq!(got[..3], [8000, -127, 0]);
}

#[test]
fn thin_slots_stay_thin_until_they_meet_others() {
    let mut f = checked(32, &[50; 3], 7 * 7);
    let cube = f.engine.hypercube();
    let keys = f.keys(&KeyList::new([cube.shift(1)]).with_relinearisation());
    let plain = f.engine.encode_thin(&[1, -2, 3, 10]).unwrap();
    let x = f.key.encrypt(&plain, &mut f.entropy).unwrap();

    // The dimension is bad, but one key rotates thin slots.
    let y = square(&x, &keys).rotate(1, &keys).unwrap();
    let y = y.multiply_plain(&plain).unwrap().add_constant(1.0).unwrap();
    assert_eq!(
        f.key.decrypt(&y).unwrap().decode_thin().unwrap(),
        [5, -17, 7, 11]
    );

    let (_, full) = f.sample();
    for mixed in [
        x.add(&full),
        full.add(&x),
        x.multiply(&full),
        full.multiply(&x),
    ] {
        let mixed = mixed.unwrap();
        assert_eq!(mixed.layout(), Some(&Layout::Slots));
        assert_refused(f.key.decrypt(&mixed).unwrap().decode_thin(), "encode_thin");
    }
    assert_refused(f.engine.encode_thin(&[0; 5]), "holds 4 thin slots");
    assert_refused(f.engine.encode_thin(&[49]), "below 49");
    let ckks = Fixture::small(KINDS[0], &[50], 1).engine;
    assert_refused(ckks.encode_thin(&[1]), "i64 under BFV");
}

#[test]
fn trimming_drops_primes_and_keeps_the_room_and_the_noise_bound() {
    let mut f = checked(64, &[50; 15], 127 * 127);
    let keys = f.keys(&KeyList::default().with_relinearisation());
    let (mut want, mut whole) = f.sample();
    // The noise passes 2^512 on the way, where the product of two is past the range of a float.
    for _ in 0..24 {
        whole = square(&whole, &keys);
        want = f.times(&want, &want);
        let trimmed = whole.trim().unwrap();
        assert!(whole.bits_left() - trimmed.bits_left() < 0.1);
        assert_eq!(f.key.decrypt(&trimmed).unwrap().coordinates(), want);

        let primes = &f.engine.params().chain()[..=trimmed.level()];
        let modulus: f64 = primes.iter().map(|&prime| prime as f64).product();
        let bound = modulus / (2.0 * 127.0 * 127.0) / trimmed.bits_left().exp2();
        assert!(f.key.measure_noise(&trimmed).unwrap() <= bound);
    }
    assert_eq!(whole.level(), 14);
    assert!(whole.trim().unwrap().level() <= 3);
    assert_refused(whole.switch_to_level(15), "only goes down");
    assert_refused(whole.unchecked().trim(), "unchecked");
}

#[test]
fn a_shortened_engine_has_smaller_keys_for_the_same_secret() {
    let mut f = checked(32, &[50; 6], 17 * 17);
    let (values, secret) = f.sample();
    let short = f.engine.up_to_level(1).unwrap();
    let list = KeyList::default().with_relinearisation();
    assert!(5 * list.bytes(short.params()) < list.bytes(f.engine.params()));

    let key = f.key.for_engine(&short).unwrap();
    let keys = key.evaluation_keys(&list, &mut f.entropy).unwrap();
    let product = square(&secret.switch_to_engine(&short).unwrap(), &keys);
    let got = key.decrypt(&product).unwrap().coordinates();
    assert_eq!(got, f.times(&values, &values));

    assert_refused(secret.relinearise(&keys), "other parameters");
    assert_refused(product.switch_to_engine(&f.engine), "up_to_level");
    assert_refused(key.for_engine(&f.engine), "up_to_level");
    assert_refused(f.engine.up_to_level(6), "no level 6");
}

fn secret_coefficients(f: &Fixture) -> Vec<i128> {
    let bytes = f.key.to_bytes();
    bytes.iter().map(|&byte| i128::from(byte as i8)).collect()
}

/// BGV's decryption by the book, modulo one or two primes: the phase of least magnitude, modulo t.
fn bgv_phase(f: &Fixture, ciphertext: &BgvCiphertext) -> Vec<i128> {
    let chain = Vec::from_iter(f.engine.params().chain().into_iter().map(i128::from));
    let degree = f.engine.params().degree();
    let residues = ciphertext.residues();
    let modulus: i128 = chain[..residues[0].len() / degree].iter().product();
    let inverse = (1..chain[1])
        .find(|x| x * chain[0] % chain[1] == 1)
        .unwrap();
    let [body, mask] = residues.map(|limbs| {
        let joined = |at: usize| {
            let low = i128::from(limbs[at]);
            let high = limbs.get(degree + at).map_or(low, |&high| high.into());
            low + chain[0] * ((high - low) * inverse % chain[1])
        };
        Vec::from_iter((0..degree).map(joined))
    });
    let product = negacyclic(&mask, &secret_coefficients(f));
    let plain = i128::from(f.engine.plain_modulus().unwrap());
    let phase = body
        .iter()
        .zip(product)
        .map(|(b, p)| centred(b + p, modulus));
    phase.map(|value| centred(value, plain)).collect()
}

#[test]
fn bgvs_form_decrypts_by_the_book_at_each_level_and_converts_back() {
    let mut f = checked(32, &[40, 16], 17 * 17);
    let (values, fresh) = f.sample();
    let message = f.key.decrypt(&fresh).unwrap().coefficients();
    for secret in [fresh.switch_to_level(0).unwrap(), fresh] {
        let bgv = secret.to_bgv().unwrap();
        let times_factor = |&m: &f64| centred(m as i128 * i128::from(bgv.factor()), 17 * 17);
        assert_eq!(
            bgv_phase(&f, &bgv),
            Vec::from_iter(message.iter().map(times_factor))
        );

        let back = bgv.to_bfv();
        assert_eq!(back.bits_left(), secret.bits_left());
        assert_eq!(
            f.key.measure_noise(&back).unwrap(),
            f.key.measure_noise(&secret).unwrap()
        );
        assert_eq!(f.key.decrypt(&back).unwrap().coordinates(), values);
    }
    let (_, real) = Fixture::small(KINDS[0], &[50], 1).sample();
    assert_refused(real.to_bgv(), "only exact");
}

#[test]
fn a_bgv_ciphertext_by_the_book_converts_to_bfv() {
    let mut f = checked(32, &[50, 50], 17 * 17);
    let chain = f.engine.params().chain();
    let message = f.random(32);
    let mut rng = fastrand::Rng::with_seed(1);
    let mask = Vec::from_iter((0..32).map(|_| rng.i128(0..1 << 100)));
    let product = negacyclic(&mask, &secret_coefficients(&f));
    let phases = message
        .iter()
        .map(|&m| m as i128 + 17 * 17 * rng.i128(-9..=9));
    let body = Vec::from_iter(phases.zip(product).map(|(phase, product)| phase - product));
    let [body, mask] = [body, mask].map(|part| {
        let limb = |&prime: &u64| part.iter().map(move |x| x.rem_euclid(prime.into()) as u64);
        Vec::from_iter(chain.iter().flat_map(limb))
    });

    let convert = |factor, body: &[u64], mask: &[u64]| {
        BgvCiphertext::from_residues_unchecked(&f.engine, f.key.fingerprint(), factor, [body, mask])
    };
    let bfv = convert(1, &body, &mask).unwrap().to_bfv();
    assert_eq!(
        f.key.decrypt_unchecked(&bfv).unwrap().coefficients(),
        message
    );
    assert_refused(convert(17, &body, &mask), "no inverse");
    assert_refused(convert(1, &body[..32], &mask), "different numbers");
    assert_refused(convert(1, &body[..40], &mask[..40]), "32 residues for each");
    assert_refused(
        convert(1, &[chain[0]; 32], &mask[..32]),
        "not below its prime",
    );
}
