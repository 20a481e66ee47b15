//! Arithmetic modulo one prime, or a power of one: on single public constants, and on lanes of residues.

use crate::lanes::Lanes;
use crate::pow2;

/// An odd modulus p below 2^50.
///
/// Kernels hold a residue as a signed integer in an `f64`. It is *reduced* if its magnitude is at
/// most p/2, give or take one part in 2^40. The methods here are not constant-time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Modulus(u64);

impl Modulus {
    /// The widest modulus for which fused multiply-add gives exact products.
    pub const MOST_BITS: u32 = 50;

    /// `None` unless `value` is an odd prime that fits.
    pub fn prime(value: u64) -> Option<Self> {
        // Miller–Rabin with these bases is exact below 3·10^18.
        const BASES: [u64; 9] = [2, 3, 5, 7, 11, 13, 17, 19, 23];
        if value < 3 || value.is_multiple_of(2) || value >> Self::MOST_BITS != 0 {
            return None;
        }
        let modulus = Self(value);
        let twos = (value - 1).trailing_zeros();
        let passes = |base: u64| {
            let start = modulus.pow(base, (value - 1) >> twos);
            let squares = std::iter::successors(Some(start), |&x| Some(modulus.mul(x, x)));
            base == value || start == 1 || squares.take(twos as usize).any(|x| x == value - 1)
        };
        BASES.into_iter().all(passes).then_some(modulus)
    }

    /// The modulus p^`exponent`, if that fits. It suits all arithmetic here but transforms and their roots.
    pub fn raised_to(self, exponent: u32) -> Option<Self> {
        let power = self.0.checked_pow(exponent)?;
        (exponent > 0 && power >> Self::MOST_BITS == 0).then_some(Self(power))
    }

    /// p itself.
    pub fn value(self) -> u64 {
        self.0
    }

    /// The width of p.
    pub fn bits(self) -> u32 {
        self.0.ilog2() + 1
    }

    /// The sum, from 0 to p - 1.
    pub fn add(self, a: u64, b: u64) -> u64 {
        (a + b) % self.0
    }

    /// The negative, from 0 to p - 1.
    pub fn negate(self, a: u64) -> u64 {
        (self.0 - a % self.0) % self.0
    }

    /// The product, from 0 to p - 1.
    pub fn mul(self, a: u64, b: u64) -> u64 {
        (u128::from(a) * u128::from(b) % u128::from(self.0)) as u64
    }

    /// The power, from 0 to p - 1.
    pub fn pow(self, base: u64, exponent: u64) -> u64 {
        (0..u64::BITS - exponent.leading_zeros())
            .rev()
            .fold(1, |power, bit| {
                let square = self.mul(power, power);
                if exponent >> bit & 1 == 1 {
                    self.mul(square, base)
                } else {
                    square
                }
            })
    }

    /// The inverse of a unit, by Euclid's algorithm. A multiple of p gives 0.
    pub fn invert(self, unit: u64) -> u64 {
        let modulus = self.0 as i64;
        // Each remainder is its multiplier times the unit, and no multiplier passes p in magnitude.
        let mut remainders = [modulus, (unit % self.0) as i64];
        let mut multipliers = [0, 1];
        while remainders[1] != 0 {
            let quotient = remainders[0] / remainders[1];
            remainders = [remainders[1], remainders[0] - quotient * remainders[1]];
            multipliers = [multipliers[1], multipliers[0] - quotient * multipliers[1]];
        }
        multipliers[0].rem_euclid(modulus) as u64
    }

    /// A root of unity of this `order`, a power of two from 2 up that divides p - 1. It is the
    /// power of the least non-square. Stored slots depend on this choice.
    pub fn root_of_unity(self, order: u64) -> u64 {
        let non_square = (2..self.0).find(|&base| self.pow(base, self.0 / 2) != 1);
        self.pow(
            non_square.expect("half of all units are not squares"),
            self.0 / order,
        )
    }

    /// The reduced residue of `value`.
    pub fn centre(self, value: u64) -> f64 {
        let residue = value % self.0;
        residue as f64
            - if residue > self.0 / 2 {
                self.0 as f64
            } else {
                0.0
            }
    }

    /// Reverses [`centre`](Self::centre), for a magnitude below p.
    #[inline]
    pub fn canonical(self, residue: f64) -> u64 {
        let signed = residue as i64;
        (signed + (self.0 as i64 & signed >> 63)) as u64
    }
}

/// A modulus in lanes. Nothing here branches on a residue.
#[derive(Clone, Copy)]
pub(crate) struct Field<L> {
    prime: L,
    reciprocal: L,
    /// 1.5·2^52: adding it rounds any value below 2^51 to an integer.
    rounder: L,
}

impl<L: Lanes> Field<L> {
    #[inline(always)]
    pub(crate) fn new(modulus: Modulus) -> Self {
        let prime = modulus.0 as f64;
        let rounder = L::splat((3u64 << 51) as f64);
        Self {
            prime: L::splat(prime),
            reciprocal: L::splat(1.0 / prime),
            rounder,
        }
    }

    /// Subtracts the nearest multiple of p from an integer below 2^51·p. The difference is a
    /// small integer, hence exact. It is reduced if the quotient is below 2^10.
    #[inline(always)]
    pub(crate) fn reduce(self, value: L) -> L {
        let quotient = self
            .rounder
            .add_product(value, self.reciprocal)
            .sub(self.rounder);
        value.sub_product(quotient, self.prime)
    }

    /// a·b modulo p, for |a| ≤ 2^52 and a reduced b. The quotient is then below 2^51 and is off
    /// by at most 2^-52 of itself before rounding, so the result is at most p/2 + p·|a|/2^53.
    #[inline(always)]
    pub(crate) fn mul(self, a: L, b: L) -> L {
        let rounded = a.mul(b);
        let excess = rounded.sub_product(a, b);
        self.reduce(rounded).sub(excess)
    }
}

/// Keeps sums of narrow products inside 2^53, with one multiplication for each reduction.
///
/// For a prime of b bits, it subtracts p times the nearest integer to x/2^b. That leaves up to
/// 2^(b − 1) + 2^(53 − b)·(2^b − p), which is far from reduced but small beside 2^53.
#[derive(Clone, Copy)]
pub(crate) struct Trimmer<L> {
    /// 1.5·2^(52 + b): adding it rounds to a multiple of 2^b.
    rounder: L,
    /// p/2^b.
    share: L,
}

impl Modulus {
    /// How many products of up to this magnitude can be added exactly to a [trimmed](Trimmer) sum.
    pub(crate) fn run_of(self, product: u128) -> usize {
        let bits = self.bits();
        let left_over = (1 << bits) + (((1 << bits) - self.0) << (53 - bits));
        (u128::from((1 << 53) - left_over) / product.max(1)).min(1 << 16) as usize
    }

    /// The largest magnitude of a reduced residue.
    pub(crate) fn largest_residue(self) -> u64 {
        self.0 / 2 + 1 + (self.0 >> 40)
    }
}

impl<L: Lanes> Trimmer<L> {
    #[inline(always)]
    pub(crate) fn new(modulus: Modulus) -> Self {
        let bits = modulus.bits() as i32;
        Self {
            rounder: L::splat(1.5 * pow2(52 + bits)),
            share: L::splat(modulus.0 as f64 * pow2(-bits)),
        }
    }

    #[inline(always)]
    pub(crate) fn trim(self, value: L) -> L {
        value.sub_product(value.add(self.rounder).sub(self.rounder), self.share)
    }
}
