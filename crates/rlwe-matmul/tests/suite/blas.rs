//! CP-MM and PC-MM against plain products, and their measured noise against the estimate.

use cipherblas_rlwe::noise::TAIL;
use cipherblas_rlwe::{
    Decoded, Encoding, EncryptionKey, Entropy, Error, Params, Progress, SecretKey, Security,
};
use cipherblas_rlwe_matmul::Bounds;
use cipherblas_rlwe_matmul::EncryptedMatrix;
use cipherblas_rlwe_matmul::Orientation::{ColumnWise, RowWise};
use cipherblas_rlwe_matmul::blas::{self, Settings, Weights};
use fastrand::Rng;
use ndarray::Array2;
use proptest::prelude::*;

fn params(degree: usize, log_q: u32) -> Params {
    Params::new(degree, log_q, Security::Bits128).unwrap()
}

fn encrypt(
    params: Params,
    x: &Array2<f64>,
    encoding: Encoding,
    public: bool,
) -> (SecretKey, EncryptedMatrix) {
    let mut entropy = Entropy::insecure_from_seed(x.len() as u64);
    let secret = SecretKey::generate(params, &mut entropy);
    let public_key = secret.public_key(&mut entropy).unwrap();
    let key: &dyn EncryptionKey = if public { &public_key } else { &secret };
    let x = EncryptedMatrix::encrypt(
        key,
        x.view(),
        ColumnWise,
        encoding.unchecked(),
        &mut entropy,
        &Progress::new(),
    );
    (secret, x.unwrap())
}

fn cp_mm<T: Decoded>(key: &SecretKey, x: &EncryptedMatrix, weights: &Weights) -> Array2<T> {
    blas::cp_mm(x, weights, &Progress::new())
        .unwrap()
        .decrypt_unchecked(key, &Progress::new())
        .unwrap()
}

fn worst(errors: &Array2<f64>) -> f64 {
    assert!(errors.iter().all(|error| error.is_finite()));
    errors
        .iter()
        .fold(0.0, |worst, error| error.abs().max(worst))
}

proptest! {
    #[test]
    fn property_both_products_are_exact_on_integers(
        rows in prop_oneof![1..20usize, 250..270usize, 2040..2060usize, 4090..4100usize],
        inner in 1..20usize,
        columns in prop_oneof![4 => 1..20usize, 1 => 250..270usize],
        (bias_rows, bias_columns, public) in any::<(bool, bool, bool)>(),
        threads in 1..5usize,
        seed: u64,
    ) {
        let mut rng = Rng::with_seed(seed);
        let mut random = |shape| Array2::from_shape_fn(shape, |_| rng.i64(-100..=100));
        let (x, w) = (random((rows, inner)), random((inner, columns)));
        let b = random((if bias_rows { rows } else { 1 }, if bias_columns { columns } else { 1 }));
        let expected = x.dot(&w) + &b;
        let [x, w, b] = [x, w, b].map(|matrix| matrix.mapv(|v| v as f64));

        let params = params(2048, 53);
        let norm = 100.0 * (inner as f64).sqrt();
        let mut bounds = Bounds::new(inner, norm, norm);
        let mut settings = Settings::new(params, 0);
        (bounds.bias, bounds.integer_weights, bounds.public_encryption) = (100.0, true, public);
        settings.kept_bits = [30, 23];
        let encoding = blas::integer_encoding(&bounds).unwrap();
        prop_assert_eq!(blas::error_bound(params, &bounds, &settings, encoding), Some(0.0));

        let (key, secret_x) = encrypt(params, &x, encoding, public);
        let right = Weights::right(w.view(), settings).unwrap().with_bias(b.view()).unwrap();
        let left = Weights::left(w.t(), settings).unwrap().with_bias(b.t()).unwrap();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        prop_assert_eq!(&pool.install(|| cp_mm::<i64>(&key, &secret_x, &right)), &expected);
        let transposed = blas::pc_mm(&left, &secret_x.t(), &Progress::new()).unwrap();
        prop_assert_eq!(transposed.decrypt_unchecked::<i64>(&key, &Progress::new()).unwrap(), expected.t());
    }
}

/// Each row makes a different source of noise the largest, and gives the least share of the
/// estimated deviation that must really be there.
#[test]
fn measured_noise_is_within_the_estimate_and_near_it() {
    let inner = 256;
    let mut front_loaded = Array2::from_elem((inner, 8), 1.0);
    front_loaded.row_mut(0).fill(12_582_917.0);
    let mut rng = Rng::with_seed(5);
    let random = Array2::from_shape_fn((inner, 8), |_| f64::from(rng.i32(-1 << 18..1 << 18)));
    let x = Array2::zeros((1024, inner));
    for (source, params, w, gemms, kept_bits, public, least) in [
        (
            "secret key",
            params(2048, 53),
            &random,
            [2, 2],
            [53, 53],
            false,
            0.9,
        ),
        (
            "public key",
            params(2048, 53),
            &random,
            [2, 2],
            [53, 53],
            true,
            0.8,
        ),
        (
            "wide modulus",
            params(4096, 106),
            &random,
            [4, 4],
            [106, 106],
            false,
            0.9,
        ),
        (
            "two GEMMs",
            params(2048, 53),
            &front_loaded,
            [1, 1],
            [53, 53],
            false,
            0.5,
        ),
        (
            "two GEMMs, typical",
            params(4096, 64),
            &random,
            [1, 1],
            [64, 64],
            false,
            0.3,
        ),
        (
            "split operands",
            params(4096, 106),
            &front_loaded,
            [2, 2],
            [106, 106],
            false,
            0.02,
        ),
        (
            "shrunk mask",
            params(2048, 53),
            &random,
            [2, 2],
            [20, 53],
            false,
            0.7,
        ),
        (
            "shrunk body",
            params(2048, 53),
            &random,
            [2, 2],
            [53, 15],
            false,
            0.7,
        ),
    ] {
        let norm = worst(&w.t().dot(w)).sqrt();
        let mut bounds = Bounds::new(inner, 1.0, norm);
        let mut settings = Settings::new(params, 0);
        (bounds.integer_weights, bounds.public_encryption) = (true, public);
        (settings.gemms, settings.kept_bits) = (gemms, kept_bits);
        let estimate = blas::noise_deviation(params, &bounds, &settings).unwrap();

        // At scale 1, a product of zeros decrypts to its noise as a fraction of the modulus.
        let (key, secret_x) = encrypt(params, &x, Encoding::real(1.0).unwrap(), public);
        let noise = cp_mm::<f64>(
            &key,
            &secret_x,
            &Weights::right(w.view(), settings).unwrap(),
        );
        let ratio = noise.pow2().mean().unwrap().sqrt() / estimate;
        assert!(least < ratio && ratio < 1.03, "{source}: {ratio}");
        assert!(worst(&noise) < TAIL * estimate, "{source}");
    }
}

#[test]
fn the_bound_holds_when_every_rounding_points_one_way() {
    // The longer rows have their weights rounded at random, which no pattern can line up.
    for (inner, least_share) in [(100, 0.99), (1024, 0.1)] {
        let params = params(2048, 53);
        let root = (inner as f64).sqrt();
        let settings = Settings::new(params, 10);
        // Each weight is just under half a unit above an integer, and all signs agree.
        let w = Array2::from_elem((inner, 50), 1000.499 / 1024.0);
        let x = Array2::from_shape_fn((2, inner), |(row, _)| [1.0, -1.0][row]);
        let bounds = Bounds::new(inner, root, root * w[[0, 0]]);
        let encoding = blas::real_encoding(params, &bounds, &settings).unwrap();
        let bound = blas::error_bound(params, &bounds, &settings, encoding).unwrap();
        let (key, secret_x) = encrypt(params, &x, encoding, false);
        let y = cp_mm::<f64>(
            &key,
            &secret_x,
            &Weights::right(w.view(), settings).unwrap(),
        );
        let error = worst(&(y - x.dot(&w)));
        assert!(
            least_share * bound < error && error <= bound,
            "{error} against {bound}"
        );
    }
}

#[test]
fn nothing_is_promised_when_a_result_could_wrap() {
    let params = params(2048, 53);
    let mut bounds = Bounds::new(16, 4.0, 4.0);
    let settings = Settings::new(params, 0);
    bounds.integer_weights = true;
    let bound = |encoding| blas::error_bound(params, &bounds, &settings, encoding);
    assert_eq!(bound(Encoding::integer(6).unwrap()), Some(0.0));
    assert_eq!(bound(Encoding::integer(5).unwrap()), None);
    assert_eq!(bound(Encoding::integer(50).unwrap()), None);
    assert!(bound(Encoding::real(1.0 / 33.0).unwrap()).is_some());
    assert_eq!(bound(Encoding::real(1.0 / 32.0).unwrap()), None);
}

#[test]
fn operands_that_do_not_fit_are_errors() {
    let params = params(1024, 26);
    let progress = Progress::new();
    let settings = Settings::new(params, 0);
    let ones = |rows, columns| Array2::from_elem((rows, columns), 1.0);
    let (_, x) = encrypt(params, &ones(3, 2), Encoding::integer(8).unwrap(), false);
    let right = |w: Array2<f64>| Weights::right(w.view(), settings).unwrap();
    assert_eq!(x.t().orientation(), RowWise);
    for result in [
        blas::cp_mm(&x, &right(ones(3, 2)), &progress),
        blas::cp_mm(&x.t(), &right(ones(2, 2)), &progress),
        blas::pc_mm(&right(ones(2, 2)), &x.t(), &progress),
        blas::cp_mm(&x, &right(ones(2, 2) / 2.0), &progress),
        blas::cp_mm(
            &x,
            &right(ones(2, 2)).with_bias(ones(2, 2).view()).unwrap(),
            &progress,
        ),
    ] {
        assert!(matches!(result, Err(Error::Invalid(_))), "{result:?}");
    }
    assert!(Weights::right((ones(2, 2) * f64::NAN).view(), settings).is_err());
    assert!(Weights::right(ones(0, 2).view(), settings).is_err());
}

#[test]
fn blocks_that_share_a_mask_have_unrelated_bodies() {
    let mut entropy = Entropy::insecure_from_seed(1);
    let progress = Progress::new();
    let key = SecretKey::generate(params(1024, 24), &mut entropy);
    let x = Array2::ones((18 * 1024, 2));
    let encoding = Encoding::integer(4).unwrap();
    let secret = EncryptedMatrix::encrypt_shared(
        &key,
        x.view(),
        ColumnWise,
        encoding,
        &mut entropy,
        &progress,
    )
    .unwrap();
    assert_eq!(
        secret.decrypt_unchecked::<i64>(&key, &progress).unwrap(),
        Array2::ones(x.dim())
    );

    // Under one mask and one secret, equal values would give bodies with equal top bytes.
    let parts: Vec<_> = secret
        .blocks()
        .iter()
        .map(|block| block.to_bytes_unchecked())
        .collect();
    for (at, [masks, bodies]) in parts.iter().enumerate() {
        assert_eq!(masks.is_empty(), at % 16 != 0);
        for [_, earlier] in &parts[..at] {
            assert!(
                bodies.iter().zip(*earlier).filter(|(a, b)| a == b).count() < bodies.len() / 50
            );
        }
    }
    let reordered = vec![secret.blocks()[0].clone(), secret.blocks()[2].clone()];
    assert!(matches!(
        EncryptedMatrix::from_blocks(reordered, ColumnWise),
        Err(Error::Mismatch(_))
    ));
}

#[test]
fn one_encryption_cannot_be_two_terms_of_a_sum() {
    let params = params(2048, 53);
    let encoding = blas::integer_encoding(&Bounds::new(4, 2.0, 2.0)).unwrap();
    let (_, x) = encrypt(params, &Array2::ones((3, 2)), encoding, false);
    let weights = Weights::right(Array2::ones((4, 1)).view(), Settings::new(params, 0)).unwrap();
    let refusal = blas::cp_mm_sum(&[&x, &x.clone()], &weights, &Progress::new()).unwrap_err();
    assert!(refusal.to_string().contains("give it once"), "{refusal}");
}
