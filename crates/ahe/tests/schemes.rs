//! One suite for every scheme. With the `gmp` feature it covers Paillier's other backend.

use std::sync::LazyLock;

use cipherblas_ahe::ndarray::{Array2, array};
use cipherblas_ahe::num_bigint::{BigInt, BigUint};
use cipherblas_ahe::{
    Batch, Bounds, Entropy, Error, Format, Progress, PublicKey, Result, Scheme, SecretKey,
};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

fn entropy() -> Entropy {
    Entropy::from_os().unwrap()
}

fn encrypt(key: &PublicKey, values: &Array2<i64>, bound: u64, capacity: u64) -> Result<Batch> {
    key.encrypt(
        values.view(),
        Bounds::new(bound, capacity)?,
        &mut entropy(),
        &Progress::new(),
    )
}

fn decrypt(key: &SecretKey, batch: &Batch) -> Result<Array2<i64>> {
    key.decrypt(batch, &Progress::new())
}

fn property_sums_decrypt_through_stored_bytes(key: &SecretKey) {
    let scheme = key.public_key().scheme();
    let public = PublicKey::from_bytes(scheme, key.public_key().as_bytes()).unwrap();
    let stored = SecretKey::from_bytes(scheme, key.as_bytes()).unwrap();
    let (most_bits, slower) = if scheme == Scheme::Paillier {
        (62, 8)
    } else {
        (22u32, 2)
    };
    let pairs = (0..most_bits, 0..3usize, 0..70usize).prop_flat_map(|(bits, rows, columns)| {
        let value = || prop_oneof![Just(-1 << bits), Just(1 << bits), -1i64 << bits..1 << bits];
        let entries = prop::collection::vec([value(), value()], rows * columns);
        (
            Just(1u64 << bits),
            entries.prop_map(move |all| Array2::from_shape_vec((rows, columns), all).unwrap()),
        )
    });
    // The `proptest!` macro would put the environment's count back, which is too slow here.
    let cases = ProptestConfig::default().cases.div_ceil(slower);
    let config = ProptestConfig {
        cases,
        source_file: Some(file!()),
        ..ProptestConfig::default()
    };
    let outcome = TestRunner::new(config).run(&pairs, |(bound, pairs)| {
        let (left, right) = (pairs.mapv(|pair| pair[0]), pairs.mapv(|pair| pair[1]));
        let bounds = Bounds::new(bound, 2 * bound).unwrap();
        let by_secret = key
            .encrypt(left.view(), bounds, &mut entropy(), &Progress::new())
            .unwrap();
        let sum = by_secret
            .add(&encrypt(&public, &right, bound, 2 * bound).unwrap())
            .unwrap();
        let loaded =
            Batch::from_bytes_unchecked(&public, *sum.format(), sum.as_bytes().into()).unwrap();
        prop_assert_eq!(decrypt(&stored, &loaded).unwrap(), left + right);
        Ok(())
    });
    outcome.unwrap();
}

fn rerandomising_changes_every_ciphertext_and_no_value(key: &SecretKey) {
    let values = array![[0, 0, 0], [0, 0, 0], [-62, 7, 0]];
    let batch = encrypt(key.public_key(), &values, 62, 62).unwrap();
    let again = batch.rerandomise(&mut entropy(), &Progress::new()).unwrap();
    assert_eq!(decrypt(key, &again).unwrap(), values);

    let all = [batch.as_bytes(), again.as_bytes()].concat();
    let halves: Vec<_> = all
        .chunks(key.public_key().scheme().ciphertext_bytes() / 2)
        .collect();
    assert_eq!(
        halves
            .iter()
            .collect::<std::collections::HashSet<_>>()
            .len(),
        halves.len()
    );
}

fn bounds_are_enforced(key: &SecretKey) {
    let public = key.public_key();
    let values = array![[5, 100], [-101, 0]];
    let refusal = encrypt(public, &values, 100, 200).unwrap_err();
    assert!(
        matches!(&refusal, Error::OutOfBounds(text) if text.to_string().contains("row 1, column 0") && !text.to_string().contains("101"))
    );
    assert!(matches!(
        encrypt(public, &array![[i64::MIN]], 1 << 63, 1 << 63),
        Err(Error::Limit(_))
    ));
    let too_large = public.scheme().largest_value() + 1;
    assert!(matches!(
        encrypt(public, &values, 101, too_large),
        Err(Error::Limit(_))
    ));

    let batch = encrypt(public, &values, 101, 200).unwrap();
    assert!(matches!(batch.add(&batch), Err(Error::Limit(_))));
    assert!(matches!(
        batch.add(&encrypt(public, &array![[0]], 0, 200).unwrap()),
        Err(Error::Invalid(_))
    ));
    let understated = batch.format().for_result(2, 100).unwrap();
    let understated =
        Batch::from_bytes_unchecked(public, understated, batch.as_bytes().into()).unwrap();
    assert!(
        matches!(decrypt(key, &understated), Err(Error::OutOfBounds(text)) if text.to_string().contains("row 1, column 0"))
    );
}

fn another_key_never_gives_a_number(key: &SecretKey) {
    let other = SecretKey::generate(
        key.public_key().scheme(),
        &mut Entropy::insecure_from_seed(2),
    )
    .unwrap();
    let [ours, theirs] =
        [key, &other].map(|key| encrypt(key.public_key(), &array![[1]], 9, 99).unwrap());
    assert!(matches!(decrypt(key, &theirs), Err(Error::Mismatch(_))));
    assert!(matches!(ours.add(&theirs), Err(Error::Mismatch(_))));
    let relabelled =
        Batch::from_bytes_unchecked(key.public_key(), *theirs.format(), theirs.as_bytes().into());
    assert!(matches!(
        relabelled.and_then(|batch| decrypt(key, &batch)),
        Err(Error::OutOfBounds(_) | Error::Damaged(_))
    ));
}

fn invalid_bytes_are_refused(key: &SecretKey) {
    let public = key.public_key();
    let scheme = key.public_key().scheme();
    let batch = encrypt(public, &array![[1], [2], [3]], 9, 99).unwrap();
    let good = batch.as_bytes();
    let size = scheme.ciphertext_bytes();
    let mut bad = vec![vec![0xff; size], good[..size - 1].to_vec(), vec![]];
    bad.extend(match scheme {
        Scheme::Paillier => vec![vec![0; size], [public.as_bytes(), &[0; 384]].concat()],
        Scheme::P256 => vec![
            [&[5], &good[1..size]].concat(),
            [&[0], &good[1..size]].concat(),
        ],
        _ => vec![[&[good[0] ^ 1], &good[1..size]].concat()],
    });
    for last in bad {
        let loaded = Batch::from_bytes_unchecked(
            public,
            *batch.format(),
            [&good[..2 * size], &last].concat(),
        );
        assert!(matches!(loaded, Err(Error::Damaged(_))), "{last:?}");
    }
    for len in [0, scheme.public_key_bytes(), scheme.secret_key_bytes()] {
        assert!(PublicKey::from_bytes(scheme, &vec![0; len]).is_err());
        assert!(SecretKey::from_bytes(scheme, &vec![0; len]).is_err());
        assert!(SecretKey::from_bytes(scheme, &vec![0xff; len]).is_err());
    }
}

fn work_can_be_cancelled(key: &SecretKey) {
    let progress = Progress::new();
    let batch = encrypt(key.public_key(), &array![[1]], 9, 99).unwrap();
    progress.cancel();
    assert!(matches!(
        key.decrypt(&batch, &progress),
        Err(Error::Cancelled)
    ));
    assert!(matches!(
        batch.rerandomise(&mut entropy(), &progress),
        Err(Error::Cancelled)
    ));
}

macro_rules! suite {
    ($($module:ident: $scheme:ident),*) => {$(
        mod $module {
            use super::*;

            pub static KEY: LazyLock<SecretKey> = LazyLock::new(|| {
                SecretKey::generate(Scheme::$scheme, &mut Entropy::insecure_from_seed(1)).unwrap()
            });
            suite!(
                property_sums_decrypt_through_stored_bytes
                rerandomising_changes_every_ciphertext_and_no_value
                bounds_are_enforced
                another_key_never_gives_a_number
                invalid_bytes_are_refused
                work_can_be_cancelled
            );
        }
    )*};
    ($($check:ident)*) => {$(
        #[test]
        fn $check() {
            super::$check(&KEY);
        }
    )*};
}
suite!(ristretto: Ristretto, p256: P256, paillier: Paillier);

#[test]
fn the_identity_is_a_valid_part_of_a_ciphertext() {
    for key in [&*ristretto::KEY, &*p256::KEY] {
        let scheme = key.public_key().scheme();
        let format = Format::new(scheme, [1, 1], Bounds::new(5, 10).unwrap()).unwrap();
        let zero = Batch::from_bytes_unchecked(
            key.public_key(),
            format,
            vec![0; scheme.ciphertext_bytes()],
        )
        .unwrap();
        assert_eq!(zero.add(&zero).unwrap().as_bytes(), zero.as_bytes());
        assert_eq!(decrypt(key, &zero).unwrap(), array![[0]]);
    }
}

#[test]
fn paillier_ciphertexts_decrypt_by_the_textbook() {
    let key = &*paillier::KEY;
    let modulus = key.public_key().modulus().unwrap();
    let [p, q] = [0, 192].map(|start| BigUint::from_bytes_le(&key.as_bytes()[start..][..192]));
    assert!(modulus.bits() == 3072 && modulus == &p * &q);

    let values = array![[3, -2, -5]];
    let bounds = Bounds::new(5, 127).unwrap();
    let by_secret = key
        .encrypt(values.view(), bounds, &mut entropy(), &Progress::new())
        .unwrap();
    for batch in [
        by_secret,
        encrypt(key.public_key(), &values, 5, 127).unwrap(),
    ] {
        let order = (&p - 1u8) * (&q - 1u8);
        let power = BigUint::from_bytes_le(batch.as_bytes()).modpow(&order, &modulus.pow(2));
        let plaintext = (power - 1u8) / &modulus * order.modinv(&modulus).unwrap() % &modulus;
        assert_eq!(
            BigInt::from(plaintext) - BigInt::from(modulus.clone()),
            (3 - 2 * 256 - 5 * 65536).into()
        );
    }

    let mut composite = key.as_bytes().to_vec();
    composite[5] ^= 1;
    assert!(SecretKey::from_bytes(Scheme::Paillier, &composite).is_err());
}

#[test]
fn files_name_their_key_and_a_sum_is_rerandomised_as_it_is_written() {
    fn written(write: impl FnOnce(&mut Vec<u8>) -> cipherblas_ahe::Result<()>) -> Vec<u8> {
        let mut bytes = Vec::new();
        write(&mut bytes).unwrap();
        bytes
    }
    let entropy = &mut Entropy::from_os().unwrap();
    let progress = &Progress::new();
    for scheme in [Scheme::Ristretto, Scheme::P256] {
        let key = SecretKey::generate(scheme, entropy).unwrap();
        let public =
            PublicKey::read_from(&written(|file| key.public_key().write_to(file))[..]).unwrap();
        let key = SecretKey::read_from(&written(|file| key.write_to(file))[..]).unwrap();
        let values = cipherblas_ahe::ndarray::array![[-7, 8]];
        let batch = public
            .encrypt(
                values.view(),
                Bounds::new(10, 100).unwrap(),
                entropy,
                progress,
            )
            .unwrap();
        let sum = batch.add(&batch).unwrap();

        let mut file = written(|file| sum.write_to(file));
        let reply = Batch::read_from(&public, &file[..]).unwrap();
        assert_ne!(reply.as_bytes(), sum.as_bytes());
        assert_eq!(key.decrypt(&reply, progress).unwrap(), values * 2);
        let bare =
            Batch::read_from(&public, &written(|file| sum.write_unprotected_to(file))[..]).unwrap();
        assert_eq!(bare.as_bytes(), sum.as_bytes());

        let stranger = SecretKey::generate(scheme, entropy).unwrap();
        assert!(matches!(
            Batch::read_from(stranger.public_key(), &file[..]),
            Err(cipherblas_ahe::Error::Mismatch(_))
        ));
        let middle = file.len() - 100;
        file[middle] ^= 1;
        assert!(matches!(
            Batch::read_from(&public, &file[..]),
            Err(cipherblas_ahe::Error::Damaged(_))
        ));
    }
}

/// A file of format version 2 with a secret key, its public key and a batch. Every later release must open it.
fn stored_path(scheme: Scheme) -> String {
    format!("{}/tests/stored/v2/{scheme}", env!("CARGO_MANIFEST_DIR"))
}

const STORED_SCHEMES: [Scheme; 3] = [Scheme::Ristretto, Scheme::P256, Scheme::Paillier];

#[test]
fn stored_keys_and_batches_add_and_decrypt() -> Result<()> {
    for scheme in STORED_SCHEMES {
        let file = std::fs::File::open(stored_path(scheme))?;
        let key = SecretKey::read_from(&file)?;
        let public = PublicKey::read_from(&file)?;
        let stored = Batch::read_from(&public, &file)?;
        let sum = stored.add(&encrypt(&public, &array![[1, 2]], 10, 100)?)?;
        assert_eq!(decrypt(&key, &sum)?, array![[-6, 10]], "{scheme}");
    }
    Ok(())
}

#[test]
#[ignore = "it writes the files of a new format version"]
fn write_missing_files() -> Result<()> {
    for scheme in STORED_SCHEMES {
        let file = std::fs::File::create_new(stored_path(scheme))?;
        let key = SecretKey::generate(scheme, &mut entropy())?;
        key.write_to(&file)?;
        key.public_key().write_to(&file)?;
        encrypt(key.public_key(), &array![[-7, 8]], 10, 100)?.write_to(&file)?;
    }
    Ok(())
}
