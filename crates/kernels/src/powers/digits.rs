//! Four long integers side by side, as signed digits in `f64` lanes.
//!
//! The base is B = 2^23. A *carried* digit is at most B/2 + 129 in magnitude, so a *column* holds the sum of 511 products
//! of two such digits exactly. No branch and no address depends on a digit.

use std::ops::Range;

use zeroize::{DefaultIsZeroes, Zeroizing};

use crate::lanes::{Lanes, Quad};
use crate::pow2;

pub(super) const DIGIT_BITS: usize = 23;
const BASE: f64 = pow2(DIGIT_BITS as i32);
const DIGIT_MASK: i64 = (1 << DIGIT_BITS) - 1;

/// A product takes this many digits of its left factor at a time, so every number has a multiple of this many.
pub(super) const GROUP: usize = 4;
/// The columns that a product keeps in registers. A number has this many zeros at each end, for them to reach into.
const BLOCK: usize = 8;

/// One digit or column of each of the four numbers.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Place(Quad);

impl DefaultIsZeroes for Place {}

/// Digits or columns, from the lowest. They are wiped on drop.
#[derive(Clone)]
pub(super) struct Digits(Zeroizing<Vec<Place>>);

/// The integer that is nearest to `value`, which is below 2^51 in magnitude.
#[inline(always)]
fn rounded<L: Lanes>(value: L) -> L {
    let rounder = L::splat(1.5 * pow2(52));
    value.add(rounder).sub(rounder)
}

/// A digit of at most B/2 in magnitude, and the number of B's that make up the rest of a `column`.
#[inline(always)]
fn split<L: Lanes>(column: L) -> (L, L) {
    let carry = rounded(column.mul(L::splat(1.0 / BASE)));
    (column.add_loose_product(carry, L::splat(-BASE)), carry)
}

impl Digits {
    pub(super) fn zeros(len: usize) -> Self {
        Self(Zeroizing::new(vec![Place::default(); len + 2 * BLOCK]))
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.0.len() - 2 * BLOCK
    }

    #[inline(always)]
    fn places(&self) -> &[Place] {
        &self.0[BLOCK..][..self.len()]
    }

    #[inline(always)]
    fn places_mut(&mut self) -> &mut [Place] {
        let len = self.len();
        &mut self.0[BLOCK..][..len]
    }

    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.0.fill(Place::default());
    }

    /// Adds a small number to each of the four.
    pub(super) fn add_small(&mut self, value: f64) {
        self.0[BLOCK].0.iter_mut().for_each(|lane| *lane += value);
    }

    /// Adds `factor` times the `other` numbers, which are no longer.
    #[inline(always)]
    pub(super) fn add_multiple<L: Lanes<Memory = Quad>>(&mut self, other: &Self, factor: f64) {
        for (own, other) in self.places_mut().iter_mut().zip(other.places()) {
            let sum = L::load(&own.0).add_loose_product(L::load(&other.0), L::splat(factor));
            own.0 = sum.store();
        }
    }

    #[inline(always)]
    pub(super) fn double<L: Lanes<Memory = Quad>>(&mut self) {
        for place in self.places_mut() {
            let value = L::load(&place.0);
            place.0 = value.add(value).store();
        }
    }

    /// Adds these `columns` of the product of two equally long numbers, and up to seven more. Their start is a multiple of [`GROUP`].
    #[inline(always)]
    pub(super) fn add_product<L: Lanes<Memory = Quad>>(
        &mut self,
        columns: Range<usize>,
        [left, right]: [&Self; 2],
    ) {
        let len = left.len();
        for first in columns.step_by(BLOCK) {
            let block = &mut self.0[BLOCK + first..][..BLOCK];
            let mut sums = [L::splat(0.0); BLOCK];
            for (sum, place) in sums.iter_mut().zip(&*block) {
                *sum = L::load(&place.0);
            }
            for start in (first.saturating_sub(len)..len.min(first + BLOCK)).step_by(GROUP) {
                let group = &left.0[BLOCK + start..][..GROUP];
                // Digit `start + i` of the left side meets digit `first + c - start - i` of the right one in column `first + c`.
                let window = &right.0[BLOCK + first - start - (GROUP - 1)..][..BLOCK + GROUP - 1];
                for (i, digit) in group.iter().enumerate() {
                    let digit = L::load(&digit.0);
                    for (c, sum) in sums.iter_mut().enumerate() {
                        *sum = sum.add_loose_product(digit, L::load(&window[c + GROUP - 1 - i].0));
                    }
                }
            }
            for (place, sum) in block.iter_mut().zip(sums) {
                place.0 = sum.store();
            }
        }
    }

    /// Adds the carry of all columns below `at` to that column, if together they are a multiple of B^`at`. Only the top two
    /// of them are read, since the others change the carry by less than 2^53 / B³ = 2^-16.
    #[inline(always)]
    pub(super) fn carry_into<L: Lanes<Memory = Quad>>(&mut self, at: usize) {
        let places = self.places_mut();
        let shrink = L::splat(1.0 / BASE);
        let top = L::load(&places[at - 1].0).add_loose_product(L::load(&places[at - 2].0), shrink);
        places[at].0 = L::load(&places[at].0).add(rounded(top.mul(shrink))).store();
    }

    /// Takes the carried digits of the `columns` from `first` on. What carries out of the top is dropped, so a number
    /// becomes its signed residue modulo B^`len`.
    ///
    /// Two rounds suffice, in which no carry waits for another. The first leaves at most B/2 + 2^30 in a column.
    #[inline(always)]
    pub(super) fn set_carried<L: Lanes<Memory = Quad>>(&mut self, columns: &Self, first: usize) {
        let mut large_carry = L::splat(0.0);
        let mut small_carry = L::splat(0.0);
        for (own, column) in self.places_mut().iter_mut().zip(&columns.places()[first..]) {
            let (rough, next_large) = split(L::load(&column.0));
            let (digit, next_small) = split(rough.add(large_carry));
            own.0 = digit.add(small_carry).store();
            large_carry = next_large;
            small_carry = next_small;
        }
    }

    /// Sets one lane to the number with these little-endian `bytes`. Its digits are not yet carried.
    pub(super) fn set_lane(&mut self, lane: usize, bytes: &[u8]) {
        for (at, place) in self.places_mut().iter_mut().enumerate() {
            let bit = at * DIGIT_BITS;
            let byte = |offset: usize| bytes.get(bit / 8 + offset).copied().unwrap_or(0);
            let word = u32::from_le_bytes([0, 1, 2, 3].map(byte));
            place.0[lane] = (i64::from(word >> (bit % 8)) & DIGIT_MASK) as f64;
        }
    }

    /// Writes one lane plus `borrow` as little-endian `bytes`, and adds the `modulus` if that is negative.
    /// Returns -1 if it did, and 0 otherwise. The sum lies within ±`modulus`.
    pub(super) fn write_lane(
        &self,
        lane: usize,
        borrow: i64,
        modulus: &Self,
        bytes: &mut [u8],
    ) -> i64 {
        let digit = |place: &Place| place.0[lane] as i64;
        let digits = self.places().iter().map(digit);
        let sign = digits
            .clone()
            .fold(borrow, |carry, own| (carry + own) >> DIGIT_BITS);
        // The compiler must not learn that the sign has only two values, or it may branch on it.
        let sign = std::hint::black_box(sign);

        bytes.fill(0);
        let mut carry = borrow;
        for (at, (own, added)) in digits.zip(modulus.places().iter().map(digit)).enumerate() {
            let sum = carry + own + (added & sign);
            carry = sum >> DIGIT_BITS;
            let bit = at * DIGIT_BITS;
            let word = ((sum & DIGIT_MASK) as u32) << (bit % 8);
            for (byte, bits) in bytes.iter_mut().skip(bit / 8).zip(word.to_le_bytes()) {
                *byte |= bits;
            }
        }
        sign
    }
}
