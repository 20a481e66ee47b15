//! The inner sums of a linear map: many constant vectors times a few pairs of vectors.
//!
//! The constants are far larger than any cache, and each is used once. So they are stored in the
//! order in which they are read, and the pairs are copied block by block to where they stay near.

use crate::isa::dispatch;
use crate::lanes::{Lanes, Line, Quad};
use crate::memory::prefetch_line;
use crate::modulus::Field;
use crate::residues::{WideSum, lines, lines_mut};
use crate::{Isa, Modulus};

/// The most pairs in one call.
pub const MOST_PAIRS: usize = 32;
/// Lines in a block. The pairs' blocks take 32 kB.
const BLOCK_LINES: usize = 8;

/// One sum Σ_j constant_j ⊙ pair_j, for both members of the pairs.
#[derive(Debug)]
pub struct InnerSum<'a> {
    /// The pair that each constant multiplies.
    pub pairs: &'a [u8],
    /// The constants, as [`interleave`] or [`compact`] leaves them.
    pub constants: &'a [f64],
    /// What the products are added to.
    pub sums: [&'a mut [f64]; 2],
}

/// Stores `constant` as number `index` of those that fill `interleaved`.
pub fn interleave(constant: &[f64], index: usize, interleaved: &mut [f64]) {
    let count = interleaved.len() / constant.len();
    for (group, line) in lines_mut(interleaved)
        .chunks_exact_mut(count)
        .zip(lines(constant))
    {
        group[index] = *line;
    }
}

/// A quarter of these `count` interleaved constants, if each run of 16 values is one quad four
/// times over. That is the transform of a polynomial in X⁴, whose slots repeat four times in a row.
pub fn compact(interleaved: &[f64], count: usize) -> Option<impl Iterator<Item = &f64>> {
    let runs = lines(interleaved)
        .chunks_exact(2 * count)
        .map(move |run| run.split_at(count));
    let repeats = |(first, second): (&[Line], &[Line])| {
        first == second && first.iter().all(|[low, high]| low == high)
    };
    let possible = interleaved.len().is_multiple_of(16 * count) && runs.clone().all(repeats);
    possible.then(|| runs.flat_map(|(first, _)| first).flat_map(|[quad, _]| quad))
}

impl<'a> InnerSum<'a> {
    /// The constants for `len` lines from line `start` on. Both are even, or they are all lines.
    #[inline(always)]
    fn block(&self, start: usize, len: usize) -> &'a [f64] {
        let each = self.constants.len() / lines(self.sums[0]).len();
        &self.constants[start * each..][..len * each]
    }
}

/// The values of a constant that the products of a few lines need.
trait Constant: bytemuck::Pod {
    fn line(&self) -> Line;
}

impl Constant for Line {
    #[inline(always)]
    fn line(&self) -> Line {
        *self
    }
}

impl Constant for Quad {
    #[inline(always)]
    fn line(&self) -> Line {
        [*self; 2]
    }
}

impl Isa {
    /// Adds to each of the `sums`. All residues are reduced, and the length is a power of two.
    pub fn inner_sums(self, modulus: Modulus, pairs: &[[&[f64]; 2]], sums: &mut [InnerSum]) {
        let Some([first, _]) = pairs.first() else {
            return;
        };
        assert!(pairs.len() <= MOST_PAIRS && first.len().is_power_of_two());
        let total = lines(first).len();
        let block = lines(first).len().min(BLOCK_LINES);
        let mut near = Near([[[Line::default(); 2]; MOST_PAIRS]; BLOCK_LINES]);
        dispatch!(self, L: Eight => {
            for start in (0..total).step_by(block) {
                for (index, pair) in pairs.iter().enumerate() {
                    let (bodies, masks) = (&lines(pair[0])[start..], &lines(pair[1])[start..]);
                    for line in 0..block {
                        near.0[line][index] = [bodies[line], masks[line]];
                    }
                }
                for index in 0..sums.len() {
                    // While one block of constants is used, the next one loads.
                    let upcoming = match sums.get(index + 1) {
                        Some(next) => next.block(start, block),
                        None => sums[0].block((start + block) % total, block),
                    };
                    let near = &near.0[..block];
                    let sum = &mut sums[index];
                    if sum.constants.len() == sum.pairs.len() * first.len() {
                        add_block::<L, Line, 1>(modulus, near, start, sum, upcoming)
                    } else {
                        add_block::<L, Quad, 2>(modulus, near, start, sum, upcoming)
                    }
                }
            }
        })
    }
}

#[repr(align(64))]
struct Near([[[Line; 2]; MOST_PAIRS]; BLOCK_LINES]);

/// Each constant serves `LINES` lines.
#[inline(always)]
fn add_block<L: Lanes<Memory = Line>, C: Constant, const LINES: usize>(
    modulus: Modulus,
    near: &[[[Line; 2]; MOST_PAIRS]],
    start: usize,
    InnerSum {
        pairs,
        constants,
        sums: [first, second],
    }: &mut InnerSum,
    upcoming: &[f64],
) {
    let constants = bytemuck::cast_slice::<_, C>(constants);
    let field = Field::<L>::new(modulus);
    let offset = WideSum::<L>::offset(modulus);
    let count = pairs.len();
    let run = WideSum::<L>::most_terms(modulus);
    let mut sums = [lines_mut(first), lines_mut(second)];
    // The next sum's constants may be of the other kind.
    let mut upcoming = upcoming.as_ptr().cast::<C>();
    for (at, near) in (start..).step_by(LINES).zip(near.as_chunks::<LINES>().0) {
        let constants = &constants[at / LINES * count..][..count];
        for (constants, pairs) in constants.chunks(run).zip(pairs.chunks(run)) {
            let mut wide = [[WideSum::new(offset, L::splat(0.0)); 2]; LINES];
            for (constant, &pair) in constants.iter().zip(pairs) {
                prefetch_line(upcoming);
                upcoming = upcoming.wrapping_add(1);
                let constant = L::load(&constant.line());
                for (wide, near) in wide.iter_mut().zip(near) {
                    let pair = &near[usize::from(pair) % MOST_PAIRS];
                    wide[0].add_product(constant, L::load(&pair[0]));
                    wide[1].add_product(constant, L::load(&pair[1]));
                }
            }
            for (line, wide) in wide.into_iter().enumerate() {
                for (sum, wide) in sums.iter_mut().zip(wide) {
                    let sum = &mut sum[at + line];
                    *sum = wide.plus(L::load(sum)).reduce(field, offset).store();
                }
            }
        }
    }
}
