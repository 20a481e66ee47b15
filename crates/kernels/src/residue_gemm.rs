//! Exact matrix products modulo one prime.
//!
//! Below 2^26 a product of residues fits `f64`, so this is GEMM with a reduction in the registers
//! whenever the sums could pass 2^53. That is one GEMM for each prime, as in Bae et al.'s CRT
//! strategy, without its limit on the inner dimension.

use crate::gemm::{GROUP, add_terms, with_panels};
use crate::isa::dispatch;
use crate::lanes::Lanes;
use crate::memory::Aligned;
use crate::modulus::Field;
use crate::{Isa, Modulus, prefetch};

/// Rows and terms of the block of the left factor that stays near, which takes 384 kB.
const BLOCK_ROWS: usize = 192;
const BLOCK_TERMS: usize = 256;
/// Columns of the right factor that are copied at once.
const BLOCK_COLUMNS: usize = 2048;

impl Isa {
    /// The widest prime for which [`residue_gemm`](Self::residue_gemm) runs at the speed of GEMM.
    const GEMM_PRIME_BITS: u32 = 26;

    /// Adds Σ_t `right[t][j]`·`left[t]` to each `sums[j]`. All residues are reduced, and the sums
    /// have one length, a multiple of 8. Longer factors are read that far.
    pub fn residue_gemm(
        self,
        modulus: Modulus,
        left: &[&[f64]],
        right: &[&[f64]],
        sums: &mut [&mut [f64]],
    ) {
        assert_eq!(left.len(), right.len());
        if modulus.bits() > Self::GEMM_PRIME_BITS {
            for (column, sum) in sums.iter_mut().enumerate() {
                let terms = left
                    .iter()
                    .zip(right)
                    .map(|(left, right)| (*left, modulus.canonical(right[column])));
                self.combine(modulus, 1, terms, sum);
            }
            return;
        }
        with_panels!(self, L, VECTORS => { blocks::<L, VECTORS, GROUP>(modulus, left, right, sums) })
    }
}

#[inline(always)]
fn blocks<L: Lanes, const VECTORS: usize, const COLUMNS: usize>(
    modulus: Modulus,
    left: &[&[f64]],
    right: &[&[f64]],
    sums: &mut [&mut [f64]],
) {
    let rows = sums.first().map_or(0, |sum| sum.len());
    let panel = VECTORS * size_of::<L::Memory>() / 8;
    // A reduced residue is at most p/2 + 1, and so is the sum that a run of terms starts from.
    let largest = modulus.value() / 2 + 1;
    let run = (((1 << 53) - largest) / (largest * largest)).min(BLOCK_TERMS as u64) as usize;
    let depth = left.len().clamp(1, BLOCK_TERMS / run * run);
    let width = sums.len().min(BLOCK_COLUMNS);
    let mut near_left = vec![Aligned::default(); BLOCK_ROWS * depth / 8];
    let mut near_right = vec![0.0; width.next_multiple_of(COLUMNS) * depth];
    let near_left: &mut [f64] = bytemuck::cast_slice_mut(&mut near_left);
    for (first_column, sums) in (0..)
        .step_by(BLOCK_COLUMNS)
        .zip(sums.chunks_mut(BLOCK_COLUMNS))
    {
        for (left, right) in left.chunks(depth).zip(right.chunks(depth)) {
            copy_panels(
                right,
                first_column..first_column + sums.len(),
                COLUMNS,
                &mut near_right,
            );
            for first_row in (0..rows).step_by(BLOCK_ROWS) {
                let block = first_row..rows.min(first_row + BLOCK_ROWS);
                copy_panels(left, block.clone(), panel, near_left);
                for (sums, factors) in sums
                    .chunks_mut(COLUMNS)
                    .zip(near_right.chunks(COLUMNS * left.len()))
                {
                    for (row, vectors) in block
                        .clone()
                        .step_by(panel)
                        .zip(near_left.chunks(panel * left.len()))
                    {
                        let rows = row..block.end.min(row + panel);
                        add_panel::<L, VECTORS, COLUMNS>(
                            (modulus, run),
                            vectors,
                            factors,
                            rows,
                            sums,
                        );
                    }
                }
            }
        }
    }
}

/// Copies `range` of each term in panels of `width`. The end of a last, short panel keeps residues
/// from before, whose products are never stored.
#[inline(always)]
fn copy_panels(terms: &[&[f64]], range: std::ops::Range<usize>, width: usize, near: &mut [f64]) {
    for (at, term) in terms.iter().enumerate() {
        if let Some(next) = terms.get(at + 2) {
            prefetch(&next[range.start..range.end.min(range.start + BLOCK_ROWS)]);
        }
        let whole = term[range.clone()].chunks_exact(width);
        let mut places = (at * width..).step_by(terms.len() * width);
        let rest = whole.remainder();
        for (part, place) in whole.zip(&mut places) {
            near[place..][..width].copy_from_slice(part);
        }
        if let Some(place) = places.next().filter(|_| !rest.is_empty()) {
            near[place..][..rest.len()].copy_from_slice(rest);
        }
    }
}

#[inline(always)]
fn add_panel<L: Lanes, const VECTORS: usize, const COLUMNS: usize>(
    (modulus, run): (Modulus, usize),
    vectors: &[f64],
    factors: &[f64],
    rows: std::ops::Range<usize>,
    sums: &mut [&mut [f64]],
) {
    let field = Field::<L>::new(modulus);
    sums.iter().for_each(|sum| prefetch(&sum[rows.clone()]));
    let vectors = bytemuck::cast_slice::<_, L::Memory>(vectors)
        .as_chunks::<VECTORS>()
        .0;
    let mut totals = [[L::splat(0.0); VECTORS]; COLUMNS];
    for (vectors, factors) in vectors
        .chunks(run)
        .zip(factors.as_chunks::<COLUMNS>().0.chunks(run))
    {
        add_terms(vectors, factors, &mut totals);
        for total in totals.as_flattened_mut() {
            *total = field.reduce(*total);
        }
    }
    for (totals, sum) in totals.into_iter().zip(sums) {
        let sum: &mut [L::Memory] = bytemuck::cast_slice_mut(&mut sum[rows.clone()]);
        for (total, sum) in totals.into_iter().zip(sum) {
            *sum = field.reduce(total.add(L::load(sum))).store();
        }
    }
}
