//! Strassen's recursion over GEMM modulo a prime. Sums of residues are reduced, so each level is exact.

use std::ops::Range;

use crate::{Isa, Modulus, zeros};

/// Below this side, a level's sums take as long as the eighth of the products that it saves.
const LEAST_HALF: usize = 1024;

/// A quarter of a matrix, by the half of its vectors and the half of each vector, with a sign.
type Quarter = (usize, usize, f64);

/// One of the seven products. Its factors are sums of quarters, of which the first is positive.
struct Step {
    left: &'static [Quarter],
    right: &'static [Quarter],
    sums: &'static [Quarter],
}

/// Strassen's products for C = A·B, where the vectors of A and of C are columns and those of B are rows.
#[rustfmt::skip]
const STEPS: [Step; 7] = [
    Step { left: &[(0, 0, 1.0), (1, 1, 1.0)], right: &[(0, 0, 1.0), (1, 1, 1.0)], sums: &[(0, 0, 1.0), (1, 1, 1.0)] },
    Step { left: &[(0, 1, 1.0), (1, 1, 1.0)], right: &[(0, 0, 1.0)], sums: &[(0, 1, 1.0), (1, 1, -1.0)] },
    Step { left: &[(0, 0, 1.0)], right: &[(0, 1, 1.0), (1, 1, -1.0)], sums: &[(1, 0, 1.0), (1, 1, 1.0)] },
    Step { left: &[(1, 1, 1.0)], right: &[(1, 0, 1.0), (0, 0, -1.0)], sums: &[(0, 0, 1.0), (0, 1, 1.0)] },
    Step { left: &[(0, 0, 1.0), (1, 0, 1.0)], right: &[(1, 1, 1.0)], sums: &[(1, 0, 1.0), (0, 0, -1.0)] },
    Step { left: &[(0, 1, 1.0), (0, 0, -1.0)], right: &[(0, 0, 1.0), (0, 1, 1.0)], sums: &[(1, 1, 1.0)] },
    Step { left: &[(1, 0, 1.0), (1, 1, -1.0)], right: &[(1, 0, 1.0), (1, 1, 1.0)], sums: &[(0, 0, 1.0)] },
];

/// Room for one quarter.
struct Scratch {
    /// The vectors, and the length of each.
    shape: [usize; 2],
    values: Vec<f64>,
}

impl Scratch {
    /// The padding keeps the vectors from all falling into one cache set.
    const PADDING: usize = 8;

    fn new(shape: [usize; 2]) -> Self {
        let values = zeros(shape[0] * (shape[1] + Self::PADDING));
        Self { shape, values }
    }

    fn vectors(&mut self) -> Vec<&mut [f64]> {
        let len = self.shape[1];
        let padded = self.values.chunks_exact_mut(len + Self::PADDING);
        padded.map(|vector| &mut vector[..len]).collect()
    }
}

/// The vectors of a quarter of this `shape`, and its part of each.
fn ranges((vectors, entries, _): Quarter, [count, len]: [usize; 2]) -> [Range<usize>; 2] {
    [
        vectors * count..(vectors + 1) * count,
        entries * len..(entries + 1) * len,
    ]
}

fn part<'a>(matrix: &[&'a [f64]], [vectors, entries]: [Range<usize>; 2]) -> Vec<&'a [f64]> {
    matrix[vectors]
        .iter()
        .map(|vector| &vector[entries.clone()])
        .collect()
}

fn part_mut<'a>(
    matrix: &'a mut [&mut [f64]],
    [vectors, entries]: [Range<usize>; 2],
) -> Vec<&'a mut [f64]> {
    matrix[vectors]
        .iter_mut()
        .map(|vector| &mut vector[entries.clone()])
        .collect()
}

impl Isa {
    /// Adds Σ_t `right[t][j]`·`left[t]` to each `sums[j]`. All residues are reduced, and the sums
    /// have one length, a multiple of 8. Longer factors are read that far.
    pub fn residue_gemm(
        self,
        modulus: Modulus,
        left: &[&[f64]],
        right: &[&[f64]],
        sums: &mut [&mut [f64]],
    ) {
        self.strassen_gemm(modulus, LEAST_HALF, left, right, sums);
    }

    /// [`residue_gemm`](Self::residue_gemm), which halves all sides while they stay at least this long.
    pub fn strassen_gemm(
        self,
        modulus: Modulus,
        least_half: usize,
        left: &[&[f64]],
        right: &[&[f64]],
        sums: &mut [&mut [f64]],
    ) {
        assert_eq!(left.len(), right.len());
        let all_rows = sums.first().map_or(0, |sum| sum.len());
        let [rows, terms, columns] = [all_rows, left.len(), sums.len()].map(|len| len / 16 * 8);
        if rows.min(terms).min(columns) < least_half.max(8) {
            return self.classical_gemm(modulus, left, right, sums);
        }

        let [mut left_sum, mut right_sum, mut product] =
            [[terms, rows], [terms, columns], [columns, rows]].map(Scratch::new);
        for step in STEPS {
            let left = self.sum_of_quarters(modulus, left, step.left, &mut left_sum);
            let right = self.sum_of_quarters(modulus, right, step.right, &mut right_sum);
            if let [quarter] = *step.sums {
                let mut sums = part_mut(sums, ranges(quarter, product.shape));
                self.strassen_gemm(modulus, least_half, &left, &right, &mut sums);
                continue;
            }
            let shape = product.shape;
            let mut product = product.vectors();
            self.strassen_gemm(modulus, least_half, &left, &right, &mut product);
            for (index, vector) in product.into_iter().enumerate() {
                for &quarter in step.sums {
                    let [vectors, entries] = ranges(quarter, shape);
                    self.add_residues(
                        modulus,
                        quarter.2,
                        vector,
                        &mut sums[vectors.start + index][entries],
                    );
                }
                vector.fill(0.0);
            }
        }

        // Halves are multiples of 8, so a few terms, rows and columns may be left.
        self.classical_gemm(modulus, &left[2 * terms..], &right[2 * terms..], sums);
        let halved = 0..2 * terms;
        let last_rows = 2 * rows..all_rows;
        let last_columns = 2 * columns..sums.len();
        self.classical_gemm(
            modulus,
            &part(left, [halved.clone(), last_rows.clone()]),
            &right[halved.clone()],
            &mut part_mut(sums, [0..last_columns.end, last_rows]),
        );
        self.classical_gemm(
            modulus,
            &left[halved.clone()],
            &part(right, [halved, last_columns.clone()]),
            &mut part_mut(sums, [last_columns, 0..2 * rows]),
        );
    }

    fn sum_of_quarters<'a>(
        self,
        modulus: Modulus,
        matrix: &[&'a [f64]],
        quarters: &[Quarter],
        scratch: &'a mut Scratch,
    ) -> Vec<&'a [f64]> {
        let first = part(matrix, ranges(quarters[0], scratch.shape));
        let Some(&quarter) = quarters.get(1) else {
            return first;
        };
        let second = part(matrix, ranges(quarter, scratch.shape));
        let add = |(sum, (first, second)): (&'a mut [f64], (&[f64], &[f64]))| {
            sum.copy_from_slice(first);
            self.add_residues(modulus, quarter.2, second, sum);
            &*sum
        };
        scratch
            .vectors()
            .into_iter()
            .zip(first.into_iter().zip(second))
            .map(add)
            .collect()
    }
}
