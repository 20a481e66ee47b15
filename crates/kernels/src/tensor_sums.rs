//! A matrix product whose entries are ciphertexts: one small GEMM for each position in a limb.
//!
//! An entry is a polynomial in the secret with one or two vectors as its coefficients, so the
//! product of two entries has two or three. Blocks of positions are copied to where they stay near.

use crate::isa::dispatch;
use crate::lanes::Lanes;
use crate::memory::Aligned;
use crate::modulus::Field;
use crate::residues::WideSum;
use crate::{Isa, Modulus, prefetch};

/// Positions in a block: eight cache lines of each vector.
const BLOCK: usize = 64;
/// Vectors of the right factor that are near at once. Their blocks take 256 kB.
const PANEL_VECTORS: usize = 512;

impl Isa {
    /// Adds Σ_t left(i, t)·right(j, t) to sum (i, j), where each side has `terms` entries in a row.
    ///
    /// `sums` has the A + B - 1 vectors of each sum, row after row. All residues are reduced, and
    /// all lengths are one power of two.
    pub fn tensor_sums<const A: usize, const B: usize>(
        self,
        modulus: Modulus,
        terms: usize,
        left: &[[&[f64]; A]],
        right: &[[&[f64]; B]],
        sums: &mut [&mut [f64]],
    ) {
        let columns = right.len() / terms;
        let parts = A + B - 1;
        let len = sums[0].len();
        assert!(sums.len() == left.len() / terms * columns * parts && len.is_power_of_two());
        let block = len.min(BLOCK);
        let panel = (PANEL_VECTORS / (terms * B)).clamp(1, columns);
        let mut near = vec![Aligned::default(); (A + panel * B) * terms * block / 8];
        let (near_left, near_right) = near.split_at_mut(A * terms * block / 8);
        dispatch!(self, L: Widest => {
            let near_left: &mut [<L as Lanes>::Memory] = bytemuck::cast_slice_mut(near_left);
            let near_right: &mut [<L as Lanes>::Memory] = bytemuck::cast_slice_mut(near_right);
            let column_len = near_right.len() / panel;
            for positions in (0..len).step_by(block).map(|start| start..start + block) {
                for (first, right) in (0..).step_by(panel).zip(right.chunks(panel * terms)) {
                    for (column, near) in right.chunks(terms).zip(near_right.chunks_mut(column_len)) {
                        gather::<L, B>(column, &positions, near);
                    }
                    for (row, sums) in left.chunks(terms).zip(sums.chunks_mut(columns * parts)) {
                        gather::<L, A>(row, &positions, near_left);
                        let sums = sums[first * parts..][..right.len() / terms * parts].chunks_mut(parts);
                        for (sum, near) in sums.zip(near_right.chunks(column_len)) {
                            add_block::<L, A, B>(modulus, terms, [near_left, near], &positions, sum);
                        }
                    }
                }
            }
        })
    }
}

type Positions = std::ops::Range<usize>;

/// Copies a block of each entry, so that all terms of one position lie together.
#[inline(always)]
fn gather<L: Lanes, const PARTS: usize>(
    entries: &[[&[f64]; PARTS]],
    positions: &Positions,
    near: &mut [L::Memory],
) {
    /// How many vectors ahead the loads start.
    const LEAD: usize = 4;
    let vectors = entries.as_flattened();
    for (index, vector) in vectors.iter().enumerate() {
        if let Some(later) = vectors.get(index + LEAD) {
            prefetch(&later[positions.clone()]);
        }
        let values: &[L::Memory] = bytemuck::cast_slice(&vector[positions.clone()]);
        for (at, value) in values.iter().enumerate() {
            near[at * vectors.len() + index] = *value;
        }
    }
}

#[inline(always)]
fn add_block<L: Lanes, const A: usize, const B: usize>(
    modulus: Modulus,
    terms: usize,
    [left, right]: [&[L::Memory]; 2],
    positions: &Positions,
    sum: &mut [&mut [f64]],
) {
    let field = Field::<L>::new(modulus);
    let offset = WideSum::<L>::offset(modulus);
    let run = WideSum::<L>::most_terms(modulus);
    sum.iter()
        .for_each(|part| prefetch(&part[positions.clone()]));
    let (left, right) = (left.as_chunks::<A>().0, right.as_chunks::<B>().0);
    for (at, (left, right)) in left.chunks(terms).zip(right.chunks(terms)).enumerate() {
        for (left, right) in left.chunks(run).zip(right.chunks(run)) {
            let mut wide = [[WideSum::new(offset, L::splat(0.0)); B]; A];
            for (left, right) in left.iter().zip(right) {
                for (wide, left) in wide.iter_mut().zip(left) {
                    for (wide, right) in wide.iter_mut().zip(right) {
                        wide.add_product(L::load(left), L::load(right));
                    }
                }
            }
            for (a, wide) in wide.iter().enumerate() {
                for (b, wide) in wide.iter().enumerate() {
                    let part: &mut [L::Memory] =
                        bytemuck::cast_slice_mut(&mut sum[a + b][positions.clone()]);
                    part[at] = wide.plus(L::load(&part[at])).reduce(field, offset).store();
                }
            }
        }
    }
}
