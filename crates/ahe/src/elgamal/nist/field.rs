//! P-256's field, for the coordinates of ciphertexts. The `p256` crate makes a call for each
//! operation, and a point addition has over forty.

use std::array;
use std::ops::{Add, Mul, Sub};

use subtle::{Choice, ConditionallySelectable};

/// The least significant first.
type Limbs = [u64; 4];

/// 2^256 − 2^224 + 2^192 + 2^96 − 1.
const PRIME: Limbs = [u64::MAX, 0xffff_ffff, 0, 0xffff_ffff_0000_0001];

/// A value times R = 2^256, fully reduced. Sums and products have no branches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Field(Limbs);

#[inline(always)]
fn multiply_add(one: u64, other: u64, addend: u64, carry: &mut u64) -> u64 {
    let wide = u128::from(one) * u128::from(other) + u128::from(addend) + u128::from(*carry);
    *carry = (wide >> 64) as u64;
    wide as u64
}

/// Adds or subtracts limb by limb, and says whether the last one overflowed.
#[inline(always)]
fn ripple(mut one: Limbs, other: Limbs, step: impl Fn(u64, u64) -> (u64, bool)) -> (Limbs, bool) {
    let mut carry = false;
    for (limb, other) in one.iter_mut().zip(other) {
        let (partial, first) = step(*limb, other);
        let (whole, second) = step(partial, carry.into());
        (*limb, carry) = (whole, first | second);
    }
    (one, carry)
}

impl Field {
    pub(super) const ZERO: Self = Self([0; 4]);
    pub(super) const ONE: Self = Self([
        0x1,
        0xffff_ffff_0000_0000,
        0xffff_ffff_ffff_ffff,
        0xffff_fffe,
    ]);
    /// The curve is y² = x³ − 3x + B.
    pub(super) const B: Self = Self([
        0xd89c_df62_29c4_bddf,
        0xacf0_05cd_7884_3090,
        0xe5a2_20ab_f721_2ed6,
        0xdc30_061d_0487_4834,
    ]);
    const R: Self = Self([
        0x3,
        0xffff_fffb_ffff_ffff,
        0xffff_ffff_ffff_fffe,
        0x4_ffff_fffd,
    ]);

    /// Takes only what is below the prime.
    pub(super) fn from_be_bytes(bytes: &[u8; 32]) -> Option<Self> {
        let limbs = array::from_fn(|at| u64::from_be_bytes(bytes.as_chunks().0[3 - at]));
        ripple(limbs, PRIME, u64::overflowing_sub)
            .1
            .then(|| Self(limbs) * Self::R)
    }

    pub(super) fn to_be_bytes(self) -> [u8; 32] {
        let limbs = (self * Self([1, 0, 0, 0])).0;
        array::from_fn(|at| limbs[3 - at / 8].to_be_bytes()[at % 8])
    }

    pub(super) fn is_odd(self) -> bool {
        self.to_be_bytes()[31] & 1 == 1
    }

    /// The power p − 2.
    pub(super) fn inverse(self) -> Self {
        self.power([PRIME[0] - 2, PRIME[1], PRIME[2], PRIME[3]])
    }

    /// The power (p + 1)/4, if that is a root.
    pub(super) fn square_root(self) -> Option<Self> {
        Some(self.power([0, 1 << 30, 1 << 62, PRIME[3] >> 2])).filter(|&root| root * root == self)
    }

    fn power(self, exponent: Limbs) -> Self {
        (0..256).rev().fold(Self::ONE, |power, bit| {
            match exponent[bit / 64] >> (bit % 64) & 1 {
                0 => power * power,
                _ => power * power * self,
            }
        })
    }

    #[inline(always)]
    fn plus_prime_if(limbs: Limbs, negative: bool) -> Self {
        let mask = u64::from(negative).wrapping_neg();
        Self(ripple(limbs, PRIME.map(|limb| limb & mask), u64::overflowing_add).0)
    }

    /// Reduces a number of 257 bits that is below twice the prime.
    #[inline(always)]
    fn reduced(limbs: Limbs, top: bool) -> Self {
        let (less, borrow) = ripple(limbs, PRIME, u64::overflowing_sub);
        Self::plus_prime_if(less, borrow & !top)
    }
}

impl Add for Field {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let (sum, top) = ripple(self.0, other.0, u64::overflowing_add);
        Self::reduced(sum, top)
    }
}

impl Sub for Field {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        let (difference, borrow) = ripple(self.0, other.0, u64::overflowing_sub);
        Self::plus_prime_if(difference, borrow)
    }
}

impl Mul for Field {
    type Output = Self;

    /// Montgomery's product. The prime is −1 modulo 2^64, so adding the lowest limb times the
    /// prime clears that limb, and carries it into the next.
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let mut sum = [0; 4];
        let mut top = 0;
        for factor in other.0 {
            let mut high = 0;
            let row: Limbs =
                array::from_fn(|at| multiply_add(self.0[at], factor, sum[at], &mut high));
            let mut carry = row[0];
            for at in 1..4 {
                sum[at - 1] = multiply_add(row[0], PRIME[at], row[at], &mut carry);
            }
            sum[3] = multiply_add(top, 1, high, &mut carry);
            top = carry;
        }
        Self::reduced(sum, top != 0)
    }
}

impl ConditionallySelectable for Field {
    fn conditional_select(one: &Self, other: &Self, choice: Choice) -> Self {
        Self(array::from_fn(|at| {
            u64::conditional_select(&one.0[at], &other.0[at], choice)
        }))
    }
}

#[cfg(test)]
mod tests {
    use num_bigint::BigUint;
    use proptest::prelude::*;

    use super::*;

    fn number(limbs: Limbs) -> BigUint {
        BigUint::from_bytes_le(limbs.map(u64::to_le_bytes).as_flattened())
    }

    /// Limbs at which carries happen.
    fn element() -> impl Strategy<Value = Field> {
        let edge = prop::sample::select([&PRIME[..], &[1, u64::MAX - 1, 1 << 63]].concat());
        prop::array::uniform4(prop_oneof![3 => edge, 1 => any::<u64>()])
            .prop_map(|limbs| Field::reduced(limbs, false))
    }

    proptest! {
        #[test]
        fn property_the_field_agrees_with_big_integers(elements in prop::collection::vec(element(), 24)) {
            let prime = number(PRIME);
            for (&one, &other) in elements.iter().flat_map(|one| elements.iter().map(move |other| (one, other))) {
                let a = number(one.0);
                let b = number(other.0);
                let product = number((one * other).0);
                prop_assert_eq!(number((one + other).0), (&a + &b) % &prime);
                prop_assert_eq!(number((one - other).0), (&a + &prime - &b) % &prime);
                prop_assert!(product < prime);
                prop_assert_eq!((product << 256) % &prime, a * b % &prime);
            }
        }
    }
}
