//! Sums of products of ciphertexts with constants whose residues modulo several primes share one word.
//!
//! A few rows times many constants take as long as reading the constants. So a constant's value modulo up to
//! three narrow primes takes the 64 bits that it would as one `f64`.

use std::mem::MaybeUninit;

use crate::isa::dispatch;
use crate::lanes::{Lanes, Line};
use crate::memory::Aligned;
use crate::modulus::Field;
use crate::residues::WideSum;
use crate::{Isa, Modulus, pow2, prefetch};

/// The constants of up to this many sums lie together, term after term.
pub const WORD_GROUP: usize = 4;

/// Where the residues modulo one prime lie among the words of a value.
#[derive(Clone, Copy, Debug)]
pub struct BitField {
    /// The prime.
    pub modulus: Modulus,
    /// The number of the word.
    pub word: usize,
    shift: u32,
}

impl BitField {
    /// Fills one word after the other with these primes.
    pub fn all(moduli: impl IntoIterator<Item = Modulus>) -> Vec<Self> {
        let mut fields = Vec::<Self>::new();
        for modulus in moduli {
            let (word, shift) = fields
                .last()
                .map_or((0, 0), |last| (last.word, last.shift + last.modulus.bits()));
            let fits = shift + modulus.bits() <= u64::BITS;
            fields.push(Self {
                modulus,
                word: if fits { word } else { word + 1 },
                shift: if fits { shift } else { 0 },
            });
        }
        fields
    }

    /// 2^52 + 2^(b − 1), for a prime of b bits. Adding it to a residue leaves the field in the low bits.
    fn offset(self) -> f64 {
        pow2(52) + pow2(self.modulus.bits() as i32 - 1)
    }

    fn mask(self) -> u64 {
        (1 << self.modulus.bits()) - 1
    }

    /// Writes `residues` below 2^(b − 1) in magnitude into this field of the `words`, where it is still zero.
    #[inline]
    pub fn fill(self, residues: &[f64; 8], words: &mut [u64; 8]) {
        for (word, residue) in words.iter_mut().zip(residues) {
            *word |= ((residue + self.offset()).to_bits() & self.mask()) << self.shift;
        }
    }
}

/// Eight positions of the constants for some terms of a group of sums.
#[derive(Clone, Copy, Debug)]
pub struct WordBlock<'a> {
    /// The field to multiply by.
    pub field: BitField,
    /// The sums of the group: [`WORD_GROUP`] or 1.
    pub sums: usize,
    /// For each term, those of each sum.
    pub words: &'a [[u64; 8]],
    /// Words that will be needed soon, and are fetched meanwhile.
    pub upcoming: &'a [[u64; 8]],
}

impl WordBlock<'_> {
    /// The most terms in a block, whose residues then stay in the first cache.
    pub const TERMS: usize = 64;
}

/// Eight positions of the two polynomials of a ciphertext.
type PairLines = [[f64; 8]; 2];

impl Isa {
    /// For each row, adds to each of its sums the products of its pairs with that sum's constants. A row has a pair
    /// for each term of the block. All residues are reduced.
    pub fn word_sums<'a>(
        self,
        block: WordBlock,
        rows: impl Iterator<Item = (&'a [PairLines], &'a mut [PairLines])>,
    ) {
        let mut near = [const { MaybeUninit::<Aligned>::uninit() }; WordBlock::TERMS * WORD_GROUP];
        let modulus = block.field.modulus;
        let largest = u128::from(modulus.largest_residue());
        let is_narrow = modulus.run_of(largest * largest) >= WordBlock::TERMS;
        dispatch!(self, L: Widest => {
            let constants = unpack(block, &mut near);
            for (pairs, sums) in rows {
                let pairs: &[[Line; 2]] = bytemuck::cast_slice(pairs);
                let sums: &mut [[Line; 2]] = bytemuck::cast_slice_mut(sums);
                assert!(pairs.len() * block.sums == constants.len() && sums.len() == block.sums);
                match (block.sums, is_narrow) {
                    (WORD_GROUP, true) => add_narrow::<L>(modulus, pairs, constants.as_chunks().0, sums),
                    (WORD_GROUP, false) => {
                        add_wide::<L, WORD_GROUP, 2>(modulus, pairs, constants.as_chunks().0, 0, sums);
                        add_wide::<L, WORD_GROUP, 2>(modulus, pairs, constants.as_chunks().0, 2, sums);
                    }
                    _ => add_wide::<L, 1, 1>(modulus, pairs, constants.as_chunks().0, 0, sums),
                }
            }
        })
    }
}

#[inline(always)]
fn unpack<'a>(block: WordBlock, near: &'a mut [MaybeUninit<Aligned>]) -> &'a [Line] {
    let field = block.field;
    let near = &mut near[..block.words.len()];
    let mask = field.mask();
    let offset = field.offset();
    let mut upcoming = block.upcoming.iter();
    for (near, words) in near.iter_mut().zip(block.words) {
        if let Some(line) = upcoming.next() {
            prefetch(line);
        }
        let mut residues = [0.0; 8];
        for (residue, word) in residues.iter_mut().zip(words) {
            *residue = f64::from_bits(pow2(52).to_bits() | word >> field.shift & mask) - offset;
        }
        near.write(bytemuck::cast(residues));
    }
    // SAFETY: the loop has written every line of `near`, and `MaybeUninit` has the layout of its content.
    bytemuck::cast_slice(unsafe {
        std::slice::from_raw_parts(near.as_ptr().cast::<Aligned>(), near.len())
    })
}

/// Vector `at` of a line.
#[inline(always)]
fn load<L: Lanes>(line: &Line, at: usize) -> L {
    L::load(&bytemuck::cast_slice(line)[at])
}

#[inline(always)]
fn store<L: Lanes>(value: L, line: &mut Line, at: usize) {
    bytemuck::cast_slice_mut(line)[at] = value.store();
}

/// For a prime under which a whole block's sum fits one `f64`.
#[inline(always)]
fn add_narrow<L: Lanes>(
    modulus: Modulus,
    pairs: &[[Line; 2]],
    constants: &[[Line; WORD_GROUP]],
    sums: &mut [[Line; 2]],
) {
    let field = Field::<L>::new(modulus);
    for at in 0..size_of::<Line>() / size_of::<L::Memory>() {
        let mut totals = [[L::splat(0.0); 2]; WORD_GROUP];
        for ([body, mask], constants) in pairs.iter().zip(constants) {
            for (totals, constant) in totals.iter_mut().zip(constants) {
                totals[0] = totals[0].add_loose_product(load(constant, at), load(body, at));
                totals[1] = totals[1].add_loose_product(load(constant, at), load(mask, at));
            }
        }
        for (&total, sum) in totals.as_flattened().iter().zip(sums.as_flattened_mut()) {
            store(
                field.reduce(field.reduce(total).add(load(sum, at))),
                sum,
                at,
            );
        }
    }
}

/// For `COUNT` sums of a group of `SUMS`, from number `first` on.
#[inline(always)]
fn add_wide<L: Lanes, const SUMS: usize, const COUNT: usize>(
    modulus: Modulus,
    pairs: &[[Line; 2]],
    constants: &[[Line; SUMS]],
    first: usize,
    sums: &mut [[Line; 2]],
) {
    let field = Field::<L>::new(modulus);
    let offset = WideSum::<L>::offset(modulus);
    let run = WideSum::<L>::most_terms(modulus);
    let sums = sums[first..first + COUNT].as_flattened_mut();
    for at in 0..size_of::<Line>() / size_of::<L::Memory>() {
        for (pairs, constants) in pairs.chunks(run).zip(constants.chunks(run)) {
            let mut wide = [[WideSum::new(offset, L::splat(0.0)); 2]; COUNT];
            for ([body, mask], constants) in pairs.iter().zip(constants) {
                for (wide, constant) in wide.iter_mut().zip(&constants[first..]) {
                    wide[0].add_product(load(constant, at), load(body, at));
                    wide[1].add_product(load(constant, at), load(mask, at));
                }
            }
            for (wide, sum) in wide.as_flattened().iter().zip(&mut *sums) {
                store(wide.plus(load(sum, at)).reduce(field, offset), sum, at);
            }
        }
    }
}
