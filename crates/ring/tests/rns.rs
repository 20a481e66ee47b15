//! Polynomials over several primes, against 128-bit integers.

use cipherblas_base::Keystream;
use cipherblas_ring::rns::{
    self, Basis, Coefficients, IntegerMatrix, Kept, Permutation, Poly, Rns,
};
use proptest::prelude::*;

const DEGREE: usize = 32;

/// The first three primes have a product below 2^100.
fn ring() -> Rns {
    let primes = [50, 20, 30, 45, 12].map(|bits| rns::primes(DEGREE, bits).next().unwrap());
    Rns::new(DEGREE, primes.to_vec())
}

fn modulus(ring: &Rns, basis: Basis) -> i128 {
    basis
        .iter()
        .map(|index| i128::from(ring.prime(index).value()))
        .product()
}

fn integers(seed: u64, limit: i128) -> Vec<i128> {
    let mut rng = fastrand::Rng::with_seed(seed);
    [0, 1, -1]
        .into_iter()
        .chain((3..DEGREE).map(|_| rng.i128(-limit..=limit)))
        .collect()
}

fn poly(ring: &Rns, basis: Basis, integers: &[i128]) -> Poly<Coefficients> {
    let mut poly = Poly::zero(ring, basis);
    for (_, prime, limb) in poly.limbs_mut() {
        for (residue, integer) in limb.iter_mut().zip(integers) {
            *residue = prime.centre(integer.rem_euclid(prime.value().into()) as u64);
        }
    }
    poly
}

#[track_caller]
fn assert_holds(ring: &Rns, got: &Poly<Coefficients>, want: &[i128]) {
    for index in got.basis().iter() {
        let prime = i128::from(ring.prime(index).value());
        assert!(
            got.limb(index)
                .iter()
                .zip(want)
                .all(|(&got, want)| (got as i128 - want) % prime == 0)
        );
    }
}

fn nearest(numerator: i128, denominator: i128) -> i128 {
    (2 * numerator + denominator).div_euclid(2 * denominator)
}

proptest! {
    #[test]
    fn property_products_and_automorphisms(seed: u64, half in 0..DEGREE) {
        let ring = ring();
        let all = Basis::of(0..5);
        let exponent = 2 * half + 1;
        let [a, b] = [seed, !seed].map(|seed| integers(seed, 1 << 60));
        let mut want = vec![0; DEGREE];
        for (i, j) in (0..DEGREE).flat_map(|i| (0..DEGREE).map(move |j| (i, j))) {
            let power = (i + j) * exponent % (2 * DEGREE);
            want[power % DEGREE] += a[i] * b[j] * if power < DEGREE { 1 } else { -1 };
        }
        let [a, b] = [a, b].map(|integers| poly(&ring, all, &integers).into_values());
        let image = a.times(&b).permuted(&Permutation::new(DEGREE, exponent));
        assert_holds(&ring, &image.into_coefficients(), &want);
    }

    #[test]
    fn property_extension_is_exact_and_division_rounds(seed: u64, first in 0..3usize) {
        let ring = ring();
        let from = Basis::of(first..3);
        let small = integers(seed, modulus(&ring, from) / 2);
        let extended = poly(&ring, from, &small).into_values().extended(from, Basis::of(0..5));
        assert_holds(&ring, &extended.into_coefficients(), &small);

        let mut floats = [0.0; DEGREE];
        poly(&ring, Basis::of(0..5), &small).into_mixed_radix().to_floats(&mut floats);
        for (got, &want) in floats.iter().zip(&small) {
            prop_assert!((got - want as f64).abs() <= 1e-15 * (want as f64).abs());
        }

        let large = integers(seed, 1 << 120);
        let quotient = poly(&ring, Basis::of(0..5), &large).into_values().divided_by_primes(from);
        let want: Vec<_> = large.iter().map(|&x| nearest(x, modulus(&ring, from))).collect();
        assert_holds(&ring, &quotient.into_coefficients(), &want);
    }

    #[test]
    fn property_stored_polynomials_come_back(seed: u64, bits in 1..=64u32, stride in 1..4usize, fewer in 0..2usize) {
        let ring = ring();
        let basis = Basis::of(1..3);
        let kept = Kept { bits, stride, runs: [ring.degree() / stride - fewer, stride.div_ceil(2)] };
        let q = modulus(&ring, basis);
        let mut bytes = Vec::new();
        let original = integers(seed, q / 2);
        poly(&ring, basis, &original).write(&mut bytes);
        poly(&ring, basis, &original).write_rounded(kept, &mut bytes);

        let mut rest = &bytes[..];
        assert_holds(&ring, &Poly::read(&ring, basis, &mut rest).unwrap(), &original);
        let stored = |(at, x): (usize, &i128)| {
            let is_kept = at % stride < kept.runs[1] && at / stride < kept.runs[0];
            if is_kept { nearest(nearest(x << bits, q) * q, 1 << bits) } else { 0 }
        };
        let want: Vec<_> = original.iter().enumerate().map(stored).collect();
        let rounded = Poly::read_rounded(&ring, basis, kept, &mut rest).unwrap();
        assert_holds(&ring, &rounded, &want);
        prop_assert!(rest.is_empty() && Poly::read(&ring, basis, &mut &[0xff; 1000][..]).is_err());
    }
}

#[test]
fn uniform_residues_are_equally_likely() {
    // Nearly a quarter of the draws are rejected for this prime.
    let ring = Rns::new(16, rns::primes(16, 7).collect());
    let mut stream = Keystream::new(&[5; 32], 0);
    let mut counts = [0u32; 97];
    for _ in 0..97 * 100 {
        let poly = Poly::uniform(&ring, Basis::of(0..1), &mut stream);
        poly.limb(0)
            .iter()
            .for_each(|residue| counts[(residue + 48.0) as usize] += 1);
    }
    assert!(
        counts.iter().all(|count| count.abs_diff(1600) < 180),
        "{counts:?}"
    );
}

proptest! {
    #[test]
    fn property_integer_matrices_of_any_width(seed: u64, bits in 1..=62u32, count in 1..40usize) {
        let ring = ring();
        let all = Basis::of(0..5);
        let mut rng = fastrand::Rng::with_seed(seed);
        // The first column has the largest 1-norm that weights of this width can.
        let weight = |(_, column)| if column == 0 { (1i64 << bits) - 1 } else { rng.i64(-(1 << bits)..1 << bits) } as f64;
        let weights = ndarray::Array2::from_shape_fn((count, 3), weight);
        let terms = Vec::from_iter((0..count as u64).map(|term| integers(seed ^ term, 1 << 55)));
        let polys = Vec::from_iter(terms.iter().map(|term| poly(&ring, all, term)));
        let mut sums = [(); 3].map(|()| Poly::zero(&ring, all));
        IntegerMatrix::new(weights.clone(), &ring, all).add_products(&Vec::from_iter(&polys), &mut sums.each_mut());
        for (sum, column) in sums.iter().zip(weights.columns()) {
            let entry = |at: usize| terms.iter().zip(column).map(|(term, &weight)| term[at] * weight as i128).sum();
            assert_holds(&ring, sum, &Vec::from_iter((0..DEGREE).map(entry)));
        }
    }
}
