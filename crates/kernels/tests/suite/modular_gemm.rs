//! Modular GEMM against integer arithmetic, and its rounding against the planner's model.

use cipherblas_kernels::{Grouped, Isa, Split, Strip, Word, pow2};
use fastrand::Rng;
use proptest::prelude::*;

/// Column-major residues, as fractions of 2^128, and column-major weights.
struct Case {
    rows: usize,
    inner: usize,
    bits: u32,
    residues: Vec<u128>,
    weights: Vec<f64>,
}

impl Case {
    fn random(rng: &mut Rng, [rows, inner]: [usize; 2], bits: u32, weights: Vec<f64>) -> Self {
        let residues = (0..rows * inner)
            .map(|_| rng.u128(..) << (128 - bits))
            .collect();
        Self {
            rows,
            inner,
            bits,
            residues,
            weights,
        }
    }

    fn split(&self, gemms: u32) -> Split {
        let sums = self
            .weights
            .chunks(self.inner)
            .map(|column| column.iter().map(|w| w.abs()).sum());
        Split::new(self.bits, sums.fold(0.0, f64::max), gemms)
    }

    /// The kernel's error in each entry, as a fraction of the modulus.
    fn errors<W: Word + TryFrom<u128>>(&self, isa: Isa, split: Split) -> Vec<f64> {
        let mut strip = Strip::<W>::new(isa);
        strip.load(split, [self.rows, self.inner], |index, column| {
            for (word, residue) in column.iter_mut().zip(&self.residues[index * self.rows..]) {
                *word = W::try_from(residue >> (128 - W::BITS)).ok().unwrap();
            }
        });
        let mut errors = Vec::new();
        let weights = Grouped::new(self.weights.clone(), self.inner);
        strip.multiply(&weights, 0..weights.columns(), |index, column| {
            for (row, &word) in column.iter().enumerate() {
                let exact = (0..self.inner).fold(0u128, |sum, l| {
                    let weight = self.weights[index * self.inner + l] as i64 as u128;
                    sum.wrapping_add(self.residues[l * self.rows + row].wrapping_mul(weight))
                });
                let got = word.into() << (128 - W::BITS);
                errors.push(got.wrapping_sub(exact) as i128 as f64 * pow2(-128));
            }
        });
        assert_eq!(errors.len(), self.rows * self.weights.len() / self.inner);
        errors
    }

    fn assert_exact(&self) {
        let split = self.split(u32::MAX);
        assert_eq!(split.rounding_variance(self.inner, 1.0), 0.0);
        for isa in Isa::available() {
            assert!(
                self.errors::<u128>(isa, split)
                    .iter()
                    .all(|&error| error == 0.0)
            );
            if self.bits <= 64 {
                assert!(
                    self.errors::<u64>(isa, split)
                        .iter()
                        .all(|&error| error == 0.0)
                );
            }
        }
    }
}

proptest! {
    #[test]
    fn property_the_plain_product_crosses_every_block(
        rows in prop_oneof![1..70usize, 120..140usize, 250..270usize],
        inner in prop_oneof![1..20usize, 383..388usize],
        columns in prop_oneof![9 => 1..15usize, 1 => 384..392usize],
        seed: u64,
    ) {
        let mut rng = Rng::with_seed(seed);
        let inner = if columns > 15 { inner % 20 + 1 } else { inner };
        let [left, right] = [rows, columns].map(|side| Vec::from_iter((0..side * inner).map(|_| i64::from(rng.i16(..)))));
        let entry = |at: usize| (0..inner).map(|term| left[term * rows + at % rows] * right[at / rows * inner + term]).sum::<i64>();
        let want: Vec<f64> = (0..rows * columns).map(|at| entry(at) as f64).collect();
        let [left, right] = [&left, &right].map(|side| Vec::from_iter(side.iter().map(|&value| value as f64)));
        for isa in Isa::available() {
            let mut product = vec![f64::NAN; rows * columns];
            isa.gemm(&left, &Grouped::new(right.clone(), inner), &mut product);
            prop_assert!(product == want, "{}", isa.name());
        }
    }

    #[test]
    fn property_enough_digits_are_exact(
        (rows, inner, columns) in (1..40usize, 1..70usize, 1..15usize),
        bits in 1..=128u32,
        weight_bits in 0..40u32,
        seed: u64,
    ) {
        let mut rng = Rng::with_seed(seed);
        let limit = 1i64 << weight_bits;
        let weights = (0..inner * columns).map(|_| rng.i64(-limit..=limit) as f64).collect();
        Case::random(&mut rng, [rows, inner], bits, weights).assert_exact();
    }
}

#[test]
fn extreme_residues_stay_exact_at_the_widest_digit() {
    // The 1-norms 2^20 - 1, 2^20 and 2^20 + 1 lie on both sides of a change of width.
    for last in [16383.0, 16384.0, 16385.0] {
        let mut weights = vec![16383.0; 64];
        weights[0] = 63.0 + last;
        let extremes = [
            1 << 127,
            (1 << 127) - (1 << 64),
            (1 << 127) + (1 << 94),
            u128::MAX << 64,
        ];
        let residues = extremes.repeat(64);
        Case {
            rows: 4,
            inner: 64,
            bits: 64,
            residues,
            weights,
        }
        .assert_exact();
    }
}

/// Measured variance over the model's, for the worst instruction set.
fn variance_ratio(shape: [usize; 3], bits: u32, gemms: u32, column: &[f64]) -> f64 {
    let [rows, inner, columns] = shape;
    let norm = column.iter().map(|w| w * w).sum::<f64>().sqrt();
    let mut rng = Rng::with_seed(7);
    let mut squares = vec![0.0; Isa::available().len()];
    let mut count = 0;
    let mut model = 0.0;
    while count < 600 {
        let case = Case::random(&mut rng, [rows, inner], bits, column.repeat(columns));
        let split = case.split(gemms);
        model = split.rounding_variance(inner, norm);
        for (sum, isa) in squares.iter_mut().zip(Isa::available()) {
            let errors = match bits {
                ..=64 => case.errors::<u64>(isa, split),
                _ => case.errors::<u128>(isa, split),
            };
            assert!(errors.iter().all(|error| error.abs() < 10.0 * model.sqrt()));
            *sum += errors.iter().map(|error| error * error).sum::<f64>() / columns as f64;
        }
        count += rows;
    }
    squares.into_iter().fold(0.0, f64::max) / count as f64 / model
}

#[test]
fn rounding_stays_within_the_model() {
    let mut rng = Rng::with_seed(3);
    let mut tightest: f64 = 0.0;
    // The shapes have whole groups of columns and single ones, and one block of terms or many.
    for shape in [
        [100, 768, 7],
        [256, 300, 1],
        [1, 200, 3],
        [64, 2, 3],
        [64, 1, 2],
        [50, 2100, 2],
    ] {
        let inner = shape[1];
        let random: Vec<f64> = (0..inner)
            .map(|_| rng.i32(-1 << 20..1 << 20).into())
            .collect();
        let equal = vec![1_234_567.0; inner];
        let mut first_dominates = vec![1.0; inner];
        first_dominates[0] = 12_582_917.0;
        for column in [random, equal, first_dominates] {
            for (bits, gemms) in [(53, 1), (64, 1), (64, 2), (106, 1), (106, 2)] {
                if Split::new(bits, column.iter().map(|w| w.abs()).sum(), gemms)
                    .rounding_variance(inner, 1.0)
                    > 0.0
                {
                    let ratio = variance_ratio(shape, bits, gemms, &column);
                    assert!(
                        ratio < 0.8,
                        "{shape:?}, {bits} bits, {gemms} GEMMs: {ratio}"
                    );
                    tightest = tightest.max(ratio);
                }
            }
        }
    }
    assert!(tightest > 0.3, "the model is needlessly loose: {tightest}");
}
