//! Every algorithm gives the integer product under every scheme.

use std::sync::LazyLock;

use cipherblas_ahe::{Batch, Bounds, Entropy, Error, Progress, Scheme, SecretKey};
use cipherblas_ahe_matmul::convolution::{self, Mode};
use cipherblas_ahe_matmul::fixed_point::{self, FixedPoint};
use cipherblas_ahe_matmul::{Algorithm, Matrix, Schedule, Weights};
use ndarray::{Array2, Axis, array};
use proptest::prelude::*;

static KEYS: LazyLock<[SecretKey; 3]> = LazyLock::new(|| {
    [Scheme::Ristretto, Scheme::P256, Scheme::Paillier]
        .map(|scheme| SecretKey::generate(scheme, &mut Entropy::insecure_from_seed(1)).unwrap())
});

fn algorithms() -> [Algorithm; 7] {
    [
        Algorithm::Cheapest,
        Algorithm::Scheduled(Schedule::Cussen),
        Algorithm::Scheduled(Schedule::BosCoster),
        Algorithm::Scheduled(Schedule::Table),
        Algorithm::Schoolbook(-128..=127),
        Algorithm::Strassen(1),
        Algorithm::PaperCussen(4),
    ]
}

fn entropy() -> Entropy {
    Entropy::from_os().unwrap()
}

fn encrypt(key: &SecretKey, values: &Array2<i64>, capacity: u64) -> Batch {
    let bound = values.fold(0, |bound, value| value.unsigned_abs().max(bound));
    key.encrypt(
        values.view(),
        Bounds::new(bound, capacity).unwrap(),
        &mut entropy(),
        &Progress::new(),
    )
    .unwrap()
}

fn decrypt(key: &SecretKey, batch: &Batch) -> Array2<i64> {
    let loaded =
        Batch::from_bytes_unchecked(key.public_key(), *batch.format(), batch.as_bytes().into());
    key.decrypt(&loaded.unwrap(), &Progress::new()).unwrap()
}

/// `matrix` times `values`, under Ristretto.
fn apply(matrix: &Matrix, values: &Array2<i64>) -> Array2<i64> {
    let weights = Weights::new(matrix, Algorithm::Cheapest).unwrap();
    let input = encrypt(&KEYS[0], values, 1 << 30);
    decrypt(
        &KEYS[0],
        &weights
            .multiply(&input, &mut entropy(), &Progress::new())
            .unwrap(),
    )
}

fn random(seed: u64, shape: (usize, usize)) -> Array2<i64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array2::from_shape_simple_fn(shape, || rng.i8(..).into())
}

#[test]
fn all_algorithms_give_the_same_ciphertexts() {
    let a = array![[1, -2, 3], [0, 5, -6]];
    let b = array![[7, -8], [9, 10], [-11, 12]];
    for key in &*KEYS {
        // This capacity leaves a Paillier ciphertext 73 slots, so a row takes two.
        let wide = ndarray::concatenate(Axis(1), &[b.view(); 37]).unwrap();
        let input = encrypt(key, &wide, 1 << 40);
        let products = algorithms().map(|algorithm| {
            let weights = Weights::dense(a.view(), algorithm).unwrap();
            weights
                .multiply_without_rerandomising(&input, &Progress::new())
                .unwrap()
        });
        assert!(
            products
                .iter()
                .all(|product| product.as_bytes() == products[0].as_bytes())
        );
        let want =
            ndarray::concatenate(Axis(1), &[array![[-44, 8], [111, -22]].view(); 37]).unwrap();
        assert_eq!(decrypt(key, &products[0]), want);
    }
}

proptest! {
    #[test]
    fn property_any_shape_gives_the_product_and_the_bias(
        [rows, inner, columns] in [0..7usize, 0..7, 0..12],
        key in prop_oneof![4 => Just(0), 2 => Just(1), 1 => Just(2usize)],
        algorithm in prop::sample::select(algorithms().to_vec()),
        [by_row, by_column]: [bool; 2],
        seed: u64,
    ) {
        let a = random(seed, (rows, inner));
        let b = random(!seed, (inner, columns));
        let bias = random(3, (if by_row { rows } else { 1 }, if by_column { columns } else { 1 }));
        let weights = Weights::dense(a.view(), algorithm).unwrap();
        let progress = Progress::new();
        let input = encrypt(&KEYS[key], &b, 1 << 17);
        let result = weights.multiply_add(&input, bias.view(), &mut entropy(), &progress).unwrap();
        prop_assert_eq!(decrypt(&KEYS[key], &result), a.dot(&b) + bias);
        prop_assert!(rows * columns == 0 || progress.fraction() == 1.0);
    }
}

#[test]
fn a_row_of_zeros_is_rerandomised_too() {
    let weights = Weights::dense(array![[0, 0], [1, 0]].view(), Algorithm::Cheapest).unwrap();
    for key in &*KEYS {
        let input = encrypt(key, &array![[5], [6]], 9);
        let bare = weights
            .multiply_without_rerandomising(&input, &Progress::new())
            .unwrap();
        let fresh = weights
            .multiply(&input, &mut entropy(), &Progress::new())
            .unwrap();
        assert_eq!(
            [decrypt(key, &bare), decrypt(key, &fresh)],
            [array![[0], [5]], array![[0], [5]]]
        );
        assert!(
            bare.as_bytes()
                .chunks(32)
                .zip(fresh.as_bytes().chunks(32))
                .all(|(bare, fresh)| bare.len() < 32 || bare != fresh)
        );
    }
}

#[test]
fn a_product_that_could_overflow_or_does_not_fit_is_refused() {
    let dense = |matrix: Array2<i64>| Weights::dense(matrix.view(), Algorithm::Cheapest).unwrap();
    for key in &*KEYS {
        let input = encrypt(key, &array![[10, 1], [-10, 1]], 100);
        let progress = Progress::new();
        let run = |weights: Weights, bias: Array2<i64>| {
            weights.multiply_add(&input, bias.view(), &mut entropy(), &progress)
        };
        assert_eq!(
            decrypt(key, &run(dense(array![[5, -5]]), array![[0]]).unwrap()),
            array![[100, 0]]
        );
        assert!(matches!(
            run(dense(array![[5, -5]]), array![[1]]),
            Err(Error::Limit(_))
        ));
        assert!(matches!(
            run(dense(array![[i64::MIN, i64::MIN]]), array![[0]]),
            Err(Error::Limit(_))
        ));
        assert!(matches!(
            run(dense(array![[1, 1, 1]]), array![[0]]),
            Err(Error::Invalid(_))
        ));
        assert!(matches!(
            run(dense(array![[1, 1]]), array![[1, 2, 3]]),
            Err(Error::Invalid(_))
        ));
        let vouched = run(dense(array![[40, 40]]).with_result_bound(80), array![[0]]).unwrap();
        assert_eq!(decrypt(key, &vouched), array![[0, 80]]);
    }
    let narrow = Weights::dense(array![[0, 9]].view(), Algorithm::Schoolbook(1..=9));
    assert!(matches!(narrow, Err(Error::OutOfBounds(_))));
}

#[test]
fn convolutions_of_signals_match_numpy() {
    let signal = array![[4], [5], [6], [7]];
    for (kernel, mode, want) in [
        (&[1, 2, 3][..], Mode::Full, &[4, 13, 28, 34, 32, 21][..]),
        (&[1, 2, 3], Mode::Same, &[13, 28, 34, 32]),
        (&[1, 2], Mode::Same, &[4, 13, 16, 19]),
        (&[1, 2, 3], Mode::Valid, &[28, 34]),
        (&[1, 2, 3], Mode::Circular, &[36, 34, 28, 34]),
    ] {
        let matrix = convolution::matrix_1d(kernel, 4, mode).unwrap();
        assert_eq!(apply(&matrix, &signal).column(0).to_vec(), want);
    }
    assert!(convolution::matrix_1d(&[1, 2, 3], 2, Mode::Valid).is_err());
    assert!(convolution::matrix_1d(&[], 2, Mode::Full).is_err());
    assert!(convolution::matrix_1d(&[1], usize::MAX, Mode::Full).is_err());
}

#[test]
fn convolutions_of_images_match_their_definition() {
    let image = random(1, (5, 4));
    let kernel = random(2, (3, 2));
    let mut full = Array2::<i64>::zeros((7, 5));
    let mut circular = Array2::<i64>::zeros((5, 4));
    for ((row, column), pixel) in image.indexed_iter() {
        for ((down, across), weight) in kernel.indexed_iter() {
            full[[row + down, column + across]] += pixel * weight;
            circular[[(row + down) % 5, (column + across) % 4]] += pixel * weight;
        }
    }
    for (mode, want) in [
        (Mode::Full, full.view()),
        (Mode::Same, full.slice(ndarray::s![1..6, ..4])),
        (Mode::Valid, full.slice(ndarray::s![2..5, 1..4])),
        (Mode::Circular, circular.view()),
    ] {
        let (matrix, shape) = convolution::matrix_2d(kernel.view(), [5, 4], mode).unwrap();
        let got = apply(&matrix, &image.to_shape((20, 1)).unwrap().into_owned());
        assert_eq!(got.to_shape(shape).unwrap(), want);
    }
}

#[test]
fn fixed_point_reaches_its_bound_and_stays_inside_it() {
    // Each entry is just under half a unit above one that can be held.
    let a = Array2::from_elem((2, 9), 0.75 + 0.499 / 16.0);
    let b = Array2::from_elem((9, 3), 2.0 + 0.499 / 64.0);
    let [left, right] = [4, 6].map(|bits| FixedPoint::new(bits).unwrap());
    let weights = left.encode(a.view()).unwrap();
    let matrix = Matrix::from_fn([2, 9], |row, column| weights[[row, column]]).unwrap();
    let got = left
        .times(right)
        .unwrap()
        .decode(apply(&matrix, &right.encode(b.view()).unwrap()).view());
    let bound = fixed_point::error_bound(
        9,
        [
            (a.row(0).sum(), Some(left)),
            (b.column(0).sum(), Some(right)),
        ],
    );
    assert!(
        (got - a.dot(&b))
            .iter()
            .all(|error| (0.9 * bound..=bound).contains(&error.abs()))
    );

    for value in [f64::NAN, f64::INFINITY, 1e305, 2f64.powi(59)] {
        assert!(
            matches!(left.encode(array![[0.0, value]].view()), Err(Error::OutOfBounds(text)) if text.to_string().contains("column 1"))
        );
    }
}
