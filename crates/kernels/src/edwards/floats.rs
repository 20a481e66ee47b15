//! The field in `f64` lanes, which every instruction set has.
//!
//! An element is the sum of twelve signed limbs, and limb i is a multiple of 2^⌈21.25·i⌉. The
//! floats' exponents do all shifting, and signs make subtraction free. A *carried* limb is at
//! most half the next limb's unit, to within a few percent.

use std::array::from_fn;
use std::hint::black_box;

use super::field::{Arithmetic, Bytes, D, Field, select_lanes, unroll};
use super::signed_limbs::{self, halves, join, split};
use crate::lanes::{Lanes, Quad};
use crate::pow2;

const LIMBS: usize = 12;
/// 2^255 = 19 modulo p, so this brings a limb from past the top back to the bottom.
const WRAP: f64 = 19.0 * pow2(-255);

/// log2 of the unit of this limb.
const fn exponent(limb: usize) -> i32 {
    signed_limbs::exponent::<LIMBS>(limb)
}

/// Four elements.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub struct Floats([Quad; LIMBS]);

/// The limbs times 19/2^255, and then the limbs. In a product, limb i of the other factor meets
/// this one turned up by i places, which is a window of the array.
#[derive(Clone, Debug)]
#[repr(align(32))]
pub struct Factor([Quad; 2 * LIMBS]);

impl Floats {
    /// Takes a number for each lane, as its high and its low half.
    const fn from_halves(numbers: [[u128; 2]; 4]) -> Self {
        let mut field = Self::ZERO;
        unroll!(lane in [0 1 2 3] {
            let limbs = split::<LIMBS>(numbers[lane]);
            unroll!(at in 12 { field.0[at][lane] = limbs[at] as f64 * pow2(exponent(at)) });
        });
        field
    }

    #[inline(always)]
    fn limb<L: Lanes<Memory = Quad>>(&self, limb: usize) -> L {
        L::load(&self.0[limb])
    }

    /// Four chains run side by side. Each takes one more step than it has limbs, for the carry
    /// that it receives last. That step passes on at most 2^15 units, which is the few percent.
    #[inline(always)]
    fn set_carried<L: Lanes<Memory = Quad>>(&mut self, mut sums: [L; LIMBS]) {
        unroll!(at in [0 3 6 9 1 4 7 10 2 5 8 11 0 3 6 9] {
            // Adding this rounds to a multiple of the next limb's unit.
            let rounder = L::splat(1.5 * pow2(52 + exponent(at + 1)));
            let carry = sums[at].add(rounder).sub(rounder);
            sums[at] = sums[at].sub(carry);
            let next = &mut sums[(at + 1) % LIMBS];
            *next = if at + 1 < LIMBS { next.add(carry) } else { next.add_loose_product(carry, L::splat(WRAP)) };
        });
        unroll!(at in 12 { self.0[at] = sums[at].store() });
    }
}

impl Field for Floats {
    type Factor = Factor;

    const LANES: usize = 4;
    const ZERO: Self = Self([[0.0; 4]; LIMBS]);
    const ONE: Self = Self::from_halves([[0, 1]; 4]);
    const D: Self = Self::from_halves([D; 4]);

    fn from_bytes(bytes: &Bytes) -> Self {
        Self::from_halves(from_fn(|lane| halves(bytes[lane])))
    }

    fn to_bytes(self) -> Bytes {
        let mut bytes = Bytes::default();
        for (lane, bytes) in bytes[..Self::LANES].iter_mut().enumerate() {
            let limb = |at: usize| (self.0[at][lane] * pow2(-exponent(at))) as i64;
            *bytes = join::<LIMBS>(from_fn(limb));
        }
        bytes
    }

    #[inline(always)]
    fn select(&self, other: &Self, chosen: u8) -> Self {
        let other = bytemuck::cast(other.0);
        Self(bytemuck::cast(select_lanes::<LIMBS>(
            bytemuck::cast(self.0),
            &other,
            chosen,
        )))
    }
}

impl<L: Lanes<Memory = Quad>> Arithmetic<Floats> for L {
    #[inline(always)]
    fn add(a: &Floats, b: &Floats) -> Floats {
        let mut sum = Floats::ZERO;
        unroll!(at in 12 { sum.0[at] = a.limb::<L>(at).add(b.limb(at)).store() });
        sum
    }

    #[inline(always)]
    fn sub(a: &Floats, b: &Floats) -> Floats {
        let mut difference = Floats::ZERO;
        unroll!(at in 12 { difference.0[at] = a.limb::<L>(at).sub(b.limb(at)).store() });
        difference
    }

    #[inline(always)]
    fn factor(a: &Floats) -> Factor {
        let mut factor = Factor([[0.0; 4]; 2 * LIMBS]);
        unroll!(at in 12 {
            (factor.0[at], factor.0[LIMBS + at]) = (a.limb::<L>(at).mul(L::splat(WRAP)).store(), a.0[at]);
        });
        factor
    }

    #[inline(always)]
    fn set_product(product: &mut Floats, a: &Floats, b: &Factor) {
        let mut sums = [L::splat(0.0); LIMBS];
        // Two limbs at a time share their loads. Hiding the range keeps the compiler from unrolling
        // the loop and spilling the sums.
        for pair in black_box(0..LIMBS / 2) {
            let (even, odd) = (a.limb::<L>(2 * pair), a.limb::<L>(2 * pair + 1));
            let window = &b.0[LIMBS - 1 - 2 * pair..][..=LIMBS];
            unroll!(at in 12 {
                let sum = sums[at].add_loose_product(odd, L::load(&window[at]));
                sums[at] = sum.add_loose_product(even, L::load(&window[at + 1]));
            });
        }
        product.set_carried(sums);
    }

    #[inline(always)]
    fn square(a: &mut Floats) {
        let mut sums = [L::splat(0.0); LIMBS];
        unroll!(i in 12 {
            let once = a.limb::<L>(i);
            let twice = once.add(once);
            let wrapped = [once.mul(L::splat(WRAP)), twice.mul(L::splat(WRAP))];
            unroll!(j in 12 {
                if j >= i {
                    let factors = if i + j < LIMBS { [once, twice] } else { wrapped };
                    let sum = &mut sums[(i + j) % LIMBS];
                    let factor = factors[usize::from(j > i)];
                    *sum = if i == 0 { factor.mul(a.limb(j)) } else { sum.add_loose_product(factor, a.limb(j)) };
                }
            });
        });
        a.set_carried(sums);
    }

    #[inline(always)]
    fn carry(a: &mut Floats) {
        let mut sums = [L::splat(0.0); LIMBS];
        unroll!(at in 12 { sums[at] = a.limb(at) });
        a.set_carried(sums);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_product_stays_exact() {
        /// The few percent by which a carried limb may pass half the next limb's unit.
        const CARRY_SLACK: f64 = 1.04;
        let carried = |limb: usize| CARRY_SLACK * pow2(exponent(limb + 1) - 1);
        for k in 0..LIMBS {
            let term = |i: usize| {
                carried(i) * carried((k + LIMBS - i) % LIMBS) * if k < i { WRAP } else { 1.0 }
            };
            let units = 12.0 * (0..LIMBS).map(term).sum::<f64>() * pow2(-exponent(k));
            // An incoming carry adds less than 2^37 units.
            assert!(
                units + pow2(37) < pow2(53),
                "limb {k} reaches 2^{}",
                units.log2()
            );
        }
    }
}
