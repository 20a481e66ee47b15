//! Residues modulo a power of two, held as binary fractions.
//!
//! The residue r modulo q = 2^b sits in the top b bits of a word, which then reads as the signed
//! fraction r/q in [-1/2, 1/2). Wrapping arithmetic is arithmetic modulo q, and a smaller modulus
//! is just a rounding. No operation here branches on a value.

use std::fmt::Debug;
use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

/// 2^`exponent`, exactly and on every platform, for exponents from -1022 to 1023.
#[inline(always)]
pub const fn pow2(exponent: i32) -> f64 {
    debug_assert!(-1022 <= exponent && exponent <= 1023);
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// `u64` for moduli up to 2^64, and `u128` beyond.
pub trait Word:
    bytemuck::Pod
    + Debug
    + Default
    + Eq
    + Send
    + Sync
    + From<u64>
    + Into<u128>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// The width of the word.
    const BITS: u32;

    /// The sum modulo 1.
    fn wrapping_add(self, other: Self) -> Self;
    /// The difference modulo 1.
    fn wrapping_sub(self, other: Self) -> Self;
    /// The product with an integer, modulo 1.
    fn wrapping_mul(self, other: Self) -> Self;
    /// Shifts right, copying the sign.
    fn signed_shr(self, shift: u32) -> Self;
    /// Converts from little-endian storage.
    fn from_le(stored: Self) -> Self;
    /// The low 64 bits.
    fn low_u64(self) -> u64;
    /// The word as a signed integer. Exact up to 2^53, and within three roundings beyond.
    fn signed_to_f64(self) -> f64;
    /// The fractional part of a finite `value`. Bits below the word's last are cut off.
    fn fraction_of(value: f64) -> Self;
}

macro_rules! shared_methods {
    ($unsigned:ty, $signed:ty) => {
        const BITS: u32 = <$unsigned>::BITS;

        #[inline(always)]
        fn wrapping_add(self, other: Self) -> Self {
            self.wrapping_add(other)
        }

        #[inline(always)]
        fn wrapping_sub(self, other: Self) -> Self {
            self.wrapping_sub(other)
        }

        #[inline(always)]
        fn wrapping_mul(self, other: Self) -> Self {
            self.wrapping_mul(other)
        }

        #[inline(always)]
        fn signed_shr(self, shift: u32) -> Self {
            (self as $signed >> shift) as Self
        }

        #[inline(always)]
        fn from_le(stored: Self) -> Self {
            <$unsigned>::from_le(stored)
        }

        #[inline(always)]
        fn low_u64(self) -> u64 {
            self as u64
        }

        #[inline(always)]
        fn fraction_of(value: f64) -> Self {
            // value = ±mantissa·2^(exponent - 1075), and the word counts units of 2^-BITS.
            // Zeros and subnormals get a false leading bit, which the right shift removes.
            let bits = value.to_bits();
            let mantissa = (bits & ((1 << 52) - 1) | 1 << 52) as Self;
            let up = (bits >> 52 & 0x7ff)
                .wrapping_add(Self::BITS.into())
                .wrapping_sub(1075);
            let down = up.wrapping_neg();
            let width = u64::from(Self::BITS);
            let keep = |shift: u64| Self::from(shift < width).wrapping_neg();
            let magnitude =
                mantissa << (up % width) & keep(up) | mantissa >> (down % width) & keep(down);
            let sign = (bits as i64 >> 63) as $signed as Self;
            (magnitude ^ sign).wrapping_sub(sign)
        }
    };
}

impl Word for u64 {
    shared_methods!(u64, i64);

    #[inline(always)]
    fn signed_to_f64(self) -> f64 {
        // AVX2 has no such conversion. Each half goes into the mantissa of a power of two, and
        // only the last addition rounds.
        let offset = self ^ 1 << 63;
        let high = f64::from_bits(pow2(84).to_bits() | offset >> 32);
        let low = f64::from_bits(pow2(52).to_bits() | offset & 0xffff_ffff);
        (high - (pow2(84) + pow2(63) + pow2(52))) + low
    }
}

impl Word for u128 {
    shared_methods!(u128, i128);

    #[inline(always)]
    fn signed_to_f64(self) -> f64 {
        // The low half is read as signed, so that a small negative value does not cancel.
        let (high, low) = ((self >> 64) as u64, self as u64);
        let borrow = (low >> 63).signed_to_f64();
        (high.signed_to_f64() + borrow) * pow2(64) + low.signed_to_f64()
    }
}
