//! Transform-based products against the schoolbook product, on every instruction set.

use cipherblas_kernels::{Isa, Modulus, Ntt};
use proptest::prelude::*;

/// The first is as close to the limit of 2^50 as the lazy reductions ever see.
const PRIMES: [i64; 2] = [0x3_ffff_ffd2_0001, 65537];

fn product(isa: Isa, prime: i64, left: &[i64], right: &[i64]) -> Vec<i64> {
    let ntt = Ntt::new(left.len(), Modulus::prime(prime as u64).unwrap());
    let [left, right] = [left, right].map(|poly| {
        let mut values: Vec<f64> = poly.iter().map(|&c| c as f64).collect();
        ntt.forward(isa, &mut values);
        assert!(
            values
                .iter()
                .all(|value| value.abs() <= (prime / 2 + 1) as f64)
        );
        values
    });
    let mut product = vec![0.0; left.len()];
    ntt.product(isa, &left, &right, &mut product);
    product.iter().map(|&c| c as i64).collect()
}

fn assert_matches_schoolbook(prime: i64, left: &[i64], right: &[i64]) {
    let degree = left.len();
    let mut sums = vec![0i128; degree];
    for (i, &a) in left.iter().enumerate() {
        for (j, &b) in right.iter().enumerate() {
            let term = i128::from(a) * i128::from(b);
            sums[(i + j) % degree] += if i + j < degree { term } else { -term };
        }
    }
    for isa in Isa::available() {
        for (got, sum) in product(isa, prime, left, right).into_iter().zip(&sums) {
            assert_eq!(
                (i128::from(got) - sum) % i128::from(prime),
                0,
                "{}",
                isa.name()
            );
            assert!(got.abs() <= prime / 2 + 1);
        }
    }
}

proptest! {
    #[test]
    fn property_random_products(log_degree in 4..=9u32, seed: u64) {
        let mut rng = fastrand::Rng::with_seed(seed);
        for prime in PRIMES {
            let mut poly = || (0..1 << log_degree).map(|_| rng.i64(-prime..=prime)).collect::<Vec<_>>();
            assert_matches_schoolbook(prime, &poly(), &poly());
        }
    }
}

#[test]
fn extreme_residues_at_full_degree() {
    let prime = PRIMES[0];
    for degree in [2048, 4096] {
        let alternating: Vec<i64> = (0..degree).map(|i| [prime - 1, 1 - prime][i % 2]).collect();
        assert_matches_schoolbook(prime, &vec![prime / 2; degree], &alternating);
    }
}

#[test]
fn each_position_holds_the_value_at_its_root() {
    let prime = Modulus::prime(65537).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    for (degree, isa) in [16, 32, 256]
        .into_iter()
        .flat_map(|n| Isa::available().into_iter().map(move |isa| (n, isa)))
    {
        let poly: Vec<u64> = (0..degree).map(|_| rng.u64(..65537)).collect();
        let mut values: Vec<f64> = poly.iter().map(|&c| prime.centre(c)).collect();
        Ntt::new(degree, prime).forward(isa, &mut values);
        let root = prime.root_of_unity(2 * degree as u64);
        for exponent in (1..2 * degree).step_by(2) {
            let point = prime.pow(root, exponent as u64);
            let value = poly
                .iter()
                .rev()
                .fold(0, |sum, c| (sum * point + c) % 65537);
            assert_eq!(
                prime.canonical(values[Ntt::position(degree, exponent)]),
                value
            );
        }
    }
}

#[test]
fn the_conjugate_invariant_transform_evaluates_and_inverts() {
    let mut rng = fastrand::Rng::with_seed(2);
    for (prime, degree) in PRIMES
        .into_iter()
        .flat_map(|prime| [16, 32, 256].map(|degree| (prime, degree)))
    {
        let prime = Modulus::prime(prime as u64).unwrap();
        let ntt = Ntt::conjugate_invariant(degree, prime);
        let order = 4 * degree as u64;
        let root = prime.root_of_unity(order);
        let poly = Vec::from_iter((0..degree).map(|_| rng.u64(..prime.value())));
        let value_at = |exponent: u64| {
            let pair = |power: u64| {
                prime.pow(root, power % order) + prime.pow(root, order - power % order)
            };
            let terms = poly
                .iter()
                .zip(0..)
                .skip(1)
                .map(|(&own, power)| u128::from(own) * u128::from(pair(power * exponent)));
            ((u128::from(poly[0]) + terms.sum::<u128>()) % u128::from(prime.value())) as u64
        };
        let want = Vec::from_iter((0..degree as u64).map(|half| value_at(4 * half + 1)));
        for isa in Isa::available() {
            let mut values = Vec::from_iter(poly.iter().map(|&own| prime.centre(own)));
            ntt.forward(isa, &mut values);
            let got = (0..degree)
                .map(|half| prime.canonical(values[Ntt::position(degree, 2 * half + 1)]));
            assert_eq!(Vec::from_iter(got), want, "{}", isa.name());
            ntt.inverse(isa, &mut values);
            assert_eq!(
                Vec::from_iter(values.iter().map(|&own| prime.canonical(own))),
                poly,
                "{}",
                isa.name()
            );
        }
    }
}
