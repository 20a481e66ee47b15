//! The field in ten signed limbs of 26 and 25 bits, for AVX2's 32-bit integer multiplication.
//!
//! This is the radix 2^25.5 of Bernstein's *Curve25519*. A product takes 100 multiplications, where
//! floats take 144, and integer carries have far less latency. A *carried* limb is at most half the
//! next limb's unit, to within a percent.

use std::arch::x86_64::*;
use std::array::from_fn;
use std::hint::black_box;

use super::field::{Arithmetic, Bytes, D, Field, select_lanes, unroll};
use super::signed_limbs::{self, halves, join, split};

const LIMBS: usize = 10;
const PAIRS: usize = LIMBS / 2;

/// The bits from this limb's unit to that of the next.
const fn width(limb: usize) -> i32 {
    signed_limbs::width::<LIMBS>(limb)
}

/// Where the sum for this limb starts. AVX2 cannot shift a signed 64-bit number, so 2^36·p keeps
/// every sum positive. The half unit makes a carry round to the nearest, and is taken off afterwards.
const fn start(limb: usize) -> i64 {
    let limb_of_p = (1 << width(limb)) - if limb == 0 { 19 } else { 1 };
    (limb_of_p << 36) + (1 << (width(limb) - 1))
}

/// Four elements. Each lane of 64 bits holds an even limb and then the odd one above it.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub struct Pairs([[[i32; 2]; 4]; PAIRS]);

/// The limbs times 19, and then the limbs, each in the low half of its lanes. Since 2^255 = 19
/// modulo p, limb i of the other factor meets the window of this array that starts at 10 - i.
#[derive(Clone, Debug)]
pub struct Factor([Vector; 2 * LIMBS]);

impl Pairs {
    /// Takes a number for each lane, as its high and its low half.
    const fn from_halves(numbers: [[u128; 2]; 4]) -> Self {
        let mut field = Self::ZERO;
        unroll!(lane in [0 1 2 3] {
            let limbs = split::<LIMBS>(numbers[lane]);
            unroll!(at in 10 { field.0[at / 2][lane][at % 2] = limbs[at] as i32 });
        });
        field
    }

    #[inline(always)]
    fn pair(&self, pair: usize) -> Vector {
        Vector(bytemuck::cast(self.0[pair]))
    }

    /// This limb, in the low half of each lane.
    #[inline(always)]
    fn limb(&self, limb: usize) -> Vector {
        let pair = self.pair(limb / 2);
        if limb.is_multiple_of(2) {
            pair
        } else {
            pair.shift_right(32)
        }
    }

    /// Takes sums that began at [`start`]. Two chains run side by side. Each takes one more step
    /// than it has limbs, for the carry that it receives last. That step passes on less than 2^16.
    #[inline(always)]
    fn set_carried(&mut self, mut sums: [Vector; LIMBS]) {
        unroll!(at in [0 5 1 6 2 7 3 8 4 9 5 0] {
            let carry = sums[at].shift_right(width(at));
            sums[at] = sums[at].low_bits(width(at));
            let carry = if at + 1 < LIMBS { carry } else { carry.times_19() };
            let next = (at + 1) % LIMBS;
            sums[next] = sums[next].add(carry);
        });
        let half_units = Vector(bytemuck::cast(
            [[1i32 << (width(0) - 1), 1 << (width(1) - 1)]; 4],
        ));
        unroll!(pair in 5 {
            let limbs = sums[2 * pair].add(sums[2 * pair + 1].shift_left(32));
            self.0[pair] = bytemuck::cast(limbs.sub_halves(half_units).0);
        });
    }
}

impl Field for Pairs {
    type Factor = Factor;

    const LANES: usize = 4;
    const ZERO: Self = Self([[[0; 2]; 4]; PAIRS]);
    const ONE: Self = Self::from_halves([[0, 1]; 4]);
    const D: Self = Self::from_halves([D; 4]);

    fn from_bytes(bytes: &Bytes) -> Self {
        Self::from_halves(from_fn(|lane| halves(bytes[lane])))
    }

    fn to_bytes(self) -> Bytes {
        let mut bytes = Bytes::default();
        for (lane, bytes) in bytes[..Self::LANES].iter_mut().enumerate() {
            *bytes = join::<LIMBS>(from_fn(|at| self.0[at / 2][lane][at % 2].into()));
        }
        bytes
    }

    #[inline(always)]
    fn select(&self, other: &Self, chosen: u8) -> Self {
        let other = bytemuck::cast(other.0);
        Self(bytemuck::cast(select_lanes::<PAIRS>(
            bytemuck::cast(self.0),
            &other,
            chosen,
        )))
    }
}

/// Four lanes of 64 bits. As an [`Arithmetic`] it is named only where AVX2 has been found.
#[derive(Clone, Copy, Debug)]
pub(super) struct Vector(__m256i);

impl Vector {
    #[inline(always)]
    fn splat(value: i64) -> Self {
        Self(bytemuck::cast([value; 4]))
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        // SAFETY: this type is used only where `Avx2Integers` has found the features.
        Self(unsafe { _mm256_add_epi64(self.0, other.0) })
    }

    /// Multiplies the signed low halves of the lanes, and fills the lanes with the products.
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm256_mul_epi32(self.0, other.0) })
    }

    #[inline(always)]
    fn times_19(self) -> Self {
        self.add(self.shift_left(1)).add(self.shift_left(4))
    }

    #[inline(always)]
    fn shift_left(self, bits: i32) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm256_sllv_epi64(self.0, Self::splat(bits.into()).0) })
    }

    #[inline(always)]
    fn shift_right(self, bits: i32) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm256_srlv_epi64(self.0, Self::splat(bits.into()).0) })
    }

    #[inline(always)]
    fn low_bits(self, bits: i32) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm256_and_si256(self.0, Self::splat((1 << bits) - 1).0) })
    }

    #[inline(always)]
    fn add_halves(self, other: Self) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm256_add_epi32(self.0, other.0) })
    }

    #[inline(always)]
    fn sub_halves(self, other: Self) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm256_sub_epi32(self.0, other.0) })
    }

    #[inline(always)]
    fn halves_times_19(self) -> Self {
        // SAFETY: as in `add`.
        Self(unsafe { _mm256_mullo_epi32(self.0, _mm256_set1_epi32(19)) })
    }
}

/// As `Isa::spin`, with this multiplication.
#[inline(always)]
pub(super) fn spin(rounds: usize) -> usize {
    let factor = black_box(Vector::splat(3));
    let mut chains = black_box([Vector::splat(1); 12]);
    for _ in 0..rounds {
        unroll!(at in 12 { chains[at] = chains[at].times(factor) });
    }
    rounds * black_box(chains).len() * Pairs::LANES
}

#[inline(always)]
fn starts() -> [Vector; LIMBS] {
    let mut sums = [Vector::splat(0); LIMBS];
    unroll!(at in 10 { sums[at] = Vector::splat(start(at)) });
    sums
}

impl Arithmetic<Pairs> for Vector {
    #[inline(always)]
    fn add(a: &Pairs, b: &Pairs) -> Pairs {
        let mut sum = Pairs::ZERO;
        unroll!(at in 5 { sum.0[at] = bytemuck::cast(a.pair(at).add_halves(b.pair(at)).0) });
        sum
    }

    #[inline(always)]
    fn sub(a: &Pairs, b: &Pairs) -> Pairs {
        let mut difference = Pairs::ZERO;
        unroll!(at in 5 { difference.0[at] = bytemuck::cast(a.pair(at).sub_halves(b.pair(at)).0) });
        difference
    }

    #[inline(always)]
    fn factor(a: &Pairs) -> Factor {
        let mut factor = Factor([Self::splat(0); 2 * LIMBS]);
        unroll!(pair in 5 {
            let wrapped = a.pair(pair).halves_times_19();
            factor.0[2 * pair] = wrapped;
            factor.0[2 * pair + 1] = wrapped.shift_right(32);
        });
        unroll!(at in 10 { factor.0[LIMBS + at] = a.limb(at) });
        factor
    }

    #[inline(always)]
    fn set_product(product: &mut Pairs, a: &Pairs, b: &Factor) {
        let mut sums = starts();
        // Hiding the count keeps the compiler from unrolling the loop and spilling the sums.
        for pair in 0..black_box(PAIRS).clamp(1, PAIRS) {
            let even = a.pair(pair);
            let odd = even.shift_right(32);
            // The units of two odd limbs multiply to twice the unit of their sum's limb.
            let odd_for = [odd.add_halves(odd), odd];
            let window = &b.0[LIMBS - 1 - 2 * pair..][..=LIMBS];
            unroll!(at in 10 {
                let sum = sums[at].add(odd_for[at % 2].times(window[at]));
                sums[at] = sum.add(even.times(window[at + 1]));
            });
        }
        product.set_carried(sums);
    }

    #[inline(always)]
    fn square(a: &mut Pairs) {
        let factor = Self::factor(a);
        let mut sums = starts();
        unroll!(i in 10 {
            unroll!(j in 10 {
                if j >= i {
                    // Unequal limbs meet twice, and a product of two odd limbs counts double.
                    let doublings = i32::from(j > i) + i32::from(i % 2 == 1 && j % 2 == 1);
                    let left = a.limb(i).shift_left(doublings);
                    let right = factor.0[if i + j < LIMBS { LIMBS + j } else { j }];
                    let at = (i + j) % LIMBS;
                    sums[at] = sums[at].add(left.times(right));
                }
            });
        });
        a.set_carried(sums);
    }

    #[inline(always)]
    fn carry(a: &mut Pairs) {
        let mut sums = starts();
        unroll!(at in 10 { sums[at] = sums[at].add(a.limb(at).times(Self::splat(1))) });
        a.set_carried(sums);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_product_stays_within_its_lanes() {
        let carried = |limb: usize| (1i128 << (width(limb) - 1)) + (1 << 16);
        let (left_size, right_size) = (4, 3);
        for k in 0..LIMBS {
            assert!(19 * right_size * carried(k) <= i32::MAX.into());
            let term = |i: usize| {
                let j = (k + LIMBS - i) % LIMBS;
                let wrap = if k < i { 19 } else { 1 };
                let both_odd = if i % 2 == 1 && j % 2 == 1 { 2 } else { 1 };
                wrap * both_odd * carried(i) * carried(j)
            };
            let largest = left_size * right_size * (0..LIMBS).map(term).sum::<i128>();
            let start = i128::from(start(k));
            assert!(largest <= start, "limb {k} can be negative");
            // An incoming carry adds less than 2^42.
            let carry = (start + largest + (1 << 42)) >> width(k);
            assert!((19 * carry) >> 25 < 1 << 17, "limb {k} carries {carry}");
        }
    }
}
