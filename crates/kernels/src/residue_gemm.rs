//! Exact matrix products modulo one prime.
//!
//! Below 2^26 a product of residues fits `f64`, so this is GEMM with a reduction in the registers
//! whenever the sums could pass 2^53. That is one GEMM for each prime, as in Bae et al.'s CRT
//! strategy, without its limit on the inner dimension. Wider residues are cut into two digits.

use std::ops::Range;

use crate::gemm::{GROUP, add_terms, with_panels};
use crate::isa::dispatch;
use crate::lanes::Lanes;
use crate::memory::Aligned;
use crate::modulus::{Field, Trimmer};
use crate::{Isa, Modulus, pow2, prefetch};

/// Rows and terms of the block of the left factor that stays near, which takes 256 kB.
const BLOCK_ROWS: usize = 128;
const BLOCK_TERMS: usize = 256;
/// Columns of the right factor that are copied at once.
const BLOCK_COLUMNS: usize = 340 * GROUP;
/// With fewer terms between reductions, more digits are faster.
const SHORTEST_RUN: usize = 7;

/// What one GEMM takes of each number of a factor.
#[derive(Clone, Copy)]
enum Part {
    Whole,
    /// The nearest multiple of 2 to this power, in units of that.
    High(u32),
    /// What that leaves.
    Low(u32),
}

impl Part {
    /// The parts of numbers up to `largest`, whole or in two, and the largest magnitude of any.
    fn all(largest: u64, is_cut: bool) -> (Vec<Self>, u64) {
        if !is_cut {
            return (vec![Self::Whole], largest);
        }
        let bits = largest.max(1).ilog2() / 2 + 1;
        let largest = (largest >> bits).max(1 << (bits - 1)) + 1;
        (vec![Self::High(bits), Self::Low(bits)], largest)
    }

    /// What its unit is worth, as a power of two.
    fn shift(self) -> u32 {
        if let Self::High(bits) = self { bits } else { 0 }
    }

    #[inline(always)]
    fn take(self, values: &mut [f64]) {
        let (Self::High(bits) | Self::Low(bits)) = self else {
            return;
        };
        let unit = pow2(bits as i32);
        let reciprocal = unit.recip();
        for value in values {
            let high = (*value * reciprocal).round_ties_even();
            *value = if let Self::High(_) = self {
                high
            } else {
                *value - high * unit
            };
        }
    }
}

/// One GEMM of a product.
#[derive(Clone, Copy)]
struct Pass {
    modulus: Modulus,
    /// Of the left factor and of the right one.
    parts: [Part; 2],
    /// The terms between two reductions.
    run: usize,
    /// The reduced residue that the product is multiplied by, unless that is 1.
    factor: Option<f64>,
}

impl Pass {
    /// The fewest GEMMs that are exact for a right factor up to this magnitude.
    fn all(modulus: Modulus, largest_right: u64) -> Vec<Self> {
        let with_cuts = |[cuts_left, cuts_right]: [bool; 2]| {
            let (lefts, left) = Part::all(modulus.largest_residue(), cuts_left);
            let (rights, right) = Part::all(largest_right, cuts_right);
            let run = modulus.run_of(u128::from(left) * u128::from(right));
            let pairs = lefts
                .iter()
                .flat_map(|&left| rights.iter().map(move |&right| [left, right]));
            let pass = |parts: [Part; 2]| {
                let shift = parts[0].shift() + parts[1].shift();
                Self {
                    modulus,
                    parts,
                    run: run.min(BLOCK_TERMS),
                    factor: (shift > 0).then(|| modulus.centre(1 << shift)),
                }
            };
            (run >= SHORTEST_RUN).then(|| pairs.map(pass).collect())
        };
        let cuts = [[false, false], [true, false], [true, true]];
        cuts.into_iter()
            .find_map(with_cuts)
            .expect("halves of residues are below 2^25")
    }
}

impl Isa {
    /// [`residue_gemm`](Self::residue_gemm), term by term. Its time depends on the size of `right`.
    pub(crate) fn classical_gemm(
        self,
        modulus: Modulus,
        left: &[&[f64]],
        right: &[&[f64]],
        sums: &mut [&mut [f64]],
    ) {
        if left.is_empty() || sums.iter().all(|sum| sum.is_empty()) {
            return;
        }
        let mut passes = Pass::all(modulus, modulus.largest_residue());
        if passes.len() > 1 && sums.len() < GROUP {
            // Copying the digits would take longer than these few sums.
            for (column, sum) in sums.iter_mut().enumerate() {
                let terms = left.iter().zip(right);
                let terms = terms.map(|(left, right)| (*left, modulus.canonical(right[column])));
                self.combine(modulus, 1, terms, sum);
            }
            return;
        }
        if passes.len() > 1 {
            let entries = right.iter().flat_map(|row| &row[..sums.len()]);
            let largest = entries.fold(0, |largest, entry| entry.abs().to_bits().max(largest));
            passes = Pass::all(modulus, f64::from_bits(largest) as u64);
        }
        for pass in passes {
            with_panels!(self, L, VECTORS => { blocks::<L, VECTORS>(pass, left, right, sums) });
        }
    }
}

#[inline(always)]
fn blocks<L: Lanes, const VECTORS: usize>(
    pass: Pass,
    left: &[&[f64]],
    right: &[&[f64]],
    sums: &mut [&mut [f64]],
) {
    let rows = sums.first().map_or(0, |sum| sum.len());
    let panel = VECTORS * size_of::<L::Memory>() / 8;
    let depth = left.len().clamp(1, BLOCK_TERMS);
    let width = sums.len().min(BLOCK_COLUMNS);
    let mut near_left = vec![Aligned::default(); BLOCK_ROWS * depth / 8];
    let mut near_right = vec![0.0; width.next_multiple_of(GROUP) * depth];
    let near_left: &mut [f64] = bytemuck::cast_slice_mut(&mut near_left);
    for (first_column, sums) in (0..)
        .step_by(BLOCK_COLUMNS)
        .zip(sums.chunks_mut(BLOCK_COLUMNS))
    {
        for (left, right) in left.chunks(depth).zip(right.chunks(depth)) {
            copy_panels(
                right,
                first_column..first_column + sums.len(),
                GROUP,
                pass.parts[1],
                &mut near_right,
            );
            for first_row in (0..rows).step_by(BLOCK_ROWS) {
                let block = first_row..rows.min(first_row + BLOCK_ROWS);
                copy_panels(left, block.clone(), panel, pass.parts[0], near_left);
                let groups = near_right.as_chunks::<GROUP>().0.chunks(left.len());
                let upcoming = groups.clone().cycle().skip(1);
                let share = left.len().div_ceil(block.len().div_ceil(panel));
                for ((sums, factors), upcoming) in sums.chunks_mut(GROUP).zip(groups).zip(upcoming)
                {
                    // Each panel fetches its share of the next group, which comes from far away.
                    let mut upcoming = upcoming.chunks(share);
                    for (row, vectors) in block
                        .clone()
                        .step_by(panel)
                        .zip(near_left.chunks(panel * left.len()))
                    {
                        prefetch(upcoming.next().unwrap_or_default());
                        let rows = row..block.end.min(row + panel);
                        add_panel::<L, VECTORS>(pass, vectors, factors, rows, sums);
                    }
                }
            }
        }
    }
}

/// Copies this `part` of `range` of each term, in panels of `width`. The end of a last, short panel keeps numbers
/// from before, whose products are never stored.
#[inline(always)]
fn copy_panels(terms: &[&[f64]], range: Range<usize>, width: usize, part: Part, near: &mut [f64]) {
    for (at, term) in terms.iter().enumerate() {
        if let Some(next) = terms.get(at + 4) {
            prefetch(&next[range.start..range.end.min(range.start + BLOCK_ROWS)]);
        }
        let whole = term[range.clone()].chunks_exact(width);
        let mut places = (at * width..).step_by(terms.len() * width);
        let rest = whole.remainder();
        for (values, place) in whole.zip(&mut places) {
            near[place..][..width].copy_from_slice(values);
        }
        if let Some(place) = places.next().filter(|_| !rest.is_empty()) {
            near[place..][..rest.len()].copy_from_slice(rest);
        }
    }
    part.take(&mut near[..range.len().next_multiple_of(width) * terms.len()]);
}

#[inline(always)]
fn add_panel<L: Lanes, const VECTORS: usize>(
    pass: Pass,
    vectors: &[f64],
    factors: &[[f64; GROUP]],
    rows: Range<usize>,
    sums: &mut [&mut [f64]],
) {
    sums.iter().for_each(|sum| prefetch(&sum[rows.clone()]));
    let vectors = bytemuck::cast_slice::<_, L::Memory>(vectors)
        .as_chunks::<VECTORS>()
        .0;
    let trimmer = Trimmer::<L>::new(pass.modulus);
    let mut totals = [[L::splat(0.0); VECTORS]; GROUP];
    for (vectors, factors) in vectors.chunks(pass.run).zip(factors.chunks(pass.run)) {
        let (vectors, last_vectors) = vectors.as_chunks::<4>();
        let (factors, last_factors) = factors.as_chunks::<4>();
        for (vectors, factors) in vectors.iter().zip(factors) {
            add_terms(vectors, factors, &mut totals);
        }
        add_terms(last_vectors, last_factors, &mut totals);
        for total in totals.as_flattened_mut() {
            *total = trimmer.trim(*total);
        }
    }
    let field = Field::<L>::new(pass.modulus);
    for (totals, sum) in totals.into_iter().zip(sums) {
        let sum: &mut [L::Memory] = bytemuck::cast_slice_mut(&mut sum[rows.clone()]);
        for (total, sum) in totals.into_iter().zip(sum) {
            let total = match pass.factor {
                Some(factor) => field.mul(field.reduce(total), L::splat(factor)),
                None => field.reduce(total),
            };
            *sum = field.reduce(total.add(L::load(sum))).store();
        }
    }
}
