use cipherblas_rlwe::Progress;
use cipherblas_rlwe::ndarray::{Array2, Array3, Axis, array, s};
use cipherblas_rlwe::slots::{Ciphertext, Format, KeyList};
use cipherblas_rlwe_matmul::FactorBounds;
use cipherblas_rlwe_matmul::bicyclic::{Homomorphic, Operand};
use cipherblas_rlwe_matmul::blas::primes::{
    Batched, Estimate, Packed, PackedWeights, Placement, Rgsw, Transposition, cc_mm, gram,
};
use proptest::prelude::*;

use super::harness::{FRESH, Owner, assert_refused, assert_variance, reals};

const KEPT: [u32; 2] = [64; 2];

fn signs(seed: u64, shape: [usize; 2]) -> Array2<f64> {
    reals(seed, shape).signum()
}

fn bounds(inner: usize, encrypted: [bool; 2]) -> [FactorBounds; 2] {
    encrypted.map(|encrypted| {
        let mut bounds = FactorBounds::new(inner, (inner as f64).sqrt());
        bounds.encrypted = encrypted;
        bounds
    })
}

/// The errors of a packed product.
fn packed_errors(
    owner: &Owner,
    packed: Packed,
    factors: &[Array2<f64>; 2],
    encrypted: [bool; 2],
    scales: [f64; 2],
) -> Array2<f64> {
    let engine = &owner.engine;
    let placements = packed.placements();
    let [left, right] = [0, 1].map(|side| {
        if encrypted[side] {
            owner
                .encrypt(placements[side], &factors[side], scales[side])
                .mapv(Operand::from)
        } else {
            placements[side]
                .encode(engine, factors[side].view(), scales[side], |plain| {
                    Ok(plain.into())
                })
                .unwrap()
        }
    });
    let list = if encrypted == [true; 2] {
        KeyList::default().with_relinearisation()
    } else {
        KeyList::default()
    };
    let server = Homomorphic::new(engine, &owner.keys(list))
        .unwrap()
        .without_rescaling();
    let product = Packed::multiply(&server, left.view(), right.view()).unwrap();

    // Only the coefficients that hold results are kept.
    let result = placements[2];
    let want = factors[0].dot(&factors[1]);
    let format = result.thinned(KEPT);
    let stored = product.map(|block| {
        let block = block.ciphertext().unwrap();
        let bytes = block.to_bytes(format).unwrap();
        Ciphertext::from_bytes_unchecked(
            engine,
            block.key(),
            block.level(),
            block.scale(),
            format,
            &bytes,
        )
        .unwrap()
    });
    owner.decrypt(result, want.dim().into(), stored.view()) - want
}

proptest! {
    #[test]
    fn property_packed_products_of_any_shape(
        [n, k, p] in [1..20usize, 1..70usize, 1..20usize],
        [rows, inner] in [1..5usize, 1..9usize],
        full: bool,
        plain in 0..3usize,
    ) {
        let owner = Owner::new(64, &[30, 30], &[40]);
        let encrypted = [plain != 0, plain != 1];
        let packed = Packed::new(64, [rows, inner, if full { 64 / rows / inner } else { 2 }]).unwrap();
        let estimate = Estimate::packed(owner.model(), packed, bounds(k, encrypted), 0.0);
        let bound = estimate.bound(estimate.scales(), KEPT).unwrap();
        let errors = packed_errors(&owner, packed, &[reals(1, [n, k]), reals(2, [k, p])], encrypted, estimate.scales());
        assert!(bound < 1e-4 && errors.iter().all(|error| error.abs() <= bound));
    }

    #[test]
    fn property_gram_of_any_shape([n, k] in [1..50usize, 1..40usize], wide: bool) {
        let owner = if wide { Owner::new(16, &[50], &[50]) } else { Owner::new(16, &[20, 24, 26], &[35]) };
        let steps = Transposition::Steps(2);
        let x = reals(1, [n, k]);
        let keys = owner.keys(steps.keys(owner.engine.hypercube()).with_relinearisation());
        let estimate = Estimate::cc_mm(owner.model(), steps, (bounds(k, [true; 2]), true), 0.0);
        let scales = estimate.scales();
        let columns = owner.encrypt(Placement::column(16), &x, scales[0]);
        let product = gram(columns.view(), n, (steps, &keys), &Progress::new()).unwrap();
        let errors = owner.decrypt(Placement::column(16), [n, n], product.view()) - x.dot(&x.t());
        let bound = estimate.bound(scales, KEPT).unwrap();
        assert!(bound < 1e-3 && errors.iter().all(|error| error.abs() <= bound));
    }

    #[test]
    fn property_cc_mm_of_any_shape([n, k, p] in [1..40usize, 1..40usize, 1..40usize], wide: bool, steps in 1..4u32) {
        let owner = if wide { Owner::new(16, &[50], &[50]) } else { Owner::new(16, &[20, 24, 26], &[35]) };
        let steps = Transposition::Steps(steps);
        let (x, y) = (reals(1, [n, k]), reals(2, [k, p]));
        let keys = owner.keys(steps.keys(owner.engine.hypercube()).with_relinearisation());
        let estimate = Estimate::cc_mm(owner.model(), steps, (bounds(k, [true; 2]), false), 0.0);
        let scales = estimate.scales();
        let (left, right) = (owner.encrypt(Placement::column(16), &x, scales[0]), owner.encrypt(Placement::row(16), &y, scales[1]));
        let product = cc_mm([left.view(), right.view()], [n, p], (steps, &keys), &Progress::new()).unwrap();
        let errors = owner.decrypt(Placement::column(16), [n, p], product.view()) - x.dot(&y);
        let bound = estimate.bound(scales, KEPT).unwrap();
        assert!(bound < 1e-3 && errors.iter().all(|error| error.abs() <= bound));
    }
}

#[test]
fn a_small_tile_has_these_coefficients() {
    let owner = Owner::new(16, &[40], &[]);
    let packed = Packed::new(16, [1, 2, 2]).unwrap();
    let weights = packed.placements()[1]
        .encode_block(&owner.engine, array![[3., 4.], [5., 6.]].view(), 1.0)
        .unwrap();
    let mut want = [0.0; 16];
    (want[0], want[15], want[2], want[1]) = (3.0, -5.0, 4.0, 6.0);
    assert_eq!(weights.coefficients(), want);
    assert_refused(Packed::new(16, [3, 3, 2]), "at most the ring degree");
}

#[test]
fn packed_weights_give_the_same_product() {
    for (tile, chain, threads) in [
        ([16, 4, 8], &[50][..], 1),
        ([32, 3, 5], &[30, 30], 3),
        ([16, 1, 32], &[47], 2),
        ([1, 1, 5], &[20, 20, 21], 2),
        ([3, 7, 6], &[50], 1),
        ([2, 1, 13], &[30, 30, 30], 3),
    ] {
        let owner = Owner::new(512, chain, &[]);
        let packed = Packed::new(512, tile).unwrap();
        let [left, _, result] = packed.placements();
        let (x, w) = (reals(1, [37, 50]), reals(2, [50, 61]));
        let estimate = Estimate::packed(owner.model(), packed, bounds(50, [true, false]), 0.0);
        let scales = estimate.scales();
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let columns_first = w.t().as_standard_layout().into_owned().reversed_axes();
        for weights in [
            PackedWeights::new(&owner.engine, packed, w.view(), scales[1]),
            PackedWeights::consuming(&owner.engine, packed, w.clone(), scales[1]),
            PackedWeights::consuming(&owner.engine, packed, columns_first, scales[1]),
        ] {
            let product = pool.install(|| {
                weights?.apply(owner.encrypt(left, &x, scales[0]).view(), &Progress::new())
            });
            let errors = owner.decrypt(result, [37, 61], product.unwrap().view()) - x.dot(&w);
            assert_variance(errors, 1.0, estimate.deviation(scales, KEPT).powi(2), 0.15);
        }
    }
}

#[test]
fn merging_adds_the_noise_of_its_key_switches() {
    // With a special prime this narrow, the switches are nearly all of the noise.
    let owner = Owner::new(256, &[45], &[32]);
    let packed = Packed::new(256, [2, 32, 4])
        .unwrap()
        .merging([4, 8])
        .unwrap();
    let [left, _, result] = packed.placements();
    let x = reals(1, [64, 32]);
    let w = signs(2, [32, 64]);
    let weights = PackedWeights::new(&owner.engine, packed, w.view(), 1.0).unwrap();
    let scale = 2f64.powi(38);
    let products = weights
        .apply(owner.encrypt(left, &x, scale).view(), &Progress::new())
        .unwrap();
    let keys = owner.keys(KeyList::new(
        packed.automorphisms(owner.engine.hypercube()).unwrap(),
    ));
    let merged = packed
        .merge(
            products.map(|product| product).view(),
            &keys,
            &Progress::new(),
        )
        .unwrap();
    assert_eq!(merged.dim(), (8, 2));
    let errors = owner.decrypt(result, [64, 64], merged.view()) - x.dot(&w);
    let mut factors = bounds(32, [true, false]);
    factors[1].integer = true;
    let estimate = Estimate::packed(owner.model(), packed, factors, 0.0);
    let share = errors.pow2().mean().unwrap() / estimate.deviation([scale, 1.0], KEPT).powi(2);
    assert!((0.05..1.1).contains(&share), "{share}");
    assert_refused(
        Packed::new(256, [2, 24, 4]).unwrap().merging([2, 2]),
        "cannot be merged",
    );
}

#[test]
fn packed_noise_is_as_estimated() {
    for encrypted in [[true, false], [false, true], [true, true]] {
        let owner = Owner::new(2048, &[50], &[50]);
        let packed = Packed::new(2048, [8, 16, 16]).unwrap();
        let estimate = Estimate::packed(owner.model(), packed, bounds(96, encrypted), 0.0);
        let errors = packed_errors(
            &owner,
            packed,
            &[signs(1, [64, 96]), signs(2, [96, 64])],
            encrypted,
            estimate.scales(),
        );
        assert_variance(
            errors,
            1.0,
            estimate.deviation(estimate.scales(), KEPT).powi(2),
            0.45,
        );
        assert_eq!(
            estimate.bound(estimate.scales().map(|scale| 1.1 * scale), KEPT),
            None
        );
    }
}

#[test]
fn cc_mm_noise_is_as_estimated() {
    for (transposition, chain, twins, least_share) in [
        (Transposition::Steps(2), &[24, 24][..], false, 0.8),
        (Transposition::Steps(2), &[24, 24], true, 0.4),
        (Transposition::Lightweight, &[24, 24, 24, 24], false, 0.8),
        // Here the transpositions' noise is the larger part, and the estimate takes the secret's peak.
        (Transposition::Steps(1), &[26], false, 0.01),
    ] {
        let owner = Owner::new(256, chain, &[28]);
        let x = signs(1, [200, 50]);
        let keys = owner.keys(
            transposition
                .keys(owner.engine.hypercube())
                .with_relinearisation(),
        );
        let estimate = Estimate::cc_mm(
            owner.model(),
            transposition,
            (bounds(50, [true; 2]), twins),
            0.0,
        );
        let scales = estimate.scales();
        let y = if twins {
            x.t().to_owned()
        } else {
            signs(2, [50, 200])
        };
        let lowered = |lines: Array2<Ciphertext>| match transposition {
            Transposition::Lightweight => lines.map(|line| line.switch_modulus().unwrap()),
            _ => lines,
        };
        let left = lowered(owner.encrypt(Placement::column(256), &x, scales[0]));
        let right = if twins {
            left.t().to_owned()
        } else {
            lowered(owner.encrypt(Placement::row(256), &y, scales[1]))
        };
        let product = cc_mm(
            [left.view(), right.view()],
            [200; 2],
            (transposition, &keys),
            &Progress::new(),
        )
        .unwrap();
        let errors = owner.decrypt(Placement::column(256), [200; 2], product.view()) - x.dot(&y);
        assert_variance(
            errors,
            1.0,
            estimate.deviation(scales, KEPT).powi(2),
            least_share,
        );
    }
}

#[test]
fn rgsw_matrices_multiply_vectors() {
    const DEGREE: usize = 128;
    let owner = Owner::new(DEGREE, &[25, 25, 25], &[40]);
    let steps = Transposition::Steps(2);
    let matrix = (reals(1, [DEGREE, 100]) * 8.0).round();
    let vectors = (reals(2, [100, 130]) * 1e6).round();
    let encrypted = owner.encrypt(Rgsw::vector_placement(DEGREE), &vectors, 1.0);
    let encrypted: Vec<_> = encrypted
        .iter()
        .map(|vector| vector.switch_modulus().unwrap())
        .collect();
    let rgsw = Rgsw::encrypt(&owner.key, matrix.view(), 1.0, 1, &mut owner.entropy()).unwrap();
    let stored = rgsw.into_ciphertexts().into_iter().map(|column| {
        let bytes = column.to_bytes(Format::Seeded).unwrap();
        Ciphertext::from_bytes_unchecked(
            &owner.engine,
            column.key(),
            2,
            1.0,
            Format::Seeded,
            &bytes,
        )
        .unwrap()
    });
    let rgsw = Rgsw::from_ciphertexts(stored.collect(), 1).unwrap();
    let errors =
        owner.columns(&rgsw.multiply(&encrypted, &Progress::new()).unwrap()) - matrix.dot(&vectors);
    assert_variance(
        errors,
        1.0,
        Rgsw::variance(&owner.model(), FRESH, 2f64.powi(25)),
        0.8,
    );
    assert_refused(
        rgsw.multiply(&[encrypted[0].switch_modulus().unwrap()], &Progress::new()),
        "level 1, not 0",
    );
    assert_refused(
        Rgsw::encrypt(&owner.key, matrix.view(), 1.0, 2, &mut owner.entropy()),
        "prime above",
    );

    // Algorithm 5 has more noise, so it takes a larger P.
    let owner = Owner::new(DEGREE, &[30, 30, 45], &[50]);
    let scale = 2f64.powi(25);
    let matrix = reals(1, [DEGREE, 100]);
    let vectors = reals(2, [100, 40]);
    let lower = |lines: Array2<Ciphertext>| {
        Vec::from_iter(lines.iter().map(|line| line.switch_modulus().unwrap()))
    };
    let keys = owner.keys(steps.keys(owner.engine.hypercube()).with_relinearisation());
    let columns = lower(owner.encrypt(Placement::column(DEGREE), &matrix, scale));
    let rgsw = Rgsw::from_columns(&columns, (steps, &keys), &Progress::new()).unwrap();
    let products = rgsw.multiply(
        &lower(owner.encrypt(Rgsw::vector_placement(DEGREE), &vectors, scale)),
        &Progress::new(),
    );
    let model = owner.model();
    let converted = Rgsw::variance(
        &model,
        steps.variance(&model) * model.secret_weight(),
        2f64.powi(15),
    );
    let estimate = converted + 2.0 * FRESH * 100.0 / 3.0 * scale * scale;
    assert_variance(
        owner.columns(&products.unwrap()) - matrix.dot(&vectors),
        scale * scale,
        estimate,
        0.8,
    );
}

#[test]
fn a_batch_has_a_different_right_factor_for_each_matrix() {
    let owner = Owner::new(256, &[35, 35], &[]);
    let [count, rows, inner, columns] = [30, 3, 5, 6];
    let batched = Batched::new(&owner.engine, 4).unwrap();
    let scale = 2f64.powi(30);
    let stack = |seed, [rows, columns]: [usize; 2]| -> Array3<f64> {
        reals(seed, [count, rows * columns])
            .into_shape_with_order((count, rows, columns))
            .unwrap()
    };
    let (x, w) = (stack(1, [rows, inner]), stack(2, [inner, columns]));
    let left = Array2::from_shape_fn((1, inner), |(_, term)| {
        let plain = batched.encode(x.index_axis(Axis(2), term), scale).unwrap();
        Operand::from(owner.key.encrypt(&plain, &mut owner.entropy()).unwrap())
    });
    let right = Array2::from_shape_fn((inner, columns), |(term, column)| {
        Operand::from(
            batched
                .encode(w.slice(s![.., term, column..=column]), scale)
                .unwrap(),
        )
    });
    let server = Homomorphic::new(&owner.engine, &owner.keys(KeyList::default()))
        .unwrap()
        .without_rescaling();
    let product = Packed::multiply(&server, left.view(), right.view()).unwrap();
    let plain: Vec<_> = product
        .iter()
        .map(|column| {
            owner
                .key
                .decrypt_unchecked(column.ciphertext().unwrap())
                .unwrap()
        })
        .collect();
    let got = batched.decode_all(&plain, [count, rows]).unwrap();
    for ((got, x), w) in got.outer_iter().zip(x.outer_iter()).zip(w.outer_iter()) {
        assert!((&got - x.dot(&w)).iter().all(|error| error.abs() < 1e-6));
    }
    assert_refused(
        batched.encode(reals(1, [33, 1]).view(), scale),
        "32 matrices of 4 rows",
    );
}
