use cipherblas_rlwe::ndarray::{Array2, Axis, concatenate};
use cipherblas_rlwe::slots::{Ciphertext, KeySet, SecretKey};
use cipherblas_rlwe_matmul::blas::primes::{Mlwe, Placement, Precomputed, Shared};

use super::harness::{FRESH, Owner, assert_refused, assert_variance, reals};

const DEGREE: usize = 2048;
const SCALE: f64 = (1u64 << 30) as f64;

/// The keys' errors and the rounding both count under this special prime.
fn owner() -> Owner {
    Owner::new(DEGREE, &[25, 25], &[27])
}

fn sent(owner: &Owner, keys: KeySet) -> KeySet {
    let bytes = keys.to_bytes();
    assert_refused(
        KeySet::from_bytes_unchecked(&owner.engine, &bytes[..bytes.len() - 1]),
        "cut short",
    );
    assert_refused(
        KeySet::from_bytes_unchecked(&owner.engine, &[0xff; 20]),
        "cut short",
    );
    KeySet::from_bytes_unchecked(&owner.engine, &bytes).unwrap()
}

/// One column for each secret.
fn open(secrets: &[SecretKey], shared: &Shared) -> Array2<f64> {
    let plain: Vec<_> = secrets
        .iter()
        .zip(shared.ciphertexts())
        .map(|(key, part)| key.decrypt_unchecked(&part).unwrap().coefficients())
        .collect();
    Array2::from_shape_fn((DEGREE, secrets.len()), |(row, column)| plain[column][row])
}

fn encrypt(owner: &Owner, secrets: &[SecretKey], values: &Array2<f64>) -> Shared {
    let plain = Placement::column(DEGREE)
        .encode(&owner.engine, values.view(), SCALE, Ok)
        .unwrap();
    Shared::encrypt(
        &Vec::from_iter(secrets.iter().zip(&plain)),
        &mut owner.entropy(),
    )
    .unwrap()
}

#[test]
fn mlwe_columns_split_for_free_and_pack_both_ways() {
    for rank in [1, 2, 16] {
        let owner = owner();
        let mlwe = Mlwe::new(&owner.engine, rank).unwrap();
        let values = reals(1, [DEGREE / rank, rank]);
        let [single, packed] = mlwe.placements();
        let shape = values.dim().into();
        let columns = mlwe
            .split(&owner.encrypt(packed, &values, SCALE)[(0, 0)])
            .unwrap();
        let grid = |blocks: &[Ciphertext]| {
            Array2::from_shape_vec((1, blocks.len()), blocks.to_vec()).unwrap()
        };
        assert_variance(
            owner.decrypt(single, shape, grid(&columns).view()) - &values,
            SCALE,
            FRESH,
            0.8,
        );

        // Each column now has a mask of its own, and junk in its other coefficients.
        let columns = Vec::from_iter((0..rank).map(|at| {
            mlwe.split(&owner.encrypt(packed, &values, SCALE)[(0, 0)])
                .unwrap()
                .remove(at)
        }));
        let by_maps = mlwe.pack(&columns, &owner.keys(mlwe.keys())).unwrap();
        let keys = sent(
            &owner,
            mlwe.mod_pack_keys(&owner.key, &mut owner.entropy())
                .unwrap(),
        );
        let joined = [by_maps, mlwe.mod_pack(&columns, &keys).unwrap()];
        for (joined, added) in joined.into_iter().zip(mlwe.variances(&owner.model())) {
            let errors = owner.decrypt(packed, shape, grid(&[joined]).view()) - &values;
            assert_variance(errors, SCALE, added + FRESH, 0.4);
        }
        assert_refused(mlwe.mod_pack(&columns[1..], &keys), "columns, not");
    }
    assert_refused(Mlwe::new(&owner().engine, 3), "divides");
}

#[test]
fn shared_s_converts_to_shared_a_at_once_or_by_pairs_and_back() {
    for arities in [&[8][..], &[2, 2, 2]] {
        let owner = owner();
        let values = reals(1, [DEGREE, 8]);
        let blocks = owner.encrypt(Placement::column(DEGREE), &values, SCALE);
        let mut groups: Vec<_> = blocks
            .into_iter()
            .map(|block| Shared::from_ciphertexts(&[block]).unwrap())
            .collect();
        let mut secrets = None::<Vec<SecretKey>>;
        let mut estimate = FRESH;
        for &arity in arities {
            let from = secrets
                .as_deref()
                .unwrap_or(std::slice::from_ref(&owner.key));
            let to = owner.secrets(arity * from.len());
            let keys = sent(
                &owner,
                Shared::merging_keys(from, &to, &mut owner.entropy()).unwrap(),
            );
            assert_refused(Shared::merge(&groups[..1], &keys), "another size");
            groups = groups
                .chunks(arity)
                .map(|groups| Shared::merge(groups, &keys).unwrap())
                .collect();
            (secrets, estimate) = (
                Some(to),
                estimate + Shared::merge_variance(&owner.model(), arity),
            );
        }
        let secrets = secrets.unwrap();
        assert_variance(open(&secrets, &groups[0]) - &values, SCALE, estimate, 0.55);

        let keys = Precomputed::keys(&secrets, &owner.key, &mut owner.entropy()).unwrap();
        let back = Precomputed::new(&keys, Array2::eye(8).view(), 1.0)
            .unwrap()
            .apply(&groups[0])
            .unwrap();
        assert_variance(
            owner.columns(&back) - values,
            SCALE,
            estimate + owner.model().switch_variance(),
            0.55,
        );
    }
}

#[test]
fn a_tall_matrix_in_shared_a_times_weights() {
    let owner = owner();
    let weights = reals(9, [5, 3]).signum() * 100.0;
    let secrets = owner.secrets(3);
    let columns = (0..5)
        .map(|seed| reals(seed, [DEGREE, 3]))
        .collect::<Vec<_>>();
    let encrypted: Vec<_> = columns
        .iter()
        .map(|column| encrypt(&owner, &secrets, column))
        .collect();
    let product = Shared::cp_mm(&encrypted, weights.view(), 100.0).unwrap();
    let tall = |columns: &[Array2<f64>]| {
        let flat: Vec<_> = columns
            .iter()
            .map(|column| {
                column
                    .view()
                    .into_shape_with_order((3 * DEGREE, 1))
                    .unwrap()
            })
            .collect();
        concatenate(Axis(1), &flat).unwrap()
    };
    let got = tall(&Vec::from_iter(
        product.iter().map(|column| open(&secrets, column)),
    ));
    assert_variance(
        got - tall(&columns).dot(&weights) / 100.0,
        SCALE,
        5.0 * FRESH,
        0.9,
    );
    assert_refused(
        Shared::cp_mm(&encrypted, (weights / 3.0).view(), 1.0),
        "whole numbers",
    );
}

#[test]
fn precomputation_multiplies_only_the_bodies() {
    let owner = Owner::new(DEGREE, &[25, 25], &[31]);
    let secrets = owner.secrets(20);
    let values = reals(1, [DEGREE, 20]);
    let weights = reals(2, [20, 7]).signum() * 1000.0;
    let keys = sent(
        &owner,
        Precomputed::keys(&secrets, &owner.key, &mut owner.entropy()).unwrap(),
    );
    let prepared = Precomputed::new(&keys, weights.view(), 1000.0).unwrap();
    let product = owner.columns(&prepared.apply(&encrypt(&owner, &secrets, &values)).unwrap());
    let norm = 1000.0 * 20f64.sqrt();
    let estimate = Precomputed::variance(&owner.model(), norm) + FRESH * norm * norm;
    assert_variance(
        product - values.dot(&weights) / 1000.0,
        1000.0 * SCALE,
        estimate,
        0.8,
    );
    assert_refused(
        prepared.apply(&encrypt(&owner, &owner.secrets(20), &values)),
        "wrong key",
    );
}

#[test]
fn a_mask_is_never_shared_under_one_secret() {
    let owner = owner();
    let plain = owner.engine.encode(&[1.0]).unwrap();
    assert_refused(
        Shared::encrypt(&[(&owner.key, &plain); 2], &mut owner.entropy()),
        "twice under one secret",
    );
    let apart = [0; 2].map(|_| owner.key.encrypt(&plain, &mut owner.entropy()).unwrap());
    assert_refused(Shared::from_ciphertexts(&apart), "do not share");
}
