//! Round trips under both kinds of key, and measured noise against the estimates.

use cipherblas_rlwe::ndarray::Array2;
use cipherblas_rlwe::{
    Batch, Decoded, Encoding, EncryptionKey, Entropy, Error, Params, Progress, PublicKey,
    SecretKey, Security, noise,
};
use proptest::prelude::*;

const RINGS: [(usize, u32); 5] = [(1024, 26), (2048, 53), (4096, 64), (4096, 65), (8192, 128)];

fn keys((degree, log_q): (usize, u32), seed: u64) -> (SecretKey, PublicKey, Entropy) {
    let mut entropy = Entropy::insecure_from_seed(seed);
    let params = Params::new(degree, log_q, Security::Bits128).unwrap();
    let secret = SecretKey::generate(params, &mut entropy);
    let public = secret.public_key(&mut entropy).unwrap();
    (secret, public, entropy)
}

fn decrypt<T: Decoded>(key: &SecretKey, batch: &Batch) -> Result<Array2<T>, Error> {
    let mut out = Array2::default((batch.values_each(), batch.format().count()));
    key.decrypt_unchecked(batch, out.view_mut(), &Progress::new())
        .map(|()| out)
}

proptest! {
    #[test]
    fn property_integers_come_back_exactly_through_bytes(
        ring in proptest::sample::select(&RINGS),
        (len, count) in (1..=1024usize, 1..20usize),
        seed: u64,
    ) {
        let (secret, public, mut entropy) = keys(ring, seed);
        let params = secret.params();
        let fingerprint = secret.fingerprint();
        let stored_secret = SecretKey::from_bytes_unchecked(params, fingerprint, &secret.to_bytes()).unwrap();
        let public = PublicKey::from_bytes_unchecked(params, fingerprint, &public.to_bytes()).unwrap();

        let bits = (ring.1 - 14).min(54);
        let mut rng = fastrand::Rng::with_seed(seed);
        let limit = (1i64 << (bits - 1)) - 1;
        let mut values = Array2::from_shape_fn((len, count), |_| rng.i64(-limit..=limit));
        values[[0, 0]] = if rng.bool() { limit } else { -limit };
        let floats = values.mapv(|v| v as f64);
        let encoding = Encoding::integer(bits).unwrap();
        for key in [&secret as &dyn EncryptionKey, &public] {
            let sent = key.encrypt(floats.view(), encoding, &mut entropy, &Progress::new()).unwrap();
            let bytes = sent.to_bytes_unchecked().concat();
            let received = Batch::from_bytes_unchecked(*sent.format(), fingerprint, len, &bytes).unwrap();
            prop_assert_eq!(&decrypt::<i64>(&stored_secret, &received).unwrap(), &values);
        }
    }
}

#[test]
fn fresh_noise_is_present_and_within_its_estimate() {
    for ring in RINGS {
        let (secret, public, mut entropy) = keys(ring, 1);
        let params = secret.params();
        let zeros = Array2::zeros((ring.0, 32));
        // At this scale a decrypted value counts steps of the modulus.
        let step = 0.5f64.powi(ring.1 as i32);
        for (key, estimate) in [
            (
                &secret as &dyn EncryptionKey,
                noise::secret_encryption(params),
            ),
            (&public, noise::public_encryption(params)),
        ] {
            let encoding = Encoding::real(step).unwrap();
            let batch = key
                .encrypt(zeros.view(), encoding, &mut entropy, &Progress::new())
                .unwrap();
            let errors = decrypt::<f64>(&secret, &batch).unwrap() * step;
            let ratio = errors.pow2().mean().unwrap() / estimate;
            assert!((0.7..1.03).contains(&ratio), "{ring:?}: {ratio}");
            assert!(
                errors
                    .iter()
                    .all(|error| error.abs() < noise::TAIL * estimate.sqrt())
            );
        }
    }
}

#[test]
fn equal_columns_never_share_a_mask_or_a_body() {
    let (secret, public, mut entropy) = keys(RINGS[1], 2);
    let zeros = Array2::zeros((2048, 40));
    let encoding = Encoding::integer(8).unwrap();
    let mut bodies = std::collections::HashSet::new();
    for key in [&secret as &dyn EncryptionKey, &secret, &public, &public] {
        let batch = key
            .encrypt(zeros.view(), encoding, &mut entropy, &Progress::new())
            .unwrap();
        for body in batch.to_bytes_unchecked()[1].chunks(2048 * 53 / 8) {
            // These bytes are high bits of the first coefficient, which no error reaches.
            assert!(bodies.insert(body[2..6].to_vec()));
        }
    }
    assert_eq!(bodies.len(), 160);
}

#[test]
fn the_security_table_is_enforced() {
    use Security::{Bits128, Bits192, Bits256};
    for (degree, log_q, level) in [
        (1024, 26, Bits128),
        (2048, 53, Bits128),
        (4096, 73, Bits192),
        (8192, 114, Bits256),
    ] {
        assert_eq!(
            Params::new(degree, log_q, Bits128).unwrap().security(),
            level
        );
        assert!(Params::new(degree, log_q + 1, level).is_err());
    }
    for (degree, log_q) in [(512, 10), (3000, 30), (2048, 0), (16384, 129)] {
        assert!(Params::new(degree, log_q, Bits128).is_err());
    }
}

#[test]
fn bad_values_keys_and_types_are_errors() {
    let (secret, _, mut entropy) = keys(RINGS[0], 3);
    let mut encrypt = |shape, value: f64| {
        let values = Array2::from_elem(shape, value);
        secret.encrypt(
            values.view(),
            Encoding::integer(8).unwrap(),
            &mut entropy,
            &Progress::new(),
        )
    };
    for value in [128.0, -128.0, 0.5, f64::NAN, f64::INFINITY] {
        assert!(
            matches!(encrypt((2, 2), value), Err(Error::OutOfBounds(_))),
            "{value}"
        );
    }
    for shape in [(0, 2), (2, 0), (1025, 1)] {
        assert!(
            matches!(encrypt(shape, 1.0), Err(Error::Invalid(_))),
            "{shape:?}"
        );
    }
    let batch = encrypt((2, 2), 1.0).unwrap();
    assert!(matches!(
        decrypt::<f64>(&secret, &batch),
        Err(Error::Invalid(_))
    ));
    assert!(matches!(
        decrypt::<i64>(&keys(RINGS[0], 4).0, &batch),
        Err(Error::Mismatch(_))
    ));
    assert!(
        SecretKey::from_bytes_unchecked(secret.params(), secret.fingerprint(), &[2; 1024]).is_err()
    );
    assert!(format!("{secret:?}").len() < 60);
}
