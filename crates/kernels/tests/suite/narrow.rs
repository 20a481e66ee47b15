//! Products with weights of one byte against wrapping integers, on every instruction.

use cipherblas_kernels::{Dot, NarrowStrip, NarrowWeights};
use proptest::prelude::*;

proptest! {
    #[test]
    fn property_products_are_exact(
        seed: u64,
        [rows, columns] in [1..80usize, 7..21usize],
        inner in prop_oneof![1..20usize, 510..516usize],
        bits in 1..=64u32,
        // Each digit at the end of its range, signed or not, against the largest weights.
        extreme in proptest::sample::select(vec![None, Some(0x7f7f_7f7f_7f7f_7f80), Some(0x7fff_7fff_7fff_8000), Some(u64::MAX)]),
    ) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let residues: Vec<u64> =
            (0..rows * inner).map(|_| extreme.unwrap_or_else(|| rng.u64(..)) & u64::MAX << (64 - bits)).collect();
        let weights: Vec<f64> = (0..inner * columns).map(|_| extreme.map_or(rng.i8(..), |_| -128).into()).collect();
        for dot in Dot::available() {
            let packed = NarrowWeights::new(dot, &weights, inner).unwrap();
            let mut strip = NarrowStrip::default();
            // What an earlier, taller strip leaves in the buffers must not show.
            strip.load(&packed, 64, [rows + 70, inner], |_, column| column.fill(u64::MAX / 3));
            strip.load(&packed, bits, [rows, inner], |at, column| column.copy_from_slice(&residues[at * rows..][..rows]));
            let mut seen = NarrowWeights::GROUP;
            strip.multiply(&packed, seen..columns, |place, got| {
                let want = |row: usize| {
                    let terms = weights[seen * inner..][..inner].iter().zip(residues[row..].iter().step_by(rows));
                    terms.fold(0u64, |sum, (&weight, residue)| sum.wrapping_add(residue.wrapping_mul(weight as i64 as u64)))
                };
                assert_eq!((place + NarrowWeights::GROUP, &*got), (seen, &Vec::from_iter((0..rows).map(want))[..]), "{}", dot.name());
                seen += 1;
            });
            assert_eq!(seen, columns);
        }
    }
}

#[test]
fn wider_weights_are_left_to_gemm() {
    for dot in Dot::available() {
        assert!(
            [128.0, -129.0]
                .iter()
                .all(|&weight| NarrowWeights::new(dot, &[1.0, weight], 2).is_none())
        );
    }
}
