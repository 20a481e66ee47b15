//! Powers modulo a square against `num-bigint`, on every instruction set.

use cipherblas_kernels::{Isa, SquareModulus};
use num_bigint::BigUint;
use proptest::prelude::*;

/// The two parts of a residue below `root`², each in `size` bytes.
fn written(residue: &BigUint, root: &BigUint, size: usize) -> Vec<u8> {
    let padded = |part: BigUint| {
        part.to_bytes_le()
            .into_iter()
            .chain(std::iter::repeat(0))
            .take(size)
    };
    [residue % root, residue / root]
        .into_iter()
        .flat_map(padded)
        .collect()
}

fn check(root_bytes: &[u8], bases: &[BigUint], exponent: &[u8]) {
    let size = root_bytes.len();
    let root = BigUint::from_bytes_le(root_bytes);
    let square = &root * &root;
    let radix_squared = (BigUint::from(1u8) << (2 * SquareModulus::radix_bits(size))) % &square;
    let power = |base: &BigUint| base.modpow(&BigUint::from_bytes_le(exponent), &square);
    let want = Vec::from_iter(
        bases
            .iter()
            .flat_map(|base| written(&power(base), &root, size)),
    );
    for isa in Isa::available() {
        let modulus = SquareModulus::new(isa, root_bytes, &written(&radix_squared, &root, size));
        let mut got = Vec::from_iter(
            bases
                .iter()
                .flat_map(|base| written(&(base % &square), &root, size)),
        );
        modulus.raise(&mut got, exponent);
        assert_eq!(got, want, "{}, {size} bytes", isa.name());
    }
}

proptest! {
    #[test]
    fn property_powers(size in 1..50usize, count in 0..7usize, exponent_bytes in 0..3usize, seed: u64) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut random = |len: usize| Vec::from_iter((0..len).map(|_| rng.u8(..)));
        let mut root = random(size);
        root[0] |= 9;
        let bases = Vec::from_iter((0..count).map(|_| BigUint::from_bytes_le(&random(2 * size))));
        check(&root, &bases, &random(exponent_bytes));
    }
}

#[test]
fn the_largest_digits_stay_exact_at_every_size_in_use() {
    for size in [192usize, 384, 481] {
        // Each of its 23-bit digits is 2^22 - 1, which is the most that carries nothing.
        let digits = 8 * size / 23;
        let full: BigUint = (0..digits)
            .map(|at| BigUint::from((1u32 << 22) - 1) << (23 * at))
            .sum();
        let all_ones = (BigUint::from(1u8) << (8 * size)) - 1u8;
        for root in [&full | BigUint::from(1u8) << (8 * size - 1), all_ones] {
            let bases = [
                &full + &full * &root,
                &root * &root - 1u8,
                root.clone(),
                BigUint::ZERO,
            ];
            check(&root.to_bytes_le(), &bases, &[0xf3]);
        }
    }
}

#[test]
fn a_short_root_may_have_many_bytes() {
    let mut root = vec![0; 64];
    root[0] = 7;
    check(
        &root,
        &Vec::from_iter((44..50u8).map(BigUint::from)),
        &[5, 1],
    );
}
