//! The field in `f64` lanes, which every instruction set has.
//!
//! An element is the sum of twelve signed limbs, and limb i is a multiple of 2^⌈21.25·i⌉. The
//! floats' exponents do all shifting, and signs make subtraction free. A *carried* limb is at
//! most half the next limb's unit, to within a few percent.

use std::array::from_fn;
use std::hint::black_box;

use super::field::{Arithmetic, Bytes, D, Field, unroll};
use crate::lanes::{Lanes, Quad};
use crate::pow2;

const LIMBS: usize = 12;
/// 2^255 = 19 modulo p, so this brings a limb from past the top back to the bottom.
const WRAP: f64 = 19.0 * pow2(-255);

/// log2 of the unit of this limb.
const fn exponent(limb: usize) -> i32 {
    (85 * limb as i32 + 3) / 4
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
    const fn constant([high, low]: [u128; 2]) -> Self {
        let limbs = split(high, low);
        let mut field = Self::ZERO;
        let mut limb = 0;
        while limb < LIMBS {
            field.0[limb] = [limbs[limb]; 4];
            limb += 1;
        }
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
    const ONE: Self = Self::constant([0, 1]);
    const D: Self = Self::constant(D);

    fn from_bytes(bytes: &Bytes) -> Self {
        let lanes: [_; 4] = from_fn(|lane| {
            let halves: [[u8; 16]; 2] = bytemuck::cast(bytes[lane]);
            split(
                u128::from_le_bytes(halves[1]),
                u128::from_le_bytes(halves[0]),
            )
        });
        Self(from_fn(|limb| lanes.map(|limbs| limbs[limb])))
    }

    fn to_bytes(self) -> Bytes {
        let bytes = |lane: usize| {
            let mut limbs: [i64; LIMBS] =
                from_fn(|at| (self.0[at][lane] * pow2(-exponent(at))) as i64);
            // The value is below p in magnitude. If it is negative, the first pass adds 2^255 and
            // borrows -1, and the second pass makes what was added p.
            let mut borrow = 0;
            for _ in 0..2 {
                borrow *= 19;
                for (at, limb) in limbs.iter_mut().enumerate() {
                    let sum = *limb + borrow;
                    let width = exponent(at + 1) - exponent(at);
                    (borrow, *limb) = (sum >> width, sum & ((1 << width) - 1));
                }
            }
            let mut halves = [0u128; 2];
            for (at, limb) in limbs.into_iter().enumerate() {
                halves[at / 6] |= (limb as u128) << (exponent(at) % 128);
            }
            bytemuck::cast(halves.map(u128::to_le_bytes))
        };
        from_fn(|lane| {
            if lane < Self::LANES {
                bytes(lane)
            } else {
                [0; 32]
            }
        })
    }

    #[inline(always)]
    fn select(&self, other: &Self, chosen: u8) -> Self {
        let masks: [u64; 4] = black_box(from_fn(|at| u64::from(chosen >> at & 1).wrapping_neg()));
        let mut selected = *self;
        for (own, other) in selected.0.iter_mut().zip(&other.0) {
            for lane in 0..4 {
                let bits = own[lane].to_bits();
                let other = other[lane].to_bits();
                own[lane] = f64::from_bits(bits ^ (bits ^ other) & masks[lane]);
            }
        }
        selected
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

/// The carried limbs of `high`·2^128 + `low`, less its bit 255. Limb 6 starts at bit 128.
const fn split(high: u128, low: u128) -> [f64; LIMBS] {
    let mut limbs = [0.0; LIMBS];
    let mut carry = 0;
    let mut at = 0;
    while at < LIMBS {
        let width = exponent(at + 1) - exponent(at);
        let bits = (if at < 6 { low } else { high } >> (exponent(at) % 128)) as i64;
        let digit = (bits & ((1 << width) - 1)) + carry;
        carry = (digit + (1 << (width - 1))) >> width;
        limbs[at] = (digit - (carry << width)) as f64 * pow2(exponent(at));
        at += 1;
    }
    limbs[0] += (19 * carry) as f64;
    limbs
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
