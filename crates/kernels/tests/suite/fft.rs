use cipherblas_kernels::{Digit, Fft, Isa};

fn schoolbook(large: &[i64], small: &[i64]) -> Vec<i64> {
    let degree = large.len();
    let mut sums = vec![0; degree];
    for (i, a) in large.iter().enumerate() {
        for (j, s) in small.iter().enumerate() {
            sums[(i + j) % degree] += if i + j < degree { a * s } else { -a * s };
        }
    }
    sums
}

#[test]
fn products_with_ternary_polynomials_are_exact_up_to_the_stated_width() {
    let mut rng = fastrand::Rng::with_seed(1);
    for degree in (5..=12).map(|bits| 1 << bits) {
        let fft = Fft::new(degree);
        let most = 1i64 << (Fft::exact_bits(degree) - 1);
        let random =
            [most, 1].map(|limit| Vec::from_iter((0..degree).map(|_| rng.i64(-limit..=limit))));
        for [large, small] in [random, [vec![-most; degree], vec![1; degree]]] {
            let want = schoolbook(&large, &small);
            for isa in Isa::available() {
                let [left, right] =
                    [(&large, 1.0), (&small, 2.0 / degree as f64)].map(|(factor, scale)| {
                        let mut values =
                            Vec::from_iter(factor.iter().map(|&value| value as f64 * scale));
                        fft.forward(isa, &mut values);
                        values
                    });
                let mut product = vec![0.0; degree];
                fft.product(isa, &left, &right, &mut product);
                assert!(
                    product
                        .iter()
                        .zip(&want)
                        .all(|(got, &want)| (got - want as f64).abs() < 1.0 / 64.0),
                    "{degree}"
                );

                let mut words = vec![7u128 << 64; degree];
                isa.add_integers(&product, Digit { skip: 60, width: 4 }, true, &mut words);
                assert!(
                    words
                        .iter()
                        .zip(&want)
                        .all(|(&word, want)| word == ((7 - want) as u128) << 64)
                );
            }
        }
    }
}

#[test]
fn trits_are_the_digits_of_a_fraction_in_base_three() {
    let mut rng = fastrand::Rng::with_seed(2);
    let random = Vec::from_iter(
        [0, u64::MAX]
            .into_iter()
            .chain((0..35).map(|_| rng.u64(..))),
    );
    for isa in Isa::available() {
        let mut trits = vec![9.0; 8 * random.len()];
        isa.trits(&random, 0.5, &mut trits);
        for (index, word) in random.iter().enumerate() {
            let leading = (u128::from(word % (1 << 62)) * 3u128.pow(8)) >> 62;
            for digit in 0..8 {
                let want = (leading / 3u128.pow(7 - digit) % 3) as f64 - 1.0;
                assert_eq!(trits[digit as usize * random.len() + index], want / 2.0);
            }
        }
    }
}
